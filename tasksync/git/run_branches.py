"""How a run names its branches, and which issue such a name belongs to. Pure."""

import re

RUN_BRANCH = "tasksync/"  # how the name of a run's branch begins
# A branch cannot also be a folder of branches, so beside a local "tasksync" the names begin so.
FLAT_RUN_BRANCH = "tasksync-"


def branch_name(number: int, job_id: str) -> str:
    return f"{RUN_BRANCH}{number}-{job_id}"


def issue_of(branch: str) -> int:
    """The issue that a run made this branch for, or 0."""
    found = re.match(rf"{RUN_BRANCH}([1-9]\d{{0,8}})-", branch)
    return int(found[1]) if found else 0
