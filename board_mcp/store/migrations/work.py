"""A card's work is two commits, and a completion's record stands in one table. Runs and pull requests keep more."""

from __future__ import annotations

import json
from typing import Any

from board_mcp.store.database import Database, Row

_TABLES = """
CREATE TABLE card_work (
    id {serial},
    card_id BIGINT NOT NULL REFERENCES cards,
    clone TEXT NOT NULL,
    worktree TEXT NOT NULL,
    branch TEXT NOT NULL,
    -- 1 while whatever is edited in the worktree is the card's
    is_open INTEGER NOT NULL,
    -- 1 until the claim that it was kept under ends
    is_claimed INTEGER NOT NULL,
    -- JSON: base, tip, and what is needed to carry the base forward
    work TEXT NOT NULL,
    UNIQUE (card_id, worktree)
);
CREATE INDEX card_work_in_worktree ON card_work (worktree, is_open, id);
CREATE INDEX card_work_on_branch ON card_work (clone, branch);

-- when it last landed; it stays when the target loses it
ALTER TABLE landings ADD COLUMN landed_at BIGINT;
UPDATE landings SET landed_at = at WHERE state = 'landed';
UPDATE landings SET state = 'unlanded' WHERE state = 'queued';
UPDATE landings SET cause = NULL, problem = NULL WHERE cause = 'TARGET_RED';
CREATE INDEX landings_by_time ON landings (board_id, landed_at);

-- done, held, sent_back, submitted or withdrawn
ALTER TABLE completions ADD COLUMN status TEXT NOT NULL DEFAULT 'done';
CREATE INDEX completions_held ON completions (card_id) WHERE status = 'held';
INSERT INTO completions (card_id, attempt, status, at, user_id, agent, ground, verified, record)
    SELECT h.card_id, (SELECT COUNT(*) + 1 FROM completions WHERE card_id = h.card_id),
        CASE WHEN h.sent_back = 1 THEN 'sent_back' ELSE 'held' END,
        h.at, h.user_id, h.agent, 'receipt', h.verified, h.record
    FROM holds h;
DROP TABLE holds
"""
_ADDITIONS = """
ALTER TABLE cards ADD COLUMN proof TEXT;

CREATE TABLE run_summaries (
    board_id BIGINT NOT NULL REFERENCES boards,
    clone TEXT NOT NULL,
    at BIGINT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (board_id, clone)
);
CREATE TABLE red_targets (
    board_id BIGINT NOT NULL REFERENCES boards,
    clone TEXT NOT NULL,
    target TEXT NOT NULL,
    at BIGINT NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (board_id, clone, target)
);

CREATE TABLE agent_progress (
    card_id BIGINT PRIMARY KEY REFERENCES cards,
    board_id BIGINT NOT NULL REFERENCES boards,
    at BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    doing TEXT NOT NULL,
    words TEXT NOT NULL
);

ALTER TABLE pull_requests ADD COLUMN facts TEXT;
ALTER TABLE pull_requests ADD COLUMN rounds INTEGER;
ALTER TABLE pull_requests ADD COLUMN returned_head TEXT;
CREATE TABLE pull_remarks (
    card_id BIGINT NOT NULL REFERENCES cards,
    -- counted for each card
    number INTEGER NOT NULL,
    board_id BIGINT NOT NULL REFERENCES boards,
    pull_number BIGINT NOT NULL,
    -- GitHub's kind and id
    uid TEXT NOT NULL,
    state TEXT NOT NULL,
    remark TEXT NOT NULL,
    answer TEXT,
    at BIGINT NOT NULL,
    PRIMARY KEY (card_id, number)
);
CREATE INDEX pull_remarks_by_state ON pull_remarks (board_id, state)
"""
_SUBMISSIONS = """SELECT * FROM pull_requests p WHERE p.record IS NOT NULL AND p.attempt = (
    SELECT COUNT(*) + 1 FROM completions WHERE card_id = p.card_id AND status = 'done') ORDER BY p.at DESC"""
