"""`init` suggests settings that fit the project, and saves them only where there are none."""

import pytest

from tasksync import config
from tasksync.cli.starter import settings_for
from tests.support.machines import Machines

NPM = {"package.json": '\ufeff{"scripts": {"test": "jest"}}'}
PYTHON = {"pyproject.toml": "[build-system]\r\n[tool.pytest.ini_options]\r\n"}
GROUPS = {"pyproject.toml": "[dependency-groups]\nlint = ['pytest-mypy']\ntests = ['pytest']"}


@pytest.mark.parametrize(
    ("files", "verify", "setup"),
    [
        ({}, "", ""),
        ({"Makefile": "\ufefflint test: build\r\n\ttrue\r\n"}, "make test", ""),
        ({"Makefile": "test := 1\n# test:\n.PHONY: test\ncheck:\n\ttest: x\n"}, "make check", ""),
        ({"Makefile": "build:\n", "go.mod": ""}, "go test ./...", "go mod download"),
        ({"Makefile": "test:\n", "package-lock.json": "", **NPM}, "make test", "npm ci"),
        ({"Makefile": "test:\n", **PYTHON}, 'PATH="$PWD/.venv/bin:$PATH" make test', "python3 -m"),
        ({"Makefile": "test:\n", "poetry.lock": "pytest"}, "poetry run make test", "POETRY_"),
        ({"uv.lock": "", **GROUPS}, "uv run --group tests python -m pytest", "uv sync --group te"),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace", "cargo fetch"),
        ({"bun.lockb": "", **NPM}, "bun run test", "bun install"),
        ({"bun.lock": ""}, "bun test", "bun install"),
        ({"test_a.py": "import unittest"}, "python3 -m unittest discover -s .", ""),
        ({"test_a.py": "def test_a(): pass"}, ".venv/bin/python -m pytest", "python3 -m venv"),
        ({"pyproject.toml": "tool = 1\nproject = ['pytest']"}, ".venv/bin/python -m pytest", "py"),
        ({"pnpm-lock.yaml": "", **NPM}, "pnpm test", "pnpm install"),
        ({"yarn.lock": "", **NPM}, "yarn test", "yarn install"),
        ({"package.json": '{"scripts": {"test": "echo no test specified && exit 1"}}'}, "", ""),
        ({"package.json": '{"scripts": ["test"'}, "", ""),
        (PYTHON, ".venv/bin/python -m pytest", "python3 -m venv"),
        ({"uv.lock": 'name = "pytest"', **PYTHON}, "uv run python -m pytest", "uv sync"),
        ({"Cargo.toml": ""}, "cargo test", "cargo fetch"),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw -B verify", ""),
        ({"build.gradle.kts": ""}, "gradle check", ""),
        ({"Gemfile": "", ".rspec": ""}, "bundle exec rspec", "bundle install"),
    ],
)
def test_the_settings_fit_the_project_and_load(tmp_path, files, verify, setup):
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / ".tasksync.toml").write_text(settings_for(str(tmp_path)))
    loaded = config.load(str(tmp_path), {})
    assert (loaded.settings.verify, loaded.ignored) == (verify, ())
    assert loaded.settings.run.setup.startswith(setup)
    assert bool(loaded.settings.run.setup) == bool(setup)
    run = loaded.settings.run
    assert (run.sandbox, run.review, run.stack, run.max_open) == (True, True, False, 5)


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        (GROUPS, "install --group tests"),
        (
            {"requirements.txt": "", "requirements-dev.txt": "pytest"},
            ".txt -r requirements-dev.txt",
        ),
        (
            {"pyproject.toml": "[build-system]\n[project.optional-dependencies]\nci = ['pytest']"},
            "install -e '.[ci]' pytest",
        ),
        (
            {"pyproject.toml": "[tool.poetry.group.check.dependencies]\npytest = '*'"},
            "poetry install --all-extras --with check",
        ),
    ],
)
def test_setup_installs_what_the_tests_need(tmp_path, files, ending):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert config.parse(settings_for(str(tmp_path)).encode(), "")["run.setup"].endswith(ending)


def test_a_broken_package_json_is_named(tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "jest",}}')
    assert "package.json is not valid JSON" in settings_for(str(tmp_path))


def test_write_saves_what_is_printed_at_the_root_and_never_replaces_it(desk):
    path = desk.project / ".tasksync.toml"
    (desk.project / "go.mod").touch()
    desk.cwd = desk.project / "deep"
    desk.cwd.mkdir()
    printed = desk.cli("init").out
    assert not path.exists()
    result = desk.cli("init", "--write", "--json").json
    assert result["written"]
    assert 'verify = "go test ./..."' in path.read_text() == result["settings"] in printed
    path.write_text("# mine")
    assert "stays as it is" in desk.cli("init", "--write").out
    assert path.read_text() == "# mine"


def test_write_follows_no_link(desk):
    (desk.project / ".tasksync.toml").symlink_to(desk.home / "elsewhere")
    assert not desk.cli("init", "--write", "--json").json["written"]
    assert not (desk.home / "elsewhere").exists()


def test_a_label_that_was_asked_for_is_kept(desk):
    desk.cli("init", "--write", "--label", 'for "agents" \\ é')
    assert config.load(str(desk.project), {}).settings.label == 'for "agents" \\ é'


def test_write_says_why_it_could_not_try_its_guess_and_tries_again_later(tmp_path, github, forker):
    team = Machines(tmp_path, github, forker)
    desk = team.first
    team.commit({"Makefile": "test:\n\ttrue\n"})
    lacking = desk.run("init", "--write", TASKSYNC_RUN_SANDBOX=None)
    assert lacking.code == 0 and "do not pass yet" in lacking.out and "npm install" in lacking.out
    again = desk.run("init", "--write", "--json").json
    assert (again["written"], again["rehearsal"]["status"]) == (False, "pass")
    assert "Add `--write`" in desk.cli("init", "--yes", code=2).err
