"""Creating cards."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, TypedDict

from board_mcp.board.cards.card import Body, card_id_or_none, find_card, last_card_id, load_card, save_body
from board_mcp.board.cards.fields import CardFields, changed_lists, row_values
from board_mcp.board.cards.labels import set_labels
from board_mcp.board.cards.states import end_of, gate_refusal
from board_mcp.board.claims.claim import RUN_LABEL, select_claims
from board_mcp.board.columns.limits import refuse_if_full
from board_mcp.board.columns.roles import find_column, first_column
from board_mcp.board.links import readiness, structure
from board_mcp.board.links.tools import set_link
from board_mcp.board.search.words import index_new_cards
from board_mcp.board.sprints.sprint import sprint_to_join
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import OPEN, PRIORITIES, Title
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import excerpt

if TYPE_CHECKING:
    from typing_extensions import Unpack

IdempotencyKey = Annotated[Name, "Repeating the call with this key creates nothing more", RARE]


class Titled(TypedDict):
    title: Title


class NewCard(Titled, CardFields, total=False):
    column: Annotated[Name, "Default: the first todo column", RARE]
    discoveredFrom: Annotated[Name, "The card whose work turned this up"]


class PlannedCard(NewCard, total=False):
    ref: Annotated[Name, "A name that dependsOn and parent in this call can use"]


class Created(TypedDict):
    key: str


@tool(toolset="core", effect=Effect.WRITE, sought_as="add new subtask child", on_plane="plane_create_issue")
def create_card(board: Board, idempotency_key: IdempotencyKey = "", **card: Unpack[NewCard]) -> Created:
    """Create a card. Read the code first, and give the cause, a reproduction and acceptance criteria,
    so that a new agent can start from the card alone.

    A title that begins with a type in brackets, such as `[bug]`, sets the type.
    """
    keys = once(board, idempotency_key, card, lambda: add_cards(board, [{**card, "ref": ""}]))
    return {"key": keys[0]}


class CreatedMany(TypedDict):
    count: int
    cards: list[Json]


@tool(toolset="core", effect=Effect.WRITE, on_plane="plane_create_issue")
def create_cards_bulk(
    board: Board, cards: Annotated[list[PlannedCard], Limit(100, 1)], idempotency_key: IdempotencyKey = ""
) -> CreatedMany:
    """Create up to 100 cards, all or none."""
    keys = once(board, idempotency_key, cards, lambda: add_cards(board, cards, "cards"))
    return {
        "count": len(keys),
        "cards": [{"key": key, "ref": card.get("ref")} for key, card in zip(keys, cards)],
    }


def once(board: Board, name: str, request: object, create: Callable[[], list[str]]) -> list[str]:
    """Create cards, unless this idempotency key has done so already."""
    if not name:
        return create()
    asked = json.dumps(request, sort_keys=True)
    earlier = board.db.row(
        "SELECT request, answer FROM idempotency_keys WHERE board_id = ? AND name = ?", board.id, name
    )
    if earlier is None:
        keys = create()
        board.db.insert("idempotency_keys", board_id=board.id, name=name, request=asked, answer=compact(keys))
        return keys
    keys = list(json.loads(earlier["answer"]))
    if earlier["request"] != asked:
        message = f"That key created {keys[0]} from other arguments. Use a new key for a new card."
        raise Refusal("IDEMPOTENCY_CONFLICT", message, field="idempotencyKey")
    return keys


def add_cards(board: Board, cards: Sequence[PlannedCard], list_field: str = "") -> list[str]:
    """Insert all, then link all, so that a `ref` may point forwards. Returns the keys."""
    newest = last_card_id(board)
    ids = [newest + offset for offset in range(1, len(cards) + 1)]
    refs: dict[str, int] = {}
    names = {}
    proposed = _proposed(board, cards)
    backlog = _backlog(board).name if proposed else ""
    for index, (card_id, card) in enumerate(zip(ids, cards)):
        names[card_id] = card.get("ref") or excerpt(card["title"])
        with blaming(list_field, index):
            if card.get("ref") and refs.setdefault(card["ref"], card_id) != card_id:
                raise invalid("ref", f"{excerpt(card['ref'])} is used twice")
            _insert(board, card_id, {**card, "column": backlog} if index in proposed else card)

    def resolve(ref: str, field: str) -> int:
        return refs.get(ref) or find_card(board, ref, field).id

    def name_of(card_id: int) -> str:
        # A refused call leaves no keys to point at.
        return names.get(card_id) or board.key(card_id)

    for index, (card_id, card) in enumerate(zip(ids, cards)):
        with blaming(list_field, index):
            parent = card.get("parent", "")
            if parent_id := refs.get(parent) or card_id_or_none(board, parent, "parent"):
                structure.set_parent(board, load_card(board, card_id), parent_id, name_of)
            if card.get("dependsOn"):
                needed = [resolve(ref, "dependsOn") for ref in card["dependsOn"]]
                structure.set_dependencies(board, load_card(board, card_id), needed, name_of)
            if card.get("discoveredFrom"):
                origin = load_card(board, resolve(card["discoveredFrom"], "discoveredFrom"))
                if origin.id == card_id:
                    raise invalid("discoveredFrom", "must be another card")
                set_link(board, load_card(board, card_id), "discovered-from", origin, True)
    return list(map(board.key, ids))


def _proposed(board: Board, cards: Sequence[PlannedCard]) -> set[int]:
    """The places of those that wait for a person: all that a run's agent makes, unless they split its own card."""
    session = board.caller.session
    own = select_claims(board, "AND h.agent = ? AND h.session = ?", RUN_LABEL, session) if session else []
    if not own:
        return set()
    board.caller = board.caller._replace(agent=RUN_LABEL)  # by which the run's summary finds them
    family = readiness.with_descendants(board, [claim.card_id for claim in own])
    parents = {card["ref"]: card.get("parent", "") for card in cards if card.get("ref")}
    proposed = set()
    for index, card in enumerate(cards):
        parent = card.get("parent", "")
        for _ in cards:  # up through the cards of this call, which may form a loop
            parent = parents.get(parent, parent)
        with suppress(Refusal):  # linking it will say what is wrong
            if card_id_or_none(board, parent, "parent") in family:
                continue
        proposed.add(index)
    return proposed


