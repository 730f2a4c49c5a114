import json
import os

import pytest

from tasksync.text import screen
from tasksync.text.screen import screened, secrets_in


@pytest.fixture(autouse=True)
def nothing_learned(monkeypatch, scrubbed):
    monkeypatch.setattr(screen, "_included", {})
    monkeypatch.setattr("socket.gethostname", lambda: "desk-4711.corp.invalid")


def test_ordinary_words_stay(monkeypatch):
    for name, value in {
        "POSTGRES_PASSWORD": "postgres",
        "AUTH_MODE": "disabled",
        "GIT_AUTHOR_NAME": "Release Manager",
        "AUTH_URL": "https://login.corp.invalid/oauth",
        "DATABASE_URL": "postgres://postgres:postgres@localhost/test",
    }.items():
        monkeypatch.setenv(name, value)
    text = "Upgrade postgres to 16, as Release Manager disabled https://login.corp.invalid/oauth"
    assert screened(text) == text and not any(secrets_in(f"{text} {os.environ['DATABASE_URL']}"))


@pytest.mark.parametrize("password", ["sunshine", "k9-made-up-pw"])
def test_a_password_in_an_address_is_known(monkeypatch, password):
    monkeypatch.setenv("DATABASE_URL", url := f"postgres://app:{password}@db/prod")
    assert password not in screened(f"Cannot reach {url}")
    assert [found.what for found in secrets_in(url)] == [
        "the password in the variable DATABASE_URL"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffexport PARTNER='made-up-value'  # ours\r\n",
        "A=1\nPARTNER = made-up-value # ours\n",
        '{\n  "partner": "made-up-value",\n}',
        "partner: made-up-value\n",
    ],
)
def test_the_values_of_an_included_file_are_blanked(tmp_path, text):
    (path := tmp_path / ".env").write_text(f"{text}\nMODE=development\n")
    screen.learn_files([str(path), str(tmp_path / "gone")])
    assert screened("made-up-value in development") == "[redacted] in development"


def test_only_an_included_secret_keeps_a_file_back(tmp_path):
    (path := tmp_path / ".env").write_text("REGION=us-east-1\nSTRIPE=q7Lm2Xv9Rt4Kp8Zs1\n")
    screen.learn_files([str(path)])
    found = secrets_in("region = 'us-east-1'; key = 'q7Lm2Xv9Rt4Kp8Zs1'")
    assert [secret.what for secret in found] == ["the value of STRIPE in .env"]


def test_the_home_folder_and_the_hosts_name(monkeypatch):
    monkeypatch.setenv("HOME", "/home/maintainer")
    monkeypatch.setenv("USERPROFILE", "/home/maintainer")
    text = "/home/maintainer/x and /home/maintainer, not /home/maintainers, on DESK-4711."
    assert screened(text) == "~/x and ~, not /home/maintainers, on [host]."
    assert len(list(secrets_in("#!/home/maintainer/bin/sh desk-4711"))) == 2
    monkeypatch.setenv("HOME", "/root")
    monkeypatch.setenv("USERPROFILE", "/root")
    assert not any(secrets_in("RUN rm -r /root/.cache"))


def test_a_windows_home_with_either_slash(monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, r"C:\Users\maintainer")
    text = r"C:\Users\maintainer\a C:/Users/maintainer/b 'C:\\Users\\maintainer'"
    assert screened(text) == r"~\a ~/b '~'"


def test_a_persons_lines_stay_as_they_are():
    theirs = "Log in with password=demo1234"
    text = screened(f"{theirs}\npassword=ours12345", but=f"{theirs}\r\n")
    assert screened(text) == f"{theirs}\n[redacted]"
    key = "-----BEGIN " + "PRIVATE KEY-----\nMadeUpKeyMadeUpKey0123456789"
    assert screened(f"{theirs}\n{key}", but=theirs) == f"{theirs}\n[redacted]"


def test_a_record_stays_json_and_keeps_its_ids(monkeypatch):
    monkeypatch.setenv("CACHE_KEY", "release/2.0")
    record = {"base": "release/2.0", "said": ['token=abc12345\\" release/2.0'], "cost": 1}
    clean = json.loads(json.dumps(screen.screened_record(record, {"base"})))
    assert clean == {"base": "release/2.0", "said": ['[redacted]" [redacted]'], "cost": 1}


def test_a_key_that_begins_like_a_path_is_a_secret(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", key := "/q7Lm2Xv9Rt4Kp8Zs1/made0Up9Key3Here5Now7")
    assert screened(key) == "[redacted]" and any(secrets_in(key))


@pytest.mark.parametrize(
    ("line", "found_alone"),
    [
        ("DB_PASSWORD=sunflowers", False),
        ("ADMIN_PASSWORD=Xk9#2pq", True),
        ("PIN_SECRET=48291057", True),
    ],
)
def test_a_weak_password_is_a_secret_too(tmp_path, line, found_alone):
    (path := tmp_path / ".env").write_text(f"{line}\n")
    screen.learn_files([str(path)])
    value = line.partition("=")[2]
    assert any(secrets_in(line)) and value not in screened(line)
    assert any(secrets_in(value)) == found_alone
