"""The work of a held, released or cancelled card must not reach the target along with another card's."""

from __future__ import annotations

from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.work_steps import unfinished_work
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.change import Change, brings_in
from board_mcp.workspace.change.objects import Objects
from board_mcp.workspace.checkout.branches import answer_of
from board_mcp.workspace.workspace import Workspace

_MOST_NAMED = 30


def refuse_if_carried_along(
    workspace: Workspace, tracker: Tracker, key: str, change: Change, *, for_pull_request: bool = False
) -> None:
    """For landing and for `submit_work` alike."""
    work, root = change.work, workspace.checkout.root
    if work["branch"] == work["target"] or work["head"] == work["upstream"]:
        return  # only commits on a branch bring others' work into a change
    others = tracker.run(
        unfinished_work,
        card=key,
        clone=WorktreeId.parse(work["worktree"]).clone,
        for_pull_request=for_pull_request,
    )
    span = work["head"], f"^{work['upstream'] or work['target']}", "--"
    own_commits = set(answer_of(root, "rev-list", *span).split()) if others else set()
    for other in others:
        if other["work"]["branch"] != work["branch"] and other["work"]["head"] not in own_commits:
            continue
        objects = Objects(workspace, other["work"], work)
        theirs = Change(workspace, other["work"], objects).files
        paths = [n for n in theirs if n in change.files and brings_in(change, n, theirs[n], objects)]
        if paths:
            raise Refusal(
                "DEPENDENCIES_OPEN",
                f"{key} would take along the work of {other['key']}, which is not done. Go on once that is done;"
                f" or undo that work in {key}, and complete it again.",
                waitsFor=[other["key"]],
                paths=paths[:_MOST_NAMED],
                next=next_call("get_card", card=other["key"]),
            )
