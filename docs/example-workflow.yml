name: Backlog
on:
  issues:
    types: [labeled, unlabeled, edited, closed, reopened]
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:
permissions:
  contents: read
  issues: read
  pull-requests: read
jobs:
  check:
    runs-on: ubuntu-latest
    concurrency: # labelling ten issues at once needs only the last check
      group: tasksync-check
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5 # for .tasksync.toml and the issue templates
      - uses: OWNER/tasksync@main
        with:
          strict: false
  # This takes left-over labels off, and closes an issue whose pull request was merged into `base`.
  # With `mode: dry-run` it only fails on such drift, and needs no more than the rights above.
  reconcile:
    if: github.event_name != 'issues' || github.event.action == 'closed'
    runs-on: ubuntu-latest
    concurrency: tasksync-reconcile
    permissions:
      contents: read
      issues: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v5 # for .tasksync.toml
      - uses: OWNER/tasksync@main
        with:
          mode: sync
