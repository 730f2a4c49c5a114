"""Issue templates of any size or kind."""

import os

from tasksync.github.templates import template_labels


def test_odd_templates_do_not_hide_the_labels_of_the_others(desk):
    (folder := desk.project / ".github/ISSUE_TEMPLATE").mkdir(parents=True)
    os.mkfifo(folder / "pipe.md")
    (folder / "device.yml").symlink_to("/dev/zero")
    (folder / "folder.yml").mkdir()
    (folder / "deep.yml").write_text("labels: " + "[" * 5_000)
    (folder / "escape.yml").write_text('labels: "\\UFFFFFFFF"')
    (folder / "windows.md").write_bytes(b"\xef\xbb\xbf---\r\nlabels: a, tasklist\r\n---\r\n")
    (folder / "huge.yml").write_text("labels: [tasklist]\n")
    os.truncate(folder / "huge.yml", 2**40)  # sparse: it takes no room on disk

    found = {os.path.basename(k): v for k, v in template_labels(str(desk.project)).items() if v}
    assert found == {"huge.yml": ["tasklist"], "windows.md": ["a", "tasklist"]}
    assert "huge.yml" in desk.cli("check", code=1).out
