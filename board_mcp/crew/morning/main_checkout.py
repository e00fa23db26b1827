"""An agent works in its card's worktree. What appears in the main checkout meanwhile is told in the morning."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from board_mcp.board.crew.summaries import SummaryRow, landed_commits
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.branches import answer_of
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.workspace import Workspace

_MOST_TOLD = 30


class MainCheckout:
    """It cannot be told who made a change, so each is named with the cards that were being worked on."""

    def __init__(self, main: Workspace) -> None:
        self._main = main
        self._last: Snapshot | None = None
        self._edits: dict[str, list[str]] = {}  # by file
        self._commits: dict[str, list[str]] = {}

    def look(self, at_work: Collection[str]) -> None:
        """Whenever an agent starts or ends. `at_work` are the cards that had one since the last look."""
        if self._main.checkout.is_bare():
            return
        with suppress(Refusal, OSError):
            earlier, now = self._last, snapshot_of(self._main)
            self._last = now
            if earlier and at_work:
                self._compare(earlier, now, list(at_work))

    def _compare(self, earlier: Snapshot, now: Snapshot, cards: list[str]) -> None:
        for path in now.uncommitted():
            if earlier.entry(text_of(path)) != now.entry(text_of(path)):
                self._edits.setdefault(text_of(path), cards)
        if earlier.commit and now.commit != earlier.commit:
            for commit in answer_of(
                now.root, "rev-list", "--first-parent", now.commit, f"^{earlier.commit}", "--"
            ).split():
                self._commits.setdefault(commit, cards)

    def rows(self, since: int) -> list[SummaryRow]:
        """Without the commits that landing made, and the edits that it was just making."""
        rows: list[SummaryRow] = []
        landed = self._main.tracker.run(landed_commits, since=since) if self._commits else []
        for commit in [commit for commit in self._commits if commit not in landed][:_MOST_TOLD]:
            subject = answer_of(
                self._main.checkout.root, "log", "--no-show-signature", "-1", "--format=%h %s", commit, "--"
            )
            rows.append(
                {"kind": "commit", "text": f"{shorten(subject, 100)}{_during(self._commits[commit])}"}
            )
        uncommitted = set(map(text_of, self._last.uncommitted())) if self._last else set()
        for name in [name for name in self._edits if name in uncommitted][:_MOST_TOLD]:
            rows.append({"kind": "edit", "text": f"{name}{_during(self._edits[name])}"})
        return rows


def _during(cards: list[str]) -> str:
    return f", while an agent worked on {', '.join(cards)}"
