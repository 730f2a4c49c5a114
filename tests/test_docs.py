"""The reference names everything that the product has."""

import json
import re

import pytest
from typer.main import get_command

from tasksync import config
from tasksync.cli import results
from tasksync.cli.app import app
from tasksync.guards.programs import BLIND_SPOTS
from tasksync.settings import Settings
from tasksync.version import VERSION
from tests.support.desk import ROOT
from tests.support.schemas import MEANINGS, RESULTS, schema_text
from tests.support.workshop import Workshop

COMMANDS = get_command(app).commands
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_its_row_its_options_and_an_example(desk, name):
    tables = "".join(re.findall(r"(?m)^\| Command \|.*\n(?:\|.*\n)+", page("commands")))
    (row,) = re.findall(rf"(?m)^\| `{name}[ `].*", tables)
    shared = re.findall(r"(?m)^\| `(--[\w-]+)", page("commands"))
    options = [option for one in COMMANDS[name].params for option in one.opts if "--" in option]
    assert [
        option for option in options if option not in (*shared, *re.findall(r"--[\w-]+", row))
    ] == []
    assert f"Example: tasksync {name}" in desk.cli(name, "--help").out


@pytest.mark.parametrize("key", config.TYPES)
def test_every_setting_has_its_row_with_its_default(key):
    table, _, name = key.rpartition(".")
    default = getattr(getattr(Settings(), table) if table else Settings(), name)
    (shown,) = re.findall(
        rf"(?m)^\| `{name}` \| (.*?) \|", page("discipline" if table == "guards" else "settings")
    )
    words = {"on": "true", "off": "false", "none": '""', "found as below": '""'}
    assert words.get(shown, shown.strip("`")) == json.dumps(default)


def test_every_result_has_a_schema_and_every_meaning_a_field():
    schemas = [json.loads(schema_text(name)) for name in RESULTS]
    described = {
        f"{one['title']}.{field}"
        for schema in schemas
        for one in (schema, *schema.get("$defs", {}).values())
        for field in one.get("properties", ())
    }
    models = {name for name, one in vars(results).items() if getattr(one, "model_fields", None)}
    assert models - {name.partition(".")[0] for name in described} == set()
    assert MEANINGS.keys() - described == set()
    assert {path.stem for path in ROOT.glob("docs/schemas/*")} == RESULTS.keys()


def test_the_blind_spots_are_listed():
    assert [spot for spot in BLIND_SPOTS if spot not in " ".join(page("discipline").split())] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_and_named_source_files_exist(path):
    text = path.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    folders = (ROOT, ROOT / "tasksync", ROOT / "tasksync/runner")
    for name in re.findall(r"`((?:\w+/)+\w+\.py)`", text):
        assert any((folder / name).exists() for folder in folders), name


def test_starting_afresh_loses_no_held_completion(desk, unhurried):
    (recipe,) = re.findall(r"(?m)^tasksync sync --all &&.*", page("troubleshooting"))

    def follow():
        return all(desk.run(*part.split()[1:]).code == 0 for part in recipe.split("&&"))

    desk.cli("install")
    shop = Workshop(desk).furnish()
    desk.open()
    desk.start()
    desk.update(1, "in_progress")
    shop.commit()
    desk.finish(1)
    assert not follow() and desk.repo.issues[1].state == "OPEN"
    desk.git("push", "-q")
    assert follow() and desk.repo.issues[1].state == "CLOSED"
    assert not (desk.state / "lists").exists()
    assert "tasksync" in (desk.config / "settings.json").read_text()


def test_version(desk):
    assert desk.cli("--version").out == f"tasksync {VERSION}\n"
