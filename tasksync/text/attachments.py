"""Find the pictures that a text shows."""

import re

_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SHOWN = r"""(?i)(?:!\[[^\[\]]*\]\(<?|<img\b[^<>]*?\bsrc=["']?)(https?://[^\s"'<>()]+)"""
# An upload can also stand alone, in a link or in a definition.
_UPLOADED = rf"https://[\w.-]+/user-attachments/assets/{_GUID}"


def addresses(text: str) -> list[str]:
    """Each once, in order."""
    found = re.finditer(f"{_SHOWN}|({_UPLOADED})", text)
    return list(dict.fromkeys(one[1] or one[2] for one in found))


def guid_of(address: str) -> str:
    """GitHub ends every address of one attachment in the same id. Empty for any other address."""
    found = re.search(rf"({_GUID})(\.\w+)?$", re.split("[?#]", address)[0])
    return found[1] if found else ""
