"""A review: the holds, the report and its evidence, and then the diff with the held files first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from board_mcp.board.gate.proofs import verified_text
from board_mcp.board.gate.records import Finding
from board_mcp.board.inbox.files import MOST_FILES, ChangedFile, as_text
from board_mcp.board.vocabulary import NOTES, place_of
from board_mcp.cli.cardview import (
    completion_lines,
    criteria_section,
    finding_lines,
    landing_text,
    question_lines,
    reason_for_return,
    section,
)
from board_mcp.cli.style import Line, clip
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import count_of

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def review_lines(review: Json) -> Iterator[Line]:
    record, files = review.get("completion", {}), review.get("files", [])
    yield [
        (review["key"], "bold"),
        "  ",
        (clip(review["title"], 1000), "bold"),
        (f"  {review['column']}", "dim"),
    ]
    if landing := review.get("landing"):
        yield [(landing_text(landing), "yellow")]
    yield from section("Description", review.get("description", "").splitlines())
    yield from section("Asked for earlier", list(map(reason_for_return, review.get("askedFor", ()))))
    if not review["hasReceipt"]:
        last = f" Its last run {review['validation']['outcome']}." if "validation" in review else ""
        yield [(f"No receipt: the checks are not known to pass on this code.{last}", "red")]
    if held := record.get("held"):
        yield from (
            [],
            [(f"Held, and accepted by {record['acceptedBy']}" if "acceptedBy" in record else "Held", "bold")],
        )
        yield from finding_lines(held, "red")
    if "verified" in record:
        verified = verified_text(record["verified"], record.get("proof"))
        yield from section(f"Report ({verified})", list(completion_lines(record)))
    yield from criteria_section(record.get("criteria", ()))
    if notes := record.get("notes"):
        yield from ([], [("Noted by the gate", "bold")])
        yield from finding_lines(notes, "yellow")
    said = [
        line
        for line in record.get("unverifiedClaims", ())
        if not any(line.startswith(n["text"]) for n in notes or ())
    ]
    for name, heading in NOTES.items():
        lines = said if name == "unverifiedClaims" else record.get(name, ())
        yield from section(heading, [f"- {line}" for line in lines])
    yield from section("Questions", list(question_lines(review.get("questions", ()))))
    yield from section(
        "Approved by", [f"{a['by']}  {a.get('text', '')}" for a in review.get("approvals", ())]
    )
    if since := review.get("filesSince"):
        yield from section("Changed since that review", [as_text(file) for file in since])
        for file in since:
            yield from _patch_lines(file, ())
    count = max(review["fileCount"], len(files))
    left_out = f"; only the first {len(files):,} are shown" if count > len(files) >= MOST_FILES else ""
    yield from section(count_of(count, "changed file") + left_out, [as_text(file) for file in files])
    for file in files:
        yield from _patch_lines(file, [*(held or ()), *(notes or ())])


def _patch_lines(file: ChangedFile, findings: Sequence[Finding]) -> Iterator[Line]:
    """With the numbers of the new lines, and each finding under the line that it is about."""
    if not file.get("patch"):
        return
    yield []
    yield [(clip(as_text(file), 1000), "bold")]
    number = 0
    for line in file["patch"].split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1]) - 1
        is_in_new_file = line[:1] in ("+", " ")
        number += is_in_new_file
        text = line.removesuffix("\r"), _LINE_COLOURS.get(line[:1], "")
        yield [(f"{number if is_in_new_file else '':>5} ", "dim"), text]
        for finding in findings if is_in_new_file else ():
            if place_of(finding) == f"{file['path']}:{number}":
                is_hold = finding["level"] == "hold"
                yield [(f"{'HELD' if is_hold else 'note':>5} ^ {clip(finding['text'], 500)}", "bold")]
    if file.get("isCut"):
        yield [("      … cut here. A machine that has the code shows the rest.", "red")]