def _backlog(board: Board) -> Column:
    if all(column.role != "backlog" for column in board.columns.values()):
        message = "A card that is made during a run waits in the backlog, and this board has no such column."
        raise Refusal("COLUMN_NOT_FOUND", f"{message} Name the work in your report.")
    return first_column(board, "backlog")


@contextmanager
def blaming(list_field: str, index: int) -> Iterator[None]:
    """Make a refusal say which item of a list it is about."""
    try:
        yield
    except Refusal as refusal:
        if list_field:
            item = f"{list_field}[{index}]"
            refusal.details["field"] = ".".join(filter(None, (item, refusal.details.get("field"))))
            refusal.message = f"{item}: {refusal.message} Nothing was changed."
        raise


def _insert(board: Board, card_id: int, card: PlannedCard) -> None:
    column = find_column(board, card["column"]) if card.get("column") else first_column(board, "todo")
    if column.role == "done":
        raise gate_refusal()
    if column.role == "cancelled":
        raise invalid("column", "cannot be a cancelled one: cancelling takes move_card and a reason")
    values: Json = {"type": "task", "priority": PRIORITIES.index("medium"), **row_values(board, card)}
    refuse_if_full(board, column, values["type"])
    sprint = sprint_to_join(board, card.get("sprint", ""))
    board.db.insert(
        "cards",
        id=card_id,
        board_id=board.id,
        column_id=column.id,
        state=column.role,
        closed=OPEN,
        position=end_of(board, column, card_id),
        created_by=board.user_id,
        created_at=board.now,
        updated_at=board.now,
        sprint=sprint and sprint.number,
        **values,
    )
    body = Body(card.get("description", ""), changed_lists({}, card))
    save_body(board, card_id, body)
    if values["type"] == "epic":
        readiness.refresh(board, [card_id])
    if card.get("labels"):
        set_labels(board, card_id, card["labels"])
    index_new_cards(board, [(card_id, card["title"], body.description, ())])
    board.record(card_id, "created", None, (None, column.role), column=column.name, points=card.get("points"))
