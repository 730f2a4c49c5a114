"""Which commands are checks, and which tool each one runs."""

import re
import subprocess
import sys

import pytest

from tasksync.git.model import is_prose
from tasksync.guards.effects import Ran, checks_in
from tasksync.guards.scope import Scope
from tests.support.desk import ROOT

TOOLS = {
    "pytest": """pytest -x a; python -m pytest; uv run pytest; .venv/bin/py.test -v
        uv run --frozen --group dev -p 3.12 python -X dev -m pytest; uv --directory a run pytest
        poetry run coverage run --source a -m pytest; conda run -n ci pytest; pdm run pytest
        env -u A B=1 timeout -k 5 10m pytest; mise exec python@3.12 -- pytest; xvfb-run -a pytest
        nix develop .#ci -c pytest; nix-shell --run 'pytest -q'; direnv exec . pytest
        docker run --rm -v "$PWD:/a" -e A=1 image pytest; docker compose -f a.yml exec -T web pytest
        docker run image sh -c 'cd /app && pytest'; pytest -k list; pytest --check-links
        $PYTHON -m pytest; pytest tests/test_watch.py; python -Im pytest""",
    "jest": "npx jest; yarn jest; pnpm exec jest; npx -y jest@29 --watchAll=false; jest -w 2",
    "vitest": "pnpm --filter web exec vitest run; bunx vitest; yarn run vitest",
    "tsc": "npx tsc --noEmit; pnpm tsc -b; npx -p typescript tsc; node node_modules/.bin/tsc",
    "ruff": "ruff check; uvx ruff@0.6 check src; ruff check --fix",
    "ruff format": "ruff format --check .; ruff format --diff",
    "npm test": "npm test; npm run test; npm t; npm -w a test; npm --prefix a run test -- -t x",
    "npm test:unit": "npm run test:unit",
    "pnpm lint": "pnpm lint; pnpm -r run lint; pnpm --filter test lint; pnpm -w lint",
    "yarn build": "yarn build; yarn workspace web build; yarn workspaces foreach -A run build",
    "make": 'make; make -j 4; make -C sub CC=clang; make -j"$(nproc)"; make -j $(nproc)',
    "make test": "make test; gmake -C build test V=1; make clean test",
    "make lint": "make lint",
    "cargo test": "cargo test; cargo +nightly test -p a; cargo t; cross test --target x",
    "cargo test --no-run": "cargo test --no-run",
    "cargo clippy": "cargo clippy --all-targets -- -D warnings",
    "cargo fmt": "cargo +nightly fmt --all -- --check",
    "go test": "go test -race ./...; go -C a test",
    "gradle test": "./gradlew test; gradle :app:test --tests A; ./gradlew clean test",
    "gradle build": "./gradlew build -x test",
    "mvn verify": "./mvnw -B -ntp clean verify; mvn -pl test verify",
    "mise test": "mise run test; mise r test; mise test",
    "nx test": "nx test web; nx run web:test; npx nx affected -t test; nx run-many --target=test",
    "tox": "tox; tox -e py312; tox -e py311,py312; python -m tox run -e py; tox -p auto",
    "pdm lint": "pdm run lint",
    "rspec": "bundle exec rspec; bin/rspec spec/a_spec.rb",
    "django-admin test": "python manage.py test; ./manage.py test app",
    "run_tests.sh": "./scripts/run_tests.sh; bash -e scripts/run_tests.sh",
}

