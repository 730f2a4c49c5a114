"""What must not be pushed is found in commits, and nothing else is."""

import base64
import hashlib

import pytest

from tasksync.proof.unfit import MAX_BYTES, unfit
from tasksync.text.screen import secrets_in
from tests.support.history import History

RANDOM = base64.b64encode(hashlib.sha512(b"made up").digest(), b"Qz").decode().rstrip("=")
TOKEN = f"ghp_{RANDOM[:36]}"
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
CONFLICT = "\n".join(["a", "<" * 7 + " HEAD", "b", "=" * 7, "c", ">" * 7 + " main", ""])


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "bare.git")


def found(history, before, *steps):
    old = history.commit({"README": "words", **before})
    return unfit(history.git, old, [history.commit(step) for step in steps][-1])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_conflict_is_named_with_its_line(history, ending):
    (problem,) = found(history, {"a.py": "a\n"}, {"a.py": CONFLICT.replace("\n", ending)})
    assert problem[:2] == ("a.py", "conflict")
    assert problem.because.startswith("Line 2 of a.py has a conflict marker.")


def test_a_secret_is_named_with_its_line_but_not_shown(history):
    (problem,) = found(history, {}, {"é b.env": f"A=1\n\nB={TOKEN}\nC={TOKEN}x\n"})
    assert problem[:2] == ("é b.env", "secret")
    assert problem.because.startswith("Line 3 of é b.env has")
    assert RANDOM[:8] not in problem.because


def test_a_file_is_too_large_by_one_byte(history):
    problems = found(history, {}, {"fits": "\0" * MAX_BYTES, "big": "\0" * (MAX_BYTES + 1)})
    assert [problem[:2] for problem in problems] == [("big", "size")]


def test_a_secret_that_a_later_commit_removes_would_still_be_pushed(history):
    steps = {".env": TOKEN, "a.py": CONFLICT}, {".env": None, "a.py": "resolved"}
    (problem,) = found(history, {}, *steps)
    assert problem[:2] == (".env", "secret")
    assert history.git.text("rev-parse", "main^")[:10] in problem.because


def test_what_was_there_before_is_not_added(history):
    before = {"keys": f"{TOKEN}\n", "guide.md": CONFLICT, "big": "\0" * (MAX_BYTES + 1), "sub": 1}
    after = {"keys": None, "moved": f"more\n{TOKEN}\n", "guide.md": f"{CONFLICT}more\n", "sub": 2}
    assert found(history, before, after | {"big": None, "large": before["big"]}) == []


def test_an_underline_is_no_conflict(history):
    headings = "".join(f"Heading\n{mark * 7}\n\n" for mark in "=<>")
    assert found(history, {}, {"a.rst": headings}) == []


@pytest.mark.parametrize(
    "text",
    [
        TOKEN,
        f"ghs_{1234}_eyJ{RANDOM[:20]}.{RANDOM[20:40]}.{RANDOM[40:]}",
        f'key = "sk-ant-api03-{RANDOM}"',
        *(prefix + RANDOM[:16].upper() for prefix in ("AKIA", "ASIA")),
        *(prefix + RANDOM for prefix in ("github_pat_", "glpat-", "npm_", "rk_live_", "AIza")),
        f"xoxb-{RANDOM}",
        f"{HEADER}\n{RANDOM[:64]}\n",
        f'{{"private_key": "{HEADER}\\n{RANDOM[:64]}\\n"}}',
        "url = 'x:made-up-token@host'",
        "connect(password='Tr0ub4dor&3')",
    ],
)
def test_these_are_secrets(text, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up-token")
    monkeypatch.setenv("PGPASSWORD", "Tr0ub4dor&3")
    assert any(secrets_in(text))


@pytest.mark.parametrize(
    "text",
    [
        "password = get_password2()\ntoken: str = settings.oauth2_token",
        f"ghp_{'x' * 36} ghp_{'0' * 36} sk-YOUR-API-KEY-GOES-IN-HERE",
        "AKIA" + "IOSFODNN7EXAMPLE",
        ".sk-folding-cube-grid-item2 {}",
        f'if text.startswith("{HEADER}"): return load_the_private_key(text)',
        f"{HEADER}\n...\n",
        "Ada Lovelace <ada@lovelace.invalid> uses postgres at /run/agent.sock, and safe.directory",
    ],
)
def test_these_are_not(text, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ada Lovelace")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "ada@lovelace.invalid")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("SSH_AUTH_SOCK", "/run/agent.sock")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "safe.directory")
    assert not any(secrets_in(text))
