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
concurrency: # labelling ten issues at once needs only the last check
  group: tasksync-check
  cancel-in-progress: true
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5 # for .tasksync.toml and the issue templates
      - uses: OWNER/tasksync@main
        with:
          strict: false
