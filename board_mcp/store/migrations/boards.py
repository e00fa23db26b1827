"""People, boards, cards, claims and their history. Times are milliseconds since 1970."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE users (
    id {serial},
    name TEXT NOT NULL,
    email TEXT,
    -- 1 for the one person who owns an embedded store
    is_local INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE organizations (
    id {serial},
    uid TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL
);
CREATE TABLE members (
    user_id BIGINT NOT NULL REFERENCES users,
    org_id BIGINT NOT NULL REFERENCES organizations,
    role TEXT NOT NULL,
    PRIMARY KEY (user_id, org_id)
) {clustered};
CREATE TABLE boards (
    id {serial},
    uid TEXT NOT NULL UNIQUE,
    org_id BIGINT NOT NULL REFERENCES organizations,
    name TEXT NOT NULL,
    prefix TEXT NOT NULL,
    -- the project whose own board this is
    project TEXT,
    created_at BIGINT NOT NULL,
    UNIQUE (org_id, prefix),
    UNIQUE (project, org_id)
);
CREATE TABLE board_settings (
    board_id BIGINT NOT NULL REFERENCES boards,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (board_id, name)
);
CREATE TABLE columns (
    id {serial},
    board_id BIGINT NOT NULL REFERENCES boards,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    position INTEGER NOT NULL
);
CREATE INDEX columns_of_board ON columns (board_id, position);
CREATE TABLE cards (
    -- board_id * 1,000,000,000 + the number in the card's key
    id {serial},
    board_id BIGINT NOT NULL REFERENCES boards,
    column_id BIGINT NOT NULL,
    -- its column's role, or 'deleted'
    state TEXT NOT NULL,
    -- 0 open, 1 done or cancelled, 2 deleted
    closed INTEGER NOT NULL,
    position DOUBLE PRECISION NOT NULL,
    type TEXT NOT NULL,
    -- 0 is urgent, 3 is low
    priority INTEGER NOT NULL,
    -- derived by the readiness rule
    waiting INTEGER NOT NULL DEFAULT 0,
    blocked INTEGER NOT NULL DEFAULT 0,
    assignee_id BIGINT REFERENCES users,
    parent_id BIGINT,
    -- derived: the nearest ancestor that is an epic
    epic_id BIGINT,
    points DOUBLE PRECISION,
    due TEXT,
    created_by BIGINT REFERENCES users,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    closed_at BIGINT,
    revision INTEGER NOT NULL DEFAULT 1,
    -- while it is done: the ground, and how the work was verified
    ground TEXT,
    verified TEXT,
    blocked_reason TEXT,
    title TEXT NOT NULL
);
CREATE INDEX cards_in_column ON cards (column_id, position, id) WHERE closed <> 2;
CREATE INDEX cards_by_priority ON cards (board_id, closed, priority, position, id);
CREATE INDEX cards_by_update ON cards (board_id, updated_at, id);
CREATE INDEX cards_ready ON cards (board_id, priority, position, id)
    WHERE state = 'todo' AND waiting = 0 AND blocked = 0 AND type <> 'epic';
CREATE INDEX cards_marked_blocked ON cards (board_id, priority, position, id) WHERE blocked = 1;
CREATE INDEX cards_of_parent ON cards (parent_id, closed) WHERE parent_id IS NOT NULL;
CREATE INDEX cards_of_epic ON cards (epic_id, closed) WHERE epic_id IS NOT NULL;
CREATE INDEX cards_of_assignee ON cards (assignee_id, board_id, closed, priority, position, id)
    WHERE assignee_id IS NOT NULL;
CREATE TABLE card_bodies (
    card_id {serial} REFERENCES cards,
    -- JSON: criteria and the lists of notes
    lists TEXT NOT NULL,
    description TEXT NOT NULL
);
CREATE TABLE card_counts (
    board_id BIGINT NOT NULL,
    column_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    closed INTEGER NOT NULL,
    type TEXT NOT NULL,
    priority INTEGER NOT NULL,
    waiting INTEGER NOT NULL,
    blocked INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (board_id, column_id, state, closed, type, priority, waiting, blocked)
) {clustered};
CREATE TABLE dependencies (
    card_id BIGINT NOT NULL REFERENCES cards,
    needs_id BIGINT NOT NULL REFERENCES cards,
    PRIMARY KEY (card_id, needs_id)
) {clustered};
CREATE INDEX dependents ON dependencies (needs_id, card_id);
CREATE TABLE labels (
    id {serial},
    board_id BIGINT NOT NULL REFERENCES boards,
    name TEXT NOT NULL,
    folded TEXT NOT NULL,
    UNIQUE (board_id, folded)
);
CREATE TABLE card_labels (
    card_id BIGINT NOT NULL REFERENCES cards,
    label_id BIGINT NOT NULL REFERENCES labels,
    position INTEGER NOT NULL,
    PRIMARY KEY (card_id, label_id)
) {clustered};
CREATE INDEX cards_with_label ON card_labels (label_id, card_id);
CREATE TABLE words (
    board_id BIGINT NOT NULL,
    size INTEGER NOT NULL,
    word TEXT NOT NULL,
    PRIMARY KEY (board_id, size, word)
) {clustered};
CREATE TABLE events (
    id {serial},
    board_id BIGINT NOT NULL REFERENCES boards,
    card_id BIGINT,
    at BIGINT NOT NULL,
    user_id BIGINT REFERENCES users,
    agent TEXT,
    kind TEXT NOT NULL,
    -- set whenever a card is created, moved, deleted or restored
    from_state TEXT,
    to_state TEXT,
    text TEXT,
    data TEXT
);
CREATE INDEX events_of_card ON events (card_id, kind, id);
CREATE INDEX events_of_board ON events (board_id, id);
CREATE TABLE claims (
    card_id {serial} REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    uid TEXT NOT NULL,
    user_id BIGINT NOT NULL REFERENCES users,
    machine TEXT NOT NULL,
    worktree TEXT NOT NULL,
    agent TEXT NOT NULL,
    -- the process behind it, if any
    session TEXT,
    client TEXT NOT NULL,
    branch TEXT,
    claimed_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    ticket TEXT
);
CREATE INDEX claims_of_board ON claims (board_id, worktree);
CREATE TABLE baselines (
    card_id {serial} REFERENCES claims ON DELETE CASCADE,
    -- JSON: the code as it was when the card was claimed
    code TEXT NOT NULL
);
CREATE TABLE validation_runs (
    id {serial},
    card_id BIGINT NOT NULL REFERENCES cards,
    uid TEXT NOT NULL,
    claim_uid TEXT NOT NULL,
    at BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    -- JSON: steps, exit codes, fingerprint and the log's tail
    run TEXT NOT NULL,
    UNIQUE (card_id, uid)
);
CREATE TABLE completions (
    card_id BIGINT NOT NULL REFERENCES cards,
    attempt INTEGER NOT NULL,
    at BIGINT NOT NULL,
    user_id BIGINT REFERENCES users,
    agent TEXT,
    ground TEXT NOT NULL,
    verified TEXT NOT NULL,
    -- JSON: the report and its evidence, never changed
    record TEXT NOT NULL,
    PRIMARY KEY (card_id, attempt)
);
CREATE TABLE decisions (
    board_id BIGINT NOT NULL REFERENCES boards,
    number INTEGER NOT NULL,
    at BIGINT NOT NULL,
    user_id BIGINT REFERENCES users,
    agent TEXT,
    source TEXT NOT NULL,
    confidence TEXT NOT NULL,
    card_id BIGINT REFERENCES cards,
    supersedes INTEGER,
    decision TEXT NOT NULL,
    rationale TEXT NOT NULL,
    evidence TEXT NOT NULL,
    -- its text as search compares it
    folded TEXT NOT NULL,
    PRIMARY KEY (board_id, number)
);
CREATE INDEX decisions_of_card ON decisions (board_id, card_id, number);
CREATE INDEX decisions_superseding ON decisions (board_id, supersedes) WHERE supersedes IS NOT NULL;
CREATE TABLE idempotency_keys (
    board_id BIGINT NOT NULL REFERENCES boards,
    name TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (board_id, name)
)
"""

_COUNTED = ("board_id", "column_id", "state", "closed", "type", "priority", "waiting", "blocked")


def _count(row: str, change: int) -> str:
    values = ", ".join(f"{row}.{name}" for name in _COUNTED)
    return (
        f"INSERT INTO card_counts VALUES ({values}, {change}) ON CONFLICT ({', '.join(_COUNTED)})"
        f" DO UPDATE SET count = card_counts.count + {change}"
    )


def apply(db: Database) -> None:
    db.define(TABLES)
    db.define_text_index()
    # Totals are read from card_counts, so they take the same time on a board of any size.
    db.define_trigger("count_new_card", "INSERT ON cards", _count("NEW", 1))
    db.define_trigger(
        "count_changed_card",
        f"UPDATE OF {', '.join(_COUNTED)} ON cards",
        f"{_count('OLD', -1)}; {_count('NEW', 1)}",
        " OR ".join(f"OLD.{name} <> NEW.{name}" for name in _COUNTED),
    )
