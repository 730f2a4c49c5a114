"""What a Bash call counts as."""

import subprocess

import pytest

from tasksync.guards.effects import effects, is_only_recovery
from tasksync.guards.scope import Scope

CASES = {
    "": [
        'git log --format="%an <%ae>"',
        'echo "do not touch"',
        "echo 'git commit && rm x > y'",
        "ls 2>&1 2>/dev/null >&2",
        "echo x > /tmp/scratch; cp a.py /tmp/; mkdir -p /tmp/x",
        "cd /tmp && touch a && git init",
        'echo x > "$TMPDIR/a"',
        "cat <<EOF\nrm a.py\nEOF",
        "git status; git diff; git branch -a; git stash list; git tag -l 'v*'; git apply --check p",
        "gh pr view 1; gh api repos/a/b; gh issue list",
        "sed -n 1p a.py; grep -i rm a.py",
        "rm -rf build test.log __pycache__",
        "echo x >> .tasksync/progress/a.md",
        "python -c 'print(open(\"a.py\").read())'",
        'python -c \'open("/tmp/a", "w")\'',
        "pytest --version; make -n test; npm install test; command -v pytest",
        "docker run image rm a.py",
        "sed -n /-i/p a.py; perl -Ilib -Mstrict a.pl; sed -i '' s/a/b/ /tmp/a",
        "tasksync verify --help",
        "f() { rm a.py; }",
        "if then ((( '",
    ],
    "change": [
        "cp /tmp/scratch a.py",
        "echo x >> a.py",
        "ls | tee a.py",
        "sed -i s/a/b/ a.py",
        "echo $(rm a.py)",
        "sh -c 'touch a.py'",
        "cd /tmp && echo x > {root}/a.py",
        "cat > a.py <<'EOF'\nx\nEOF",
        "find . -name '*.py' | xargs sed -i s/a/b/",
        "for n in 1 2; do touch file$n; done",
        "python - <<'EOF'\np = 'a.py'\nopen(p, 'w').write('')\nEOF",
        "node -e \"fs.writeFileSync('a.js', '')\"",
        "uv run ruff format .",
    ],
    "state": [
        "git commit -m 'fix > bug'",
        "git -C . push",
        "git checkout -b topic",
        "git stash drop",
        "gh -R a/b pr merge 1",
        "gh api -X DELETE repos/a/b",
        "./release.sh",
        "bash release.sh",
        'python -c \'subprocess.run(["git", "push"])\'',
    ],
    "state change": [
        "git apply fix.patch",
        "git am 0001.patch",
        "git stash pop",
        "git stash",
        "git stash -u",
        "git stash push -m x",
    ],
    "proof": [
        "pytest -q",
        "cd sub && CI=1 timeout 60 .venv/bin/python -m pytest",
        "uv run --with x mypy .",
        "npm run test:unit",
        "make",
        "make -j 4 check",
        "cargo build && echo ok",
        "go vet ./...",
        "./scripts/run_tests.sh",
        "docker compose run --rm app pytest",
        "set -o pipefail; pytest 2>&1 | tail -5",
        "set -e\npytest\necho done",
        "pytest || exit 1",
        "bash -o pipefail -c 'pytest | tail'",
        "pytest > test.log",
        "./scripts/smoke --fast",
    ],
    "masked": [
        "pytest | tail",
        "pytest || true",
        "pytest; echo $?",
        "pytest &",
        "! pytest",
        "if pytest; then :; fi",
    ],
    "change proof": ["sed -i s/a/b/ a.py && pytest", "set -o pipefail; pytest | tee out.txt"],
    "proof change": ["pytest && touch a.py"],
    "verify": ["tasksync verify", "uv run tasksync verify -- pytest", "tasksync verify | tail"],
    "done": ["tasksync done '#12'"],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True, env={"PATH": "/usr/bin:/bin"})
    (root / ".gitignore").write_text("build/\n*.log\n")
    (root / "release.sh").write_text("#!/bin/sh\ngit push\n")
    return str(root)


@pytest.mark.parametrize(("kinds", "command"), [(k, c) for k, some in CASES.items() for c in some])
def test_effects(root, kinds, command):
    found = effects(command.replace("{root}", root), root, Scope(root, ("./scripts/smoke",)))
    assert " ".join(effect.kind for effect in found) == kinds


@pytest.mark.parametrize(
    "command",
    [
        "sed -i '' s/a/b/",
        'sed -i "" -e s/a/b/ -e s/c/d/',
        "sed -E -i .bak 's/a b/c/'",
        "sed -i.bak s/a/b/",
        "sed -e s/a/b/ -i",
        "sed -i -f edit.sed",
        "sed -Ei -es/a/b/",
        "gsed --in-place=.bak --expression=s/a/b/ --file edit.sed",
        "perl -pi -e s/a/b/",
        "perl -i.bak -pe s/a/b/",
        "perl -0pi -e s/a/b/ -e s/c/d/",
    ],
)
def test_an_edit_in_place_changes_only_its_files(root, command):
    found = effects(f"{command} .env a.py", root, Scope(root))
    assert [effect.what for effect in found] == [f"{root}/.env", f"{root}/a.py"]


@pytest.mark.parametrize(
    ("command", "exempt"),
    [
        ("git rebase --abort", True),
        ("git cherry-pick --quit", True),
        ("git stash apply && git status", True),
        ("git am --abort", False),
        ("git merge --abort && git push", False),
    ],
)
def test_recovery(root, command, exempt):
    assert is_only_recovery(effects(command, root, Scope(root))) == exempt
