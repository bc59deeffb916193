//! The examples that no test runs as they stand.

/// A part of the command or the name of its page, and why.
pub const NOT_RUN: &[(&str, &str)] = &[
    ("cargo test", "CI runs the tests itself; the rest are for the reader's package"),
    ("cargo nextest", "it is for the reader's package"),
    (
        "cargo run",
        "Cargo is busy with this test. CI runs the examples for turmoil, and the nightly workflow `run` and `find`",
    ),
    ("cargo madsim-", "CI runs it, in .ci/madsim"),
    ("cargo install", ".ci/check-install runs it"),
    ("cargo bench", "a benchmark needs an idle machine"),
    ("cargo speed", "the same"),
    (".ci/", "it is a part of CI"),
    ("substrate", "its packages do not resolve in CI"),
    ("fixtures/histories/substrate/README.md", "the same"),
    ("rocketmq-dotnet", "its packages do not resolve in CI"),
    ("river-ruby", "its packages do not resolve in CI"),
    ("lockstride serve", "it goes on until it is stopped; tests/serve starts it on a free port"),
    ("fixtures/released/make.sh", "it is a step of a release, and writes into the repository"),
    ("slurm.sh", "it needs a Slurm cluster"),
    ("/backup/", "it needs the reader's nodes, and their backups of last night"),
    ("my-nodes.toml", "it needs the reader's nodes; tests/journal_ordering has such a file"),
    ("my-reader.toml", "it needs the reader's program; tests/journal_ordering has such a file"),
    ("descriptor.json", "it needs the reader's adapter; tests/river has such a file"),
    ("cd conformance", "it belongs to the next command"),
    ("go mod edit", "it needs a checkout of the library"),
];
