"""Reports that read from indexes say what a plain walk over every card and event says."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.benchmarks.seeding import seed_board
from tests.support.agents import Agent

pytestmark = pytest.mark.embedded_only


def mark_some_cards(db, chance):
    """The seeded history has no notes, overrides or accepted holds."""
    for (card,) in db.execute("SELECT id FROM cards").fetchall():
        if chance.random() < 0.1:
            db.execute(
                """UPDATE card_bodies SET lists = '{"unverifiedClaims":["x"]}' WHERE card_id = ?""", [card]
            )
        if chance.random() < 0.2:
            db.execute(
                "INSERT INTO events (board_id, card_id, at, kind, data) VALUES (1, ?, 0, 'accepted', ?)",
                [card, chance.choice([None, "{}"])],
            )
        if chance.random() < 0.1:
            db.execute("UPDATE cards SET ground = 'override' WHERE id = ? AND state = 'done'", [card])


def first_outcome(events):
    outcome = None
    for event in events:
        if event["from_state"] == "done" and event["to_state"] not in ("done", "deleted"):
            outcome = None
        elif event["kind"] == "validated" and not outcome:
            outcome = json.loads(event["data"])["outcome"]
    return outcome


def numbers_in(group):
    return [int(card["key"].partition("-")[2]) for card in group.get("cards") or group["items"]]


def newest_first(cards):
    return [card["id"] % 10**9 for card in sorted(cards, key=lambda card: (-card["closed_at"], -card["id"]))]


def test_done_cards_are_counted_and_listed_as_a_plain_walk_does(repo, tmp_path):
    home = tmp_path / "seeded"
    seed_board(repo, str(home), 200)
    with closing(sqlite3.connect(home / "boards.db")) as db, db:
        mark_some_cards(db, random.Random(1))
        db.row_factory = sqlite3.Row
        cards = db.execute("SELECT * FROM cards JOIN card_bodies ON card_id = id").fetchall()
        events = db.execute("SELECT * FROM events ORDER BY id").fetchall()
    with Agent(repo, home=str(home)) as agent:
        report = agent("get_verification_report", since="400d", limit=30)
        unverified = agent("triage_inbox", limit=5)["closedUnverified"]

    done = [card for card in cards if card["state"] == "done"]
    work = [card for card in done if card["type"] != "epic"]
    held = {event["card_id"] for event in events if event["kind"] == "accepted" and event["data"]}
    outcomes = Counter(first_outcome(e for e in events if e["card_id"] == card["id"]) for card in work)
    doubtful = [
        card for card in done if card["verified"] == "unverified" or "unverifiedClaims" in card["lists"]
    ]
    assert {row["method"]: row["cards"] for row in report["byMethod"]} == Counter(c["verified"] for c in work)
    assert report["firstTry"]["passed"] == outcomes["passed"]
    assert report["firstTry"]["validated"] == outcomes["passed"] + outcomes["failed"]
    assert numbers_in(report["overrides"]) == newest_first(c for c in work if c["ground"] == "override")
    assert numbers_in(report["acceptedWithHolds"]) == newest_first(c for c in work if c["id"] in held)
    assert numbers_in(report["withNotes"]) == newest_first(
        c for c in work if "unverifiedClaims" in c["lists"]
    )
    assert unverified["total"] == len(doubtful)
    assert numbers_in(unverified) == newest_first(doubtful)[:5]
