"""A picture in an issue reaches the model as an image."""

import base64
import re
import struct
import zlib

from tests.support.claude_rig import Text, ToolUse


def png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header, pixels = struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 0), zlib.compress(bytes(6))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def reads_the_picture(request):
    (path,) = set(re.findall(r"(?m)^(/\S+\.png) is https://", request.text))
    return ToolUse("Read", {"file_path": path})


def images(model):
    blocks = (x for one in model.turns()[-1].body["messages"] for x in one["content"])
    results = (x["content"] for x in blocks if isinstance(x, dict) and x["type"] == "tool_result")
    parts = (part for result in results if isinstance(result, list) for part in result)
    return [base64.b64decode(part["source"]["data"]) for part in parts if part["type"] == "image"]


def test_in_a_session(claude, desk, model):
    rig = claude()
    desk.open(body=f"It looks like this: ![Image]({desk.github.attach(png())})")
    model.script(ToolUse("Bash", {"command": "tasksync show 1"}), reads_the_picture, Text("I see."))
    assert rig.run_print("work").returncode == 0
    assert images(model) == [png()]
