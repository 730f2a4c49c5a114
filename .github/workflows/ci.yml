name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the namespaces that the tests run in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # The whole suite needs Linux's namespaces. These are the tests that `make windows` runs too.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - name: Check out tasksync/queries and tasksync/hooks as links
        run: git config --global core.symlinks true
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install -q -e ".[dev]"
      - run: python -X utf8 -m pytest -q -rfE --quick
      - run: python -X utf8 -m pytest -q tests/system/test_every_system.py
