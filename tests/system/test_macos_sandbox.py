"""The rules that srt is given for macOS, and what a refusal there is explained by."""

import json
import os
import sys
from pathlib import Path

import pytest

from tasksync.git.folder import remove
from tasksync.runner.workspace.sandbox import Places, Sandbox, short_folder
from tasksync.settings import Run

PYTHON = "self.socket.bind(address)\nPermissionError: [Errno 1] Operation not permitted"
NODE = "Error: listen EPERM: operation not permitted 127.0.0.1"
GO = "listen tcp 127.0.0.1:0: bind: operation not permitted"
SOCKET = "Error: connect EPERM: operation not permitted /var/run/docker.sock"
GO_TLS = "tls: failed to verify certificate: x509: OSStatus -26276"


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """The job's folder is as deep as under a Mac's TMPDIR."""
    monkeypatch.setattr(sys, "platform", "darwin")
    job = tmp_path / "var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/tasksync-abcdefgh"
    (clone := job / "widgets").mkdir(parents=True)

    def make(**settings):
        return Sandbox(Run(**settings), Places(str(job), str(clone), str(clone), (), ()))

    yield make
    remove(short_folder(str(job)))


def rules(sandbox):
    command, _, _ = sandbox.shell(["true"], os.environ)
    return json.loads(Path(command[command.index("--settings") + 1]).read_text())


@pytest.mark.parametrize(
    ("output", "setting"),
    [
        (PYTHON, "allow_ports"),
        (NODE, "allow_ports"),
        (GO, "allow_ports"),
        (GO_TLS, "allow_trustd"),
        (SOCKET, "allow_sockets"),
    ],
)
def test_a_refusal_names_the_setting_that_lifts_it(sandbox, output, setting):
    cause = sandbox().cause(output)
    assert f"`{setting} = true`" in cause and "in your own settings" in cause
    assert cause.count("The sandbox") == 1


@pytest.mark.parametrize(
    ("settings", "wider"),
    [
        ({}, [False, False]),
        ({"allow_ports": True}, [True, False]),
        ({"allow_trustd": True}, [False, True]),
    ],
)
def test_each_setting_widens_only_its_own_rule(sandbox, settings, wider):
    found = rules(sandbox(**settings))
    assert [found["network"]["allowLocalBinding"], found["enableWeakerNetworkIsolation"]] == wider


def test_a_file_that_is_refused_is_named_as_hidden(sandbox):
    (secret := Path(os.environ["HOME"], ".npmrc")).parent.mkdir()
    secret.touch()
    assert "`allow_read`" in sandbox().cause(f"cat: {secret}: Operation not permitted")


def test_the_path_of_srts_socket_fits(sandbox):
    _, env, _ = sandbox().shell(["true"], os.environ)
    assert len(f"/private{env['TMPDIR']}/srt-mux-99999-zz.sock") <= 103
