"""A completion's record as Markdown, for a pull request and for another tracker's comment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from board_mcp.board.gate.counts import counts_text
from board_mcp.board.gate.proofs import verified_text
from board_mcp.board.gate.records import CheckResult, CompletionRecord, Finding
from board_mcp.board.vocabulary import NOTES, place_of
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten

_MOST_NAMED = 30


def record_markdown(record: CompletionRecord, verified: str, *, public: bool = False) -> str:
    """The holds come first. Where it may be `public`, the security notes stay out."""
    given: Json = dict(record)
    acceptor = record.get("acceptedBy")
    held = (
        f"Held, and accepted by {acceptor}"
        if acceptor
        else "Held for a person: do not merge until it is accepted"
    )
    criteria = [f"{'☑' if item['done'] else '☐'} {item['text']}" for item in record.get("criteria") or ()]
    sections = {
        held: findings_markdown(record.get("held", ())),
        # Quoted, so that an open fence in it cannot swallow the facts.
        "Report": _quoted(record.get("report") or record.get("reason", "")),
        f"Verified: {verified_text(verified, record.get('proof'))}": _fenced(
            record["verification"].get("evidence", "")
        )
        if "verification" in record
        else "",
        "Proof": _listed(filter(None, [record.get("proofNote")])),
        "Criteria": _listed(criteria),
        "Checks that passed": _listed(map(_check, record.get("checks", ()))),
        "Checks skipped, since none of their paths changed": _listed(
            map(_code, record.get("skippedChecks", ()))
        ),
        "Code": _listed(f"{name}: {fact}" for name, fact in _code_facts(record).items() if fact),
        **{
            heading: _listed(given.get(name) or ())
            for name, heading in NOTES.items()
            if not (public and name == "securityNotes")
        },
    }
    parts = [
        f"### {name}\n\n{text}".strip()
        for name, text in sections.items()
        if text or name.startswith("Verified")
    ]
    return scrub("\n\n".join(parts))


def findings_markdown(findings: Sequence[Finding]) -> str:
    lines = [f"{finding['text']} {_code(place_of(finding))}" for finding in findings[:_MOST_NAMED]]
    more = len(findings) - len(lines)
    return _listed([*lines, f"And {more:,} more."] if more else lines)


def _check(step: CheckResult) -> str:
    is_a_test_run = "tests" in step or "uncounted" in step
    return f"{_code(step['command'])} {counts_text([step]) if is_a_test_run else ''}"


def _code_facts(record: CompletionRecord) -> dict[str, str | None]:
    files = [_code(name) for name in record.get("changedFiles", [])[:_MOST_NAMED]]
    more = record.get("changedFileCount", 0) - len(files)
    return {
        "Branch": _code(record.get("branch", "")),
        "Commit": record.get("commit"),
        "Fingerprint": record.get("fingerprint", "")[:12],
        "Changed": ", ".join(files) + (f" and {more:,} more" if more > 0 else ""),
        "The checks were chosen by": "an agent" if record.get("checksChosenBy") == "agent" else None,
        "No code changed": record.get("noCodeChange"),
        "The work preceded the claim": record.get("workPrecededClaim"),
    }


def _listed(lines: Iterable[str]) -> str:
    # An unclosed HTML comment would hide all that follows it.
    return "\n".join("- " + " ".join(line.replace("<!--", "<\\!--").split()) for line in lines)


def _quoted(text: str) -> str:
    return re.sub("(?m)^", "> ", text.replace("\r", "").replace("<!--", "<\\!--")) if text else ""


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = shorten(text, 1000)
    ticks, gap = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}" if text else ""


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}\n{text.strip()}\n{fence}" if text.strip() else ""
