import pytest

from tests.support.machines import Machines


@pytest.fixture
def team(tmp_path, github, forker):
    return Machines(tmp_path, github, forker)


@pytest.fixture
def issue(team):
    return team.first.open(body="Make it blue")[0]
