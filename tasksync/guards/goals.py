"""Whether a name that a project chose, such as `test:unit` or `run_tests.sh`, means a check."""

import re

_TESTS = (
    r"(run|unit|doc|smoke|self|py|all|dist|integration)?tests?|specs?|(es|py|style|kt|c)?lint(s|ers?)?"
    r"|linting|type?checks?|mypy|pyright|flake8|tsc|jest|vitest|mocha|rspec|rubocop|phpunit|phpstan"
    r"|psalm|phpcs|clippy|vet|detekt|checkstyle|shellcheck|staticcheck|golangci|dialyzer|credo"
    r"|testacc|knip"
)
_VERIFIES = r"(dist|fmt|spell)?checks?|verify|validate"
_BUILDS = rf"(ci|re)?build|compile|assemble|analy[sz]e|{_VERIFIES}"
# These mean a check alone or with each other, but not in `ci:release` or `format-all`.
_VAGUE = r"ci|all|qa|e2e|unit|integration|smoke|acceptance|cov|cover|coverage|types?|typing"
_VAGUE += r"|pre|commit|precommit|presubmit|preflight|quality|race|ruff|flow|cypress|playwright"
_VAGUE += r"|[atm]san|ubsan|miri"
_FILLER = r"run|and|do|local|full|fast|quick|code|static|py|python|js|go|rust|linux|macos|\d*"
_FORMAT = r"format|formatting|fmt|style|prettier"
_CHORES = (
    r"(un)?install|setup|deps|dependencies|requirements|bootstrap|init|prepare|download|fetch|env"
    r"|tools|watch|serve|preview|open|clean|cleanup|clear|reset|publish|deploy|push|upload|bump"
    r"|(auto)?fix|write|apply|update|upgrade|record|bless|create|new|seed|up|down|stop|help|list"
    r"|report|baseline|outdated|updates|fixtures"
)
# `test:server` and `build:release` are checks. `start:test` and `gen-test-data` are not.
_CHORES_IF_FIRST = r"start|dev|release|db|gen|generate|migrate|show|print|add|remove|copy|sync"
_NOT_CODE = r"data|utils?|helpers?|gpu|cuda|status|health|connection|db|prereqs|prerequisites"


def is_check(name: str) -> bool:
    """Of a make target, a package script or a task."""
    words = _words(name)
    if _is_chore(words):
        return False
    return _has(f"{_TESTS}|{_BUILDS}", words) or _is_only(_VAGUE, _FILLER, words)


def is_check_script(name: str, *, is_tooling: bool = False) -> bool:
    """Stricter, since `build_index.py` and `check_gpu.py` say nothing of the code.

    Among a project's tooling, such as `scripts/`, most that is named for checking does check.
    """
    words = _words(name)
    if _is_chore(words) or _has(_NOT_CODE, words[-1:]):
        return False
    if _has(_TESTS, words) or (is_tooling and _has(_VERIFIES, words)):
        return True
    return _is_only(f"{_BUILDS}|{_VAGUE}", f"{_FILLER}|{_FORMAT}|docs?", words)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower())


def _is_chore(words: list[str]) -> bool:
    rewrites = _has(_FORMAT, words) and not _has(r"check|verify|lint|test", words)
    return rewrites or _has(_CHORES, words) or _has(_CHORES_IF_FIRST, words[:1])


def _has(pattern: str, words: list[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _is_only(pattern: str, filler: str, words: list[str]) -> bool:
    return _has(pattern, words) and all(_has(f"{pattern}|{filler}", [word]) for word in words)
