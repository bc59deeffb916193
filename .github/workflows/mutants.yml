# Mutates the models in 28 shards, four each night, so every mutant is tried once a week.
name: mutants

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  mutants:
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        part: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo install --locked cargo-mutants --version 27.1.0
      - env:
          PART: ${{ matrix.part }}
        run: nightly/mutants.sh --in-place --shard "$(($(date +%w) * 4 + PART))/28"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: mutants-${{ matrix.part }}
          path: mutants.out
          overwrite: true
