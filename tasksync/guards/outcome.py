"""Whether a check passed: by the exit code, or else by the summary that its tool printed. Pure."""

import re
from typing import NamedTuple

from tasksync.claude.transcript import Call, Result
from tasksync.guards.shell import Command, commands


class _Summary(NamedTuple):
    tools: str
    passed: str
    failed: str
    is_whole: bool = True  # A failure would show in the same line, so `grep` cannot hide it.


_TESTS = (
    _Summary(
        "pytest",
        r"[= ]*\d+ passed.* in [\d.]+s",
        r"[= ]*(\d+ \w+, )*\d+ (failed|errors?)\b.* in [\d.]+s|FAIL Required",
    ),
    _Summary("unittest", r"OK( \(.*\))?$", r"FAILED \(", is_whole=False),
    _Summary("jest|vitest", r"Tests:? .*\d passed", r"(Tests|Test \w+|Errors):? +\d+ (failed|err)"),
    _Summary("mocha|playwright", r"\d+ pass(ed|ing) \(", r"\d+ fail(ed|ing)$", is_whole=False),
    _Summary("node --test", r"\S fail 0$|0 fail$", r"\S fail [1-9]|[1-9]\d* (fail|errors?)$"),
    _Summary("go test", r"ok\s+\S+\s+([\d.]+s|\(cached\))", r"(--- )?FAIL\b", is_whole=False),
    _Summary("cargo test", r"test result: ok", r"test result: FAILED|error[:\[]", is_whole=False),
    _Summary("rspec", r"\d+ examples?, 0 failures", r"\d+ examples?, ([1-9]|.* errors? occurred)"),
)
_BUILDS = (
    _Summary("ruff", r"All checks passed!", r"Found \d+ errors?\."),
    _Summary("mypy|tsc", r"Success: no issues found", r"Found \d+ errors? in|.*\berror TS\d+:"),
    _Summary("eslint", r"✖ \d+ problems? \(0 errors", r"✖ \d+ problems? \([1-9]"),
    _Summary("biome", r"Checked \d+ files? in", r"Found \d+ errors?\.", is_whole=False),
    _Summary("golangci", r"0 issues\.$", r"[1-9]\d* issues:$"),
    _Summary("cargo (build|check|clippy)", r"Finished .* in \d", r"error(\[E\d+\])?: "),
    _Summary("vite build", r"✓ built in \d", r"error during build"),
    _Summary("next build", r"○ +\(Static\)", r"Failed to compile|.*Build error occurred"),
)
_JVM = _Summary("mvn|gradle", r"(\[INFO\] )?BUILD SUCCESS", r"(\[INFO\] )?BUILD FAIL")
_TASK_FAILED = r"make\S*: \*\*\*|npm (ERR!|error)|ELIFECYCLE|error: script |\S+ ERROR task failed"
# Timed out, could not be started, not found, or ended by a signal: the check gave no verdict.
_CUT_SHORT = r"Exit code (124|126|127|130|137|143)\b"
_MOST_OUTPUT = 29_000  # Claude Code drops the end of an output that is much longer.


def has_passed(tool: str, decisive: bool, call: Call, result: Result) -> bool | None:
    """None if nothing tells. `decisive` says that the exit code of the line is the check's."""
    if not _ran_to_its_end(call, result):
        return None
    if decisive:
        # Claude Code reports exit code 1 as no error when the line ends in `grep` or the like.
        return not (result.failed or result.data.get("returnCodeInterpretation"))
    output = "\n".join(result.data.get(key) or "" for key in ("stdout", "stderr")).strip()
    return _by_summary(tool, str(call.input["command"]), output or result.text) if tool else None


def runs_tests(tool: str) -> bool:
    return bool(re.search(r"test|spec|e2e|jest|mocha", tool))


def _ran_to_its_end(call: Call, result: Result) -> bool:
    if call.input.get("run_in_background") or result.data.get("backgroundTaskId"):
        return False
    if result.failed:
        cut_short = re.match(_CUT_SHORT, result.text) or "[Request interrupted" in result.text
        return result.text.startswith("Exit code") and not cut_short
    # A subagent's results have no data, only their text.
    in_background = re.match(r"Command .{0,100}\bbackground\b", result.text)
    return not (in_background or result.data.get("interrupted"))


def _by_summary(tool: str, script: str, output: str) -> bool | None:
    found = [command for command in commands(script) if command.words]
    if _shows_an_old_file(found):
        return None
    printed = re.sub(r"\x1b\[[\d;]*m", "", output[-_MOST_OUTPUT:]).splitlines()
    echoes = [line for one in found if one.words[0] in ("echo", "printf") for line in _echoed(one)]
    lines = [
        line
        for line in (line.strip()[:300] for line in printed)
        if line not in script and not any(re.fullmatch(echo, line) for echo in echoes)
    ]
    summaries = _summaries_of(tool)
    failed = re.compile("|".join([_TASK_FAILED, *(summary.failed for summary in summaries)]))
    if any(map(failed.match, lines)):
        return False
    filters = [command.words for command in found if command.is_piped]
    heads = (re.findall(r"\d+|$", " ".join(words))[0] for words in filters if words[0] == "head")
    if len(output) > _MOST_OUTPUT or any(len(printed) >= int(most or 10) for most in heads):
        return None  # The end is missing, and a failure may be there.
    is_sifted = any(words[0] not in ("head", "tail", "tee", "cat") for words in filters)
    passes = [summary.passed for summary in summaries if summary.is_whole or not is_sifted]
    return any(re.match(passed, line) for passed in passes for line in lines) or None


def _summaries_of(tool: str) -> list[_Summary]:
    """A task such as `npm test` has no summary of its own, but that of a tool of its kind."""
    if own := [one for one in (*_TESTS, *_BUILDS, _JVM) if re.match(rf"({one.tools})\b", tool)]:
        return own
    if runs_tests(tool):
        return [*_TESTS, _JVM]
    return [*_BUILDS, _JVM] if re.search(r"lint|build|type", tool) else [*_TESTS, *_BUILDS, _JVM]


def _echoed(command: Command) -> list[str]:
    """A pattern for each line that an `echo` or a `printf` prints."""
    text = " ".join(command.words[1:2] if command.words[0] == "printf" else command.words[1:])
    lines = re.split(r"\n|\\n", re.sub(r"^-[neE]+ ", "", text))
    pieces = (re.split(r"\$\(.*\)|\$\{.*?\}|\$\w+|%\S*?[sdf]", line.strip()) for line in lines)
    return [".*".join(map(re.escape, known)) for known in pieces]


def _shows_an_old_file(found: list[Command]) -> bool:
    """`pytest > log; tail log` shows this run's summary, but `cat old.log` may show any."""
    written = {path for one in found for path in one.writes}
    written |= {one.words[-1] for one in found if one.words[0] == "tee"}
    readers = (one for one in found if one.words[0] in ("cat", "head", "tail", "grep", "rg"))
    return any(not (one.is_piped or one.writes or one.words[-1] in written) for one in readers)
