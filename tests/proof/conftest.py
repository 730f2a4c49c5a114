from tests.git.conftest import hooks_run, other, remote, repo

__all__ = ["hooks_run", "other", "remote", "repo"]
