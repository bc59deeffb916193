//! RocketMQ frames read the same however the stream is cut, and read back from what we write for them.
//!
//! The input is a kind of open request, a size of piece, and the stream. With an even size, a JSON header and a body
//! on the next line take the stream's place, so that a mutation need not mend two lengths.

use bytes::{Bytes, BytesMut};
use lockstride_engine::{AddressMap, Codec as _};
use lockstride_models::rocketmq::{Frame, Kind, Request};
use lockstride_rocketmq::wire::{Codec, HeaderType};

/// Frames with their bytes, and the error that ended the stream.
type Read = (Vec<(Frame, Bytes)>, Option<String>);

pub fn check(input: &[u8]) -> bool {
    let [asked, piece, rest @ ..] = input else { return false };
    let asked = serde_json::from_value(Kind::REQUESTS[usize::from(*asked) % Kind::REQUESTS.len()].into()).unwrap();
    let mut lines = rest.splitn(2, |byte| *byte == b'\n');
    let mut line = || lines.next().unwrap_or_default();
    let stream = if piece % 2 == 0 { framed(line(), line()) } else { rest.to_vec() };

    let whole = super::in_proportion(input, 8 << 10, || read(asked, [&stream[..]]));
    assert_eq!(read(asked, stream.chunks(usize::from(piece / 2) + 1)), whole);
    assert!(stream.starts_with(&whole.0.iter().flat_map(|(_, bytes)| bytes.to_vec()).collect::<Vec<_>>()));
    for (frame, bytes) in &whole.0 {
        assert_eq!(bytes[..4], (bytes.len() as u32 - 4).to_be_bytes());
        assert!(!frame.to_string().is_empty());
        assert_reads_back(frame, HeaderType::Json);
        // Only these have a code and a version that surely fit in 16 bits.
        if bytes[4] == HeaderType::Binary as u8 {
            assert_reads_back(frame, HeaderType::Binary);
        }
    }
    !whole.0.is_empty()
}

pub(super) fn framed(header: &[u8], body: &[u8]) -> Vec<u8> {
    let lengths = [4 + header.len() + body.len(), header.len()].map(|length| (length as u32).to_be_bytes());
    [lengths.as_flattened(), header, body].concat()
}

fn having_asked(kind: Kind, id: i32) -> Codec {
    let mut codec = Codec::to_broker("a".into());
    let request = Request::Malformed { kind, code: 0, reason: "".into(), raw: Default::default() };
    codec.encode(&Frame::request(id, request), Some(&Bytes::new()), &AddressMap::default());
    codec
}

pub(super) fn read<'a>(asked: Kind, pieces: impl IntoIterator<Item = &'a [u8]>) -> Read {
    let (mut codec, mut input, mut frames) = (having_asked(asked, 1), BytesMut::new(), vec![]);
    for piece in pieces {
        input.extend_from_slice(piece);
        while let Some(frame) = codec.decode(&mut input, &AddressMap::default()).transpose() {
            match frame {
                Ok(frame) => frames.push(frame),
                Err(cause) => return (frames, Some(cause)),
            }
        }
    }
    (frames, None)
}

fn write(frame: &Frame, header_type: HeaderType) -> Bytes {
    let mut codec = Codec::to_broker("a".into());
    codec.header_type = header_type;
    codec.encode(frame, None, &AddressMap::default())
}

pub(super) fn assert_reads_back(frame: &Frame, header_type: HeaderType) {
    let (Frame::Request { id, .. } | Frame::Answer { id, .. }) = frame else { panic!("{frame} is from no client") };
    let again = having_asked(frame.kind(), *id).decode(&mut write(frame, header_type).into(), &AddressMap::default());
    assert_eq!(again.unwrap().unwrap().0, *frame);
}

/// A request or an answer of each kind, in JSON, in the binary form, and twice in one stream.
pub fn samples() -> Vec<Vec<u8>> {
    let sample = |line: &str| {
        let [kind, header, body] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (asked, body) = (Kind::REQUESTS.iter().position(|name| *name == kind).unwrap() as u8, body.as_bytes());
        let stream = framed(header.as_bytes(), body);
        let (frame, _) = read(serde_json::from_value(kind.into()).unwrap(), [&stream[..]]).0.remove(0);
        assert!(frame.kind().name() == kind && !frame.to_string().starts_with("malformed"), "{line}: {frame}");
        let binary = write(&frame, HeaderType::Binary);
        [[&[asked, 8], header.as_bytes(), b"\n", body].concat(), [&[asked, 7], &binary[..], &stream].concat()]
    };
    include_str!("frames.txt").lines().flat_map(sample).collect()
}