# SQLite 3.34 cannot drop a column.
_CLEARING = """
UPDATE pull_requests SET verified = NULL, record = NULL;
DROP TABLE baselines;
DROP TABLE stints
"""

Code = dict[str, Any]
Changes = dict[str, list[str]]


def apply(db: Database) -> None:
    db.define(_TABLES)
    db.define(_ADDITIONS)
    for pull in db.rows(_SUBMISSIONS):
        db.execute(
            "INSERT INTO completions (card_id, attempt, status, at, ground, verified, record)"
            " VALUES (?, ?, 'submitted', ?, 'receipt', ?, ?) ON CONFLICT DO NOTHING",
            *(pull["card_id"], pull["attempt"], pull["at"], pull["verified"], pull["record"]),
        )
    _convert_work(db)
    db.define(_CLEARING)


def _convert_work(db: Database) -> None:
    stints: dict[tuple[int, str], list[dict[str, Any]]] = {}
    for row in db.rows("SELECT * FROM stints ORDER BY id"):
        place = row["card_id"], row["worktree"]
        stint = {name: json.loads(row[name] or "null") for name in ("began", "ended", "files")}
        stints[place] = [*stints.pop(place, []), stint]
    for row in db.rows("SELECT b.*, h.worktree FROM baselines b JOIN claims h ON h.card_id = b.card_id"):
        place = row["card_id"], row["worktree"]
        stint = {"began": json.loads(row["code"]), "ended": None, "files": None}
        stints[place] = [*stints.pop(place, []), stint]
    for (card_id, worktree), of_place in stints.items():
        claim = db.row("SELECT * FROM claims WHERE card_id = ? AND worktree = ?", card_id, worktree)
        work = _work(db, card_id, worktree, of_place, claim)
        db.insert(
            "card_work",
            card_id=card_id,
            clone=worktree.partition("/")[0],
            worktree=worktree,
            branch=work["branch"],
            is_open=int(not work["tip"]),
            is_claimed=int(claim is not None),
            work=json.dumps(work),
        )


def _work(
    db: Database, card_id: int, worktree: str, stints: list[dict[str, Any]], claim: Row | None
) -> dict[str, Any]:
    """The base is the code as it was last seen, with the card's files as they were before it."""
    files: Changes = {}
    for stint in stints:
        if stint["files"] is not None:
            files = stint["files"]
        elif stint["ended"] and stint["began"]:
            files = {**_uncommitted_between(stint["began"], stint["ended"]), **files}
    last = stints[-1]
    seen: Code = last["ended"] or last["began"] or {}
    differences: Changes = seen.get("differences") or {}
    commit = seen.get("commit", "")
    query = "SELECT record FROM completions WHERE card_id = ? ORDER BY attempt DESC"
    record = json.loads(db.value(query, card_id) or "{}")
    unwritten = {**{name: [entry, entry] for name, (_, entry) in differences.items()}, **files}
    return {
        "id": f"{card_id}x{worktree.encode().hex()[:40]}",
        "worktree": worktree,
        "branch": (claim["branch"] if claim else record.get("branch")) or "",
        "target": "",
        "base": commit,
        "tip": commit if last["ended"] else "",
        "head": commit,
        "upstream": "",
        "firstBase": "",
        "began": (stints[0]["began"] or {}).get("at", 0),
        "dirt": {name: pair for name, pair in differences.items() if name not in files},
        "stashes": [],
        # A repository inside the checkout had its fingerprint for an entry, which git cannot hold.
        "unwritten": {name: pair for name, pair in unwritten.items() if name not in seen.get("nested", ())},
    }


def _uncommitted_between(began: Code, ended: Code) -> Changes:
    earlier: Changes = began.get("differences") or {}
    later: Changes = ended.get("differences") or {}
    changes = {
        name: [earlier[name][1] if name in earlier else old, new] for name, (old, new) in later.items()
    }
    return {name: pair for name, pair in changes.items() if pair[0] != pair[1]}
