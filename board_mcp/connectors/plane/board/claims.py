"""Who holds a task, as Plane shows it to every machine.

Plane has no conditional write, but it keeps comments in order. So a claim leaves a comment whose external id
names its round and machine, and the earliest claim of the latest round holds the task.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from board_mcp.board.gate.records import PastCompletion
from board_mcp.board.vocabulary import NOTES
from board_mcp.connectors.plane import writes
from board_mcp.connectors.plane.items import Task, shown_time
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

_MARK = re.compile(r"(claim|end):([0-9]{1,9}):(\w*):\w+")
_FILES_NAMED = 30


class Hold(NamedTuple):
    round: int
    machine: str | None  # None if the round has ended, or none has begun
    claim: Json  # its comment


def is_claim(comment: Json) -> bool:
    return comment.get("external_source") == writes.SOURCE and (comment["external_id"] or "").startswith(
        "claim:"
    )


def hold_in(comments: Sequence[Json]) -> Hold:
    ours = (comment for comment in comments if comment.get("external_source") == writes.SOURCE)
    marks = [(mark, comment) for comment in ours if (mark := _MARK.fullmatch(comment["external_id"] or ""))]
    latest = max((int(mark[2]) for mark, _ in marks), default=0)
    in_round = [(mark, comment) for mark, comment in marks if int(mark[2]) == latest]
    if not in_round or any(mark[1] == "end" for mark, _ in in_round):
        return Hold(latest, None, {})
    return Hold(latest, in_round[0][0][3], in_round[0][1])


def post(task: Task, kind: str, round_number: int, machine: str, text: str, claim_uid: str = "") -> None:
    """Repeating it posts nothing more."""
    writes.comment(
        task, text, f"{kind}:{round_number}:{machine}:{writes.digest(task.item['id'], claim_uid, text)}"
    )


def taken(task: Task, hold: Hold, machine: str) -> Refusal | None:
    """If the task is in progress under another machine's claim, or for other people alone."""
    if task.group != "started":
        return None
    if hold.machine not in (None, machine):
        return taken_by(task, hold)
    if task.item["assignees"] and task.project.plane.me()["id"] not in task.item["assignees"]:
        return _taken(task, {"user": ", ".join(task.names("member", "assignees"))}, "in Plane")
    return None


def taken_by(task: Task, hold: Hold) -> Refusal:
    user = task.project.name("member", hold.claim["actor"])
    return _taken(task, {"user": user, "since": shown_time(hold.claim["created_at"])}, "on another machine")


def _taken(task: Task, holder: Json, how: str) -> Refusal:
    message = (
        f"{task.key} is held by {holder['user']} {how}. If that work has stopped, take it with claim_card,"
        " takeOver and a reason."
    )
    return Refusal("CARD_TAKEN", message, holder=holder, next=next_call("get_next_task"))


def withdraw(task: Task, comments: Sequence[Json], hold: Hold, machine: str) -> None:
    """After losing a race: put the winner back among the assignees, and remove our claim's comment."""
    with suppress(Refusal):
        writes.update(
            task, {"assignees": list(dict.fromkeys([*task.item["assignees"], hold.claim["actor"]]))}
        )
        for comment in filter(is_claim, comments):
            if comment["external_id"].startswith(f"claim:{hold.round}:{machine}:"):
                task.project.plane.request("DELETE", f"{task.path}comments/{comment['id']}/")


def report_text(report: Mapping[str, Any], verified: str, record: PastCompletion) -> str:
    """A completion's record, in Markdown."""
    files = [f"`{name}`" for name in record["changedFiles"][:_FILES_NAMED]]
    more = record["changedFileCount"] - len(files)
    facts = {
        "Verified": verified,
        "Checks that passed": ", ".join(f"`` {step['command']} ``" for step in record["checks"]),
        "Branch": record["branch"] and f"`{record['branch']}`",
        "Commit": record["commit"][:12],
        "Fingerprint of the code": record["fingerprint"][:12],
        "Changed": ", ".join(files) + (f" and {more:,} more" if more else ""),
        "No code changed": report.get("noCodeChange"),
        "The work preceded the claim": report.get("workPrecededClaim"),
    }
    # Each of the agent's texts is quoted, so that an open fence in one cannot swallow the facts.
    texts = {"Report": report["report"], "Evidence": report["verification"].get("evidence")}
    parts = [
        f"**{title}**\n\n" + re.sub("(?m)^", "> ", text.replace("\r", ""))
        for title, text in texts.items()
        if text
    ]
    parts.append(_listed([f"{name}: {fact}" for name, fact in facts.items() if fact]))
    parts += [f"**{title}**\n\n{_listed(report[name])}" for name, title in NOTES.items() if report.get(name)]
    return "\n\n".join(parts)


def _listed(lines: Sequence[str]) -> str:
    return "\n".join("- " + " ".join(line.split()) for line in lines)
