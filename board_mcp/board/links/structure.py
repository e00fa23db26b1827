"""Setting a card's dependencies and parent, which never form a loop."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from board_mcp.board.cards.card import Card, load_card, load_cards, save, set_derived
from board_mcp.board.cards.states import settle_epic
from board_mcp.board.links import readiness
from board_mcp.board.links.loops import FINISH, START, Event, loop_closed_by
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED
from board_mcp.store.database import in_batches, marks
from board_mcp.toolkit.errors import Refusal, invalid

MAX_DEPTH = 20
_LONGEST_PATH_SHOWN = 40
Namer = Callable[[int], str]


def dependency_ids(board: Board, card_id: int) -> list[int]:
    return board.db.column(
        "SELECT d.needs_id FROM dependencies d JOIN cards n ON n.id = d.needs_id"
        f" WHERE d.card_id = ? AND n.closed <> {DELETED} ORDER BY d.needs_id",
        card_id,
    )


def ancestors(board: Board, card: Card) -> list[Card]:
    """The parent first. The line ends at a deleted card."""
    line: list[Card] = []
    while card.parent_id and (card := load_card(board, card.parent_id)).closed != DELETED:
        line.append(card)
    return line


def set_dependencies(board: Board, card: Card, needed: Sequence[int], name_of: Namer | None = None) -> None:
    """Those on deleted cards stay: no caller sees them, and they count again when the card is restored."""
    current = set(board.db.column("SELECT needs_id FROM dependencies WHERE card_id = ?", card.id))
    if dropped := current and set(dependency_ids(board, card.id)).difference(needed):
        for some in in_batches(list(dropped)):
            board.db.execute(
                f"DELETE FROM dependencies WHERE card_id = ? AND needs_id IN ({marks(some)})", card.id, *some
            )
    added = sorted(set(needed) - current)
    _refuse_loop(board, (card.id, START), [(needs_id, FINISH) for needs_id in added], "dependsOn", name_of)
    _add_dependencies(board, card.id, added)
    readiness.refresh_family(board, card)


def _add_dependencies(board: Board, card_id: int, needed: Collection[int]) -> None:
    board.db.insert_many(
        "dependencies", ("card_id", "needs_id"), [(card_id, needs_id) for needs_id in needed]
    )


def set_parent(board: Board, card: Card, parent_id: int | None, name_of: Namer | None = None) -> None:
    former_id = card.parent_id
    if former_id:
        save(board, card, parent_id=None)
    if parent_id:
        _refuse_loop(board, (card.id, START), [(parent_id, START)], "parent", name_of)
        _refuse_loop(board, (parent_id, FINISH), [(card.id, FINISH)], "parent", name_of)
        save(board, card, parent_id=parent_id)
    family = refresh_epics(board, card)
    readiness.refresh(board, [*family, former_id, parent_id])
    if not card.closed:
        settle_epic(board, former_id)
        settle_epic(board, parent_id)


def refresh_epics(board: Board, card: Card) -> list[int]:
    """Derive `epic_id` again for a card and its descendants, and return their ids."""
    line = ancestors(board, card)
    epic = next((ancestor.id for ancestor in line if ancestor.type == "epic"), None)
    inherited = {card.parent_id: (epic, len(line))}
    family = readiness.with_descendants(board, [card.id])
    for member in load_cards(board, family):
        epic, depth = inherited[member.parent_id]
        if depth >= MAX_DEPTH:
            raise invalid("parent", f"would nest cards more than {MAX_DEPTH} deep")
        if member.epic_id != epic:
            set_derived(board, "epic_id", {member.id: epic})
        passed_down = member.id if member.type == "epic" else epic
        inherited[member.id] = (None if member.closed == DELETED else passed_down, depth + 1)
    return family


def _refuse_loop(
    board: Board, waiter: Event, awaited: Sequence[Event], field: str, name_of: Namer | None
) -> None:
    loop = loop_closed_by(board, waiter, awaited)
    if loop:
        name = name_of or board.key
        if len(loop) > _LONGEST_PATH_SHOWN:
            path = [*map(name, loop[: _LONGEST_PATH_SHOWN - 10]), "…", *map(name, loop[-9:])]
        else:
            path = list(map(name, loop))
        message = f"That would make a loop, in which each card waits for the next: {' → '.join(path)}."
        raise Refusal("DEPENDENCY_LOOP", message, field=field, path=path)


def mirror_dependencies(board: Board, card_id: int, needed: Collection[int]) -> None:
    """As another system has them. A card waits for its descendants anyway, and they must not wait for themselves."""
    family = readiness.with_descendants(board, [card_id])
    board.db.execute("DELETE FROM dependencies WHERE card_id = ?", card_id)
    _add_dependencies(board, card_id, set(needed).difference(family))
    readiness.refresh(board, family)
