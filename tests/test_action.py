"""The Action's steps, run as a runner would run them."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.desk import BIN, ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def python(path, version):
    """A Python of this version. It makes a venv's layout itself, as pip needs a package index."""
    path.parent.mkdir(parents=True, exist_ok=True)
    older = "echo 'Unknown option: -P' >&2; exit 2" if version < (3, 11) else ""
    path.write_text(
        f"""#!/bin/sh
[ "$2" = -c ] && exec {BIN}/python -c "import sys; sys.version_info = {version}; $3"
{older}
mkdir -p "$4/bin"
ln -s {BIN}/tasksync "$4/bin"
ln -s {shutil.which("true")} "$4/bin/pip"
echo "$0" > "$4/made-by"
"""
    )
    path.chmod(0o755)
    return path


def run_action(desk, folder, **inputs):
    """The result of the last step that ran."""
    (folder / "bin").mkdir(exist_ok=True)
    for name in ("bash", "tee", "mkdir", "ln", "git"):  # and none of this machine's Pythons
        (folder / "bin" / name).symlink_to(shutil.which(name))
    defaults = {name: one["default"] for name, one in ACTION["inputs"].items()}
    inputs = defaults | {"token": desk.github.token, "repo": "acme/widgets"} | inputs
    known = {f"inputs.{name}": value for name, value in inputs.items()}

    def evaluate(expression):
        names = re.fullmatch(r"\$\{\{ (.*) \}\}", expression)[1].split(" || ")
        return next(filter(None, map(known.get, names)), "")

    runner = {
        "PATH": str(folder / "bin"),
        "HOME": str(folder / "runner"),
        "RUNNER_TEMP": str(folder / "temp"),
        "RUNNER_TOOL_CACHE": str(folder / "tools"),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_GRAPHQL_URL": desk.github.url,
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        "GITHUB_OUTPUT": str(output := folder / "output"),
    }
    for step in ACTION["runs"]["steps"]:
        outputs = f"steps.{step.get('id')}.outputs"
        if "if" in step and known.get(re.fullmatch(r"(\S+) == ''", step["if"])[1]):
            continue
        if step.get("uses", "").startswith("actions/setup-python@"):
            version = tuple(map(int, step["with"]["python-version"].split(".")))
            known[f"{outputs}.python-path"] = str(python(folder / "set-up/python", version))
            continue
        assert "${{" not in step["run"]
        output.write_text("")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            env=runner | {name: evaluate(value) for name, value in step["env"].items()},
            cwd=desk.project,
            capture_output=True,
        )
        if done.returncode:
            break
        known |= dict(f"{outputs}.{row}".split("=", 1) for row in output.read_text().splitlines())
    return done


@pytest.mark.parametrize("cycle", [False, True])
def test_the_actions_steps(desk, tmp_path, cycle):
    label = 'a "$(touch pwned)" label'
    first, second = desk.open(2, labels=[label])
    second.blockers.append(first)
    first.blockers += [second] * cycle
    desk.git("remote", "remove", "origin")
    python(tmp_path / "bin/python3", (3, 12))
    chosen = python(tmp_path / "my python", (3, 11))

    done = run_action(desk, tmp_path, label=label, python=str(chosen))
    assert (done.returncode, b"::error" in done.stdout) == (int(cycle), cycle)
    assert "n1 --> n2" in (tmp_path / "summary.md").read_text()
    assert (tmp_path / "temp/tasksync/made-by").read_text() == f"{chosen}\n"
    assert b"touch" not in done.stderr and not (desk.project / "pwned").exists()


@pytest.mark.parametrize("other", ["bin/python3.12", "tools/Python/3.12.1/x64/bin/python3", None])
def test_a_runner_whose_python3_is_too_old(desk, tmp_path, other):
    python(tmp_path / "bin/python3", (3, 10))
    python(tmp_path / "tools/Python/3.10.9/x64/bin/python3", (3, 10))
    fitting = python(tmp_path / other, (3, 12)) if other else tmp_path / "set-up/python"
    done = run_action(desk, tmp_path)
    assert done.returncode == 0, done
    assert (tmp_path / "temp/tasksync/made-by").read_text() == f"{fitting}\n"


@pytest.mark.parametrize(
    ("mode", "may_write", "code", "says"),
    [
        ("check", False, 0, "::warning"),
        ("dry-run", False, 1, "unlabel"),
        ("sync", False, 1, "(refused)"),
        ("sync", True, 0, "unlabel"),
        ("mend", True, 2, "::error::The input mode"),
    ],
)
def test_each_mode_on_a_fresh_home(desk, tmp_path, mode, may_write, code, says):
    (issue,) = desk.open(labels=["agents", "in-progress"])
    issue.close()
    desk.repo.permission = None
    desk.repo.forbidden |= set() if may_write else {"removeLabelsFromLabelable"}
    python(tmp_path / "bin/python3", (3, 12))
    done = run_action(desk, tmp_path, mode=mode, label="agents")
    assert (done.returncode, says in done.stdout.decode()) == (code, True), done
    assert ("in-progress" in issue.labels) == (mode != "sync" or not may_write)
