//! A client's RocketMQ connection, over the sockets of whichever simulator `super::runtime` names.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};

use bytes::BytesMut;
use lockstride::engine::{AddressMap, Codec as _};
use lockstride::models::rocketmq::{Frame, Name};
use lockstride::rocketmq::wire::Codec;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::runtime::TcpStream;

pub struct Connection {
    stream: TcpStream,
    codec: Codec,
    input: BytesMut,
}

impl Connection {
    pub async fn open(server: SocketAddrV4, broker: Name) -> io::Result<Connection> {
        let stream = TcpStream::connect(SocketAddr::from(server)).await?;
        Ok(Connection { stream, codec: Codec::to_broker(broker), input: BytesMut::new() })
    }

    pub async fn send(&mut self, frame: &Frame) -> io::Result<()> {
        self.stream.write_all(&self.codec.encode(frame, None, &AddressMap::default())).await?;
        self.stream.flush().await
    }

    pub async fn receive(&mut self) -> io::Result<Frame> {
        loop {
            if let Some((frame, _)) =
                self.codec.decode(&mut self.input, &AddressMap::default()).map_err(io::Error::other)?
            {
                return Ok(frame);
            }
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