CHECKS = """just test; just ci; task lint; rake; bundle exec rake spec; poe check; hatch test
    hatch run test:cov; hatch run types:check; nox -s lint; turbo run build; lerna run test
    pixi run -e dev test; inv test; bun test; deno task check; composer test; composer run phpstan
    npm run format:check; npm run type-check; npm run build:release; npm run test:server
    cargo nextest run; cargo xtask ci; cargo hack check; cargo llvm-cov --lcov; cargo deny check
    ./gradlew spotlessCheck; ./gradlew testDebugUnitTest; ./gradlew assembleRelease; mvn package
    sbt +test; sbt "core/test"; lein test; clojure -M:test; mix credo; mix format --check-formatted
    dotnet test; dotnet format --verify-no-changes; swift build; xcodebuild -scheme A test
    cmake --build build; ctest; meson test -C build; ninja -C build; bazel test //...; ant
    gcc -o a a.c; zig build test; dune runtest; stack test; flutter analyze; R CMD check .
    julia --project -e 'using Pkg;Pkg.test()'; php vendor/bin/phpunit; php artisan test
    python -m build; uv build; python setup.py test; python -m unittest; python tests/test_a.py
    node --test; node --run lint; npx playwright test; npx biome ci; prettier --check .
    black --check .; pre-commit run -a; golangci-lint run; terraform validate; helm lint chart
    test -z "$(gofmt -l .)"; docker build .; docker compose run --rm tests; mkdocs build
    script/cibuild; ./build.sh; tests/run.sh; hack/verify-codegen.sh; ./x.py test; scripts/lint
    newtool test; newtool run lint; npx newtool check; newlint src; act -j test; uv lock --check
    cd a && npm ci && npm test; python -m pip install . && pytest; ruby -Itest test/a_test.rb
    script/test; bin/test; . ci/test.sh; source scripts/lint.sh; ci/asan.sh; make miri
    docker compose --env-file a -p b build; cargo ndk -t x86 build
    emacs --batch -L . -f batch-byte-compile a.el; emacs -batch -f ert-run-tests-batch-and-exit"""

NOT_CHECKS = """npm ci; npm i jest; npm install test; npm rebuild; yarn; yarn add jest; bun ci
    pnpm add -D vitest; pnpm install --frozen-lockfile; pip install pytest; python -m pip check
    uv add pytest; uv sync --group test; uv tool install ruff; cargo install cargo-nextest
    go install a/staticcheck@latest; go mod verify; make install; make install-test-deps
    npx playwright install; pre-commit install; gem install rspec; mise install; brew install make
    yarn install --check-files; poetry install --with test; bundle check; mvn dependency:resolve
    pytest --collect-only; tox -l; nox --list; just; just --list; npm run; ./gradlew tasks
    make help; make -n test; cargo test --help; tsc --init; gcc --version; eslint -v; ctest -N
    uv run --help; npm help test; go help test; cargo nextest list; command -v pytest; which jest
    black .; ruff format; prettier --write .; cargo fmt; gofmt -l .; npm run lint:fix; make fmt
    ./gradlew spotlessApply; ./gradlew ktlintFormat; tox -e format; ruff check --exit-zero
    npm run test:watch; npm test -- --watch; tsc -w; vitest watch; cargo watch -x test; jest -u
    npm run dev; npm start; mkdocs serve; webpack serve; hugo server; vite; npx cypress open
    make clean; make clean-build; ./gradlew clean; cmake --build build --target install
    npm publish; npm run ci:publish; mvn deploy; twine upload dist/a; cargo publish; make release
    cmake -B build; meson setup build; ./configure; go run ./build; cargo run --example test
    ls test; cd build; mkdir build; cat test.sh; echo pytest; test -f a; /usr/bin/test -d a
    git checkout test; chmod +x test.sh; createdb test; sha256sum --check a; rm -rf build
    python build_index.py; python check_gpu.py; python app.py; ./scripts/setup-tests.sh
    ./scripts/gen_test_data.py; python manage.py migrate; coverage report; python -m venv test
    docker run -d image pytest; docker compose up -d; docker run image ls; docker exec db psql
    python /tmp/test_repro.py; newtool check bad-input.txt; meson build; npx create-app test
    timeout 5 test -f a; python -m http.server; python -m pip install build
    tasksync verify; tasksync verify -- pytest; tasksync check; gh pr checks; ./run.sh --help
    . .venv/bin/activate; source test.env; source test/bin/activate; . scripts/test-env.sh
    docker compose -p build up; emacs test.el; /opt/homebrew/bin/test -d a; venv/bin/pip check"""


