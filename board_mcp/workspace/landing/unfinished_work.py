"""A branch lands as a whole, so the work of a held or cancelled card on it would reach the target unseen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from board_mcp.board.claims.stints import Stint
from board_mcp.board.code.content import Changes
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.arrivals import fork_point
from board_mcp.workspace.change.contents import Contents
from board_mcp.workspace.checkout.changes import between_commits, changes_between
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.landing.offers import Offer
from board_mcp.workspace.workspace import Workspace


def refuse_if_carried_along(
    here: Workspace, offer: Offer, unfinished: Callable[[], Mapping[str, list[Stint]]]
) -> None:
    """`unfinished` gives the work of each card that is not done."""
    if offer.is_in_place:
        return
    key, own, contents = offer.card["key"], offer.card["files"], Contents(here)
    by_others = {name: pair for name, pair in _incoming(here, offer).items() if pair != own.get(name)}
    if not by_others:
        return

    def is_carried(name: str, before: str, after: str) -> bool:
        def has_it(entry: str) -> bool:
            return contents.merged(entry, before, after, favour="theirs") == entry

        on_target, landing = by_others[name]
        without_own_work = own[name][0] if name in own else landing
        return has_it(landing) and has_it(without_own_work) and not has_it(on_target)

    for other, files in _changes_of(here, unfinished()):
        if paths := [name for name in files if name in by_others and is_carried(name, *files[name])]:
            message = (
                f"{key} would take along the work of {other}, which is not done. Land it once {other} is done;"
                f" or reopen {key}, undo that work, and complete it again."
            )
            look = next_call("get_card", card=other)
            raise Refusal("DEPENDENCIES_OPEN", message, waitsFor=[other], paths=paths[:30], next=look)


def _changes_of(here: Workspace, work: Mapping[str, list[Stint]]) -> Iterator[tuple[str, Changes]]:
    for key, stints in work.items():
        for stint in stints:
            files, began, ended = stint["files"], stint["began"], stint["ended"]
            if files is None and began and ended:  # it was set aside, as for a question
                files = changes_between(here.checkout.root, began, ended)
            yield key, files or {}


def _incoming(here: Workspace, offer: Offer) -> Changes:
    """Each file that the landing changes: as it was where the branch left the target, and as it lands."""
    root = here.checkout.root
    fork = fork_point(root, offer.parent, f"refs/heads/{offer.route['target']}")
    incoming = between_commits(root, fork, offer.parent) or {}
    differences = offer.card["code"]["differences"] or {}
    for name in differences.keys() & map(text_of, offer.uncommitted):
        incoming[name] = [incoming.get(name, differences[name])[0], differences[name][1]]
    return incoming
