"""The workspace's part in a review: what goes to the board with a card, and the diff for an agent."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from board_mcp.board.cards.details import CardDetails
from board_mcp.board.code.steps import card_in_git
from board_mcp.board.crew.reviews import REVIEWER_LABEL, give_verdict
from board_mcp.board.gate.records import Report
from board_mcp.board.inbox import reviews
from board_mcp.board.inbox.files import MOST_FILES, as_text, keep_review_files
from board_mcp.toolkit.answers import MAX_BYTES
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import around
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace.change.keeping import change_of
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.handing_in import read_code, record_hand_in
from board_mcp.workspace.inbox.diffs import changed_files, files_since, files_with_patches
from board_mcp.workspace.sharing import may_have_code
from board_mcp.workspace.workspace import Workspace

_BYTES_A_PAGE = 20_000
_CHARACTERS_A_PIECE = 2000  # of a line that is longer
_MOST_FILES_LISTED = 100


def send_diff(workspace: Workspace, card: str) -> None:
    """For a card that is now in review. It is there already, so a failure here must not fail the call."""
    with suppress(Refusal):
        review = workspace.tracker.run(reviews.get_review, card=card)
        there = workspace.of_worktree(review["worktreeId"]) if review["worktreeId"] else None
        if there is None or there.checkout.common_dir is None:
            return
        change = change_of(workspace, workspace.tracker.run(card_in_git, card=card, purpose="change"))
        held = review["completion"].get("held") or ()
        files = changed_files(change.objects, change.files, held) if change else []
        since = files_since(change, review.get("earlierVersion")) if change else []
        if not may_have_code(workspace.tracker):
            for file in (*files, *since):
                file.pop("patch", None)
        workspace.tracker.run(keep_review_files, card=card, files=files, since=since)


def after_move_to_review(workspace: Workspace, card: str, agent: str, reason: str) -> None:
    """If the checks have passed on its code, the card is handed in, so that accepting it completes it on that."""
    review = workspace.tracker.run(reviews.get_review, card=card)
    if review["hasReceipt"] or not review["worktreeId"]:
        return
    report: Report = {
        "report": reason or "Its agent moved it to review, with no report.",
        "verification": {"method": "reviewed", "evidence": "It is done once a person has accepted it."},
    }
    with suppress(Refusal):
        if workspace.tracker.run(card_in_git, card=card, purpose="change")["ticket"]:
            gate = open_gate(workspace, card, agent)
            if gate.receipt():
                read = read_code(gate, report, goes_to_a_person=True)
                record_hand_in(gate, report, read)
                read.change.pack()
    send_diff(workspace, card)


@around(reviews.review_card)
def review_card(workspace: Workspace, **arguments: Any) -> reviews.Reviewed:
    lease = workspace.machine.presence.lease()
    if lease and lease["isReview"] and arguments.get("verdict"):
        if (
            workspace.tracker.run(card_in_git, card=arguments["card"], purpose="change")["key"]
            != lease["card"]
        ):
            raise Refusal("FORBIDDEN", f"You were started to review {lease['card']} alone.")
        return workspace.tracker.run(give_verdict, **arguments, agent=REVIEWER_LABEL)
    if any(arguments.get(name) for name in ("verdict", "text", "comments")):
        return workspace.tracker.run(reviews.review_card, site=workspace.site(), **arguments)
    review = workspace.tracker.run(reviews.get_review, card=arguments["card"])
    return {
        **reviews.for_an_agent(review, files_with_patches(workspace, review)),
        "worktree": _root(workspace, review["worktreeId"]),
        "next": next_call("get_card", card=review["key"], diffPage=1),
    }


def _root(workspace: Workspace, worktree_id: str) -> str | None:
    there = workspace.of_worktree(worktree_id) if worktree_id else None
    return there.checkout.root if there else None


def diff_page(workspace: Workspace, card: str, page: int) -> CardDetails:
    """For get_card. The first page also lists the files."""
    review = workspace.tracker.run(reviews.get_review, card=card)
    files = files_with_patches(workspace, review)
    pages = _pages(
        [line for file in files for line in (f"=== {as_text(file)}", *file.get("patch", "").split("\n"))]
    )
    if page > len(pages):
        raise invalid(
            "diffPage", f"is past the end: the diff of {review['key']} has {count_of(len(pages), 'page')}"
        )
    current_call().budget = current_call().budget and MAX_BYTES
    return {
        "key": review["key"],
        "worktree": _root(workspace, review["worktreeId"]),
        "changedFiles": [file["path"] for file in files[:_MOST_FILES_LISTED]] if page == 1 else None,
        "changedFileCount": max(review["fileCount"], len(files)),
        "omitted": f"all but the first {len(files):,} files"
        if review["fileCount"] > len(files) >= MOST_FILES
        else None,
        "diff": pages[page - 1],
        "diffPages": len(pages),
        "next": next_call("get_card", card=review["key"], diffPage=page + 1) if page < len(pages) else None,
    }


def _pages(lines: list[str]) -> list[str]:
    pages: list[list[str]] = [[]]
    room = _BYTES_A_PAGE
    for line in filter(None, lines):
        text = line + "\n"
        for start in range(0, len(text), _CHARACTERS_A_PIECE):
            piece = text[start : start + _CHARACTERS_A_PIECE]
            size = len(to_bytes(piece)) - 2  # as it is sent, without its quotes
            if size > room:
                pages.append([])
                room = _BYTES_A_PAGE
            pages[-1].append(piece)
            room -= size
    return list(map("".join, pages))
