name: tasksync
description: Check the labelled issues, show how the repository has drifted, or mend that.
branding:
  icon: check-square
  color: purple
inputs:
  mode:
    description: >-
      "check" fails when the labelled issues are unfit for agents. "dry-run" fails when a label is
      left over or a merged pull request's issue is open, and shows which. "sync" mends that.
    default: check
  token:
    description: A token that can read issues and pull requests. For "sync" it must write issues.
    default: ${{ github.token }}
  repo:
    description: The repository, as OWNER/NAME.
    default: ${{ github.repository }}
  label:
    description: The label that opts issues in. By default, that of .tasksync.toml, else tasklist.
    default: ""
  strict:
    description: For "check", fail on warnings too.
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
    - name: Run tasksync
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        MODE: ${{ inputs.mode }}
        REPO: ${{ inputs.repo }}
        LABEL: ${{ inputs.label }}
        STRICT: ${{ inputs.strict }}
      run: |
        case "$STRICT" in
          true | True | TRUE) check=(check --format github --strict) ;;
          false | False | FALSE) check=(check --format github) ;;
          *) echo "::error::The input strict must be true or false." && exit 2 ;;
        esac
        case "$MODE" in
          check) command=("${check[@]}") ;;
          dry-run) command=(sync --all --dry-run --exit-code) ;;
          sync) command=(sync --all) ;;
          *) echo "::error::The input mode must be check, dry-run or sync." && exit 2 ;;
        esac
        if [ -n "$LABEL" ]; then export TASKSYNC_LABEL="$LABEL"; fi
        "$RUNNER_TEMP/tasksync/bin/tasksync" "${command[@]}" "--repo=$REPO"
