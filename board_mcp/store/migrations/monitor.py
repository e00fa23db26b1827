"""Production errors, timings and alerts. Within a board, rows go by their own numbers, not by global ids."""

from __future__ import annotations

from board_mcp.store.database import Database

TABLES = """
CREATE TABLE monitors (
    board_id BIGINT PRIMARY KEY REFERENCES boards,
    -- public: it stands in the DSN
    ingest_key TEXT NOT NULL UNIQUE,
    -- in whose name alerts write to the board
    user_id BIGINT NOT NULL REFERENCES users,
    retention_days INTEGER NOT NULL,
    events_per_minute INTEGER NOT NULL,
    -- the rate limit's current minute, and what has been used of it
    minute BIGINT NOT NULL DEFAULT 0,
    errors_used BIGINT NOT NULL DEFAULT 0,
    spans_used BIGINT NOT NULL DEFAULT 0,
    pruned_at BIGINT NOT NULL DEFAULT 0,
    last_error INTEGER NOT NULL DEFAULT 0,
    last_alert INTEGER NOT NULL DEFAULT 0,
    webhook_url TEXT,
    webhook_secret TEXT,
    -- 1 if whoever runs the server chose the address, which may then be a private one
    webhook_trusted INTEGER NOT NULL DEFAULT 0,
    webhook_failure TEXT
);
CREATE TABLE monitor_refusals (
    board_id BIGINT NOT NULL REFERENCES boards,
    reason TEXT NOT NULL,
    count BIGINT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (board_id, reason)
);
CREATE TABLE monitor_errors (
    board_id BIGINT NOT NULL REFERENCES boards,
    number INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    status TEXT NOT NULL,
    regressed INTEGER NOT NULL DEFAULT 0,
    resolved_at BIGINT,
    card_id BIGINT REFERENCES cards,
    count BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    -- JSON: where it has been seen since it was new, or since it last came back
    environments TEXT NOT NULL DEFAULT '[]',
    first_release TEXT NOT NULL,
    last_release TEXT NOT NULL,
    platform TEXT NOT NULL,
    level TEXT NOT NULL,
    culprit TEXT NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (board_id, number),
    UNIQUE (board_id, fingerprint)
);
CREATE INDEX monitor_errors_of_card ON monitor_errors (card_id) WHERE card_id IS NOT NULL;
CREATE TABLE monitor_events (
    board_id BIGINT NOT NULL REFERENCES boards,
    error INTEGER NOT NULL,
    -- its place among the error's events
    number BIGINT NOT NULL,
    uid TEXT NOT NULL,
    at BIGINT NOT NULL,
    platform TEXT NOT NULL,
    environment TEXT NOT NULL,
    release TEXT NOT NULL,
    -- JSON, scrubbed
    data TEXT NOT NULL,
    PRIMARY KEY (board_id, error, number)
);
CREATE INDEX monitor_events_by_age ON monitor_events (board_id, at);
CREATE TABLE monitor_rollups (
    board_id BIGINT NOT NULL REFERENCES boards,
    metric TEXT NOT NULL,
    -- the row covers this many minutes, from the minute `slot`
    grain INTEGER NOT NULL,
    slot BIGINT NOT NULL,
    platform TEXT NOT NULL,
    environment TEXT NOT NULL,
    release TEXT NOT NULL,
    -- a route, a page or an error's number; empty in totals
    name TEXT NOT NULL,
    count BIGINT NOT NULL,
    -- JSON: a distribution, where values are measured
    tally TEXT,
    PRIMARY KEY (board_id, metric, grain, slot, platform, environment, release, name)
) {clustered};
CREATE TABLE monitor_samples (
    board_id BIGINT NOT NULL REFERENCES boards,
    uid TEXT NOT NULL,
    at BIGINT NOT NULL,
    route TEXT NOT NULL,
    platform TEXT NOT NULL,
    environment TEXT NOT NULL,
    release TEXT NOT NULL,
    ms DOUBLE PRECISION NOT NULL,
    -- JSON: outcome, attributes and spans
    data TEXT NOT NULL,
    PRIMARY KEY (board_id, uid)
);
CREATE INDEX monitor_samples_of_route ON monitor_samples (board_id, route, at);
CREATE INDEX monitor_samples_slowest ON monitor_samples (board_id, ms, at);
CREATE TABLE monitor_pending (
    board_id BIGINT NOT NULL REFERENCES boards,
    -- 'spans' that wait for their request, 'vitals' that wait for their page load, or that load's 'page'
    kind TEXT NOT NULL,
    uid TEXT NOT NULL,
    at BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (board_id, kind, uid)
);
CREATE INDEX monitor_pending_by_age ON monitor_pending (board_id, kind, at);
CREATE TABLE monitor_alerts (
    board_id BIGINT NOT NULL REFERENCES boards,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    threshold DOUBLE PRECISION,
    window_minutes INTEGER NOT NULL,
    environment TEXT NOT NULL,
    route TEXT NOT NULL,
    enabled INTEGER NOT NULL,
    -- when its threshold was last seen to be passed
    breached_at BIGINT,
    fired_at BIGINT,
    PRIMARY KEY (board_id, number)
);
CREATE TABLE monitor_firings (
    board_id BIGINT NOT NULL REFERENCES boards,
    uid TEXT NOT NULL,
    alert INTEGER NOT NULL,
    at BIGINT NOT NULL,
    error INTEGER,
    card_id BIGINT REFERENCES cards,
    in_inbox INTEGER NOT NULL,
    -- the outbox: when its webhook is next to be tried, if it still has to be
    due_at BIGINT,
    attempts INTEGER NOT NULL DEFAULT 0,
    text TEXT NOT NULL,
    PRIMARY KEY (board_id, uid)
);
CREATE INDEX monitor_firings_of_alert ON monitor_firings (board_id, alert, at);
CREATE INDEX monitor_outbox ON monitor_firings (due_at) WHERE due_at IS NOT NULL
"""


def apply(db: Database) -> None:
    db.define(TABLES)
    # Whatever the ground on which a card is done. Restoring a deleted done card completes nothing.
    db.define_trigger(
        "resolve_error_of_done_card",
        "UPDATE OF state ON cards",
        "UPDATE monitor_errors SET status = 'resolved', regressed = 0, resolved_at = NEW.updated_at"
        " WHERE card_id = NEW.id",
        "NEW.state = 'done' AND OLD.state NOT IN ('done', 'deleted')",
    )
