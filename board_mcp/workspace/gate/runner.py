"""The gate's runner: runs one of a ticket's steps and records what came of it, in the ticket's folder alone."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from board_mcp.board.gate.counts import counts_text, ran_no_tests
from board_mcp.board.gate.records import FAILS_UNTOUCHED, NOT_INSTALLED, CheckResult, Outcome, Run
from board_mcp.board.inbox.wording import way_out
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import locked, random_id
from board_mcp.workspace.checkout.changes import changes_since
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.checks import generated
from board_mcp.workspace.checks.executor import Executor
from board_mcp.workspace.gate.running import as_left_out, failure_text, run_check
from board_mcp.workspace.gate.tickets import (
    IF_SANDBOXED,
    LIFETIME,
    Ticket,
    TicketProgress,
    TicketTerms,
    line_still_running,
    looks_sandboxed,
    open_ticket,
)

MOST_PATHS_NAMED = 30
_MOST_REWRITTEN_NAMED = 10
_RUNS_KEPT = 20


class StepResult(NamedTuple):
    status: int
    summary: str
    refusal: Refusal | None = None
    failures: str = ""  # the counts and the failing tests


class _Effect(NamedTuple):
    """What a step did to the code."""

    before: Snapshot
    after: Snapshot
    appeared: set[str]


def run_step(
    folder: str, words: list[str], cwd: str, executor: Executor, generating: list[list[str]] | None = None
) -> StepResult:
    """`generating` takes the place of the ticket's steps of that kind."""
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
                progress.update(ticket.progress, startedAt=clock.now(), refusal=None)
        except Refusal as refusal:
            raise line_still_running() if refusal.code == "BUSY" else refusal from None
        except OSError as error:
            raise Refusal(
                "CANNOT_RECORD",
                f"The result could not be recorded in {folder} ({error.strerror}), so nothing was run."
                f" {IF_SANDBOXED}",
            ) from None
        if generating is None:
            generating = ticket.terms.get("generating", [])
        return _run(ticket, words, executor, generating)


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


def _renewal(terms: TicketTerms) -> str:
    """A bare call would be shown as a command line, which cannot act for a server's claim."""
    return f"call the tool {terms['renew']}" if terms["isServed"] else terms["renew"]


def _step_number(ticket: Ticket, words: list[str]) -> int:
    """The next step, or the first, which starts over."""
    steps, expected = ticket.terms["steps"], len(ticket.progress["passed"])
    if not steps:
        raise Refusal(
            "WRONG_COMMAND", "This ticket has no steps, so there is nothing to run. Call complete_card."
        )
    for number in (expected, 0):
        if words == steps[number]:
            return number
    code, problem = (
        ("WRONG_ORDER", "is not the next step")
        if words in steps
        else ("WRONG_COMMAND", "is not in this ticket")
    )
    raise Refusal(code, f"That command {problem}. Run this line.", command=ticket.terms["lines"][expected])


def _code_to_check(ticket: Ticket, known_outputs: set[str]) -> Snapshot:
    """The code as it is, if that is still the ticket's."""
    terms, expected = ticket.terms, ticket.progress["code"]
    code = Snapshot(terms["root"], known_outputs)
    is_stale = (code.fingerprint, code.extent()) != (expected["fingerprint"], terms["extent"])
    changed = list(changes_since(expected, code) or ()) if is_stale else []
    try:
        generated.refuse_if_redirected(code, changed)
    except Refusal as refusal:
        with ticket.progress_file.edit() as progress:  # the message itself may have gone into that file
            progress["refusal"] = refusal.answer()
        raise
    if is_stale:
        message = "The code has changed since this ticket was issued, so nothing was run."
        raise Refusal("TICKET_STALE", message, paths=changed[:MOST_PATHS_NAMED], next=_renewal(terms))
    return code


