"""A worktree's name on a board. It tells nothing of the machine's folders."""

from __future__ import annotations

from typing import NamedTuple


class WorktreeId(NamedTuple):
    clone: str
    name: str = ""  # git's name for a linked worktree; empty for the main checkout

    @classmethod
    def parse(cls, text: str) -> WorktreeId:
        clone, _, name = text.partition("/")
        return cls(clone, name)

    def __str__(self) -> str:
        return f"{self.clone}/{self.name}"

    @property
    def is_main(self) -> bool:
        return bool(self.clone) and not self.name

    @property
    def main(self) -> WorktreeId:
        return WorktreeId(self.clone)
