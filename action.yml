name: tasksync check
description: Fail when the labelled issues are unfit for agents.
branding:
  icon: check-square
  color: purple
inputs:
  token:
    description: A token that can read issues and pull requests.
    default: ${{ github.token }}
  repo:
    description: The repository, as OWNER/NAME.
    default: ${{ github.repository }}
  label:
    description: The label that opts issues in. By default, that of .tasksync.toml, else tasklist.
    default: ""
  strict:
    description: Fail on warnings too.
    default: "false"
  python:
    description: A Python 3.11 or later on the runner.
    default: python3
runs:
  using: composite
  steps:
    - name: Install tasksync
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -P -m venv "$RUNNER_TEMP/tasksync"
        "$RUNNER_TEMP/tasksync/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check the labelled issues
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        REPO: ${{ inputs.repo }}
        LABEL: ${{ inputs.label }}
        STRICT: ${{ inputs.strict }}
      run: |
        options=(--format github "--repo=$REPO" "--label=$LABEL")
        case "$STRICT" in
          true | True | TRUE) options+=(--strict) ;;
          false | False | FALSE) ;;
          *) echo "::error::The input strict must be true or false." && exit 2 ;;
        esac
        "$RUNNER_TEMP/tasksync/bin/tasksync" check "${options[@]}"
