fn main() {
    // Embedding tracks the files that it found, but not new ones.
    println!("cargo::rerun-if-changed=scenarios");
}
