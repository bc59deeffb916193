//! `lockstride journal`, on copies of the recordings that real Aeron made.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::Desk;

const ALL: &str = "journal check node0 node1 node2";

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

pub fn three_nodes() -> Desk {
    let desk = Desk::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journal/nodes"), &desk.path(""));
    desk
}

impl Desk {
    fn overwrite(&self, name: &str, offset: usize, bytes: &[u8]) {
        let mut contents = fs::read(self.path(name)).unwrap();
        contents[offset..offset + bytes.len()].copy_from_slice(bytes);
        fs::write(self.path(name), contents).unwrap();
    }

    fn dump(&self, options: &str) -> Vec<Value> {
        let text = self.run(&format!("journal dump {options}")).exits(0).text;
        text.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Gives these entries of node0's second recording schema id 4.
    fn make_foreign(&self, rows: &[Value]) {
        for position in rows.iter().map(|row| row["position"].as_u64().unwrap() as usize) {
            self.overwrite(&format!("node0/archive/1-{}.rec", position & !0xffff), position % 0x10000 + 36, &[4]);
        }
    }

    #[track_caller]
    fn withholds_agreement(&self, line: &str, reason: &str) {
        let ran = self.run(line).exits(3).says(reason);
        assert!(!ran.text.contains("agree"), "{}", ran.text);
    }
}

#[test]
fn sound_nodes_agree_and_only_what_files_show_passes() {
    let desk = three_nodes();
    desk.run(ALL).exits(0).says("the 3 nodes agree").says("last timestamp 1783641600692").says("100 behind");
    let target = &desk.json("lockstride-out/result.json")["targets"][0];
    let passed = target["rules"].as_array().unwrap().iter().filter(|rule| rule["verdict"] == "pass");
    let passed: Vec<_> = passed.map(|rule| &rule["id"].as_str().unwrap()[3..]).collect();
    assert_eq!(passed, ["1", "5", "6", "8", "9", "12", "15", "16", "29", "30", "31"]);
    assert_eq!(
        (&target["journals"]["agree"], &target["journals"]["nodes"][2]["digest"]),
        (&json!(true), &target["digest"])
    );
}

#[test]
fn a_finding_names_the_entry_at_which_a_node_parts() {
    let desk = three_nodes();
    desk.overwrite("node0/archive/1-65536.rec", 100, &[7]);
    let ran = desk.run(&format!("{ALL} --out out")).exits(1).says("node0, recording 1, position 65536");
    let ran = ran.says("trade 402 with quantity 86000000").says("trade 401: order 539 buys 0.76 at 60309");
    assert!(!ran.text.contains("agree"));
    let finding = &desk.json("out/result.json")["targets"][0]["findings"][0];
    assert_eq!(
        (&finding["rule"], &finding["place"]),
        (&json!("JO-12"), &json!({"node": "node0", "recording": 1, "position": 65536}))
    );
    assert!(desk.path("out").join(finding["case"].as_str().unwrap()).exists());
    desk.run(finding["command"].as_str().unwrap().strip_prefix("lockstride ").unwrap()).exits(0).says("85999879");
    for format in ["html", "markdown", "junit"] {
        desk.run(&format!("report out --format {format} --out report"));
        assert!(desk.read("report").contains("position 65536"), "{format}");
    }
}

#[test]
fn a_known_failure_is_excused_only_where_it_stands() {
    let desk = three_nodes();
    desk.overwrite("node0/archive/1-65536.rec", 100, &[7]);
    desk.run(&format!("{ALL} --write-known known.toml")).exits(1);
    desk.run(&format!("{ALL} --known known.toml")).exits(0).says("1 known failure");
    desk.run(&format!("{ALL} --since trade:410")).exits(0);
    desk.run(&format!("{ALL} --since trade:410 --known known.toml")).exits(0).says("does not show");
    desk.overwrite("node0/archive/1-65536.rec", 256 + 100, &[7]);
    desk.overwrite("node0/archive/1-0.rec", 65184 + 100, &[7]);
    desk.run(&format!("{ALL} --known known.toml")).exits(1).says("position 65184");
    desk.write("known.toml", "format = 1\n[[known]]\nrule = \"JO-99\"\nshape = \"\"");
    desk.run(&format!("{ALL} --known known.toml")).exits(2).says("JO-99");
}

#[test]
fn nodes_never_agree_on_no_evidence() {
    let desk = three_nodes();
    desk.withholds_agreement("journal check node0 ./node0/archive/", "given twice");
    desk.withholds_agreement(&format!("{ALL} --max-lag 99"), "node2 is 100 entries behind");
    desk.withholds_agreement(&format!("{ALL} --max-lag 79ms"), "node2 is 80ms behind");
    desk.withholds_agreement(&format!("{ALL} --max-age 1s"), "past --max-age");
    desk.withholds_agreement(&format!("{ALL} --since 2026-07-10T00:00:00.7Z"), "node2 has no entry since");
    desk.run(&format!("{ALL} --max-lag 100 --max-age 1000years --since 2026-07-10")).exits(0);

    let rows = desk.dump("node0 --recording 1");
    desk.make_foreign(&rows[rows.len() - 2..]);
    desk.withholds_agreement(ALL, "node0 ends in 2 messages of an unknown schema");
    desk.run("journal dump node0").exits(0).says("left out 2 messages");

    // With its first segment alone, node2 ends where node1 begins.
    for base in [65536, 131072] {
        fs::remove_file(desk.path(&format!("node2/archive/0-{base}.rec"))).unwrap();
    }
    desk.withholds_agreement("journal check node1 node2", "do not overlap");
}

#[test]
fn bad_input_gets_an_error_that_names_it() {
    let desk = three_nodes();
    fs::create_dir(desk.path("empty")).unwrap();
    desk.run("journal check empty").exits(2).says("not an Aeron archive");
    desk.run("journal check absent").exits(2).says("cannot read absent");
    desk.run("journal check .").exits(2).says("several journals").says("./node2/archive");
    desk.run("journal check node0 --since soon").exits(2).says("give an egressSeq");
    desk.run("journal dump node0 --from trade:9999").exits(2).says("no recording has trade 9999");

    fs::remove_file(desk.path("node2/archive/0-65536.rec")).unwrap();
    for command in ["check", "dump"] {
        desk.run(&format!("journal {command} node2")).exits(1).says("JO-29").says("0-65536.rec, offset 0");
    }
    desk.make_foreign(&desk.dump("node0 --recording 1"));
    // The catalog's first entry is marked as purged.
    desk.overwrite("node0/archive/archive.catalog", 36, &[2]);
    for command in ["check", "dump"] {
        desk.run(&format!("journal {command} node0")).exits(2).says("nothing in this journal is understood");
    }
}

#[test]
fn nothing_is_written_into_a_checked_folder() {
    let desk = three_nodes();
    assert!(desk.command("journal check .").current_dir(desk.path("node1")).output().unwrap().status.success());
    assert_eq!(desk.path("node1").read_dir().unwrap().count(), 2);
}

#[test]
fn dump_prints_a_range_with_or_without_repeats() {
    let desk = three_nodes();
    assert_eq!([desk.dump("node0").len(), desk.dump("node0 --unique").len()], [1500, 1200]);
    let rows = desk.dump("node0 --from 1536 --to trade:6");
    assert_eq!(rows.iter().map(|row| row["egressSeq"].as_i64().unwrap()).collect::<Vec<_>>(), [1536, 2048, 2048]);
    let cancel = json!({
        "recording": 0, "position": 1376, "layout": "B", "type": "terminal", "egressSeq": 1536, "orderId": 7,
        "userId": 107, "marketId": 1, "status": "CANCELLED", "timestamp": 1783641600005_i64, "omsOrderId": 9000000007_i64,
    });
    assert_eq!(rows[0], cancel);
}

#[test]
fn the_bundled_recordings_are_a_target_of_run() {
    let desk = Desk::new();
    desk.run("run --suite journal-ordering --seeds 1")
        .exits(0)
        .says("aeron-recordings 1.51.0")
        .says("the 3 nodes agree");
    desk.run("run aeron-recordings --shard 1/2 --out first").exits(0);
    desk.run("run aeron-recordings --shard 2/2 --out second").exits(0);
    desk.run("report first second --format markdown --out merged.md").exits(0);
    assert!(desk.read("merged.md").contains("the 3 nodes agree"));
}
