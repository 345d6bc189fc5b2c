# Do the README's two commands work on macOS and on Ubuntu? Start it from the Actions tab.
# It needs no account and no secret: every call goes to a scripted model on the runner itself.
name: Platforms

on: workflow_dispatch

permissions:
  contents: read

jobs:
  readme:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, ubuntu-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false

      - name: Install the sandbox
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap socat
          # Ubuntu 24.04 otherwise denies user namespaces to a program with no AppArmor profile.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the sandbox
        if: runner.os == 'macOS'
        run: npm install -g @anthropic-ai/sandbox-runtime

      # Each step runs even if the one before it failed, so that one run gives every answer.
      - run: make demo
      - name: Rehearse an agent study, which audits each CLI's sandbox
        if: ${{ !cancelled() }}
        run: |
          PATH="$(printf '%s:' "$PWD"/.clis/*)$PATH"
          .venv/bin/harness demo --example agent --out "$RUNNER_TEMP/agent-demo"
      - name: make test
        if: ${{ !cancelled() }}
        # With CI set, a test fails where the README says that it skips for a missing program.
        run: env -u CI make test
