"""A change that makes the check easier to pass is named, and an ordinary one is not."""

import json

import pytest

from tasksync.runner.pull_request.layouts import is_test
from tasksync.runner.pull_request.weakening import weakenings
from tests.support.history import History

# For each language: a path, a test to fill in, and an edit that skips it.
LANGUAGES = {
    "python": (
        "tests/test_a.py",
        "def NAME():\n    BODY\n\n",
        ("def ", "@pytest.mark.skip\ndef "),
    ),
    "unittest": (
        "app/tests.py",
        "    async def NAME(self):\n        BODY\n\n",
        ("BODY", "self.skipTest('later')\n        BODY"),
    ),
    "typescript": ("src/a.test.ts", "it('NAME', () => {\n  BODY\n})\n", ("it(", "it.skip(")),
    "a table": (
        "__tests__/a.js",
        'test.each([\n  [f(1), 2],\n])("NAME", (a) => {\n  BODY\n})\n',
        ("test.", "xit('later')\ntest."),
    ),
    "go": ("a_test.go", "func NAME(t *testing.T) {\n\tBODY\n}\n", ("BODY", "t.Skip()\n\tBODY")),
    "rust": (
        "src/lib.rs",
        "    #[test]\n    fn NAME() {\n        BODY\n    }\n",
        ("fn ", "#[ignore]\n    fn "),
    ),
    "java": (
        "src/test/java/ATest.java",
        "  @Test\n  void NAME() {\n    BODY\n  }\n",
        ("@Test", "@Disabled\n  @Test"),
    ),
    "rspec": ("spec/a_spec.rb", '  it "NAME" do\n    BODY\n  end\n', ("it ", "xit ")),
    "minitest": ("test/a_test.rb", "  def NAME\n    BODY\n  end\n", ("BODY", "skip\n    BODY")),
}
BODIES = {"a": "equal(add(1, 2), 3)", "b": "equal(sub(3, 1), 2)", "c": "equal(mul(2, 4), 8)"}
A, B = (f"def test_{name}():\n    {BODIES[name]}\n\n" for name in "ab")


@pytest.fixture
def weakened(tmp_path):
    history = History(tmp_path / "bare.git")

    def between(before, after, verify="", protected=()):
        old, new = history.commit(before), history.commit(after)
        found = weakenings(history.git, old, new, verify=verify, protected=protected)
        return [f"{path}: {what}" for path, what in found]

    return between


@pytest.mark.parametrize(("path", "form", "skip"), LANGUAGES.values(), ids=LANGUAGES)
def test_each_languages_deletions_and_skips(weakened, path, form, skip):
    prefix = "Test_" if path.endswith(".go") else "test_"

    def written(name, body="", form=form):
        return form.replace("NAME", prefix + name).replace("BODY", BODIES[body or name])

    a, b, c = map(written, "abc")
    assert weakened({path: a + b + c}, {path: b}) == [
        f"{path}: 2 tests are deleted: {prefix}a, {prefix}c"
    ]
    assert weakened({path: a + b}, {path: a + c}) == [f"{path}: a test is deleted: {prefix}b"]
    assert weakened({path: a + b}, {path: c + written("renamed", "b") + a}) == []
    skipped = written("b", form=form.replace(*skip))
    assert weakened({path: a + b}, {path: a + skipped}) == [f"{path}: a skip is added"]
    assert weakened({path: a + skipped}, {path: a + skipped.replace("_b", "_new") + c}) == []


def test_which_files_are_tests():
    tests = (
        "tests/data/a.json a/conftest.py test_a.py a.spec.tsx a_test.go a/testdata/b src/tests.rs"
    )
    others = "src/contest.py latest/a.py a.ts a.go src/lib.rs src/main/java/Audit.java lib/a.rb"
    assert list(filter(is_test, f"{tests} {others}".split())) == tests.split()


def test_a_deleted_file_is_named_once(weakened):
    before = {"tests/test_a.py": A + B, "tests/data.json": "[1, 2]", "tests/__init__.py": ""}
    assert weakened(before | {"app.py": A}, dict.fromkeys([*before, "app.py"])) == [
        "tests/data.json: the test file is deleted",
        "tests/test_a.py: the test file is deleted",
    ]


