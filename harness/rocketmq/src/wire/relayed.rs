//! Addresses in the frames that real servers send each other, which have no typed form.
//!
//! A slave learns where its master is from such a frame. Left as it is, that link would bypass the faults.

use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_engine::AddressMap;
use lockstride_models::rocketmq::{Answer, Frame, Name, Raw, Reply, Request};
use smol_str::ToSmolStr;

/// The frame as the world sees it.
pub fn inward(frame: Frame, addresses: &AddressMap) -> Frame {
    translated(&frame, |address| addresses.to_world(address)).unwrap_or(frame)
}

/// The frame as a program must see it, if that is any different.
pub fn outward(frame: &Frame, addresses: &AddressMap) -> Option<Frame> {
    translated(frame, |address| addresses.to_real(address))
}

fn translated(frame: &Frame, map: impl Fn(SocketAddrV4) -> SocketAddrV4) -> Option<Frame> {
    match *frame {
        Frame::Request { id, oneway, version, request: Request::Unknown { code, ref raw } } => {
            Some(Frame::Request { id, oneway, version, request: Request::Unknown { code, raw: replaced(raw, map)? } })
        }
        Frame::Answer { id, answer: ref answer @ Answer { reply: Reply::Raw(ref raw), .. } } => {
            Some(Frame::Answer { id, answer: Answer { reply: Reply::Raw(replaced(raw, map)?), ..answer.clone() } })
        }
        _ => None,
    }
}

/// Maps each header field, and each JSON string in the body, that is an address. `None` if nothing changes.
fn replaced(raw: &Raw, map: impl Fn(SocketAddrV4) -> SocketAddrV4) -> Option<Arc<Raw>> {
    let mapped = |text: &[u8]| Some(map(str::from_utf8(text).ok()?.parse().ok()?).to_smolstr());
    let field = |(name, value): (&Name, &Name)| (name.clone(), mapped(value.as_bytes()).unwrap_or(value.clone()));
    let mut body = Vec::with_capacity(raw.body.len());
    for piece in raw.body.split_inclusive(|&byte| byte == b'"') {
        match piece.strip_suffix(b"\"").and_then(mapped) {
            Some(address) => body.extend(address.bytes().chain([b'"'])),
            None => body.extend(piece),
        }
    }
    let new = Raw { fields: raw.fields.iter().map(field).collect(), body: body.into() };
    (new != *raw).then(|| Arc::new(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(field: &str, body: &str) -> Frame {
        let raw = Raw { fields: [("haServerAddr".into(), field.into())].into(), body: body.to_owned().into() };
        Frame::request(1, Request::Unknown { code: 103, raw: Arc::new(raw) })
    }

    #[test]
    fn only_whole_known_addresses_change() {
        let mut addresses = AddressMap::default();
        addresses.insert("127.0.0.1:10912".parse().unwrap(), "127.0.0.1:2001".parse().unwrap());
        let world = request("127.0.0.1:10912", r#"{0:"127.0.0.1:10912",1:"127.0.0.1:10912;7",2:"127.0.0.1:80"}"#);
        let real = request("127.0.0.1:2001", r#"{0:"127.0.0.1:2001",1:"127.0.0.1:10912;7",2:"127.0.0.1:80"}"#);
        assert_eq!(outward(&world, &addresses), Some(real.clone()));
        assert_eq!(inward(real, &addresses), world);
        assert_eq!(outward(&request("a", "\"b\""), &addresses), None);
    }
}
