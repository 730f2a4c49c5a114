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
    description: The Python to try first. If it is older than 3.11, another is found or set up.
    default: python3
runs:
  using: composite
  steps:
    - name: Find Python 3.11 or later
      id: find
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        fits='import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
        for python in "$PYTHON" python3 python3.{15..11} "$RUNNER_TOOL_CACHE"/Python/3.*/*/bin/python3; do
          if "$python" -I -c "$fits" 2>/dev/null; then
            echo "python=$python" | tee -a "$GITHUB_OUTPUT"
            break
          fi
        done
    - name: Set up Python
      id: setup
      if: steps.find.outputs.python == ''
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # the job's later steps keep their own Python
    - name: Install tasksync
      shell: bash
      env:
        PYTHON: ${{ steps.find.outputs.python || steps.setup.outputs.python-path }}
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
