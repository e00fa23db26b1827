"""Which of a board's repositories a card is for, and where its clone is."""

from __future__ import annotations

import os
from collections.abc import Sequence

from board_mcp.board.boards import summarize_board
from board_mcp.board.code.steps import CardInGit
from board_mcp.board.names import matching
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.checkout.branches import origin_of_checkout, repository_in
from board_mcp.workspace.checkout.clones import normal_origin
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.workspace import Workspace


def as_repository(typed: str) -> str:
    """An address, in any form that git takes, becomes owner/name."""
    typed = typed.strip()
    return repository_in(
        normal_origin(typed, "/") if ":" in typed else typed.rstrip("/").removesuffix(".git")
    )


def among_linked(wanted: str, linked: Sequence[str], field: str) -> str | None:
    """By owner/name, or by the name alone."""
    found = matching(as_repository(wanted), linked, lambda name: (name, name.rpartition("/")[2]))
    if len(found) > 1:
        message = (
            f"{excerpt(wanted)} names more than one of the board's repositories. Give `{field}` in full."
        )
        raise Refusal("REPOSITORY_AMBIGUOUS", message, field=field, candidates=found)
    return found[0] if found else None


def checkout_for(here: Workspace, card: CardInGit, given: str) -> tuple[Workspace, str]:
    """The checkout to work in, and its repository's name."""
    own, linked = repository_in(origin_of_checkout(here.checkout.root)), card["linked"]
    worked_in = next((branch["repository"] for branch in card["branches"]), "")
    wanted = (
        given or card["repository"] or (worked_in if among_linked(worked_in, linked, "repository") else "")
    )
    if not linked and (not wanted or among_linked(wanted, [own or here.clone.name], "repository")):
        return here, own
    if not wanted and len(linked) > 1:
        raise Refusal(
            "REPOSITORY_AMBIGUOUS",
            f"{card['key']} names no repository, and the board has {len(linked)}. Say which with `repository`.",
            field="repository",
            candidates=linked,
        )
    chosen = among_linked(wanted, linked, "repository") if wanted else linked[0]
    if chosen is None:
        raise Refusal(
            "REPOSITORY_NOT_FOUND",
            f"{card['key']} is for the repository {excerpt(wanted)}, which is not linked to the board. Link it, or"
            " choose another with `repository`.",
            field="repository",
            candidates=linked or [own or here.clone.name],
            next=next_call("github_link_repo", repo=wanted),
        )
    return (here if chosen.lower() == own else _clone_of(here, chosen)), chosen


def _clone_of(here: Workspace, repository: str) -> Workspace:
    board = _board_id(here)
    known = here.machine.file("workspaces.json").read().get("clones", {}).values()
    clones = [
        here.at(find_checkout(clone["path"]).root)
        for clone in known
        if repository_in(clone.get("origin", "")) == repository.lower() and os.path.isdir(clone["path"])
    ]
    usable = [clone for clone in clones if _board_id(clone) == board]
    if len(usable) == 1:
        return usable[0]
    advice = "Say which clone with `cwd`." if usable else "Link a clone of it to this board, then call again."
    folders = [clone.checkout.root for clone in usable or clones]
    raise Refusal(
        "CLONE_REQUIRED",
        f"The card is for {repository}, and this checkout is another repository. {advice}",
        field="cwd",
        candidates=folders,
        next=None if usable else next_call("link_workspace", board=board, cwd=next(iter(folders), "…")),
    )


def _board_id(workspace: Workspace) -> str:
    return workspace.tracker.run(summarize_board)["board"]["id"]
