"""A checkout with a remote, made and pushed with no shell, since git under Wine has none."""

from tests.support.desk import REPO


def with_remote(desk):
    desk.env["GH_REPO"] = REPO
    desk.git("init", "-q", "--bare", "-b", "main", bare := desk.home / "remote.git")
    desk.git("remote", "set-url", "origin", f"ext::git %s {bare.as_posix()}")
    for setting in (
        "protocol.ext.allow always",
        "user.name Test",
        "user.email test@example.invalid",
    ):
        desk.git("config", *setting.split())
    commit(desk, "version = 0")
    desk.git("push", "-qu", "origin", "main")


def commit(desk, text):
    (desk.project / "app.py").write_text(f"{text}\n")
    desk.git("add", "app.py")
    desk.git("commit", "-qm", text)
