"""What an agent is told when it starts, and when it is resumed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from board_mcp.board.claims.briefing import Briefing
from board_mcp.crew.clients.launch import Powers
from board_mcp.toolkit.answers import DEFAULT_BYTES, fitted, pruned
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checks.python import python_for, virtual_environment
from board_mcp.workspace.errands import Errand

GO_ON = (
    "You were paused by a usage limit or an outage, which has passed. Go on with your card where you were."
)
_MOST_BYTES = 30_000
_MOST_DOCUMENT_BYTES = 40_000
_DONE_BY_THE_RUN = ("toComplete", "setup", "resumed", "takenFrom", "workIsAt")
_OF_NO_USE_TO_A_MODEL = ("fingerprint", "seconds", "uid", "gate", "at", "askedAt", "answeredAt")
_TASK = """\
Do the card {key}. You work unattended in the current folder, the card's own git worktree.

1. Do what the briefing below asks. Delete your scratch files, since every new file lands.
2. Call the board's tool `complete_card` with your report and a commit `message` in the style of `commitStyle`, \
ticking each criterion. It runs the checks: if they fail, mend the code and call it again. When it is done, or says \
that it is still running, end your turn.

{facts}
To add a dependency, edit the manifest and call `set_up_worktree`, which also updates the lock file.
Do not commit, merge, switch branches or use the stash. Leave the main checkout, {main}, alone. Take no other card.
If you cannot decide something, or cannot make the checks pass honestly, call `ask_user` and end your turn: you are \
started again with the answer.
"""
_ONE_TEST = {
    r"(.*\bpytest)\b": r"\1 FILE::NAME",
    r"(.*-m unittest)\b": r"\1 MODULE.CLASS.NAME",
    r"(.*manage\.py test)\b": r"\1 MODULE.CLASS.NAME",
    r"(npm(?: run)? test\S*)": r"\1 -- FILE",
    r"((?:pnpm|yarn|bun)(?: run)? test\S*)": r"\1 FILE",
    r"go test\b": "go test ./PACKAGE -run NAME",
    r"cargo test\b": "cargo test NAME",
    r"(.*\b(?:rspec|phpunit))\b": r"\1 FILE",
    r"(\S*mvnw?) .*": r"\1 test -Dtest=CLASS",
    r"(\S*gradlew?) .*": r"\1 test --tests CLASS",
    r"dotnet test\b": "dotnet test --filter NAME",
}


class Workplace(NamedTuple):
    root: str
    main: str  # the main checkout
    checks: Sequence[str]
    powers: Powers
    is_known_client: bool


class Earlier(NamedTuple):
    """What went wrong before this agent."""

    failure: str = ""  # of the attempt before, if it ended without completing
    last_words: str = ""
    setup_failure: Refusal | None = None


def prompt_for(briefing: Briefing, place: Workplace, earlier: Earlier) -> str:
    key = briefing["card"]["key"]
    parts = [_TASK.format(key=key, facts="\n".join(_facts(key, place)), main=place.main)]
    if briefing["card"].get("type") == "bug":
        parts.append("This is a bug: write a test that fails without your change.\n")
    if briefing.get("sentBack"):
        parts.append("This card was sent back. `sentBack` says why: mend that first.\n")
    if refusal := earlier.setup_failure:
        advice = "Mend the cause, such as conflict markers in a manifest, then call `set_up_worktree`."
        parts.append(f"{refusal.message} {advice} It said:\n{refusal.details.get('log', '')}\n")
    if briefing.get("knownFailures"):
        parts.append(
            "The tests in `knownFailures` fail without your change too. They are not yours to mend.\n"
        )
    if earlier.failure:
        status = text_of(ask_git(place.root, "status", "--short") or b"")[:2000]
        parts.append(
            f"The agent before you did not complete it: it {earlier.failure}. Go on from what it left."
        )
        parts.append(f"Uncommitted here:\n{status}" if status else "Nothing is uncommitted here.\n")
    if earlier.last_words:
        parts.append(f"The end of its transcript:\n{earlier.last_words[-2000:]}")
    parts += _uncommitted_documents(briefing)
    shown = {name: value for name, value in briefing.items() if name not in _DONE_BY_THE_RUN}
    parts.append(f"Briefing:\n{for_a_model(shown, _MOST_BYTES)}\n")
    return "\n".join(parts)


def _uncommitted_documents(briefing: Briefing) -> Iterator[str]:
    """The worktree lacks these, and a client may refuse to read outside it. The plan comes last: the card quotes it."""
    plan, room = briefing.get("plan") or {}, _MOST_DOCUMENT_BYTES
    for path in sorted(plan.get("uncommitted", ()), key=lambda each: each == plan["file"]):
        with suppress(OSError), open(path, "rb") as file:
            start = file.read(room)
            rest = f"\n(It is cut here. Read the rest in {path}.)" if file.read(1) else ""
            room -= len(start)
            text = start.decode(errors="replace").replace("\0", "")
            yield f"{path} is not committed, so your worktree does not have this text:\n{text}{rest}\n"


def _facts(key: str, place: Workplace) -> Iterator[str]:
    if place.checks:
        yield f"The checks: {'; '.join(place.checks)}. `validate` with `run: true` runs them without completing."
    else:
        yield "The project has no checks yet."
    environment = virtual_environment(place.root)
    if environment or any("python" in check for check in place.checks):
        yield f"The interpreter: {python_for(place.root)}"
    candidates = list(place.checks)
    if environment and os.path.exists(os.path.join(place.root, environment, "bin", "pytest")):
        candidates.append(f"{python_for(place.root)} -m pytest")  # behind make or tox
    if one_test := _one_test(candidates):
        yield f"One test: {one_test}"
    if not place.is_known_client:
        yield "Without `run`, `validate` returns lines to run in your terminal, alone and unchanged."
        yield f"Without the board's tools, run them as `{command_line()} call TOOL --card {key} --ARGUMENT VALUE`."
    elif place.powers.kind == "listed":
        yield "You may run the project's own tools, and plain commands on this folder's files, by relative paths."
    elif not place.powers.has_network:
        yield (
            "Your commands run in a sandbox with no network, and the checks outside it."
            " If it stops a test, as by refusing a port, leave that test to the checks."
        )


def _one_test(checks: Sequence[str]) -> str:
    for check in checks:
        for pattern, spelling in _ONE_TEST.items():
            if found := re.match(pattern, check):
                return found.expand(spelling)
    return ""


def late_answers(answers: Sequence[tuple[Errand, Json]]) -> str:
    """For an agent that ended its turn while these calls went on."""
    told = [
        f"Your call of `{errand['tool']}` has ended:\n{for_a_model(answer, DEFAULT_BYTES)}\n"
        for errand, answer in answers
    ]
    return "".join([*told, "Go on from there.\n\n"]) if told else ""


def for_a_model(answer: Json, most_bytes: int) -> str:
    return compact(fitted(pruned(_plain(answer)), most_bytes, "get_card gives the rest."))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items() if name not in _OF_NO_USE_TO_A_MODEL}
    return list(map(_plain, value)) if isinstance(value, list) else value
