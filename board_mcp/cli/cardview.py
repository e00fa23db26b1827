"""Cards as a person reads them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import indent

from board_mcp.board.gate.proofs import verified_text
from board_mcp.board.vocabulary import NOTES, place_of
from board_mcp.cli.style import Line, Span, clip, one_line, pad, table, width, wrap
from board_mcp.cli.usage import usage_text
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import count_of

PRIORITY_COLOURS = {"urgent": "red", "high": "yellow", "low": "dim"}
_ROLE_COLOURS = {"todo": "blue", "doing": "yellow", "review": "magenta", "done": "green"}
_NARROWEST_COLUMN, _WIDEST_COLUMN, _GAP = 18, 48, 2
_TEXT_LISTS = {**NOTES, "validationCommands": "Validation commands"}
_LINKS = {
    "blockers": "Blocked by",
    "children": "Children",
    "dependents": "Dependents",
    "relates": "Related",
    "duplicates": "Duplicates",
    "duplicatedBy": "Duplicated by",
    "discoveredFrom": "Discovered from",
    "discovered": "Discovered",
    "neighbours": "In the same area",
}


def standing(card: Json) -> Span:
    """The one thing most worth knowing of a card's state."""
    claim = card.get("claim")
    if "blocked" in card:
        return f"blocked: {clip(card['blocked'], 24)}", "red"
    if "held" in card:
        return f"held: {clip(card['held'][0]['rule'], 24)}", "magenta"
    if "an answer" in card.get("waitsFor", ()):
        return "waits for an answer", "yellow"
    if claim:
        name = claim.get("agent") or claim.get("label") or claim["user"]
        return (f"{name}, stalled", "red") if claim.get("stalled") else (f"@{name}", "cyan")
    if card.get("progress", {}).get("total"):
        return f"{card['progress']['done']} of {card['progress']['total']} done", "dim"
    if card.get("landing", {}).get("state", "landed") != "landed":
        return card["landing"]["state"] + (", waits" if "cause" in card["landing"] else ""), "yellow"
    if "waitsFor" in card:
        others = len(card["waitsFor"]) - 1
        return f"waits for {card['waitsFor'][0].partition(' (')[0]}{' …' if others else ''}", "dim"
    if "verified" in card:
        is_trusted = card["verified"] in ("measured", "tested", "children") and "unverifiedClaims" not in card
        is_trusted = is_trusted and card.get("proof") not in ("not proven", "no test")
        remarks = {", with doubts": "unverifiedClaims" in card, ", landed": "landing" in card}
        text = verified_text(card["verified"], card.get("proof")) + "".join(
            remark for remark, holds in remarks.items() if holds
        )
        return text, "green" if is_trusted else "yellow"
    return card.get("assignee", ""), "dim"


def landing_text(landing: Json) -> str:
    target = f" on {landing['target']}" if "target" in landing and landing["state"] == "landed" else ""
    commit = f" as {landing['commit'][:12]}" if "commit" in landing else ""
    problem = f": {one_line(landing['problem'])}" if "problem" in landing else ""
    return f"{landing['state']}{target}{commit}{problem}"


def what_follows_done(answer: Json) -> Iterator[Line]:
    yield from ([f"Unblocked {card['key']}  {card['title']}"] for card in answer.get("unblocked", ()))
    landing = answer.get("landing", {})
    if "problem" in landing:
        yield [(one_line(landing["problem"]), "yellow")]
    elif landing.get("state") in ("uncommitted", "unlanded"):
        yield [(f"To bring it onto the main branch: {command_line('land', answer['key'])}", "dim")]


