//! Where the tutorial starts: turmoil alone.

use std::collections::BTreeSet;

use tally::client::Client;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use turmoil::net::TcpListener;

async fn server() -> turmoil::Result {
    let (listener, mut keys) = (TcpListener::bind("0.0.0.0:7000").await?, BTreeSet::new());
    loop {
        let (mut stream, mut request) = (BufReader::new(listener.accept().await?.0), String::new());
        stream.read_line(&mut request).await?;
        let key = request.trim_end().strip_prefix("add ").ok_or("no add")?;
        keys.insert(key.to_owned());
        stream.write_all(format!("done {key} {}\n", keys.len()).as_bytes()).await?;
    }
}

#[test]
fn each_call_counts_once() -> turmoil::Result {
    let mut sim = turmoil::Builder::new().rng_seed(1).build();
    sim.host("server", server);
    sim.client("client", async {
        let mut client = Client::default();
        for total in 1..=3 {
            assert_eq!(client.add("server:7000").await, total);
        }
        Ok(())
    });
    sim.run()
}