def each(lines):
    return re.split(r"; |\n *", lines)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    root = str(tmp_path_factory.mktemp("project"))
    return lambda line: checks_in(line, root, Scope(root))


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_is_the_same_however_it_is_started(ran, tool):
    found = {line: [one.tool for one in ran(line)] for line in each(TOOLS[tool])}
    assert {line: tools for line, tools in found.items() if tools != [tool]} == {}


def test_checks(ran):
    assert [line for line in each(CHECKS) if not any(one.decisive for one in ran(line))] == []


def test_chores_are_not_checks(ran):
    assert [line for line in each(NOT_CHECKS) if ran(line)] == []


def test_each_goal_is_a_check_of_its_own(ran):
    assert [one.tool for one in ran("make lint test")] == ["make lint", "make test"]


def test_the_folder_follows_cd_as_the_shell_does():
    line = "cd a && mypy; (cd b && tsc); pushd /c; jest; popd; mypy; cd $D; cd e; make; cd /f; tox"
    found = checks_in(line, "/project", Scope("/project"))
    assert [one.folder for one in found] == [
        *("/project/a", "/project/a/b", "/c", "/project/a", "/project", "/f")
    ]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("KEY=hush env B=hush uv run pytest -q tests/a.py", "pytest -q tests/a.py"),
        ("make test KEY=hush", "make test"),
        ("mvn test -Dpassword=hush --token hush https://a:hush@b", "mvn test -Dpassword --token"),
        ("docker run -e KEY=hush image pytest", "pytest"),
        ("/home/hush/bin/pytest /home/hush/a.py ~/hush/b.py", "pytest a.py b.py"),
    ],
)
def test_the_phrase_keeps_no_value_and_no_local_folder(ran, line, phrase):
    assert [one.phrase for one in ran(line)] == [phrase]


@pytest.mark.parametrize(
    ("line", "decisive", "changes_after"),
    [
        ("touch a.py && pytest", True, False),
        ("pytest && touch a.py", True, True),
        ("pytest && git stash", True, True),
        ("pytest && git.exe pull", True, True),
        ("pytest && terraform fmt", True, True),
        ("pytest && dart format .", True, True),
        ("pytest && clang-format-18 -i a.c", True, True),
        ("pytest && clang-format a.c", True, False),
        ("pytest && black --diff .", True, False),
        ("pytest && git checkout main", True, True),
        ("pytest && git checkout -b topic && git commit -am x", True, False),
        ("pytest && mkdir a && echo x >> CHANGELOG.md", True, False),
        ("pytest | tail; rm a.py", False, True),
        ("pytest; status=$?; echo done; exit $status", True, False),
        ("pytest; status=$?; exit 0", False, False),
    ],
)
def test_what_follows_a_check(tmp_path, line, decisive, changes_after):
    root = str(tmp_path)
    expected = Ran("pytest", "pytest", root, decisive, changes_after)
    assert checks_in(line, root, Scope(root)) == [expected]


def test_prose():
    prose = ["a/README.MD", "docs/a.rst", "CHANGELOG", "LICENSE-MIT", "NEWS.txt"]
    code = ["requirements.txt", "CMakeLists.txt", "changelog.py", "a.md/b.py", "a.mdx"]
    assert [path for path in prose + code if is_prose(path)] == prose


def test_the_score(tmp_path):
    rows = ["label\tcommand", "check\tpytest", "check\tfrob", "not\tmake", "not\tpytest | tail"]
    (tmp_path / "a.tsv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    command = [sys.executable, "-m", "bench.commands", tmp_path / "a.tsv"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).splitlines() == [
        "Checks recognised: 1 of 2 (50%)",
        "False proofs: 1 of 2",
        "missed: frob",
        "false proof: make",
    ]
