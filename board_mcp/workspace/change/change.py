"""A card's change: its two commits, the files that differ between them, and whether other code has it."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from board_mcp.board.code.content import Changes, Work
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.objects import Objects, merge_texts
from board_mcp.workspace.workspace import Workspace

# What a version of a file makes of a change to it: it has it; it has those lines in some other way; or neither.
Containment = Literal["has", "edited", "lacks", "unknown"]


class Change:
    def __init__(self, workspace: Workspace, work: Work, objects: Objects | None = None) -> None:
        self.objects = objects or Objects(workspace, work)
        self.work = written_out(self.objects, work)
        files = self.objects.between(self.work["base"], self.work["tip"]) if work["tip"] else None
        self.is_here = files is not None  # False where it was made on another machine
        self.files: Changes = files or {}

    def pack(self) -> None:
        """Once the board has the work. If this fails, as on a full disk, its objects stay as they are."""
        with suppress(Refusal, OSError):
            self.objects.pack(self.work["base"], self.work["tip"], self.files)

    def presence_in(self, name: str, entry: str, text: bytes | None = None) -> Containment:
        before, after = self.files[name]
        return presence(self.objects, entry, before, after, text)


def presence(objects: Objects, entry: str, before: str, after: str, text: bytes | None = None) -> Containment:
    """`text` is the content of `entry`, where git does not have it."""
    if entry == after:
        return "has"
    if entry == before:
        return "lacks"
    if entry[:6] == after[:6] == "160000":  # a submodule's commit was not made yet at the completion
        return "has"
    texts = objects.read([before, after, entry])
    text = texts.get(entry) if text is None else text
    if text is None or before not in texts or after not in texts:
        return "unknown"
    if not (entry and after):
        return "edited"
    if before and before[:6] != after[:6] != entry[:6]:  # the mode
        return "lacks"
    return _presence_in_text(text, texts[before], texts[after])


def _presence_in_text(text: bytes, before: bytes, after: bytes) -> Containment:
    """A text has a change if merging it in adds nothing."""
    merged = merge_texts(text, before, after)
    if merged is not None:
        return "has" if merged == text else "lacks"
    # Lines that two sides added at one place conflict, even where one side has kept the other's too.
    remaining = iter(after.splitlines())
    only_adds = all(line in remaining for line in before.splitlines())
    if only_adds and merge_texts(text, before, after, "--union") == text:
        return "has"
    return "edited"


def written_out(objects: Objects, work: Work) -> Work:
    """The work with its two commits made, where a migration has only described them."""
    if not work["unwritten"]:
        return work
    written = work.copy()
    with suppress(Refusal):  # its commit is not in this clone
        files = work["unwritten"].items()
        written["base"] = objects.commit_with(work["base"], {name: before for name, (before, _) in files})
        if work["tip"]:
            written["tip"] = objects.commit_with(work["tip"], {name: after for name, (_, after) in files})
        written["unwritten"] = {}
    return written


def brings_in(change: Change, name: str, edit: list[str], objects: Objects) -> bool:
    """Whether a change makes another's edit to a file, given as its entries before and after."""
    (old, new), (before, after) = change.files[name], edit
    return presence(objects, new, before, after) == "has" and presence(objects, old, before, after) != "has"
