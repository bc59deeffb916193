//! Our journal codec beside the one that the SBE tool generates, and the making of the recordings in `fixtures/journal`.

use std::path::Path;
use std::process::Command;

use lockstride::engine::Program;
use lockstride::engine::random::{Rng, Stream, stream};
use lockstride::models::journal_ordering::codec::{Layout, decode, encode};
use lockstride::models::journal_ordering::{JournalEntry, Status, Terminal, Trade};

use crate::{Desk, support};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal");

fn tools() -> Option<Program> {
    support::build(&format!("{FIXTURES}/tools/target.toml"))?.remove("main")
}

fn java(tools: &Program, class: &str, paths: &[&Path], settings: &str) -> String {
    let mut command = Command::new(&tools.command);
    let output = command.args(&tools.args).arg(class).args(paths).args(settings.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// An entry, and its template id and fields in the schema's order. Extreme values are common.
fn draw(random: &mut Stream, layout: Layout) -> (JournalEntry, Vec<i64>) {
    let [a, b, c, d, e, f, g, h, i, j, k, l] = [(); 12].map(|()| match random.random_range(0..8) {
        0 => [i64::MIN, -1, 0, i64::MAX][random.random_range(0..4)],
        _ => random.random(),
    });
    let (market_id, [k, l]) = (c as i32, if layout == Layout::B { [k, l] } else { [0, 0] });
    if random.random() {
        let taker_is_buy: bool = random.random();
        let (egress_seq, trade_id, price, quantity, timestamp) = (a, b, h, i, j);
        let takers =
            Trade { taker_order_id: d, taker_user_id: e, taker_oms_order_id: k, taker_is_buy, ..Trade::default() };
        let makers = Trade { maker_order_id: f, maker_user_id: g, maker_oms_order_id: l, ..takers };
        let trade = Trade { egress_seq, trade_id, market_id, price, quantity, timestamp, ..makers };
        (JournalEntry::Trade(trade), vec![1, a, b, market_id.into(), d, e, f, g, h, i, taker_is_buy.into(), j, k, l])
    } else {
        let (status, code) =
            [(Status::Filled, 2), (Status::Cancelled, 3), (Status::Rejected, 4)][random.random_range(0..3)];
        let terminal =
            Terminal { egress_seq: a, order_id: b, user_id: d, market_id, status, timestamp: j, oms_order_id: k };
        (JournalEntry::Terminal(terminal), vec![2, a, b, d, market_id.into(), code, j, k])
    }
}

#[test]
fn our_codec_and_the_generated_one_read_each_other() {
    let Some(tools) = tools() else { return };
    let (desk, mut random) = (Desk::new(), stream(3, "entries"));
    let layouts = [Layout::A, Layout::B].into_iter().cycle().take(20_000);
    let cases: Vec<_> = layouts.map(|layout| (layout, draw(&mut random, layout))).collect();
    let words = |fields: &[i64]| fields.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
    let line = |(layout, (entry, fields)): &(Layout, (JournalEntry, Vec<i64>))| {
        let hex: String = encode(entry, *layout).iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{layout:?} {hex} {}\n", words(fields))
    };
    desk.write("cases", &cases.iter().map(line).collect::<String>());
    let answers = java(&tools, "Codec", &[&desk.path("cases")], "");
    assert_eq!(answers.lines().count(), cases.len());
    for (answer, (layout, (entry, fields))) in answers.lines().zip(cases) {
        let (hex, read_by_java) = answer.split_once(' ').unwrap();
        let theirs: Vec<_> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        assert_eq!(decode(&theirs).map(|decoded| (decoded.entry, decoded.layout)), Ok((entry, layout)));
        assert_eq!((read_by_java, theirs), (&*words(&fields), encode(&entry, layout)));
    }
}

#[test]
#[ignore = "rewrites fixtures/journal"]
fn remake_the_recordings() {
    let Some(tools) = tools() else { return };
    let recordings = [
        ("nodes/node0", "entries=0-700,400-1200"),
        ("nodes/node1", "entries=0-1200 checksum=crc32 purge=65536"),
        ("nodes/node2", "entries=0-1100 checksum=crc32c end=kill"),
        ("layout-a", "entries=0-600 layout=A foreign=300"),
    ];
    for (name, settings) in recordings {
        let (folder, scratch) = (Path::new(FIXTURES).join(name), Desk::new());
        std::fs::remove_dir_all(&folder).ok();
        java(&tools, "Recorder", &[&folder, &scratch.path("")], settings);
        // It holds the path of the scratch folder.
        std::fs::remove_file(folder.join("archive/archive-mark.lnk")).unwrap();
        scratch.command("journal check").arg(&folder).status().unwrap().success().then_some(()).expect(name);
    }
}
