fn main() {
    // Embedding tracks the files that it found, but not new ones.
    for suite in ["orderly-retry", "dlq-redirect", "unique-keys", "journal-ordering", "notifier-routing"] {
        println!("cargo::rerun-if-changed={suite}");
    }
}
