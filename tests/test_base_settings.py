"""A run believes the base branch's settings, and the user's own uncommitted ones."""

import pytest

from tasksync.cli import base_settings
from tasksync.errors import UsageError
from tasksync.git.command import STAND_IN_AUTHOR, Git
from tasksync.lists.project import Project

FILE, OURS, THEIRS = ".tasksync.toml", "verify = 'ours'\n", "verify = 'theirs'\n"


class Checkout:
    def __init__(self, root):
        self.root, self.git = root, Git(str(root), STAND_IN_AUTHOR)
        self.git.read("init", "-q", "-b", "main")

    def commit(self, branch, files):
        self.git.read("checkout", "-q", "-B", branch)
        for name, text in files.items():
            (self.root / name).write_bytes(text.encode())
        self.git.read("add", "-A")
        self.git.read("commit", "-q", "--allow-empty", "-m", "Work")

    def seen(self):
        project = Project(str(self.root), {}, {}, str(self.root))
        return base_settings.believed(project, {}, self.git, lambda branch: branch or "main")

    def verdict(self):
        seen = self.seen()
        return seen.settings.verify, any("differs" in notice for notice in seen.notices)


@pytest.fixture
def checkout(desk, tmp_path):
    (tmp_path / "checkout").mkdir()
    return Checkout(tmp_path / "checkout")


def test_the_base_branch_counts_unless_the_user_has_an_uncommitted_file(checkout):
    checkout.commit("main", {})
    assert checkout.verdict() == ("", False)
    (checkout.root / FILE).write_text(OURS)
    assert checkout.verdict() == ("ours", False)
    checkout.commit("main", {})
    assert checkout.verdict() == ("ours", False)
    checkout.commit("contributor", {FILE: THEIRS})
    assert checkout.verdict() == ("ours", True)
    (checkout.root / FILE).write_text("verify = 'mine'")
    assert checkout.verdict() == ("mine", False)
    (checkout.root / FILE).unlink()
    assert checkout.verdict() == ("ours", True)


@pytest.mark.parametrize("attributes", ["text eol=lf", "text eol=crlf", "ident", "ident text"])
def test_attributes_do_not_make_a_committed_file_the_users_own(checkout, attributes):
    checkout.commit("main", {FILE: OURS})
    checkout.commit("contributor", {FILE: f"# $Id$\r\n{THEIRS}"})
    checkout.commit("contributor", {".gitattributes": f"*.toml {attributes}"})
    (checkout.root / FILE).unlink()
    checkout.git.read("checkout", "--", FILE)
    assert checkout.verdict() == ("ours", True)


def test_a_link_is_followed_on_the_base_branch(checkout):
    (checkout.root / FILE).symlink_to("shared.toml")
    checkout.commit("main", {"shared.toml": OURS})
    assert checkout.verdict() == ("ours", False)
    checkout.commit("contributor", {"shared.toml": THEIRS})
    assert checkout.verdict() == ("ours", True)


def test_only_the_default_branch_names_the_base(checkout):
    checkout.commit("main", {FILE: "base = 'develop'\nverify = 'old'"})
    checkout.commit("develop", {FILE: OURS})
    assert checkout.verdict() == ("ours", False)
    checkout.commit("contributor", {FILE: f"base = 'contributor'\n{THEIRS}"})
    assert checkout.verdict() == ("ours", True) and checkout.seen().settings.base == "develop"


def test_the_user_hears_of_another_include_list_and_of_what_was_ignored(checkout):
    checkout.commit("main", {FILE: "run.allow_write = ['/']"})
    checkout.commit("contributor", {".worktreeinclude": ".env"})
    listed, ignored = checkout.seen().notices
    assert ".worktreeinclude differs" in listed and "may not loosen run.allow_write" in ignored


def test_a_wrong_file_on_the_base_branch_is_named(checkout):
    checkout.commit("main", {FILE: "ttl = 'long'"})
    checkout.commit("mended", {FILE: OURS})
    with pytest.raises(UsageError, match=r"`ttl` in \.tasksync\.toml on the default branch"):
        checkout.seen()
