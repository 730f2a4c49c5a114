"""What `setup` and `verify` leave in the clone is no part of the work."""

SETUP = "echo secret > .env; echo local >> README; echo draft > notes"
COMMIT = "git add -A; git -c user.name=a -c user.email=a@example.invalid commit -qm Mine"
MERGE = "git -c user.name=a -c user.email=a@example.invalid merge origin/main -m Merge"


def test_only_what_the_agent_touched_is_pushed(team):
    team.first.open(3)
    for number, then in enumerate(("true", "git add -A", COMMIT), 1):
        team.script(number, f"echo mine >> notes; work; {then}")
    verify = "test -e .env && echo ran >> log && test $(cat file-* | wc -l) = 2"
    env = {"TASKSYNC_RUN_SETUP": SETUP, "TASKSYNC_VERIFY": verify}
    assert team.run(**env) == dict.fromkeys((1, 2, 3), "delivered")
    for number in (1, 2, 3):
        assert team.changed(team.head(number)) == {f"file-{number}", "notes"}


def test_parked_work_leaves_them_out_too(team, issue):
    env = {"TASKSYNC_VERIFY": "touch log; test ! -e file-1", "TASKSYNC_RUN_ATTEMPTS": "1"}
    assert team.run(code=1, TASKSYNC_RUN_SETUP=SETUP, **env) == {1: "parked"}
    assert team.changed("refs/tasksync/saved/1") == {"file-1"}


def test_a_merge_survives_the_removal_and_what_it_brings_is_no_leftover(team):
    team.first.open(2)
    team.run()
    team.commit({"lock": "same\n"})
    before = team.git("rev-parse", team.head(1))
    for pr in team.prs():
        pr.review("CHANGES_REQUESTED", body="Merge main")
    team.script(1, f"work; {COMMIT}; {MERGE}")
    team.script(2, f"rm lock; {MERGE}; work")
    assert team.run(1, TASKSYNC_RUN_SETUP=SETUP) == {1: "delivered"}
    parents = team.git("rev-parse", f"{team.head(1)}^@").split()
    assert parents == [before, team.git("rev-parse", "main")]
    assert team.changed(team.head(1)) == {"file-1"}
    assert team.run(2, TASKSYNC_RUN_SETUP="echo same > lock") == {2: "delivered"}
    assert team.git("diff", "--name-only", "main", team.head(2)) == "file-2"
