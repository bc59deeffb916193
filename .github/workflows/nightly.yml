# Fuzzes the reference and the bundled clients in four shards, each going on from its corpus of the night before. The
# jobs from `conformance` on are the checks that take too long for each commit.
name: nightly

on:
  schedule:
    - cron: "23 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each shard searches
        default: 4h

permissions:
  contents: read

concurrency: nightly

jobs:
  # Shards merge only if they come from one build.
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: lockstride
          path: target/release/lockstride

  fuzz:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: lockstride
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - uses: actions/cache/restore@v4
        with:
          path: |
            out/corpus
            out/cases
          key: night-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: night-${{ matrix.shard }}-
      - name: Search
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          TIME: ${{ inputs.time || '4h' }}
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq && sudo apt-get install -qq postgresql redis-server
          chmod +x lockstride
          ./lockstride fuzz reference rocketmq-java rocketmq-go rocketmq-rust river-go river-rust spring-redis river-notifier \
            --for "$TIME" --shard "$SHARD" --known bundled --out out
      # A night with a finding fails its job, and must still leave its corpus and its result.
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            out/corpus
            out/cases
          key: night-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: out
          overwrite: true

  report:
    needs: [build, fuzz]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: lockstride
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
      - name: Merge
        run: |
          chmod +x lockstride
          ./lockstride report shard-* --format json --out result.json
      - uses: actions/upload-artifact@v4
        with:
          name: result
          path: result.json
          overwrite: true

  conformance:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: lockstride
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - name: Judge every bundled real target
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq && sudo apt-get install -qq postgresql redis-server
          chmod +x lockstride
          LOCKSTRIDE=./lockstride nightly/matrix.sh matrix
      - if: ${{ !cancelled() }}
        run: cat docs/conformance.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance
          path: |
            matrix
            docs/conformance.md
          overwrite: true

  slow-check:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/check-install --required
          - cargo package --workspace --locked
          - cargo test --locked --test cli -- --ignored the_slow_commands_work
          - LOCKSTRIDE_REQUIRED=1 cargo test --locked --test cli -- --ignored a_hundred_kills
          - LOCKSTRIDE_REQUIRED=1 cargo test --locked --test cli warm -- --ignored
          - cargo test --locked -p lockstride-scenarios --test suites -- --ignored
          - cargo run --release -- fuzz variant:mixed --for 1h
          - cargo run --release -- run
          - cargo run --release --example search_study -- find
          - cargo deny --locked check advisories
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          . .ci/install
          ${{ matrix.command }}

  parsers:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: .fuzz/corpus
          key: parsers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: parsers-
      - run: cargo install --locked cargo-fuzz
      - run: nightly/parsers.sh 600
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: parser-failures
          path: .fuzz/artifacts
          include-hidden-files: true
          overwrite: true