def _run(ticket: Ticket, words: list[str], executor: Executor, generating: list[list[str]]) -> StepResult:
    terms, root = ticket.terms, ticket.terms["root"]
    number, progress = _step_number(ticket, words), ticket.progress.copy()
    known_outputs, possible = {*terms["outputs"], *progress["outputs"]}, set(ticket.possible_outputs)
    before = _code_to_check(ticket, known_outputs)
    if generating and number == 0:
        made = _generate(generating, before, executor)
        known_outputs |= made
        progress["outputs"] = [*progress["outputs"], *made]
    drop_outdated_bytecode(before.root, before.uncommitted())

    times_before, began_ns = generated.times_of(root, possible & before.untracked), time.time_ns()
    step, tail, obstacle, _ = run_check(words, root, executor, terms.get("conditions", {}))
    after = Snapshot(root, known_outputs)
    if rewritten := generated.rewritten_outputs(times_before, before, after):
        after = Snapshot(root, known_outputs | rewritten)
    appeared = generated.appeared(before, after)
    if step["exitCode"] and words in terms.get("untried", ()):
        step, obstacle = _unless_left_out(ticket, words, step, obstacle, before, executor)
    if written := generated.written_since(root, after.names(), began_ns):
        step["rewritten"] = written[:_MOST_REWRITTEN_NAMED]

    log = (progress.get("log", "") if number else "") + f"$ {step['command']}\n{tail}"
    progress["code"] = after.code()
    progress["passed"] = [*progress["passed"][:number], step]
    progress["outputs"] = [*progress["outputs"], *rewritten]
    progress["log"] = log[-len(tail) - 2000 :]
    progress["trials"] = progress.get("trials", []) if number else []
    is_sound = not step["exitCode"] and "leftOut" not in step and after.fingerprint == before.fingerprint
    if is_sound and terms.get("proof"):
        from board_mcp.workspace.gate.proving.trying import trial_after  # most cards' runs need none of it

        if trial := trial_after(ticket, words, step, after, executor):
            progress["trials"] = [*progress["trials"], trial]
        if executor.interruption:  # the proof is part of its check
            step["exitCode"] = 128 + executor.interruption
    if obstacle and obstacle.code == "SETUP_MISSING" and terms["setup"]:
        obstacle.details["setup"] = terms["setup"]
    result = _conclude(terms, progress, _Effect(before, after, appeared), obstacle)
    if result.status == 0 and not progress["passed"]:  # a whole run has left them alone, so they are source
        possible -= after.untracked
    progress["possibleOutputs"] = sorted((possible | appeared) - rewritten)
    progress["refusal"] = result.refusal.answer() if result.refusal else None
    if open_ticket(ticket.folder) is None:
        raise Refusal("TICKET_UNKNOWN", "This ticket was replaced while the check ran.", next=_renewal(terms))
    with ticket.progress_file.edit() as content:
        content.update(progress)
    return result


def _unless_left_out(
    ticket: Ticket,
    words: list[str],
    failed: CheckResult,
    obstacle: Refusal | None,
    code: Snapshot,
    executor: Executor,
) -> tuple[CheckResult, Refusal | None]:
    """A check that has never passed here counts against a card only if it passes without that card."""
    from board_mcp.workspace.gate.proving.trying import fails_without_the_card

    if obstacle and obstacle.code == "SETUP_MISSING":
        # With no other check, nothing would be checked. So the agent is first told to run the set-up.
        terms = ticket.terms
        was_told = any("obstacle" in run["steps"][-1] for run in ticket.progress["runs"])
        if terms["setup"] and not was_told and all(step in terms["untried"] for step in terms["steps"]):
            return failed, obstacle
        return as_left_out(failed, NOT_INSTALLED), None
    if (
        not obstacle
        and ticket.terms["proof"]
        and fails_without_the_card(ticket, words, failed, code, executor)
    ):
        return as_left_out(failed, FAILS_UNTOUCHED), None
    return failed, obstacle


def _generate(steps: list[list[str]], before: Snapshot, executor: Executor) -> set[str]:
    """Returns the new files. A step may fail for want of the network, in a sandbox; the checks then decide."""
    for words in steps:
        executor.execute(words, before.root, LIFETIME / clock.SECOND)
    return Snapshot(before.root, before.left_out).untracked - before.untracked


