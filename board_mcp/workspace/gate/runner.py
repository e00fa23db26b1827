"""The gate's runner: runs one of a ticket's steps and records what came of it, in the ticket's folder alone."""

from __future__ import annotations

import os
import shlex
from contextlib import ExitStack, suppress
from typing import NamedTuple

from board_mcp.board.gate.records import CheckResult, Outcome, Run
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import locked, random_id
from board_mcp.workspace.checkout.changes import changes_since
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.gate.executor import Executor
from board_mcp.workspace.gate.tickets import LIFETIME, Progress, Terms, Ticket, open_ticket

MOST_PATHS_NAMED = 30
_RUNS_KEPT = 20


class StepResult(NamedTuple):
    status: int
    summary: str
    refusal: Refusal | None = None


def run_step(folder: str, words: list[str], cwd: str, executor: Executor) -> StepResult:
    ticket = open_ticket(folder)
    if ticket is None:
        raise Refusal(
            "TICKET_UNKNOWN",
            f"There is no ticket at {folder}. It was used or replaced, or this terminal cannot see the server's"
            " temporary folder. Call validate again, and run its lines where that folder can be seen.",
        )
    _refuse_misuse(ticket, cwd)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(os.path.join(folder, "running.lock"), wait_seconds=0))
            with ticket.progress_file.edit() as progress:
                progress.update(ticket.progress, startedAt=clock.now())
        except OSError as error:
            raise Refusal(
                "CANNOT_RECORD",
                f"The result could not be recorded in {folder} ({error.strerror}), so nothing was run."
                " Let this terminal write there, or run the line outside its sandbox.",
            ) from None
        return _run(ticket, words, executor)


def _refuse_misuse(ticket: Ticket, cwd: str) -> None:
    terms = ticket.terms
    if clock.now() > terms["expiresAt"]:
        raise Refusal("TICKET_EXPIRED", "This ticket has expired.", next=_renewal(terms))
    here = find_checkout(cwd).root
    if here != terms["root"]:
        raise Refusal(
            "WRONG_WORKTREE",
            f"This ticket is for {terms['root']}, and this terminal is in {here}. Run the line after"
            f" `cd {shlex.quote(terms['root'])}`; or, if your work is here, call validate with this folder as `cwd`.",
        )


def _renewal(terms: Terms) -> str:
    """A bare call would be shown as a command line, which cannot act for a server's claim."""
    return f"call the tool {terms['renew']}" if terms["isServed"] else terms["renew"]


def _step_number(ticket: Ticket, words: list[str]) -> int:
    """The next step, or the first, which starts over."""
    steps, expected = ticket.terms["steps"], len(ticket.progress["passed"])
    for number in (expected, 0):
        if words == steps[number]:
            return number
    code, problem = (
        ("WRONG_ORDER", "is not the next step")
        if words in steps
        else ("WRONG_COMMAND", "is not in this ticket")
    )
    raise Refusal(code, f"That command {problem}. Run this line.", command=ticket.terms["lines"][expected])


def _run(ticket: Ticket, words: list[str], executor: Executor) -> StepResult:
    terms, progress = ticket.terms, ticket.progress.copy()
    number = _step_number(ticket, words)
    outputs = {*terms["outputs"], *progress["outputs"]}
    before = Snapshot(terms["root"], outputs)
    if before.fingerprint != progress["code"]["fingerprint"]:
        paths = list(changes_since(progress["code"], before) or ())[:MOST_PATHS_NAMED]
        message = "The code has changed since this ticket was issued, so nothing was run."
        raise Refusal("TICKET_STALE", message, paths=paths, next=_renewal(terms))

    _drop_outdated_bytecode(before)
    began = clock.now()
    status, tail = executor.execute(words, terms["root"], LIFETIME / clock.SECOND)
    step: CheckResult = {
        "command": shlex.join(words),
        "exitCode": status,
        "seconds": round((clock.now() - began) / clock.SECOND, 1),
    }
    after = Snapshot(terms["root"], outputs)
    # A file that was tracked before, and is not now, is not one that the check created.
    if created := {name for name in after.untracked - before.untracked if not before.entry(name)}:
        after = Snapshot(terms["root"], outputs | created)
    steps = [*progress["passed"][:number], step]
    log = (progress.get("log", "") if number else "") + f"$ {step['command']}\n{tail}"
    progress["code"] = after.code()
    progress["passed"] = steps
    progress["outputs"] = [*progress["outputs"], *created]
    progress["log"] = log[-len(tail) - 2000 :]

    result = _conclude(ticket, progress, before, after)
    if open_ticket(ticket.folder) is None:
        raise Refusal("TICKET_UNKNOWN", "This ticket was replaced while the check ran.", next=_renewal(terms))
    with ticket.progress_file.edit() as content:
        content.update(progress)
    return result


def _drop_outdated_bytecode(code: Snapshot) -> None:
    """Python misses an edit that keeps a file's size within one second, and would test the code before it."""
    for name in code.uncommitted():
        folder, file = os.path.split(os.path.join(os.fsencode(code.root), name))
        if file.endswith(b".py"):
            with suppress(OSError), os.scandir(folder + b"/__pycache__") as caches:
                edited = os.stat(os.path.join(folder, file)).st_ctime_ns
                for cache in caches:
                    if cache.name.startswith(file[:-2]) and cache.stat().st_mtime_ns <= edited:
                        os.unlink(cache.path)


def _conclude(ticket: Ticket, progress: Progress, before: Snapshot, after: Snapshot) -> StepResult:
    """Say what the step's result means and, if it ends a run, add that run to `progress`."""
    terms, steps = ticket.terms, progress["passed"]
    status, place = steps[-1]["exitCode"], f"Step {len(steps)} of {len(terms['steps'])}"
    changed: list[str] = []
    outcome: Outcome
    if after.fingerprint != before.fingerprint:
        changed = list(changes_since(before.code(), after) or ())[:MOST_PATHS_NAMED]
        outcome, still_passed = "changed", []
        result = StepResult(status or 1, "", checks_changed_files(changed, terms["lines"]))
    elif status:
        outcome, still_passed = "failed", steps[:-1]
        result = StepResult(
            status, f"{place} failed with status {status}. Mend the code, then call {terms['renew']}."
        )
    elif len(steps) == len(terms["steps"]):
        outcome, still_passed = "passed", []
        result = StepResult(
            0, f"All checks passed. {terms['card']} can be completed while the code stays as it is."
        )
    else:
        return StepResult(0, f"{place} passed. Run the next line.")
    run: Run = {
        "uid": random_id(),
        "at": clock.now(),
        "outcome": outcome,
        "gate": terms["gate"],
        "fingerprint": after.fingerprint,
        "steps": steps,
        "changed": changed,
        "log": progress["log"],
        "code": progress["code"] if outcome == "passed" else {},
        "leftOut": after.left_out_entries() if outcome == "passed" else {},
    }
    progress["passed"] = still_passed
    progress["runs"] = [*progress["runs"], run][-_RUNS_KEPT:]
    return result


def checks_changed_files(paths: list[str], lines: list[str]) -> Refusal:
    return Refusal(
        "CHECKS_CHANGED_FILES",
        "Files changed while the checks ran, so the checks have not passed on the code as it is now. Look at the"
        " changes, then run the lines again from the first. If these files are only the checks' output, untrack"
        " and delete them first, or ignore them.",
        paths=paths,
        commands=lines,
    )
