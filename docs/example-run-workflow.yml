# docs/ci.md says how to set this up, and which token can do what.
name: Work through the backlog
on:
  # These take this file and the checkout from the default branch.
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:
  issues:
    types: [labeled]
  issue_comment: # an answer, or /tasksync on a pull request
    types: [created]
  push: # a merge
    branches: [main, master]
  # These take both from the pull request, so they start only `wake`, which has no secret.
  pull_request_review:
    types: [submitted]
  pull_request_review_comment:
    types: [created]
permissions: {}
jobs:
  wake:
    if: >-
      startsWith(github.event_name, 'pull_request')
      && github.event.pull_request.head.repo.full_name == github.repository
      && startsWith(github.event.pull_request.head.ref, 'tasksync/')
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'),
      github.event.review.author_association || github.event.comment.author_association)
    runs-on: ubuntu-24.04
    permissions:
      actions: write
    steps:
      - name: Start this workflow from the default branch
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.event.repository.default_branch }}
        run: gh workflow run "$GITHUB_WORKFLOW" --repo "$GITHUB_REPOSITORY" --ref "$BRANCH"

  run:
    if: >-
      !startsWith(github.event_name, 'pull_request')
      && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
      && (github.event_name != 'issues' || github.event.label.name == 'tasklist')
      && (github.event_name != 'issue_comment'
      || contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    concurrency: tasksync-run # One is at work, and a burst of events leaves one more waiting.
    # It holds the secrets. Limit it to the default branch. A private repository on the Free plan has
    # no environments: there, delete this line and make them secrets of the repository.
    environment: tasksync
    permissions:
      contents: write # branches and leases
      issues: write
      pull-requests: write
      actions: read # the log of a failed job
      checks: read
      statuses: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Claude Code, the sandbox and tasksync
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap socat ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code @anthropic-ai/sandbox-runtime
          pipx install git+https://github.com/OWNER/tasksync
      - name: Set up git
        run: |
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"
      - name: Write the command that makes an app's token, which lasts an hour
        if: vars.APP_ID
        run: |
          cat > "$RUNNER_TEMP/app-token" <<'END'
          set -euo pipefail
          encode() { base64 -w0 | tr '+/' '-_' | tr -d =; }
          claims=$(jq -cjn '(now | floor) as $now | {iss: env.APP_ID, iat: ($now - 60), exp: ($now + 300)}')
          jwt=$(printf '{"alg":"RS256"}' | encode).$(printf %s "$claims" | encode)
          jwt=$jwt.$(printf %s "$jwt" | openssl dgst -sha256 -sign <(printenv APP_PRIVATE_KEY) | encode)
          api() { curl -fsS -H @<(echo "Authorization: Bearer $jwt") "$GITHUB_API_URL/$1" "${@:2}"; }
          id=$(api "repos/$GITHUB_REPOSITORY/installation" | jq -e .id)
          api "app/installations/$id/access_tokens" --json "{\"repositories\": [\"${GITHUB_REPOSITORY#*/}\"]}" | jq -er .token
          END
          echo "PRINT_TOKEN=bash $RUNNER_TEMP/app-token" >> "$GITHUB_ENV"
      - name: Work
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ secrets.TASKSYNC_TOKEN || github.token }}
          APP_ID: ${{ vars.APP_ID }}
          APP_PRIVATE_KEY: ${{ secrets.APP_PRIVATE_KEY }}
        run: |
          # The command's token serves git as well, so none is stored on the disk.
          export TASKSYNC_TOKEN_COMMAND="${PRINT_TOKEN:-printenv GH_TOKEN}"
          exec tasksync run --workers 2 --max-issues 8 --budget 20