def card_rows(cards: Sequence[Json], cells: int | None) -> list[Line]:
    rows: list[Line] = [
        [
            (card["key"], "bold"),
            card.get("column", ""),
            (card.get("priority", ""), PRIORITY_COLOURS.get(card.get("priority", ""), "")),
            card["title"],
            (clip(state, max(cells // 5, 16)) if cells else state, colour),
        ]
        for card, (state, colour) in zip(cards, map(standing, cards))
    ]
    return table(rows, cells, stretch=3)


def board_columns(columns: Sequence[Json], cells: int) -> Iterator[Line]:
    """Side by side; those that do not fit go in another band below."""
    shown = [
        column for column in columns if column["count"] or column["role"] in ("todo", "doing", "done")
    ] or columns
    per_band = min(len(shown), max((cells + _GAP) // (_NARROWEST_COLUMN + _GAP), 1))
    size = min((cells + _GAP) // per_band - _GAP, _WIDEST_COLUMN)
    for start in range(0, len(shown), per_band):
        if start:
            yield []
        stacks = [list(_stack(column, size)) for column in shown[start : start + per_band]]
        for row in zip_longest(*stacks, fillvalue=("", "")):
            last = max((at for at, (text, _) in enumerate(row) if text), default=0)
            yield [*((pad(text, size + _GAP), name) for text, name in row[:last]), row[last]]


def _stack(column: Json, size: int) -> Iterator[Span]:
    count = f" {column['count']}" + (f"/{column['wipLimit']}" if "wipLimit" in column else "")
    yield clip(column["name"], size - width(count)) + count, "bold"
    yield "─" * size, _ROLE_COLOURS.get(column["role"], "dim")
    for card in column.get("cards", ()):
        marks = [
            mark for mark in (card.get("priority"), card.get("type")) if mark not in (None, "medium", "task")
        ]
        yield (
            clip(" ".join([card["key"], *marks]), size),
            PRIORITY_COLOURS.get(card.get("priority", ""), "bold"),
        )
        yield from ((line, "") for line in wrap(card["title"], size, 2))
        text, colour = standing(card)
        if text:
            yield clip(text, size), colour
        yield "", ""
    if hidden := column["count"] - len(column.get("cards", ())):
        yield f"and {hidden:,} more", "dim"


def section(heading: str, lines: Sequence[str]) -> Iterator[Line]:
    if lines:
        yield []
        yield [(heading, "bold")]
        yield from ([f"  {part}".rstrip()] for line in lines for part in line.splitlines())


def card_page(card: Json) -> Iterator[Line]:
    yield [(card["key"], "bold"), "  ", (clip(card["title"], 1000), "bold")]
    facts = [card.get(name) for name in ("column", "type", "priority")]
    yield from table([[" · ".join(filter(None, facts)), standing(card)]], None)
    named = (
        "assignee",
        "labels",
        "points",
        "due",
        "parent",
        "epic",
        "sprint",
        "area",
        "platform",
        "repository",
        "severity",
        "files",
        "dependsOn",
        "waitsFor",
        "blocked",
        "branch",
    )
    values = [(name, card[name]) for name in named if name in card]
    values += [("landing", landing_text(card["landing"]))] if "landing" in card else []
    yield from table(
        [[(name, "dim"), ", ".join(v) if isinstance(v, list) else str(v)] for name, v in values], None
    )
    if "usage" in card:
        yield [("agents ", "dim"), usage_text(card["usage"])]
    if origin := card.get("origin"):
        yield [
            ("imported from ", "dim"),
            " ".join(origin[name] for name in ("source", "id", "url") if name in origin),
        ]
    yield from section("Sent back", list(map(reason_for_return, card.get("sentBack", ()))))
    if held := card.get("review", {}).get("held") or card.get("held"):
        yield from ([], [("Held for a person", "bold")])
        yield from finding_lines(held, "red")
    if "description" in card:
        yield []
        yield from ([line] for line in card["description"].split("\n"))
    yield from criteria_section(card.get("criteria", ()))
    yield from section("Questions", list(question_lines(card.get("questions", ()))))
    for name, heading in _TEXT_LISTS.items():
        yield from section(heading, [f"- {item}" for item in card.get(name, ())])
    linked = {**card, **card.get("relations", {})}
    for name, heading in _LINKS.items():
        yield from section(
            heading, [f"{c['key']}  {c['title']} ({c['column']})" for c in linked.get(name, ())]
        )
    files = card.get("attachments", ())
    yield from section(
        "Attachments",
        [f"{a['id']}. {a['name']}  {a.get('url') or count_of(a['size'], 'byte')}" for a in files],
    )
    yield from section(
        "Commits", [f"{c['sha'][:12]}  {c.get('subject', '')}" for c in card.get("commits", ())]
    )
    yield from section(
        "Pull requests",
        list(map(_pull_request, card.get("pullRequests", ()))),
    )
    if record := card.get("review"):
        yield from section(
            f"Handed in: {verified_text(record['verified'], record.get('proof'))}",
            list(completion_lines(record)),
        )
    for record in [*filter(None, [card.get("completion")]), *card.get("earlierAttempts", ())]:
        yield from section(
            f"Attempt {record['attempt']}: {verified_text(record['verified'], record.get('proof'))}",
            list(completion_lines(record)),
        )
    if (run := card.get("validation")) and run["outcome"] != "passed":
        yield from section(
            f"Last validation: {run['outcome']}", [*filter(None, [run.get("tests")]), run.get("log", "")]
        )
    yield from section("Comments", [_note(comment) for comment in card.get("comments", ())])
    yield from section(
        "History",
        [f"{event['at']}  {event.get('by', '')}  {event['kind']}" for event in card.get("history", ())],
    )


def _note(note: Json) -> str:
    return f"{note['at']}  {note.get('by', '')}\n" + "\n".join(
        f"  {line}" for line in note["text"].splitlines()
    )


def reason_for_return(note: Json) -> str:
    comments = [f"  {place_of(comment)}: {comment['text']}" for comment in note.get("comments", ())]
    logs = [
        f"  {check['name']} {check.get('step') or ''}\n{indent(check.get('log') or '', '    ')}"
        for check in note.get("failures", ())
    ]
    return "\n".join([_note(note), *comments, *logs])


def _pull_request(pull: Json) -> str:
    parts = pull["url"], pull.get("status") or pull["state"], pull.get("summary"), pull.get("problem")
    return "  ".join(filter(None, parts))


def criteria_section(criteria: Sequence[Json]) -> Iterator[Line]:
    numbered = enumerate(criteria, 1)
    return section(
        "Criteria", [f"{at}. [{'x' if item['done'] else ' '}] {item['text']}" for at, item in numbered]
    )


def finding_lines(findings: Sequence[Json], colour: str) -> Iterator[Line]:
    for finding in findings:
        yield [
            "  ",
            (one_line(finding["text"]), colour),
            (f"  {one_line(place_of(finding))}".rstrip(), "dim"),
        ]
        for side, sign, side_colour in (("before", "-", "red"), ("after", "+", "green")):
            yield from ([(f"    {sign} {line}", side_colour)] for line in finding.get(side, "").splitlines())


def question_lines(questions: Sequence[Json], *, with_log: bool = False) -> Iterator[str]:
    for asked in questions:
        yield f"Q: {asked['question']}"
        if "answer" in asked:
            yield f"A: {asked['answer']}  ({'relayed by ' * ('relayed' in asked)}{asked.get('answeredBy', '')})"
        yield from (f"   {place}. {option}" for place, option in enumerate(asked.get("options", ()), 1))
        if run := asked.get("failingRun"):
            yield f"   Its last run failed: {run['steps'][-1]['command']}  {run.get('tests', '')}".rstrip()
            yield from (f"   | {line}" for line in run.get("log", "").splitlines() if with_log)


def completion_lines(record: Json) -> Iterator[str]:
    facts = (
        record.get("at"),
        record.get("by"),
        record.get("ground"),
        record.get("pullRequest"),
    )
    yield "  ".join(filter(None, facts))
    if "acceptedBy" in record:
        yield f"accepted by {record['acceptedBy']}"
    elif record.get("ground") == "override":
        yield from (f"held: {finding['text']}" for finding in record.get("held", ()))
    yield from (
        record[name] for name in ("report", "reason", "noCodeChange", "workPrecededClaim") if name in record
    )
    if evidence := record.get("verification", {}).get("evidence"):
        yield f"evidence: {evidence}"
    yield from (f"$ {step['command']}  → {step['exitCode']}" for step in record.get("checks", ()))
    yield from (f"$ {line}  → skipped: none of its paths changed" for line in record.get("skippedChecks", ()))
    if record.get("tests"):
        yield f"tests: {record['tests']}"
    if "proofNote" in record:
        yield f"proof: {record['proofNote']}"
    if record.get("checksChosenBy") == "agent":
        yield "An agent chose these checks."
    if "changedFiles" in record:
        yield "changed: " + ", ".join(record["changedFiles"])
    yield from (
        f"amended ({amendment['method']}) {_note(amendment)}" for amendment in record.get("amendments", ())
    )
