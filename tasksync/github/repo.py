"""Which repository is meant. Apart from `model`, which most hooks need not import."""

from typing import NamedTuple


class Repo(NamedTuple):
    host: str
    name: str  # OWNER/NAME

    @property
    def key(self) -> str:
        return f"{self.host}/{self.name}".lower()

    def is_named(self, named: str) -> bool:
        """Whether `--repo` means this one, with its host or without. Left out, it means all."""
        return named.lower() in ("", self.name.lower(), self.key)
