"""Which commands are checks: their success shows that the code was tested, built or linted. Pure.

A check is known by its tool, which is the same however it is started and whichever files it gets.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tasksync.guards import goals
from tasksync.guards.programs import FORMATTERS, ONLY_LOOKS, as_text
from tasksync.guards.wrappers import PYTHON, Words, in_container, layers, program, unwrapped

# Programs that check, unless they are told to do something else.
_CHECKERS = (
    # Test runners
    r"pytest|unittest|doctest|nose2|nosetests|trial|behave|ward|jest|vitest|mocha|ava|tap|tape|uvu"
    r"|jasmine|qunit|cucumber(-js)?|testcafe|wtr|web-test-runner|rspec|parallel_(rspec|test)"
    r"|phpunit|pest|paratest|behat|ctest|bats|shellspec|prove|busted|gotestsum|ginkgo"
    r"|robot|elm-test|Invoke-Pester|ospec|tstyche|phpspec|runtests?|gnatprove"
    # Type checkers
    r"|mypy|(based)?pyright|pytype|stubtest|tsc|tsgo|vue-tsc|tsd|svelte-check|phpstan|psalm|phan"
    r"|dialyzer"
    # Linters
    r"|pylint|flake8|pyflakes|pycodestyle|pydocstyle|bandit|vulture|lint-imports|codespell|typos"
    r"|cspell|eslint|oxlint|tslint|jshint|standard|xo|knip|publint|stylelint|htmlhint|rubocop"
    r"|standardrb|brakeman|reek|erb_?lint|phpcs|phpmd|parallel-lint|staticcheck|revive|golint"
    r"|errcheck|gosec|shellcheck|actionlint|hadolint|yamllint|ansible-lint|cfn-lint|tflint"
    r"|markdownlint(-cli2?)?|clang-tidy|run-clang-tidy|cppcheck|cpplint|swiftlint|ktlint|detekt"
    r"|luacheck|selene|hlint|clj-kondo|perlcritic|solhint|ameba|credo|vale|zizmor|deptry|ts-standard"
    r"|(?!fix|install)[\w-]+lint|bundler?-audit|pip-audit|govulncheck|check-manifest|validate-pyproject"
    # Builders
    r"|py_compile|compileall|webpack|rollup|tsup|tsdown|unbuild|msbuild|xcodebuild|nix-build"
    r"|gprbuild|gnatmake|xbuild|ocamlbuild|cibuildwheel|sphinx-build|pyinstaller|hugo"
)
_COMPILERS = r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|gfortran|nvcc)(-\d+)?|javac|kotlinc|scalac|rustc"
_COMPILERS += r"|swiftc|ghc|esbuild"
# Commands that check in one form only, and their tool.
_FORMS = {
    r"ruff format (\S+ )*--diff": "ruff format",
    r"ruff (check|\.|\S+\.py)": "ruff",
    r"(pre-commit|prek|lefthook) run": "pre-commit",
    r"golangci-lint run": "golangci-lint",
    r"(node|tsx) (-\S+ (\w+ )?)*--test": "node --test",
    r"(cypress|codecept|wdio|stestr) run|karma start": "{name}",
    r"cmake --build (?!.*(--target|-t) (install|clean))\S+|cmake --workflow": "cmake --build",
    r"pyproject-build|build( -\S+( \S+)?)*( \.)?$": "build",
    r"(docker|podman)(-compose| compose| buildx| image)?( -\S+ \S+)* build": "docker build",
    r"docker[ -]compose (\S+ )*up (\S+ )*--exit-code-from\S*": "docker compose up",
    r"nix flake check": "nix flake check",
    r"(bash|sh|zsh) -n|php -l|(ruby|perl) -w?c|node (-c|--check)": "{name} syntax",
    r"R CMD (check|build)": "R CMD check",
    r"shfmt (\S+ )*-d|prettier (\S+ )*-[cl]|isort (\S+ )*-c": "{name}",
    r"(php-cs-fixer|rector) (\S+ )*--dry-run": "{name}",
    r"pod (lib|spec) lint": "pod lint",
    r"setup\.py (-q )?(build_ext|bdist_wheel|sdist)": "setup.py build",
    r"dart run test": "dart test",
    r"twine check": "twine check",
    r"gem build": "gem build",
    r"(pio|platformio) run(?!.* upload)": "pio run",
    r"srb tc": "srb",
    r"emacs (\S+ )*(batch-byte-compile|ert-run-tests-batch-and-exit)": "emacs batch",
    r"ansible-playbook (\S+ )*--syntax-check": "ansible-playbook syntax",
    r"test -z \$\(gofmt_\S+": "gofmt",
}
# Code given inline, in languages where that is how tests are started.
_INLINE_TESTS = r"Pkg\.test\(|(devtools|testthat|rcmdcheck)::(test|check|rcmdcheck)|Invoke-Pester"

_NOT_A_RUN = (
    r"-h|-?-(version|help)|--(collect-only|co|fixtures|markers|dry-run|init|exit-zero|fix-only|ui"
    r"|list(?!-different)\S*|print-config|show-?[cC]onfig|show-(settings|files|only)|clearCache"
    r"|watch(All)?(=true)?|continuous|looponfail|serve|open|clean|notest|auto-gen-config"
    r"|generate-\S+|update-?[sS]napshots?|snapshot-update|install-only|explain)"
)
# What else keeps a program from checking.
_NOT_A_RUN_OF = {
    r"make|ninja|rake|just": r"-n|-v|--just-print|--summary|--show|--tasks|-T",
    r"ninja": r"-t",
    r"tox|nox|task|just": r"-l[a-z]*|-a[a-z]*",
    r"tsc|vue-tsc|webpack|rollup|vitest|mocha": r"-w|-v",
    r"eslint|rubocop|rspec|jest": r"-V",
    r"jest|vitest": r"-u",
    r"ctest": r"-N",
    r"ktlint": r"-F|--format",
    r"go": r"-list(=.*)?",
    r"xcodebuild": r"-(list|show\w+|resolvePackageDependencies|download\w+|export\w+)",
}
_CHORE = r"init|install|help|version|list|watch|dev|serve|server|new|clean|generate|rules"
_CHORE += r"|clear-result-cache|mod|config|completion"
_PACKAGE_CHORES = r"add|i|install|get|remove|rm|up|update|upgrade|why|info|view|list|ls|create|help"


class _Runner(NamedTuple):
    """A program whose operand says what it does."""

    valued: str = ""  # options that take a value
    skipped: str = ""  # words that come before the goal
    checks: str = ""  # goals that check here, whatever their name says
    chores: str = ""  # and those that do not
    many: bool = False  # each operand is a goal
    alone: bool = False  # it checks with no goal at all
    programs: bool = False  # the goal may be a program
    chosen_by: str = ""  # options that name the goals


_NODE = "--prefix -C --dir --cwd --filter -F --workspace workspace --include --exclude --from"
_PYTHON_PROJECT = "-e --env --environment -p --python --with --group --extra --directory --project"
_SUBCOMMANDS = (
    "swift zig dart flutter gleam elm crystal shards nimble dub v odin nim fpm alr scarb forge"
    " truffle hardhat anchor wasm-pack trunk tauri maturin ng ember next nuxt nuxi astro vite"
    " parcel rspack rsbuild gatsby remix react-scripts craco vue-cli-service biome rome playwright"
    " flow pyre ty pyrefly dmypy steep sqlfluff buf helm terraform tofu terragrunt packer molecule"
    " dbt colcon django-admin artisan rails meteor scala-cli nix opa snapcraft spin swift-format"
    " php-cs-fixer cdk sam expo nest ansible-test kitchen luarocks pants buck2 buck plz"
    " mkdocs mdbook jekyll docusaurus vitepress zola lake spago esy goreleaser pio platformio west"
)
_RUNNERS = {
    **dict.fromkeys(_SUBCOMMANDS.split(), _Runner(chores="types|coverage|all")),
    "make": _Runner("-C -f -I -o --directory --file", checks="html", many=True, alone=True),
    "ninja": _Runner("-C -f", many=True, alone=True),
    "ant": _Runner("-f -file -buildfile -lib", checks="jar|junit", many=True, alone=True),
    "act": _Runner(skipped=".*", chosen_by="-j --job"),
    "scons": _Runner("-C -f", many=True, alone=True),
    "rake": _Runner("-f -C -r", many=True, alone=True),
    "just": _Runner("-f --justfile -d --working-directory"),
    "task": _Runner("-d --dir -t --taskfile", many=True),
    "mise": _Runner("-C --cd -E --env", "run|r|tasks?"),
    "npm": _Runner(f"{_NODE} -w", "run|run-script", "it|cit|install-test", "ci|rebuild"),
    "pnpm": _Runner(_NODE, "run|run-script|recursive", chores="ci|rebuild", programs=True),
    "yarn": _Runner(_NODE, "run|workspaces|foreach", chores="rebuild", programs=True),
    "bun": _Runner(_NODE, "run", chores="ci", programs=True),
    "node": _Runner(skipped=".*", chosen_by="--run"),
    "deno": _Runner("-c --config", "task", chores="types|coverage"),
    "turbo": _Runner("--filter -F", "run", many=True),
    "nx": _Runner("-p --projects", "run|run-many|affected", chosen_by="-t --target --targets"),
    "composer": _Runner("-d --working-dir", "run|run-script", "cs", "check-platform-reqs"),
    "tox": _Runner(
        "-c", "run|r|p|run-parallel", "docs|pep8", many=True, alone=True, chosen_by="-e -f -m"
    ),
    "nox": _Runner(
        "-f -p --python", many=True, alone=True, chosen_by="-s -e -t --session --sessions"
    ),
    **dict.fromkeys(
        ("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "flit", "devbox"),
        _Runner(_PYTHON_PROJECT, "run", chores="check|verify"),
    ),
    **dict.fromkeys(
        ("poe", "lerna", "rush", "rushx", "moon", "melos", "mage", "earthly", "fastlane", "xmake"),
        _Runner("--scope", "run|ios|android|mac", "scan"),
    ),
    **dict.fromkeys(
        ("invoke", "doit", "gulp", "grunt", "run-s", "run-p", "npm-run-all", "lein", "bb"),
        _Runner("-f with-profile", many=True),
    ),
    "cargo": _Runner(
        "-Z -C -t --config --manifest-path --feature-powerset-depth --depth --exclude-features",
        r"\+.*|xtask|x|make|hack|miri|insta|minimal-versions|pgrx|ndk",
        "nextest|llvm-cov|tarpaulin|zigbuild|doc|udeps|machete|semver-checks|audit|deny",
        "verify-project",
    ),
    "go": _Runner("-C", chores="cover|compile"),
    "gradle": _Runner(
        "-p -x -b --exclude-task --project-dir --tests",
        checks=r"\w*[jJ]ar|classes|bundle(Debug|Release)|pmd\w+|spotbugs\w+",
        chores="buildEnvironment",
        many=True,
    ),
    "mvn": _Runner(
        "-f -pl -P -s -T -D -rf --file --projects --settings",
        checks="package|install",
        chores="validate|dependency:.*",
        many=True,
    ),
    "sbt": _Runner(checks="package|assembly|scripted", many=True),
    "mill": _Runner(),
    "dotnet": _Runner(checks="vstest|msbuild|pack", chores="build-server"),
    "mix": _Runner(checks=r"coveralls(\.\w+)?"),
    "rebar3": _Runner("as", "do", "eunit|ct|xref", many=True),
    "bazel": _Runner(chores="analyze-profile"),
    "meson": _Runner(chores="build.*"),
    "dune": _Runner(),
    "stack": _Runner("--resolver --stack-yaml"),
    "cabal": _Runner(chores="check"),
    "clojure": _Runner(checks="-[MXT].*:test"),
}
_SAME_PROGRAM = {
    "py.test": "pytest",
    "gmake": "make",
    "mingw32-make": "make",
    "gradlew": "gradle",
    "mvnw": "mvn",
    "mvnd": "mvn",
    "bazelisk": "bazel",
    "cross": "cargo",
    "inv": "invoke",
    "clj": "clojure",
    "sbtn": "sbt",
    "django": "django-admin",
    "manage.py": "django-admin",
}
_SAME_GOAL = {"npm t": "npm test", "pnpm t": "pnpm test", "cargo t": "cargo test"}
_SAME_GOAL |= {"cargo b": "cargo build", "cargo c": "cargo check"}
_INTERPRETERS = (
    rf"{PYTHON}|(ba|z|da)?sh|node|tsx|ts-node|ruby|perl|php|pwsh|powershell|lua|julia"
    r"|Rscript|elixir"
)
# Most Bash calls are one of these. Knowing them by name saves compiling all the patterns here.
_NEVER_CHECKS = (
    "cd ls ll tree cat bat less more head tail wc stat file du df find fd grep egrep fgrep zgrep rg"
    " ag ack sed awk jq yq cut sort uniq tr diff cmp echo printf true false which type mkdir rmdir"
    " rm mv cp ln touch tee chmod chown"
)
# Other everyday programs, to which `test` and `build` are names of files, hosts or databases.
_UTILITIES = (
    r"test|\[|:|whereis|man|command|hash|help|alias|export|unset|read|local|declare|set|source|\."
    r"|eval|tar|g?(un)?zip|rsync|scp|ssh|ping|curl|wget|open|xdg-open|code"
    r"|n?vim?|nano|emacs|eza|exa|realpath|readlink|dirname|basename|pgrep|pkill|killall|su|id|\w+sum"
    r"|user(add|del)|(add|create|drop)(user|db)|psql|mysql|mongo(sh)?|sqlite3|virtualenv|venv|workon"
    r"|git|gh|glab|hg|svn|docker|podman|kubectl|systemctl|service|apt(-get)?|dnf|yum|apk|brew|pip3?"
    r"|gem|bundle|conda|mamba|rustup|nvm|claude|tasksync|tmux|screen|ansible(-playbook)?|gpg|cmake"
)
_SCRIPT = r"\.(sh|bash|py|[cm]?[jt]s|rb|pl|t|php|ps1|lua|jl|R|exs)$"


def tools(words: Words, extra: Sequence[str] = ()) -> list[str]:
    """The tools that this command checks with: none for most, two for `make lint test`."""
    inward = list(layers(words[:200]))
    if not inward[-1]:
        return []
    for own in (unwrapped(one.split()) for one in extra):
        if own and as_text(inward[-1][: len(own)]) == as_text(own):
            return _tools(inward[-1]) or [phrase(own)]
    # `pdm run` is a wrapper in `pdm run pytest`, and a task runner in `pdm run lint`.
    runs_a_task = len(inward) > 1 and not _is_known(_name(inward[-1][0]))
    return _tools(inward[-1]) or (_tools(inward[-2]) if runs_a_task else [])


def phrase(words: Words) -> str:
    """The command as it may be shown: no variable, no value of an option, no folder of the user."""
    shown = [words[0].rpartition("/")[2]]
    for before, word in pairwise(words[:40]):
        secret = re.fullmatch(r"-[\w-]*(token|secret|password|key|auth)[\w-]*", before, re.I)
        if re.match(r"[\w.]+=", word) or secret or "://" in word:
            continue
        word = word.partition("=")[0] if word.startswith("-") else word
        word = re.sub(r"^(-\w)?[/~](.*/)?", r"\1", word.rstrip("/"))
        shown.append("_" if re.search(r"[\s=]", word) else word)
    return " ".join(filter(None, shown))[:200]


def _tools(words: Words) -> list[str]:
    name, rest = _name(words[0]), list(words[1:])
    if name in _NEVER_CHECKS.split() and not words[0].startswith("./"):
        return []
    text = as_text([name, *rest])
    flags = [word for word in rest if word != "--dry-run" or not re.match(FORMATTERS, text)]
    if _is_not_a_run(name, flags):
        return []
    formatter = re.match(rf"{FORMATTERS}(?= |$)", re.sub(r" \+\S+", "", text))
    if formatter and any(re.fullmatch(ONLY_LOOKS, word) for word in rest):
        return [formatter.group()]
    for form, tool in _FORMS.items():
        if re.match(rf"(?:{form})(?= |$)", text):
            return [tool.format(name=name)]
    if formatter:
        return []
    if re.fullmatch(_CHECKERS, name):
        return _checker(name, rest)
    if re.fullmatch(_COMPILERS, name):
        return [name] if any(re.fullmatch(r"[^-].*\.[a-z+]+", word) for word in rest) else []
    if name in _RUNNERS and (found := _goals(name, _RUNNERS[name], rest)):
        return found
    service, command = in_container(words)
    if service:
        return [f"docker run {service}"] if not command and _is_test_service(service) else []
    if re.fullmatch(_INTERPRETERS, name):
        return _interpreted(name, rest)
    if name in (".", "source") and rest and _is_file(rest[0]):
        return _script(rest[0], rest[1:])
    # `script/test` is the project's own, and `/usr/bin/test` is not.
    if re.fullmatch(_UTILITIES, name) and not re.match(r"\./|\w.*/test$", words[0]):
        return []
    found = [] if name in _RUNNERS else _script(words[0], rest)
    return found or _unknown(name, rest)


def _is_not_a_run(name: str, rest: Words) -> bool:
    own = [flags for names, flags in _NOT_A_RUN_OF.items() if re.fullmatch(names, name)]
    return any(re.fullmatch("|".join([_NOT_A_RUN, *own]), word) for word in rest)


def _checker(name: str, rest: list[str]) -> list[str]:
    asks_version = rest in (["-v"], ["-V"]) and re.search(r"lint|check|cop|mypy|stan", name)
    if asks_version or (rest and re.fullmatch(_CHORE, rest[0]) and name != "xcodebuild"):
        return []
    if name == "xcodebuild":
        actions = [word for word in rest if re.fullmatch(r"(test|build)(-\w+-\w+)?|clean", word)]
        return [f"{name} {one}" for one in actions or ["build"] if one != "clean"]
    return [name]


def _goals(name: str, runner: _Runner, rest: list[str]) -> list[str]:
    named, explicit = _operands(runner, rest)
    if not named:
        return [name] if runner.alone else []
    if runner.programs and (found := _as_program(rest[rest.index(named[0]) :])):
        return found
    if name == "cargo" and named[1:] and re.fullmatch(f"{_CHORE}|report|archive", named[1]):
        return []
    found = []
    for goal in named if runner.many or explicit else named[:1]:
        # A part of the project is to its goal what a file is to pytest.
        goal = goal.rpartition(":")[2] if name in ("gradle", "nx") else goal
        tool = _SAME_GOAL.get(f"{name} {goal}", f"{name} {goal}")
        is_builtin = "run" not in rest and re.fullmatch(runner.chores, goal)
        if name in ("tox", "nox") and re.match(r"(py|pypy)[\d.]*(-|$)|\d|\$|ALL$", goal):
            found.append(name)
        elif re.fullmatch(runner.checks, goal) or (
            not is_builtin and goals.is_check(tool.removeprefix(name)) and not _is_file(goal)
        ):
            found.append(f"{tool} --no-run" if "--no-run" in rest else tool)
    return list(dict.fromkeys(found))


def _operands(runner: _Runner, rest: list[str]) -> tuple[list[str], bool]:
    """The words that may be goals, and whether an option named them."""
    operands: list[str] = []
    chosen, before = [], ""
    for word in rest[: rest.index("--")] if "--" in rest[not runner.alone :] else rest:
        option, _, value = word.partition("=")
        if before in runner.chosen_by.split() or (value and option in runner.chosen_by.split()):
            chosen += (value or word).split(",")
        elif before not in runner.valued.split() and word not in runner.valued.split():
            is_count = re.fullmatch(r"-[jlpT]|--jobs", before) and re.match(
                r"[\d$`]|auto|all", word
            )
            is_option = value or (word.startswith("-") and not re.fullmatch(runner.checks, word))
            is_skipped = not operands and re.fullmatch(runner.skipped, word)
            if word and not (is_count or is_option or is_skipped):
                operands.append(word)
        before = word
    return (chosen, True) if chosen else (operands, False)


def _as_program(words: list[str]) -> list[str]:
    """`yarn jest` and `bun test.ts` run a program, where `yarn build` runs a package script."""
    is_script = goals.is_check(words[0]) and not (_is_known(_name(words[0])) or _is_file(words[0]))
    return [] if is_script or re.fullmatch(_PACKAGE_CHORES, words[0]) else _tools(words)


def _interpreted(name: str, rest: list[str]) -> list[str]:
    for at, word in enumerate(rest):
        if re.fullmatch(r"-[a-z]*c|-e|-Command", word) and name not in ("bash", "sh"):
            return (
                [f"{name} test"]
                if any(re.search(_INLINE_TESTS, code) for code in rest[at:])
                else []
            )
        if word == "-c":
            break
        if _is_file(word) or (not word.startswith("-") and ("/" in word or word == "artisan")):
            return _tools([word if "/" in word else f"./{word}", *rest[at + 1 :]])
    return []


def _script(path: str, rest: list[str]) -> list[str]:
    """A script of the project is judged by its name, or else as a task runner."""
    folder, _, name = path.rpartition("/")
    if not (folder or _is_file(name)) or re.fullmatch(r"(/usr)?/bin", folder):
        return []
    stem = re.sub(_SCRIPT, "", program(name))
    first = [word for word in rest if not word.startswith("-")][:1]
    if first and re.fullmatch(f"{_CHORE}|setup|deps|publish|deploy|fix", first[0]):
        return []
    starts_tests = re.search(r"(^|/)(tests?|\.?ci)$", folder) and stem in (
        "run",
        "runner",
        "all",
        "index",
    )
    is_tooling = name.endswith(".sh") or re.search(r"\b(scripts?|tools|ci|hack|bin|dev)\b", folder)
    if (
        goals.is_check_script(stem, is_tooling=bool(is_tooling))
        or starts_tests
        or name.endswith(".t")
    ):
        return [name]
    is_goal = first and first == rest[:1] and re.fullmatch(r"[a-z:_-]+", first[0])
    return [f"{name} {first[0]}"] if is_goal and goals.is_check_script(first[0]) else []


def _unknown(name: str, rest: list[str]) -> list[str]:
    """Tools come and go, but they all call it `test`, `lint` or `--check`."""
    if any(re.fullmatch(r"--check(-[a-z]+)?", word) for word in rest) and "install" not in rest:
        subcommand = [word for word in rest[:1] if not word.startswith("-") and name in _RUNNERS]
        return [" ".join([name, *subcommand, "--check"])]
    if name in _RUNNERS or not rest:
        return []
    if rest[0] == "run" and rest[1:] and goals.is_check_script(rest[1]) and "/" not in rest[1]:
        return [f"{name} {rest[1]}"]
    # With an operand it may be the project's own program, tried on bad input and meant to fail.
    is_bare = all(word.startswith("-") or word == "." for word in rest[1:])
    is_goal = rest[0] in ("test", "lint", "check", "typecheck", "build")
    return [f"{name} {rest[0]}"] if is_goal and is_bare and not name.startswith("create-") else []


def _is_test_service(service: str) -> bool:
    return "/" not in service and goals.is_check_script(service)


def _is_known(name: str) -> bool:
    forms = ("ruff", "cypress", "karma", "golangci-lint", "pre-commit")
    known = f"{_CHECKERS}|{_COMPILERS}|{FORMATTERS}|{_INTERPRETERS}"
    return name in (*_RUNNERS, *forms) or re.fullmatch(known, name) is not None


def _is_file(word: str) -> bool:
    return not word.startswith("-") and re.search(_SCRIPT, word) is not None


def _name(word: str) -> str:
    return _SAME_PROGRAM.get(program(word), program(word))
