"""Reports that read from indexes say what a plain walk over every card and event says."""

import json
import math
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from board_mcp.toolkit.system import clock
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


def test_flow_and_ageing_are_what_a_plain_walk_finds(repo, tmp_path):
    home = tmp_path / "seeded"
    seed_board(repo, str(home), 200)
    with closing(sqlite3.connect(home / "boards.db")) as db:
        db.row_factory = sqlite3.Row
        cards = db.execute("SELECT * FROM cards WHERE type <> 'epic' ORDER BY created_at, id").fetchall()
        moves = db.execute("SELECT * FROM events WHERE to_state IS NOT NULL ORDER BY id").fetchall()
    with Agent(repo, home=str(home)) as agent:
        trends = agent("get_card_trends", since="400d", bucket="month")
        ageing = agent("get_project_health", ageingDays=120, limit=20)["ageing"]

    for at, day in enumerate(trends["days"]):
        states = {e["card_id"]: e["to_state"] for e in moves if clock.timestamp(e["at"])[:7] <= day[:7]}
        assert +Counter({role: counts[at] for role, counts in trends["flow"].items()}) == Counter(
            states.values()
        )
    started = {event["card_id"]: event["at"] for event in reversed(moves) if event["to_state"] == "doing"}
    cycles = sorted(card["closed_at"] - started[card["id"]] for card in cards if card["state"] == "done")
    assert trends["cycleTimeHours"]["cards"] == len(cycles)
    assert trends["cycleTimeHours"]["p85"] == round(cycles[math.ceil(len(cycles) * 0.85) - 1] / clock.HOUR, 4)

    moved = {event["card_id"] for event in moves if event["at"] > clock.now() - 120 * clock.DAY}
    aged = [
        card for card in cards if card["state"] in ("todo", "doing", "review") and card["id"] not in moved
    ]
    aged.sort(key=lambda card: card["state"] == "todo")
    assert ageing["total"] == len(aged)
    assert numbers_in(ageing) == [card["id"] % 10**9 for card in aged[:20]]
