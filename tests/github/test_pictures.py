"""An issue's pictures reach the disk, and nothing else does."""

from pathlib import Path

from tasksync.fake_github.server import Response
from tests.support import faults
from tests.support.github.server import FakeGitHub

PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"


def shown(desk):
    detail = desk.cli("show", 1, "--json").json
    paths = [Path(one["path"]) for one in detail["pictures"]]
    return [(path.suffix, path.read_bytes()) for path in paths], detail["pictures_left_out"]


def downloads(github):
    return [request for request in github.requests if request.query.startswith("GET")]


def test_those_of_the_issue_its_maintainers_and_its_reviews_are_fetched_once(desk, github):
    def picture(content):
        return f"![Image]({github.attach(content)})"

    tag = f'<img width="9" alt="It" src="{github.attach(JPEG + b"body")}" />'
    (issue,) = desk.open(body=f"{tag}\r\n\r\n<!-- {picture(PNG + b'hidden')} -->")
    older = issue.comment(picture(b"GIF89a"))
    older.id = f"MDEy+Okl/={older.id}"  # Older ids have the signs of Base64.
    issue.comment(picture(PNG + b"outsider"), "passer-by")
    pr = desk.repo.open_pr(body="Fixes #1")
    pr.review("CHANGES_REQUESTED", body=picture(PNG + b"review"))
    pr.thread("a.py", picture(webp := b"RIFF\n\0\0\0WEBP"))
    expected = [
        (".jpg", JPEG + b"body"),
        (".png", PNG + b"review"),
        (".webp", webp),
        (".gif", b"GIF89a"),
    ]
    assert shown(desk) == (expected, None)
    (path,) = desk.state.rglob("*.jpg")
    assert f"{path} is https://github.com/user-attachments/assets/" in desk.cli("show", 1).out
    assert [request.token for request in downloads(github)] == [""] * 4


def test_what_is_left_out_is_said_in_one_line(desk, github):
    with FakeGitHub() as elsewhere:
        other = elsewhere.url.replace("/graphql", "/signed/a.png")
        bad = [
            PNG + bytes(10 * 2**20),
            b"<svg/>",
            Response(b"", 302, {"Location": other}),
            Response(b"", 404),
        ]
        addresses = [*map(github.attach, [*bad, *[PNG] * 8]), other]
        desk.open(body="\n\n".join(f"![]({address})" for address in addresses))
        pictures, left_out = shown(desk)
        assert elsewhere.requests == []
    assert len(pictures) == 6
    assert left_out == (
        "Pictures left out: 1 (over 10 MB); 1 (not PNG, JPEG, GIF or WebP); 1 (not on a host of "
        "GitHub's attachments); 1 (GitHub answered HTTP 404); 1 (not a picture that was uploaded "
        "to GitHub); 2 (only 10 are fetched)."
    )


def test_a_failure_stops_nothing(desk, github):
    desk.open(body=f"![]({github.attach(PNG)})")
    faults.inject(github, faults.status(503), lambda request: request.name == "Rendered")
    assert "1 (GitHub answered HTTP 503" in shown(desk)[1]
    faults.inject(github, faults.lost_reply, lambda request: request.query.startswith("GET"))
    assert shown(desk) == ([], "Pictures left out: 1 (the download failed).")


def test_an_outsiders_later_edit_gets_no_pictures(desk, github):
    (issue,) = desk.open(author="passer-by")
    issue.edit(f"![]({github.attach(PNG)})", "passer-by")
    assert shown(desk) == ([], None) and not downloads(github)


def test_no_hook_fetches_any_and_they_go_with_the_issue(desk, github):
    (issue,) = desk.open(body=f"![]({github.attach(PNG)})")
    desk.start()
    desk.update(1, "in_progress")
    desk.pull()
    assert not downloads(github)
    shown(desk)
    desk.cli("pull")
    assert list(desk.state.rglob("*.png"))
    issue.unlabel("tasklist")
    desk.cli("pull")
    assert not list(desk.state.rglob("*.png"))


def test_a_task_says_that_there_are_some_and_next_and_start_name_them(desk, github):
    desk.open(3, body=f"![]({github.attach(PNG)})")
    desk.open()[0].comment(f"![]({github.attach(PNG)})")
    desk.start()
    assert ["tasksync show" in desk.task(n)["description"] for n in (1, 4)] == [True, False]
    for number, command in enumerate((["next"], ["next", "--json"], ["start", 3], ["start", 4]), 1):
        assert f"/pictures/{number}/" in desk.cli(*command).out
        desk.finish(number)
