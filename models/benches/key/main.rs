//! The model's key function beside River's Go code and beside SHA-256 alone: `cargo bench -p lockstride-models`.
//!
//! The three take turns at short batches, and the fastest batch of each counts, so other work on the machine and Go's
//! collector drop out.
#![expect(clippy::disallowed_methods, reason = "a benchmark reads the real clock")]

use std::error::Error;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use lockstride_models::stable_hash;
use lockstride_models::unique_keys::{Job, Moment};
use sha2::{Digest, Sha256};

const ROUNDS: usize = 200;
const BYTES_IN_A_BATCH: usize = 200_000;

/// In no order, with names that share their start, and values of the usual types.
fn many_members(size: usize) -> String {
    let mut args = String::from("{");
    for number in 0u64.. {
        let noise = stable_hash(&number);
        let value = match number % 4 {
            0 => (noise % 100_000).to_string(),
            1 => format!("\"user-{}\"", noise % 1000),
            2 => "true".into(),
            _ => format!("{}.5", noise % 100),
        };
        let member = format!("\"field_{}\":{value},", (noise >> 32) % 1_000_000);
        if args.len() + member.len() > size {
            break;
        }
        args += &member;
    }
    args.pop();
    args + "}"
}

fn one_string(size: usize) -> String {
    let text: String = "The quick brown fox jumps over the lazy dog. ".chars().cycle().take(size - 11).collect();
    format!("{{\"body\":\"{text}\"}}")
}

fn nanos_each<T>(count: usize, work: impl Fn() -> T) -> f64 {
    let start = Instant::now();
    (0..count).for_each(|_| drop(black_box(work())));
    start.elapsed().as_nanos() as f64 / count as f64
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut go = Command::new("go")
        .args(["run", "."])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/key/go"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| format!("cannot run go: {error}"))?;
    let (mut ask, mut answers) =
        (go.stdin.take().ok_or("no stdin")?, BufReader::new(go.stdout.take().ok_or("no stdout")?).lines());
    println!(
        "| Args | Bytes | Model, ns | Go, ns | SHA-256 alone, ns | Go / model | Model / SHA-256 |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut is_fast = true;
    for (shape, make) in [("many members", many_members as fn(usize) -> String), ("one long string", one_string)] {
        for args in [100, 1000, 100_000].map(make) {
            let job = Job { kind: Some("email".into()), args: Some(args.clone()), by_args: true, ..Job::default() };
            let (now, count) = (Moment::default(), BYTES_IN_A_BATCH / args.len());
            let unique = job.unique(now).ok().flatten().ok_or("the job has no key")?;
            let [mut model, mut river, mut hash] = [f64::MAX; 3];
            for _ in 0..ROUNDS {
                model = model.min(nanos_each(count, || black_box(&job).unique(now)));
                hash = hash.min(nanos_each(count, || Sha256::digest(black_box(&unique.preimage))));
                ask.write_all(format!("{count} {args}\n").as_bytes())?;
                let answer = answers.next().ok_or("the Go program has ended")??;
                let nanos = answer.strip_suffix(&format!(" {}", unique.key())).ok_or("Go gives another key")?;
                river = river.min(nanos.parse::<f64>()? / count as f64);
            }
            let (lead, overhead) = (river / model, model / hash);
            println!("| {shape} | {} | {model:.0} | {river:.0} | {hash:.0} | {lead:.2} | {overhead:.2} |", args.len());
            is_fast &= lead >= 2.0 || river < 2.0 * hash && overhead <= 4.0 / 3.0;
        }
    }
    drop(ask);
    go.wait()?;
    Ok(if is_fast { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
