//! The end of each `--help`. Two spaces or more part a command from the remark on it.

pub const ALL: &str = "\
Examples:
  lockstride run                      the reference, and every client that builds here
  lockstride run rocketmq-go@v2.1.0 --suite orderly-retry
  lockstride run my-client.toml --seeds 20 --known known.toml
  lockstride fuzz my-client.toml --for 8h
  lockstride explain OR-29

Exit codes: 0 conforms, 1 a MUST rule broke, 2 wrong usage or input, 3 no full verdict.

Environment: NO_COLOR turns colour off, CI hides the progress bar, and RUST_LOG=info or debug logs to stderr.";

pub const RUN: &str = "\
Examples:
  lockstride run                      the reference, and every client that builds here
  lockstride run rocketmq-go@v2.1.0 --suite orderly-retry
  lockstride run my-client.toml --seeds 20 --known known.toml
  lockstride run mutant:moves-on-after-failed-sends --scenario handover-refused

Exit codes: 0 conforms, 1 a MUST rule broke, 2 wrong usage or input, 3 no full verdict.";

pub const FUZZ: &str = "\
Examples:
  lockstride fuzz my-client.toml --for 8h
  lockstride fuzz rocketmq-go --for 30m --known bundled      look for new faults only
  lockstride fuzz reference --runs 1000 --seed 7 --shard 1/4";

pub const REPLAY: &str = "\
Examples:
  lockstride replay lockstride-out/cases/rocketmq-go-or-29-f68dc177.json
  lockstride replay case.json --target my-client.toml      see whether your fix works";

pub const REPORT: &str = "\
Examples:
  lockstride report lockstride-out --format html --out report.html
  lockstride report lockstride-out --format markdown --finding OR-29
  lockstride report shard-1 shard-2 --format json --out merged/";

pub const DIFF: &str = "\
Examples:
  lockstride run rocketmq-go@v2.1.0 --out old
  lockstride run rocketmq-go@v2.1.1 --out new
  lockstride diff old new

Exit codes: 1 if a rule broke or newly differs, else 3 if a result has no full verdict, else 0.";

pub const SELFTEST: &str = "\
Examples:
  lockstride selftest
  lockstride selftest --suite unique-keys";

pub const INIT: &str = "\
Examples:
  lockstride init rocketmq-go conformance
  lockstride init rocketmq-java@5.4.0 conformance";

pub const PROTOCOL: &str = "\
Examples:
  lockstride protocol orderly-retry";

pub const SCHEMA: &str = "\
Examples:
  lockstride schema scenario > scenario.schema.json
  lockstride schema target > target.schema.json";

pub const SERVE: &str = "\
Examples:
  lockstride serve
  lockstride serve --listen 127.0.0.1:0      on a free port, which it prints";

pub const EXEC: &str = "\
Examples:
  lockstride exec -- sleep 3600
  lockstride exec --seed 7 -- python3 -c 'import random; print(random.random())'";

pub const JOURNAL: &str = "\
Examples:
  lockstride journal check node0 node1 node2
  lockstride journal dump node0";

pub const JOURNAL_CHECK: &str = "\
Examples:
  lockstride journal check node0 node1 node2
  lockstride journal check node0 node1 node2 --since trade:400 --max-lag 30s";

pub const JOURNAL_DUMP: &str = "\
Examples:
  lockstride journal dump node0
  lockstride journal dump node0 --from trade:17";

pub const LIST: &str = "\
Examples:
  lockstride list targets
  lockstride list scenarios --suite unique-keys
  lockstride list rules --json";

pub const EXPLAIN: &str = "\
Examples:
  lockstride explain OR-29";

pub const DOCTOR: &str = "\
Examples:
  lockstride doctor
  lockstride doctor my-client.toml";

pub const COMPLETIONS: &str = "\
Examples:
  lockstride completions bash > ~/.local/share/bash-completion/completions/lockstride
  lockstride completions zsh > ~/.zfunc/_lockstride      a folder in your fpath
  lockstride completions fish > ~/.config/fish/completions/lockstride.fish";
