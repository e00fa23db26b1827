"""Sprints, relations, attachments, views, and what reports and lists read them by."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
ALTER TABLE columns ADD COLUMN wip_limit INTEGER;
ALTER TABLE cards ADD COLUMN sprint INTEGER;
ALTER TABLE cards ADD COLUMN area TEXT;
ALTER TABLE cards ADD COLUMN platform TEXT;
ALTER TABLE cards ADD COLUMN repository TEXT;
ALTER TABLE cards ADD COLUMN severity TEXT;
CREATE INDEX cards_of_sprint ON cards (board_id, sprint, closed, priority, position, id, type, state, points)
    WHERE sprint IS NOT NULL;
CREATE INDEX cards_of_area ON cards (board_id, area, closed, priority, position, id) WHERE area IS NOT NULL;
CREATE INDEX cards_of_platform ON cards (board_id, platform, closed, priority, position, id)
    WHERE platform IS NOT NULL;
CREATE INDEX cards_of_repository ON cards (board_id, repository, closed, priority, position, id)
    WHERE repository IS NOT NULL;
CREATE INDEX epics ON cards (board_id, closed, priority, position, id, assignee_id, type) WHERE type = 'epic';
CREATE INDEX cards_by_due ON cards (board_id, (COALESCE(due, '9999')), id);
CREATE INDEX cards_by_closing ON cards (board_id, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX events_of_flow ON events (board_id, at, from_state, to_state, card_id) WHERE to_state IS NOT NULL;
CREATE INDEX events_of_starting ON events (card_id, to_state, at) WHERE to_state = 'doing';
CREATE TABLE sprints (
    board_id BIGINT NOT NULL REFERENCES boards,
    -- what cards.sprint and events refer to, so a deleted sprint keeps its row
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    goal TEXT NOT NULL,
    -- planned, active, completed or deleted
    state TEXT NOT NULL,
    start_day TEXT,
    end_day TEXT,
    started_at BIGINT,
    ended_at BIGINT,
    -- JSON: its figures at the moment of completion
    result TEXT,
    PRIMARY KEY (board_id, number)
);
CREATE INDEX sprints_by_state ON sprints (board_id, state, number);
CREATE TABLE sprint_exits (
    board_id BIGINT NOT NULL REFERENCES boards,
    sprint INTEGER NOT NULL,
    card_id BIGINT NOT NULL REFERENCES cards,
    PRIMARY KEY (board_id, sprint, card_id)
) {clustered};
CREATE TABLE relations (
    card_id BIGINT NOT NULL REFERENCES cards,
    other_id BIGINT NOT NULL REFERENCES cards,
    -- relates (kept once, from the older card), duplicates or discovered-from
    kind TEXT NOT NULL,
    PRIMARY KEY (card_id, other_id, kind)
) {clustered};
CREATE INDEX relations_to_card ON relations (other_id, card_id);
CREATE TABLE attachments (
    card_id BIGINT NOT NULL REFERENCES cards,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    url TEXT,
    media_type TEXT,
    size INTEGER,
    user_id BIGINT REFERENCES users,
    at BIGINT NOT NULL,
    content {blob},
    PRIMARY KEY (card_id, number)
);
CREATE TABLE views (
    board_id BIGINT NOT NULL REFERENCES boards,
    folded TEXT NOT NULL,
    name TEXT NOT NULL,
    is_default INTEGER NOT NULL DEFAULT 0,
    -- JSON: arguments of search_cards
    definition TEXT NOT NULL,
    PRIMARY KEY (board_id, folded)
);
CREATE TABLE tallies (
    board_id BIGINT NOT NULL,
    -- label or assignee
    kind TEXT NOT NULL,
    -- the label's or the user's id, with 0 for no one
    owner_id BIGINT NOT NULL,
    closed INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (board_id, kind, owner_id, closed)
) {clustered};
INSERT INTO tallies SELECT board_id, 'assignee', COALESCE(assignee_id, 0), closed, COUNT(*) FROM cards
    GROUP BY 1, 3, 4;
INSERT INTO tallies SELECT c.board_id, 'label', l.label_id, c.closed, COUNT(*)
    FROM card_labels l JOIN cards c ON c.id = l.card_id GROUP BY 1, 3, 4
"""


def _tally(rows: str) -> str:
    return (
        f"INSERT INTO tallies {rows} ON CONFLICT (board_id, kind, owner_id, closed)"
        " DO UPDATE SET count = tallies.count + excluded.count"
    )


def _of_assignee(card: str, change: int) -> str:
    return _tally(
        f"VALUES ({card}.board_id, 'assignee', COALESCE({card}.assignee_id, 0), {card}.closed, {change})"
    )


def _of_labels(card: str, change: int) -> str:
    return _tally(
        f"SELECT {card}.board_id, 'label', label_id, {card}.closed, {change} FROM card_labels"
        f" WHERE card_id = {card}.id"
    )


def _of_label(link: str, change: int) -> str:
    return _tally(
        f"SELECT board_id, 'label', {link}.label_id, closed, {change} FROM cards WHERE id = {link}.card_id"
    )


def apply(db: Database) -> None:
    db.define(TABLES)
    db.define_trigger("tally_new_card", "INSERT ON cards", _of_assignee("NEW", 1))
    db.define_trigger(
        "tally_assignee",
        "UPDATE OF assignee_id, closed ON cards",
        f"{_of_assignee('OLD', -1)}; {_of_assignee('NEW', 1)}",
        "OLD.closed <> NEW.closed OR COALESCE(OLD.assignee_id, 0) <> COALESCE(NEW.assignee_id, 0)",
    )
    db.define_trigger(
        "tally_labels",
        "UPDATE OF closed ON cards",
        f"{_of_labels('OLD', -1)}; {_of_labels('NEW', 1)}",
        "OLD.closed <> NEW.closed",
    )
    db.define_trigger("tally_new_label", "INSERT ON card_labels", _of_label("NEW", 1))
    db.define_trigger("tally_lost_label", "DELETE ON card_labels", _of_label("OLD", -1))
