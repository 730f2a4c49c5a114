"""The example workflow's steps, run as an Actions runner would run them."""

import base64
import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from tasksync.fake_github.view import VIEWER
from tests.support.claude_rig import API_KEY, Text, ToolUse
from tests.support.desk import BIN, REPO, ROOT
from tests.support.git_server import GitServer

WORKFLOW = yaml.safe_load((ROOT / "docs/example-run-workflow.yml").read_text())
JOBS = WORKFLOW["jobs"]
FROM_THE_DEFAULT_BRANCH = {"schedule", "workflow_dispatch", "issues", "issue_comment", "push"}


def test_an_event_of_a_pull_request_reaches_no_secret_and_no_checkout():
    others = WORKFLOW[True].keys() - FROM_THE_DEFAULT_BRANCH  # YAML reads `on` as true.
    assert others == {"pull_request_review", "pull_request_review_comment"}
    assert JOBS["run"]["if"].startswith("!startsWith(github.event_name, 'pull_request') && ")
    assert JOBS["run"]["environment"] and WORKFLOW["permissions"] == {}
    assert not re.search("secrets|uses|environment", json.dumps(JOBS["wake"]))
    for step in (step for job in JOBS.values() for step in job["steps"]):
        assert "${{" not in step.get("run", "") and "ref" not in step.get("with", {})


class Runner:
    """Each job has a fresh home. Only the network, and what is installed, is the test's."""

    def __init__(self, confined, url):
        self._confined, self._url, self._count = confined, url, 0

    def job(self, context):
        self._count += 1
        self.home = self._confined.root / f"job{self._count}"
        self.checkout, temp = self.home / "work/widgets", self.home / "work/_temp"
        temp.mkdir(parents=True)
        rig = self._confined.rig.env
        self.env = {
            name: rig[name] for name in rig if re.search("BASE_URL|DISABLE|^LANG$|^SHELL$", name)
        }
        self.env |= {
            "PATH": f"{self._confined.tools}:{BIN}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self._confined.temp),
            "CI": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": REPO,
            "GITHUB_GRAPHQL_URL": self._confined.machines.github.url,
            "GITHUB_API_URL": context.get("api", ""),
            "GITHUB_ENV": str(temp / "env"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "RUNNER_TEMP": str(temp),
        }
        (temp / "env").touch()
        for step in JOBS["run"]["steps"]:
            if "uses" in step:
                self._check_out(step["with"])
            elif not step["name"].startswith("Install") and context.get(
                step.get("if"), "if" not in step
            ):
                self._run(step, context)
                self.env |= dict(x.split("=", 1) for x in (temp / "env").read_text().splitlines())
        return (temp / "summary").read_text()

    def _check_out(self, options):
        assert options == {"persist-credentials": False}
        source = f"file://{self._confined.machines.bare}"
        self._confined.machines.git("clone", "-q", "--depth=1", source, self.checkout)
        self._confined.machines.git("remote", "set-url", "origin", self._url, cwd=self.checkout)

    def _run(self, step, context):
        def value(expression):
            names = expression.removeprefix("${{").removesuffix("}}").split("||")
            return next(filter(None, (context.get(name.strip()) for name in names)), "")

        env = self.env | {name: value(text) for name, text in step.get("env", {}).items()}
        command = ["bash", "-e", "-c", step["run"]]
        ran = subprocess.run(command, env=env, cwd=self.checkout, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert "sandbox is off" not in ran.stderr


@contextmanager
def app(folder, tokens):
    """GitHub's two endpoints for an app. Yields its settings; each request takes the next token."""
    key = folder / "app.pem"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    answers = {
        f"GET /repos/{REPO}/installation": lambda: {"id": 7},
        "POST /app/installations/7/access_tokens": lambda: {"token": next(tokens)},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            signed, _, signature = self.headers["Authorization"].split()[1].rpartition(".")
            sign = ["openssl", "dgst", "-sha256", "-sign", key]
            assert decoded(signature) == subprocess.check_output(sign, input=signed.encode())
            assert json.loads(decoded(signed.split(".")[1]))["iss"] == "42"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answers[f"{self.command} {self.path}"]()).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        api = f"http://127.0.0.1:{server.server_port}"
        yield {"api": api, "vars.APP_ID": "42", "secrets.APP_PRIVATE_KEY": key.read_text()}
        server.shutdown()


def decoded(text):
    return base64.urlsafe_b64decode(f"{text}==")


def test_it_opens_a_pull_request_and_repairs_its_conflict(confined, model):
    team, github = confined.machines, confined.machines.github
    confined.push({".tasksync.toml": 'verify = "grep -q blue colour"', "colour": "red\n"})
    team.repo.permission, team.repo.lists_collaborators = None, False
    (issue,) = confined.desk.open()
    context = {"github.token": github.token, "secrets.ANTHROPIC_API_KEY": API_KEY}

    def turn(command):
        bash = ToolUse("Bash", {"command": f"{command}; env; tasksync done 1"})
        model.script(bash, Text("It is blue now."))

    with GitServer(team.bare, [github.token]) as server:
        runner = Runner(confined, server.url)
        turn("echo blue > colour")
        assert "1 delivered" in runner.job(context)
        (pull,) = team.prs()
        assert pull.closes == [issue]
        assert team.git("log", "-1", "--format=%an", pull.head) == "github-actions[bot]"
        resumes_from_the_checkout(runner, model, context)

        confined.push({"colour": "green\n"})
        assert pull.mergeable == "CONFLICTING"

        def hour_passes(_):
            github.token = "the-second-token-of-the-app"
            github.accounts, server.passwords = {github.token: VIEWER}, {github.token}
            return ToolUse("Bash", {"command": "cat colour"})

        model.script(hour_passes)
        turn("echo blue-green > colour")
        with app(confined.root, iter(lambda: github.token, None)) as of_the_app:
            context |= of_the_app | {"github.token": "the-jobs-own-unused-token"}
            assert "1 delivered" in runner.job(context)

    assert team.prs() == [pull] and pull.mergeable == "MERGEABLE" and issue.labels == ["tasklist"]
    assert team.git("show", f"{pull.head}:colour") == "blue-green"
    seen = "".join(result.text for result in model.tool_results())
    assert "<<<<<<<" in seen and "TASKSYNC_JOB=" in seen
    assert not any(secret in seen for secret in (*server.offered, API_KEY, "PRIVATE KEY"))


def resumes_from_the_checkout(runner, model, context):
    """The command that `show` prints finds the conversation, although its clone is gone."""
    env = runner.env | {"GH_TOKEN": context["github.token"], "ANTHROPIC_API_KEY": API_KEY}
    where = {"env": env, "cwd": runner.checkout, "stdin": subprocess.DEVNULL}
    (attempt,) = json.loads(subprocess.check_output(["tasksync", "show", "1", "--json"], **where))[
        "attempts"
    ]
    subprocess.run([*attempt["resume"].split(), "-p", "Why blue?"], check=True, **where)
    assert "It is blue now." in json.dumps(model.turns()[-1].body["messages"])
