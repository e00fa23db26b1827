"""The indexes and sums from which reports read, so that they need not fetch each card."""

from __future__ import annotations

from board_mcp.store.database import Database

_INDEXES = """
CREATE INDEX cards_done ON cards (board_id, closed_at, id, type, verified, ground, sprint, created_at, state)
    WHERE state = 'done';
CREATE INDEX bodies_with_notes ON card_bodies (card_id) WHERE lists LIKE '%"unverifiedClaims":%';
CREATE INDEX events_of_accepting ON events (card_id, kind) WHERE kind = 'accepted' AND data IS NOT NULL;
CREATE INDEX events_of_validating ON events (card_id, kind, id, data) WHERE kind = 'validated';
CREATE INDEX events_of_reopening ON events (card_id, from_state, id, to_state) WHERE from_state = 'done';
DROP INDEX events_of_flow;
CREATE INDEX events_of_flow ON events (board_id, to_state, (COALESCE(from_state, '')), at, card_id)
    WHERE to_state IS NOT NULL;
DROP INDEX cards_by_priority;
CREATE INDEX cards_by_priority ON cards (board_id, closed, priority, position, id, waiting, type, points, parent_id)
"""
_FACET_INDEX = """
DROP INDEX cards_of_{facet};
CREATE INDEX cards_of_{facet} ON cards (board_id, {facet}, closed, priority, position, id, state, points)
    WHERE {facet} IS NOT NULL
"""
_TALLIES = """
DROP TABLE tallies;
CREATE TABLE tallies (
    board_id BIGINT NOT NULL,
    -- label or assignee
    kind TEXT NOT NULL,
    -- the label's or the user's id, with 0 for no one
    owner_id BIGINT NOT NULL,
    closed INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- empty for a label
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    -- how many of the cards have points
    estimated INTEGER NOT NULL,
    -- whole billionths of a point, so that what is added and taken away again leaves no trace
    nanopoints DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (board_id, kind, owner_id, closed, state, type)
) {clustered}
"""
_FORMER_TRIGGERS = ("tally_new_card", "tally_assignee", "tally_labels", "tally_new_label", "tally_lost_label")


def _tally(rows: str) -> str:
    return (
        f"INSERT INTO tallies {rows} ON CONFLICT (board_id, kind, owner_id, closed, state, type)"
        " DO UPDATE SET count = tallies.count + excluded.count, estimated = tallies.estimated + excluded.estimated,"
        " nanopoints = tallies.nanopoints + excluded.nanopoints"
    )


def _amounts(card: str, change: int) -> list[str]:
    return [
        str(change),
        f"CASE WHEN {card}.points IS NULL THEN 0 ELSE {change} END",
        f"{change} * ROUND(COALESCE({card}.points, 0) * 1000000000)",
    ]


def _assignee_key(card: str) -> str:
    owner = f"COALESCE({card}.assignee_id, 0)"
    return f"{card}.board_id, 'assignee', {owner}, {card}.closed, {card}.state, {card}.type"


def _label_key(card: str, link: str) -> str:
    return f"{card}.board_id, 'label', {link}.label_id, {card}.closed, {card}.state, ''"


def _of_assignee(card: str, change: int) -> str:
    return _tally(f"VALUES ({_assignee_key(card)}, {', '.join(_amounts(card, change))})")


def _of_labels(card: str, link: str, change: int, table: str) -> str:
    """One of the card and the link is the trigger's row, and `table` has the other."""
    return _tally(
        f"SELECT {_label_key(card, link)}, {', '.join(_amounts(card, change))} FROM {table}"
        f" WHERE {link}.card_id = {card}.id"
    )


def _fill_tallies(db: Database) -> None:
    sums = ", ".join(f"SUM({amount})" for amount in _amounts("c", 1))
    db.execute(f"INSERT INTO tallies SELECT {_assignee_key('c')}, {sums} FROM cards c GROUP BY 1, 3, 4, 5, 6")
    db.execute(
        f"INSERT INTO tallies SELECT {_label_key('c', 'l')}, {sums}"
        " FROM card_labels l JOIN cards c ON c.id = l.card_id GROUP BY 1, 3, 4, 5"
    )


def _keep_tallies(db: Database) -> None:
    # `closed` follows from the state.
    changed = (
        "OLD.state <> NEW.state OR OLD.points <> NEW.points OR (OLD.points IS NULL) <> (NEW.points IS NULL)"
    )
    db.define_trigger("tally_new_card", "INSERT ON cards", _of_assignee("NEW", 1))
    db.define_trigger("tally_erased_card", "DELETE ON cards", _of_assignee("OLD", -1))
    db.define_trigger(
        "tally_assignee",
        "UPDATE OF state, points, type, assignee_id ON cards",
        f"{_of_assignee('OLD', -1)}; {_of_assignee('NEW', 1)}",
        f"{changed} OR OLD.type <> NEW.type OR COALESCE(OLD.assignee_id, 0) <> COALESCE(NEW.assignee_id, 0)",
    )
    db.define_trigger(
        "tally_labels",
        "UPDATE OF state, points ON cards",
        f"{_of_labels('OLD', 'l', -1, 'card_labels l')}; {_of_labels('NEW', 'l', 1, 'card_labels l')}",
        changed,
    )
    db.define_trigger("tally_new_label", "INSERT ON card_labels", _of_labels("c", "NEW", 1, "cards c"))
    db.define_trigger("tally_lost_label", "DELETE ON card_labels", _of_labels("c", "OLD", -1, "cards c"))


def apply(db: Database) -> None:
    db.define(_INDEXES)
    for facet in ("area", "platform", "repository"):
        db.define(_FACET_INDEX.format(facet=facet))
    for name in _FORMER_TRIGGERS:
        db.drop_trigger(name)
    db.define(_TALLIES)
    _fill_tallies(db)
    _keep_tallies(db)
