//! Tries checks until they pass.

use std::error::Error;
use std::net::SocketAddrV4;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::sessions::Session;
use super::{Check, Database};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
const LONGEST_START: Duration = Duration::from_secs(120);

type Verdict = Result<(), Box<dyn Error>>;

/// An error is that of the last try.
pub async fn pass_all(checks: &[Check], hurry: bool) -> Result<(), String> {
    let began = Instant::now();
    for check in checks {
        let mut pause = FIRST_PAUSE;
        while let Err(error) = attempt(check).await {
            if hurry && began.elapsed() > LONGEST_START {
                return Err(format!("after {LONGEST_START:?}, {error}"));
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
    Ok(())
}

async fn attempt(check: &Check) -> Verdict {
    match check {
        Check::Sql { database, sql } => {
            let mut session = Session::new(*database);
            let rows = session.run(sql).await;
            session.close().await;
            let holds = rows?.last().and_then(|row| row.first()?.as_deref()) == Some("t");
            if holds { Ok(()) } else { Err(format!("this does not hold: {sql}").into()) }
        }
        Check::Talk { address, send, expect } => timeout(LONGEST_SILENCE, talk(*address, send, expect)).await?,
        Check::ReleaseSharedMemory(database) => release_shared_memory(*database),
    }
}

async fn talk(address: SocketAddrV4, send: &str, expect: &str) -> Verdict {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(send.as_bytes()).await?;
    let mut heard = vec![];
    while memmem::find(&heard, expect.as_bytes()).is_none() {
        if stream.read_buf(&mut heard).await? == 0 {
            return Err(format!("it says {:?}", String::from_utf8_lossy(&heard)).into());
        }
    }
    Ok(())
}

fn release_shared_memory(database: Database) -> Verdict {
    const LINE_OF_KEY_AND_ID: usize = 6;
    let path = database.home().join("postmaster.pid");
    let lock_file = std::fs::read_to_string(&path)?;
    let id = lock_file.lines().nth(LINE_OF_KEY_AND_ID).and_then(|line| line.split_whitespace().nth(1));
    let id: u32 = id.ok_or("postmaster.pid names no shared memory")?.parse()?;
    let mut ipcrm = Command::new("ipcrm");
    // In a container, not even root may remove another user's segment.
    ipcrm.args(["-m", &id.to_string()]).uid(path.metadata()?.uid());
    let output = ipcrm.output().map_err(|error| format!("cannot run ipcrm: {error}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}
