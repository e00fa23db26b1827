"""The runner's work on the card's base: proof after a check that passed, and a second look at a new one that failed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from board_mcp.board.gate.records import CheckResult, TrialResult
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.executor import Executor
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.gate.conditions.sharing_the_machine import PORT_VARIABLE
from board_mcp.workspace.gate.running import own_turn
from board_mcp.workspace.gate.tickets import Ticket
from board_mcp.workspace.proof.running import Bench, fails_on_base, try_tests


def trial_after(
    ticket: Ticket, words: list[str], passed: CheckResult, code: Snapshot, executor: Executor
) -> TrialResult | None:
    accepted = ticket.terms["conditions"].get("known", {}).get(identity_of(words), [])
    with _bench(ticket, words, code, executor) as bench:
        if bench.plan["isOff"]:
            return None
        return try_tests(bench, words, passed, mends_one=len(passed.get("known", ())) < len(accepted))


def fails_without_the_card(
    ticket: Ticket, words: list[str], failed: CheckResult, code: Snapshot, executor: Executor
) -> bool:
    with _bench(ticket, words, code, executor) as bench:
        return fails_on_base(bench, words, failed)


@contextmanager
def _bench(ticket: Ticket, words: list[str], code: Snapshot, executor: Executor) -> Iterator[Bench]:
    plan, conditions = ticket.terms["proof"], ticket.terms["conditions"]
    assert plan
    variables = {PORT_VARIABLE: str(conditions["port"])} if "port" in conditions else {}
    with own_turn(words, executor, conditions):
        yield Bench(plan, ticket.folder, code, executor, conditions.get("clones", ()), variables)
