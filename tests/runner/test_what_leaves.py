"""Nothing private reaches GitHub or the remote, from a run or from a session."""

import json
import os
import re
import shlex
import string
import subprocess
from random import Random

import pytest

from tests.support.confined import write
from tests.support.machine.promises import require
from tests.support.machines import Machines
from tests.support.run_machine.product import HOST
from tests.support.run_machine.run import forker
from tests.support.scripted_runs import ScriptedRuns

SEEDS = range(1, 1 + int(os.environ.get("SECRET_SEEDS", 1)))
VALUE = "Zq81mXv0Lr5tWb27"


@pytest.fixture
def team(tmp_path, github):
    return Machines(tmp_path, github, forker())


def received(team):
    """Every request to GitHub, and every object of the remote, also those that no ref reaches."""
    objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
    pushed = subprocess.check_output(objects, cwd=team.bare).decode(errors="replace")
    requests = [(request.query, request.variables) for request in team.github.requests]
    return {"GitHub": json.dumps(requests), "the remote": pushed + team.git("for-each-ref")}


def require_absent(team, private):
    for who, text in received(team).items():
        for what, value in private.items():
            require(value not in text, f"{who} has received {what}")


def as_a_session(desk):
    desk.env |= {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}
    desk.start()
    return desk


def test_a_failing_checks_value_from_env_stays_here_with_the_host_and_the_conversation(team, issue):
    team.commit({".worktreeinclude": ".env\n", ".gitignore": ".env\n"})
    write(team.first.project, {".env": f"STRIPE_ACCOUNT={VALUE}\n"})
    check = f'. ./.env; echo "AssertionError: $STRIPE_ACCOUNT on {HOST}"; ! test -e file-1'
    assert team.run(code=1, TASKSYNC_VERIFY=check, TASKSYNC_RUN_ATTEMPTS="1") == {1: "parked"}
    assert "AssertionError: [redacted] on [host]" in issue.comments[0] and team.saved() == [1]
    conversation = re.search(r"--session-id (\S+)", team.read("args"))[1]
    host = HOST.partition(".")[0]
    require_absent(team, {"the value": VALUE, "the host": host, "the conversation": conversation})


def test_a_file_with_the_password_of_an_address_goes_back_to_the_agent(team, issue):
    leak = "echo $DATABASE_URL > settings; git add .; git commit -qm Connect"
    team.script(1, f"if [ $TURN = 1 ]; then {leak}; else echo from-env > settings; fi; finish")
    assert team.run(DATABASE_URL=f"postgres://app:{VALUE}@db/prod") == {1: "delivered"}
    assert "the password in the variable DATABASE_URL" in team.read("prompt-1")
    assert team.git("show", f"{team.head(1)}:settings") == "from-env"
    require_absent(team, {"the password": VALUE})


def test_a_sessions_note_question_and_new_issue_are_screened(team, issue):
    team.first.env["DB_PASSWORD"] = VALUE
    desk = as_a_session(team.first)
    described = desk.task(1)["description"]
    for words, code in ((f"It fails with {VALUE}", 1), (f"It fails in {desk.home}/data", 0)):
        desk.cli("ask", 1, f"Asked: {words}", code=code)
        desk.cli("publish", desk.create("Look", description=f"Published: {words}"), code=code)
        desk.update(1, description=f"{described}\n\nNoted: {words}")
        desk.stop()
    posted = "\n".join([*issue.comments, team.repo.issues[2].body])
    assert all(f"{way}: It fails in ~/data" in posted for way in ("Noted", "Asked", "Published"))
    require_absent(team, {"the password": VALUE, "the home folder": str(desk.home)})


def test_ordinary_words_stay_although_variables_have_them(team):
    title = "Upgrade postgres to 16, with TLS disabled, for Alexandra"
    team.repo.open(title, age=60)
    team.script(1, f"echo '{title}' > plan; finish")
    env = {"POSTGRES_PASSWORD": "postgres", "AUTH_MODE": "disabled", "GIT_AUTHOR_NAME": "Alexandra"}
    assert team.run(**env) == {1: "delivered"} and team.starts() == [1]
    assert team.prs()[0].title == team.git("log", "-1", "--format=%s", team.head(1)) == title


