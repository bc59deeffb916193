//! The code under test. It knows nothing of Lockstride.

use std::error::Error;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::{sleep, timeout};
use turmoil::net::TcpStream;

const PATIENCE: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Client {
    key: u64,
}

impl Client {
    /// Adds one to the server's counter, and returns the total. It has a bug.
    pub async fn add(&mut self, server: &str) -> u64 {
        loop {
            self.key += 1;
            match timeout(PATIENCE, attempt(server, self.key)).await {
                Ok(Ok(total)) => return total,
                _ => sleep(PAUSE).await,
            }
        }
    }

    /// The same without the bug.
    pub async fn add_mended(&mut self, server: &str) -> u64 {
        self.key += 1;
        loop {
            match timeout(PATIENCE, attempt(server, self.key)).await {
                Ok(Ok(total)) => return total,
                _ => sleep(PAUSE).await,
            }
        }
    }
}

async fn attempt(server: &str, key: u64) -> Result<u64, Box<dyn Error>> {
    let mut stream = BufReader::new(TcpStream::connect(server).await?);
    stream.write_all(format!("add {key}\n").as_bytes()).await?;
    let mut answer = String::new();
    stream.read_line(&mut answer).await?;
    let total = answer.strip_prefix(&format!("done {key} ")).ok_or("no total")?;
    Ok(total.trim_end().parse()?)
}