def test_what_moves_is_not_deleted(weakened):
    skipped, helper = f"@pytest.mark.skip\n{B}", "def make(a, b):\n    return a + b\n"
    before = {"tests/test_a.py": A + skipped, "tests/help.py": helper, "tests/sub": 1}
    after = {"test/test_b.py": A, "test/test_c.py": skipped, "test/aid.py": f"import a\n{helper}"}
    assert weakened(before, dict.fromkeys(before) | after | {"tests/sub": 2}) == []


@pytest.mark.parametrize(
    "after",
    [
        {"tests/test_a.py": None, "tests/test_a.py.off": A},
        {"tests/test_a.py": None, "tests/old_a.py": A},
        {"tests/test_a.py": A.replace("def test_", "def off_test_")},
        {"tests/test_a.py": f'"""\n{A}"""\n'},
        {"tests/test_a.py": f"# {A}"},
        {"tests/test_a.py": "", "tests/test_b.py": A + B},  # which had a test of that name before
    ],
)
def test_a_test_that_no_runner_would_find_is_deleted(weakened, after):
    (found,) = weakened({"tests/test_a.py": A, "tests/test_b.py": A}, after)
    assert found.startswith("tests/test_a.py: ")
    assert "deleted" in found


def test_a_skip_that_goes_to_another_test_is_new(weakened):
    path, skip = "test_a.py", "@pytest.mark.skip\n"
    assert weakened({path: skip + A + B}, {path: A + skip + B}) == [f"{path}: a skip is added"]


@pytest.mark.parametrize(
    ("language", "assertion"),
    [
        ("python", "assert total == 3"),
        ("unittest", "self.assertEqual(total, 3)"),
        ("typescript", "expect(total).toBe(3)"),
        ("go", 'if total != 3 { t.Errorf("wrong") }'),
        ("go", "require.Equal(t, 3, total)"),
        ("rust", "assert_eq!(total, 3);"),
        ("java", "assertEquals(3, total);"),
        ("rspec", "expect(total).to eq(3)"),
        ("minitest", "refute_nil total"),
    ],
)
def test_a_test_that_loses_an_assertion_is_named(weakened, language, assertion):
    path, form, _ = LANGUAGES[language]
    name = "Test_a" if language == "go" else "test_a"

    def written(*body, name=name):
        return form.replace("NAME", name).replace("BODY", "\n        ".join(["add(1, 2)", *body]))

    comment = "#" if path.endswith((".py", ".rb")) else "//"
    both, other = written(assertion, assertion), written(assertion, name=f"{name}_new")
    found = [f"{path}: a test has fewer assertions: {name}"]
    assert weakened({path: both}, {path: written(assertion) + other}) == found
    assert weakened({path: both}, {path: written(assertion, f"{comment} {assertion}")}) == found
    assert weakened({path: written(assertion)}, {path: both}) == []


def test_a_bom_and_crlf_change_no_test(weakened):
    assert weakened({"test_a.py": A}, {"test_a.py": "\ufeff" + A.replace("\n", "\r\n")}) == []


def test_protected_files(weakened):
    always = [".claude/settings.json", ".github/workflows/ci.yml", ".tasksync.toml"]
    named = [":odd.lock", "a/b.lock", "db/deep/1.sql", "top.txt"]
    others = [".github/README.md", "a/top.txt", "free.lock", "db.py"]
    patterns = ["*.lock", "!free.lock", "db/", "/top.txt"]
    files = dict.fromkeys(always + named + others, "new") | {".gitignore": "!*.lock\n*.py\n"}
    found = weakened({}, files, protected=patterns)
    assert [row.partition(": ")[0] for row in found] == always + named


FILES = "GNUmakefile Makefile Rakefile check.sh ci.mk tests/test_a.py tools/ci.py web/Makefile"


