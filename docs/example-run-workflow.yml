# Read docs/run.md first: the agent runs code in this job, and can reach what the job can.
name: Work through the backlog
on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:
permissions:
  contents: write # branches and leases
  issues: write
  pull-requests: write
  actions: read # tells apart two workflows' jobs of one name
  checks: read
  statuses: read
jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false # one issue's failure must not cancel the other machines
      matrix:
        machine: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a merge conflict cannot be resolved without the history
          persist-credentials: false # or the agent could read the token from git's settings
      - name: Install Claude Code and tasksync
        run: |
          npm install --global @anthropic-ai/claude-code
          pipx install git+https://github.com/OWNER/tasksync
      - name: Work
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # A pull request made with the job's own token starts no CI, or only after approval.
          GH_TOKEN: ${{ secrets.TASKSYNC_TOKEN || github.token }}
        run: |
          gh auth setup-git
          exec tasksync run --workers 2 --max-issues 8 --budget 20 -- --permission-mode acceptEdits
