# A tag vX.Y.Z makes a draft release, with a binary for each system. Run by hand, it only builds them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu, since a binary needs at least the glibc that it was built on.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      NAME: lockstride-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable build --release --locked --config profile.release.strip=true
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(target/release/lockstride --version)" = "lockstride ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          mkdir -p "$NAME/completions"
          cp target/release/lockstride README.md LICENSE-MIT LICENSE-APACHE "$NAME"
          "$NAME/lockstride" completions bash > "$NAME/completions/lockstride.bash"
          "$NAME/lockstride" completions zsh > "$NAME/completions/_lockstride"
          "$NAME/lockstride" completions fish > "$NAME/completions/lockstride.fish"
          tar -czf "$NAME.tar.gz" "$NAME"
      - name: Try it outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          tar -xzf "$GITHUB_WORKSPACE/$NAME.tar.gz"
          "$NAME/lockstride" run reference aeron-recordings
          "$NAME/lockstride" selftest
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." -- *.tar.gz SHA256SUMS
