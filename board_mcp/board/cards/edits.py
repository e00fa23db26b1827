"""Changing a card's fields. What is replaced stays in its history."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from board_mcp.board.cards.card import (
    Body,
    Card,
    card_id_or_none,
    find_card,
    load_body,
    load_card,
    save,
    save_body,
)
from board_mcp.board.cards.fields import CardFields, changed_lists, row_values
from board_mcp.board.cards.labels import set_labels
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims.claim import was_worked_on
from board_mcp.board.links import readiness, structure
from board_mcp.board.search.words import index_card
from board_mcp.board.sprints.sprint import set_sprint, sprint_to_join
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef, Ticks, Title
from board_mcp.toolkit.arguments import refuse_blanket_clearing
from board_mcp.toolkit.declare import RARE, Effect, Limit, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FIXED_ONCE_DONE = ("type", "criteria", "unverifiedClaims", "validationCommands")
# The field that a change shows in, where that has another name.
_SHOWN_AS = {"tick": "criteria", "untick": "criteria"}


class Changes(CardFields, total=False):
    title: Title
    tick: Annotated[Ticks, "Criteria that are met, from 1"]
    untick: Annotated[Ticks, RARE]
    blocked: Annotated[str, Limit(2000), 'The reason; "" unblocks']


class Updated(TypedDict):
    key: str
    changed: list[str]


@tool(
    toolset="core",
    effect=Effect.WRITE,
    keep=("changed",),
    sought_as="edit rename assign person unblock block estimate points priority label tick due depend",
    on_plane="plane_update_issue",
)
def update_card(
    board: Board,
    card: CardRef,
    if_revision: Annotated[int, "Refuse if the card has changed since this revision", RARE] = 0,
    **changes: Unpack[Changes],
) -> Updated:
    """Change a card's fields. A list replaces the old list; "" or [] clears."""
    target = find_card(board, card)
    if if_revision and if_revision != target.revision:
        message = f"{target.key} has changed since revision {if_revision}; it is at {target.revision}."
        raise Refusal("EDIT_CONFLICT", message, next=next_call("get_card", card=target.key))
    changed = change_card(board, target, changes)
    if board.caller.client != "web":  # a form shows a person what is cleared
        refuse_blanket_clearing(changes, changed)  # which takes the change back
    return {"key": target.key, "changed": changed}


def change_card(board: Board, card: Card, changes: Mapping[str, Any]) -> list[str]:
    """Returns the names of the fields that really changed."""
    given = row_values(board, changes, former_title=card.title)
    values = {name: value for name, value in given.items() if vars(card)[name] != value}
    watched = list(
        dict.fromkeys([*(_SHOWN_AS.get(name, name) for name in changes if name != "sprint"), "type"])
    )
    if values.get("type") == "epic" and card.state != "done":
        _refuse_if_worked_on(board, card)
    before = dict(describe(board, card, watched, whole=True))
    if values:
        save(board, card, **values)
    _change_body(board, card, changes, retitled="title" in values)
    if "labels" in changes:
        set_labels(board, card.id, changes["labels"])
    if "parent" in changes:
        parent_id = card_id_or_none(board, changes["parent"], "parent")
        # A link to a deleted card is not shown, so an edit cannot mean it.
        if parent_id != card.parent_id and (parent_id or before["parent"]):
            structure.set_parent(board, card, parent_id)
    if "dependsOn" in changes:
        structure.set_dependencies(
            board, card, [find_card(board, r, "dependsOn").id for r in changes["dependsOn"]]
        )
    if "type" in values:
        structure.refresh_epics(board, card)
    if "type" in values or "blocked" in values:
        readiness.refresh_family(board, card)

    after = dict(describe(board, load_card(board, card.id), watched, whole=True))
    changed = [name for name in watched if before[name] != after[name]]
    if card.state == "done" and (fixed := [name for name in changed if name in _FIXED_ONCE_DONE]):
        raise report_immutable(card, fixed[0])
    if changed:
        if not values:
            save(board, card)
        # The newest description is on the card, so the log needs only the one that it replaced.
        log = {
            name: {"from": before[name], "to": None if name == "description" else after[name]}
            for name in changed
        }
        board.record(card.id, "updated", changes=log)
    if "sprint" in changes and set_sprint(
        board, card, sprint_to_join(board, changes["sprint"], present=card.sprint)
    ):
        changed.append("sprint")
    return changed


def _refuse_if_worked_on(board: Board, card: Card) -> None:
    if was_worked_on(board, card):
        message = (
            f"{card.key} was worked on, so it is done only through its checks and cannot become an epic."
            " It can have children as it is."
        )
        raise Refusal(
            "GATE_REQUIRED", message, field="type", next=next_call("create_card", title="…", parent=card.key)
        )


def _change_body(board: Board, card: Card, changes: Mapping[str, Any], *, retitled: bool) -> None:
    former = load_body(board, card)
    body = Body(changes.get("description", former.description), changed_lists(former.lists, changes))
    if body != former:
        save_body(board, card.id, body)
    if retitled or body.description != former.description:
        index_card(board, card.id, card.title, body.description)


def report_immutable(card: Card, field: str | None = None) -> Refusal:
    return Refusal(
        "REPORT_IMMUTABLE",
        f"{card.key} is done, and its record is written once. Amend it, or reopen the card with move_card.",
        field=field,
        next=next_call("amend_execution_report", card=card.key, text="…", method="measured"),
    )
