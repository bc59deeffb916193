//! The simulated broker must give the real broker's answers to the same requests.

pub mod draw;
mod play;

use std::fs::File;
use std::io::{Write, read_to_string};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use self::draw::Names;
use self::play::{DELAY_LEVELS, Player};
use crate::bench::Bench;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/rocketmq/answers-5.5.1.txt.gz");
const SEQUENCES: usize = 103;

pub fn runner(seed: u8) -> TestRunner {
    let config = Config { failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
}

async fn transcript(bench: &Bench) -> Vec<String> {
    let (mut player, mut runner) = (Player::new(bench).await, runner(1));
    for number in 0..SEQUENCES {
        let names = Names { prefix: format!("s{number}_") };
        player.play(&names.prefix, &names.sequence().new_tree(&mut runner).unwrap().current()).await;
    }
    player.lines
}

fn topology() -> Value {
    json!({ "topics": [], "delay-levels": DELAY_LEVELS })
}

fn assert_simulated_gives_the_recording() {
    let recording = read_to_string(GzDecoder::new(File::open(RECORDING).unwrap())).unwrap();
    Bench::run(topology(), async move |bench| {
        let (real, simulated) = (Vec::from_iter(recording.lines().map(String::from)), transcript(bench).await);
        if let Some(place) = (0..real.len().max(simulated.len())).find(|line| real.get(*line) != simulated.get(*line)) {
            let before = &real[..place];
            let start = before.iter().rposition(|line| line.starts_with("sequence")).unwrap_or(0);
            let (before, real, simulated) = (before[start..].join("\n"), real.get(place), simulated.get(place));
            panic!("after\n{before}\nthe brokers differ\n     real: {real:?}\nsimulated: {simulated:?}");
        }
        assert!(real.iter().filter(|line| line.contains(" => ")).count() >= 10_000);
    });
}

#[test]
fn the_simulated_broker_gives_the_recorded_answers() {
    assert_simulated_gives_the_recording();
}

#[test]
#[ignore = "starts the real broker, takes minutes, and rewrites the recording"]
fn record_the_real_answers() {
    Bench::run_real(topology(), async |bench| {
        let lines = transcript(bench).await;
        let mut recording = GzEncoder::new(File::create(RECORDING).unwrap(), Compression::best());
        lines.iter().for_each(|line| writeln!(recording, "{line}").unwrap());
        recording.finish().unwrap();
    });
    assert_simulated_gives_the_recording();
}