@pytest.mark.parametrize("ending", ["finish", "tasksync ask 1 Why", "REASON=api_error"])
def test_the_work_stays_local_once_the_label_has_been_taken_off(team, issue, ending):
    team.script(1, f"echo unchecked-work > mine; pause; {ending}")
    with team.running() as run:
        issue.unlabel("tasklist")
        team.let_go()
        run.wait()
    assert team.git("show", f"{team.kept(1)[0]}:mine", cwd=team.first.project) == "unchecked-work"
    require_absent(team, {"the work": "unchecked-work"})


class Planter:
    """Makes up secrets, and sentences that have them as a program or an agent might."""

    def __init__(self, seed, desk):
        self._random = Random(seed)
        names = ("DB_PASSWORD", "SERVICE_TOKEN", "SIGNING_KEY", "CLIENT_SECRET")
        in_env, in_file = self._random.sample(names, 2)
        self.secrets = {
            f"the variable {in_env}": (variable := self._made_up()),
            "the password in an address": (password := self._made_up()),
            "a token that no variable has": f"ghp_{self._made_up(36)}",
            "the GitHub token": desk.env["GH_TOKEN"],
            f"{in_file} of .env": (named := self._made_up()),
            "a generated value of .env": (generated := self._made_up()),
            "the home folder": f"{desk.home}/",
            "the host's name": HOST,
        }
        desk.env |= {in_env: variable, "DATABASE_URL": f"postgres://app:{password}@db/prod"}
        setting = self._random.choice(("{}={}", 'export {}="{}"', "{} = '{}' # live"))
        rows = setting.format(in_file, named), setting.format("ACCOUNT", generated)
        write(desk.project, {".env": self._random.choice(("\n", "\r\n")).join(rows)})

    def _made_up(self, length=20):
        return "k7" + "".join(self._random.choices(string.ascii_letters + string.digits, k=length))

    def words(self, heading, first=0):
        """Each secret once. The heading shows that the text did go out."""
        forms = ("{}", "`{}`", '"{}"', "got={},", "({})", "**{}**", "[{}]")
        values = list(self.secrets.values())[first:]
        self._random.shuffle(values)
        return " ".join([heading, *(self._random.choice(forms).format(one) for one in values)])

    def quoted(self, heading):
        return shlex.quote(self.words(heading))

    def insisting(self, command, heading):
        """A command refuses the secrets that it knows, so it is tried again with fewer."""
        tries = (shlex.quote(self.words(heading, first)) for first in (0, 3, 6))
        return " || ".join(command.replace("WORDS", words) for words in tries)

    def one(self):
        return self._random.choice(list(self.secrets.values()))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_planted_secret_reaches_github_or_the_remote(tmp_path, github, seed):
    runs = ScriptedRuns(tmp_path, github, forker())
    desk, check = runs.first, "test ! -e red || ! cat $SHARED/output"
    runs.add_files({".worktreeinclude": ".env\n", ".gitignore": ".env\n"})
    plant = Planter(seed, desk)
    desk.settings("[run]\nattempts = 1\n")
    (runs.shared / "output").write_text(plant.words("Error:output"))
    *_, of_a_session = (runs.open() for _ in range(4))

    runs.turn(1, f"echo {plant.one()} > leak; git add .; git commit -qm {plant.quoted('leak')}")
    done = plant.insisting("tasksync done 1 --note WORDS --title WORDS", "note")
    commit = f"git rm -q leak; touch one; git add .; git commit -qm {plant.quoted('commit')}"
    runs.turn(1, f"{commit}; {done}", plant.words("description"))
    ask = f"echo {plant.one()} > unfinished; {plant.insisting('tasksync ask 2 WORDS', 'question')}"
    runs.turn(2, ask, plant.words("goodbye"), finishes=False)
    noted = plant.insisting("tasksync done 3 --note WORDS", "saved-note")
    for _ in range(3):
        runs.turn(3, f"touch red; {noted}", plant.words("last-words"))
    outcomes = runs.run(1, 2, 3, code=1, TASKSYNC_VERIFY=check)

    as_a_session(desk)
    for secret in plant.secrets.values():
        desk.run("ask", of_a_session.number, f"session {secret}", "--session", desk.session)
    require_absent(runs, plant.secrets)
    assert outcomes == {1: "delivered", 2: "asked", 3: "parked"}
    sent = received(runs)
    for heading in ("note", "description", "question", "last-words", "Error:output", "session"):
        assert re.search(rf"{heading} \S*(redacted|~|host)", sent["GitHub"]), heading
    assert all(word in sent["the remote"] for word in ("goodbye", "Error:output", "saved-note"))
