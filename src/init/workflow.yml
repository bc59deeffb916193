# Judges each pull request. GitHub reads this file only in .github/workflows at the top of the repository.
# Set the repository variable LOCKSTRIDE_GIT to the Git URL that you install Lockstride from.
name: Lockstride

on:
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Add steps here for any toolchain or server that the runner lacks. `lockstride doctor` lists them.
      - uses: actions/cache@v4
        with:
          path: ~/.lockstride
          key: lockstride-${{ runner.arch }}-${{ github.run_id }}
          restore-keys: lockstride-${{ runner.arch }}-
      - name: Install Lockstride
        env:
          LOCKSTRIDE_GIT: ${{ vars.LOCKSTRIDE_GIT }}
        run: |
          cargo install --locked --root ~/.lockstride --git "${LOCKSTRIDE_GIT:?set this repository variable}" lockstride
          echo ~/.lockstride/bin >> "$GITHUB_PATH"
      - name: Allow the sandbox's user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Judge
        working-directory: {folder}
        run: lockstride run target.toml{options} --required --out "$RUNNER_TEMP/lockstride-out"
      - name: Summarise
        if: ${{ !cancelled() }}
        run: lockstride report "$RUNNER_TEMP/lockstride-out" --format markdown --out "$GITHUB_STEP_SUMMARY"
      - name: Upload the failing cases
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: lockstride-out
          path: ${{ runner.temp }}/lockstride-out
