"""A run's summary. It says how the cards stand on the board as the run ends, and is kept there for the morning."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from typing import cast

from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.crew.outlook import keys_within, left_to_runs
from board_mcp.board.crew.summaries import RunSummary, SummaryRow, keep_run_summary, proposed_by_runs
from board_mcp.board.inbox.tools import get_inbox
from board_mcp.crew.morning.tally import UNVETTED
from board_mcp.crew.supervisor import Crew
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.checks.memory import flaky_tests
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.workspace import Workspace

_IN_THE_BACKLOG = "It was moved to the backlog, with its work kept. It runs again once it is in todo."
_FIELDS = ["title", "role", "landing", "blocked", "verified", "proof", "completion", "usage"]


def summary_of(crew: Crew) -> RunSummary:
    main, tally = crew.terms.main, crew.tally
    cards = _cards(main, list({**tally.landed, **tally.taken}))

    def row(key: str, text: str = "") -> SummaryRow:
        return {"card": key, "title": cards.get(key, {}).get("title", ""), "text": text}

    # Another run may have landed one, and a card with no code has nothing to land.
    landed = [key for key, card in cards.items() if _has_landed(card)]
    failed = [key for key in tally.blocked if cards.get(key, {}).get("blocked")]
    put_aside = {key: _IN_THE_BACKLOG for key, card in cards.items() if card["role"] == "backlog"}
    passed_over = {**put_aside, **tally.passed_over}
    inbox = main.tracker.run(get_inbox, limit=200)
    waiting = _waiting(crew, cast("list[SummaryRow]", inbox["items"]))
    settled = {*put_aside, *failed, *landed, *(item.get("card") for item in waiting)}
    unfinished = [key for key, card in cards.items() if key not in settled and card["role"] != "cancelled"]
    return {
        "endedAt": clock.timestamp(clock.now()),
        "landed": [{**row(key), **_evidence(cards[key])} for key in landed],
        "waiting": waiting,
        "inbox": inbox["total"],
        "failed": [{**row(key, tally.blocked[key]), "next": command_line("logs", key)} for key in failed],
        "unfinished": [row(key) for key in unfinished],
        "passedOver": [row(key, why) for key, why in passed_over.items() if why != UNVETTED],
        "proposed": main.tracker.run(proposed_by_runs, since=tally.began_at) if tally.taken else [],
        "denied": {key: calls for key, calls in tally.denied.items() if calls},
        "flaky": dict(Counter(flaky_tests(main)) - Counter(crew.flaky_before)),
        "mainCheckout": crew.main_checkout.rows(tally.began_at),
        "seconds": tally.seconds,
        "usage": tally.usage([]),
        "todo": crew.outlook["todo"] if crew.outlook else 0,
        "stopped": crew.halt.why if crew.halt else None,
    }


def keep(main: Workspace, summary: RunSummary) -> None:
    told = QueueFile(main).for_board(main.tracker, summary)
    main.tracker.run(keep_run_summary, clone=main.clone.id, summary=json.dumps(told))


def _cards(main: Workspace, keys: list[str]) -> dict[str, CardView]:
    cards: dict[str, CardView] = {}
    for key in keys:
        with suppress(Refusal):  # it was deleted
            cards[key] = main.tracker.run(get_card, card=key, fields=_FIELDS)
    return cards


def _has_landed(card: CardView) -> bool:
    landing = card.get("landing")
    return card["role"] == "done" and (not landing or landing["state"] == "landed")


def _evidence(card: CardView) -> SummaryRow:
    completion, landing, usage = card.get("completion") or {}, card.get("landing") or {}, card.get("usage")
    return {
        "text": (landing.get("commit") or "")[:12],
        "verified": card.get("verified"),
        "proof": card.get("proof"),
        "tests": completion.get("tests"),
        "notes": completion.get("unverifiedClaims") or [],
        "costUsd": usage.get("costUsd") if usage else None,
    }


def _waiting(crew: Crew, inbox: list[SummaryRow]) -> list[SummaryRow]:
    """The inbox, without what is outside the run's scope and what a run will see to."""
    tracker, scope, taken = crew.terms.main.tracker, crew.terms.scope, crew.tally.taken
    named = [item["card"] for item in inbox if item.get("card")]
    within = tracker.run(keys_within, scope=scope, cards=named) if scope and named else named
    # This run may end in the moment between another run's completion and its landing.
    unlanded = [item["card"] for item in inbox if item["kind"] == "landing" and item.get("card")]
    not_taken = [key for key in unlanded if key not in taken]
    others_land = tracker.run(left_to_runs, cards=not_taken) if not_taken else []

    waiting = [
        item
        for item in inbox
        if not item.get("card")
        or (item["card"] in within and not (item["kind"] == "landing" and item["card"] in others_land))
    ]
    for key in (key for key, why in crew.tally.passed_over.items() if why == UNVETTED):
        looking = command_line("move", key, "backlog")
        waiting.append({"card": key, "kind": "unvetted", "text": UNVETTED, "next": looking})
    return waiting