def drop_outdated_bytecode(root: str, edited_files: Iterable[bytes]) -> None:
    """Python misses an edit that keeps a file's size within one second, and would test the code before it."""
    for name in edited_files:
        folder, file = os.path.split(os.path.join(os.fsencode(root), name))
        if file.endswith(b".py"):
            with suppress(OSError), os.scandir(folder + b"/__pycache__") as caches:
                edited = os.stat(os.path.join(folder, file)).st_ctime_ns
                for cache in caches:
                    if cache.name.startswith(file[:-2]) and cache.stat().st_mtime_ns <= edited:
                        os.unlink(cache.path)


def _conclude(
    terms: TicketTerms, progress: TicketProgress, effect: _Effect, obstacle: Refusal | None
) -> StepResult:
    """Say what the step's result means and, if it ends a run, add that run to `progress`."""
    steps, after = progress["passed"], effect.after
    status, place = steps[-1]["exitCode"], f"Step {len(steps)} of {len(terms['steps'])}"
    changes = changes_since(effect.before.code(), after)
    changed = list(changes or ())[:MOST_PATHS_NAMED]
    only_new_files = changes is not None and effect.appeared.issuperset(changes)
    outcome: Outcome
    if status and (only_new_files or obstacle):
        outcome, still_passed = "failed", [] if changed else steps[:-1]
        failures = failure_text(steps[-1])
        summary = f"{place} failed with status {status}{failures}. Mend the code, then call {terms['renew']}."
        if looks_sandboxed(progress["log"]):
            summary += f" {IF_SANDBOXED}"
        summary += f" {way_out(terms['card'])}"
        result = StepResult(status, summary, obstacle, failures)
    elif changes != {}:
        outcome, still_passed = "changed", []
        result = StepResult(
            status or 1, "", checks_changed_files(changed, terms["lines"], are_new=only_new_files)
        )
    elif len(steps) == len(terms["steps"]):
        outcome, still_passed = "passed", []
        counts = counts_text(steps)
        verdict = "The checks passed, but no test ran" if ran_no_tests(steps) else "All checks passed"
        verdict += f" ({counts})" if counts else ""
        verdict = _left_out_text(steps[-1]) + verdict
        result = StepResult(0, f"{verdict}. {terms['card']} can be completed while the code stays as it is.")
    else:
        return StepResult(0, f"{_left_out_text(steps[-1]) or f'{place} passed. '}Run the next line.")
    run: Run = {
        "uid": random_id(),
        "at": clock.now(),
        "outcome": outcome,
        "gate": terms["gate"],
        "fingerprint": after.fingerprint,
        "steps": steps,
        "trials": progress["trials"] if outcome == "passed" else [],
        "changed": changed,
        "log": progress["log"],
        "code": progress["code"] if outcome == "passed" else {},
        "leftOut": after.left_out_entries() if outcome == "passed" else {},
    }
    progress["passed"] = still_passed
    progress["runs"] = [*progress["runs"], run][-_RUNS_KEPT:]
    return result


def _left_out_text(step: CheckResult) -> str:
    if "leftOut" not in step:
        return ""
    return f"This check is left out, since it {step['leftOut']}: there is nothing for you to mend. "


def checks_changed_files(paths: list[str], lines: list[str], *, are_new: bool = False) -> Refusal:
    message = (
        "Files changed while the checks ran, so the checks have not passed on the code as it is now. Look at the"
        " changes, then run the lines again from the first. If these files are only the checks' output, untrack"
        " and delete them first, or ignore them."
    )
    if are_new:
        message = (
            "Files appeared while the checks ran, and count as code. Run the lines again from the first: a file"
            " that the checks write again is their output, and is left out. Any other becomes part of your change,"
            " so put it in .gitignore if it should not."
        )
    return Refusal("CHECKS_CHANGED_FILES", message, paths=paths, commands=lines)