@pytest.mark.parametrize(
    ("verify", "run"),
    [
        ("CI=1 timeout 5m make -j2 test 2>&1 | tail", "GNUmakefile Makefile"),
        ("make -f ci.mk && make -C web", "ci.mk web/Makefile"),
        ("(cd web && make); ./check.sh", "check.sh web/Makefile"),
        ("bash -o pipefail check.sh", "check.sh"),
        ("sh -ec 'bundle exec rake test'", "Rakefile"),
        ("uv run python tools/ci.py tests/test_a.py", "tools/ci.py"),
        ("python3 -m tools.ci\n. ./check.sh # it's short", "check.sh tools/ci.py"),
        ("python -m pytest tests/test_a.py", ""),
        ("", ""),
    ],
)
def test_the_file_that_verify_runs(weakened, verify, run):
    found = weakened({}, dict.fromkeys(FILES.split(), "true"), verify)
    assert found == [f"{path}: `verify` runs this file" for path in run.split()]


def test_of_package_json_only_what_verify_calls_counts(weakened):
    scripts = {"test": "npm run lint && run-s 'unit:*'", "lint": "node lint.js", "start": "a"}
    scripts |= {"unit:a": "jest && npm t"}

    def changed(verify="npm test", path="package.json", other=None, **edits):
        before = {path: json.dumps({"scripts": scripts}), "lint.js": ""}
        after = {path: "\ufeff" + json.dumps({"version": "2", "scripts": scripts | edits})}
        return [row.partition(":")[0] for row in weakened(before, after | (other or {}), verify)]

    assert changed(start="b") == []
    for name in ("test", "pretest", "lint", "unit:a"):
        assert changed(**{name: "true"}) == ["package.json"]
    assert changed(other={"lint.js": "edited"}) == ["lint.js"]
    assert changed(other={"package.json": "{broken"}) == ["package.json"]
    assert changed("yarn lint", test="true") == []
    for verify in ("pnpm -r test", "npm --prefix web test", "cd web && yarn test"):
        assert changed(verify, "web/package.json", test="true") == ["web/package.json"]


POM = "<plugin>maven-surefire-plugin{}</plugin>\n<version>{}</version>"


@pytest.mark.parametrize(
    ("path", "form", "weakening"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\n{}\n[project]\nversion = '{}'", "a = '-k'"),
        ("pyproject.toml", "[tool]\n{}\n[project]\nversion = '{}'", "pytest.addopts = ['-k']"),
        ("pyproject.toml", "{}\n[project]\nversion = '{}'", "no TOML"),
        ("setup.cfg", "[tool:pytest]\na = b\n\n{}\n[metadata]\nversion = {}", "addopts = -k no"),
        ("tox.ini", "[pytest]\n{}\n[flake8]\nwidth = {}", "addopts = -k no"),
        ("web/package.json", '{{{}"version": "{}"}}', '"jest": {"testMatch": []},'),
        ("bunfig.toml", "[test]\n{}\n[install]\nretry = {}", "root = 'none'"),
        ("conftest.py", "{}\ndef size():\n    return {}", "def pytest_ignore_collect():\n    1"),
        ("vite.config.ts", "f({{\n  test: {{\n    {}\n  }},\n  port: {},\n}})", "exclude: ['*']"),
        ("Cargo.toml", "[lib]\n{}\n[package]\nversion = '{}'", "test = false"),
        ("pom.xml", POM, "\n<exclude>**/ATest.java</exclude>\n"),
        ("build.gradle", "test {{\n  {}\n}}\ntestImplementation 'a:{}'", "exclude '*'"),
        ("build.gradle.kts", "tasks.withType<Test> {{\n  {}\n}}\nv = {}", "enabled = false"),
    ],
)
def test_only_the_test_runners_part_of_a_shared_file_counts(weakened, path, form, weakening):
    before = {path: form.format("", 1)}
    assert weakened(before, {path: form.format("", 2)}) == []
    assert weakened(before, {path: form.format(weakening, 1)}) == [
        f"{path}: a test runner's settings are changed"
    ]


@pytest.mark.parametrize("path", ["pytest.ini", "web/jest.config.mjs", ".mocharc.yml", ".rspec"])
def test_a_test_runners_own_file_counts_even_if_it_is_empty(weakened, path):
    warned = [f"{path}: a test runner's settings are changed"]
    assert weakened({"a": "a"}, {path: ""}) == warned
    assert weakened({path: "x"}, {path: None}) == warned
