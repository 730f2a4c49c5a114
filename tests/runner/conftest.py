import pytest

from tests.support.machines import Machines


@pytest.fixture
def team(tmp_path, sandbox, forker):
    return Machines(tmp_path, sandbox, forker)


@pytest.fixture
def issue(team):
    return team.first.open(body="Make it blue")[0]
