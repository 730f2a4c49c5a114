"""What `doctor` says of a repository's workflows and rules."""

import pytest

from tests.support.machines import Machines


@pytest.mark.parametrize("rule", ["ruleset", "protection"])
def test_it_warns_of_a_stack_without_ci_and_of_required_signatures(tmp_path, github, forker, rule):
    def probes():
        checks = {one["name"]: one for one in team.first.run("doctor", "--json").json["checks"]}
        return checks["run: stacks"], checks["run: signatures"]

    team = Machines(tmp_path, github, forker)
    team.repo.signatures = rule
    (workflow := team.first.project / ".github/workflows/ci.yml").parent.mkdir(parents=True)
    workflow.write_text("on: {pull_request: {branches: [main]}}")
    stacks, signatures = probes()
    assert (stacks["status"], signatures["status"]) == ("note", "note")
    assert "ci.yml" in stacks["detail"] and "'tasksync/**'" in stacks["remedy"]
    workflow.write_text("on: {pull_request: {branches: [main, 'tasksync/**']}}")
    team.first.git("config", "commit.gpgsign", "yes")
    assert [probe["status"] for probe in probes()] == ["pass", "pass"]
