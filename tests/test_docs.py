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

COMMANDS = get_command(app).commands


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


def test_every_json_field_is_described():
    models = results.Result.__subclasses__()
    models += [child for model in models for child in model.__subclasses__()]
    names = {
        field.serialization_alias or name
        for model in models
        for name, field in model.model_fields.items()
    }
    assert len(names) > 50
    assert names - set(re.findall(r'[`"](\w+)[`"]', page("json"))) == set()


def test_the_blind_spots_are_listed():
    assert [spot for spot in BLIND_SPOTS if spot not in " ".join(page("discipline").split())] == []


def test_links_lead_somewhere():
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = (path.parent / target if target else path).read_text()
            headings = re.findall(r"(?m)^#+ (.*)", linked.lower())
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
            ]


def test_version(desk):
    assert desk.cli("--version").out == f"tasksync {VERSION}\n"
