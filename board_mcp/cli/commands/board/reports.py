"""The stand-up, the sprint, the plan, statistics and decisions, as a person reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from board_mcp.board.gate.proofs import verified_text
from board_mcp.cli import charts
from board_mcp.cli.cardview import card_rows
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number
from board_mcp.cli.inbox.listing import item_lines
from board_mcp.cli.style import Line, Span, clip, table, wrap
from board_mcp.cli.usage import usage_text
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import count_of

_WIDTH_WHEN_PIPED = 100
_VERDICT_COLOURS = {"late": "red", "on track": "green", "done": "green"}
_TRUSTED = ("measured", "tested", "children")


def _show(console: Console, answer: Json, render: Callable[[Json, int], Iterator[Line]]) -> None:
    console.show(answer, lambda shown: render(shown, console.width or _WIDTH_WHEN_PIPED))


def _heading(title: str, count: int | None = None) -> list[Line]:
    return [[], [(title, "bold"), ("" if count is None else f"  {count:,}", "dim")]]


def _rows(rows: Sequence[Line], cells: int, total: int = 0, stretch: int = 1) -> Iterator[Line]:
    yield from (["  ", *line] for line in table(rows, cells - 2, stretch))
    if total > len(rows):
        yield [(f"  and {total - len(rows):,} more", "dim")]


def _paragraph(text: str, cells: int, indent: int = 0, colour: str = "") -> list[Line]:
    return [[" " * indent, (line, colour)] for line in wrap(text, cells - indent, 20)] if text else []


def _named(card: Json) -> list[str | Span]:
    return [(card["key"], "bold"), card["title"]]


def _outlook(sprint: Json, cells: int) -> Iterator[Line]:
    unit, forecast = sprint["unit"], sprint.get("forecast")
    done, scope = sprint["done"][unit], sprint["scope"][unit]
    yield ["  ", *charts.meter(done, scope, min(cells // 3, 40)), f"  {done:,} of {scope:,} {unit} done"]
    if forecast:
        left = forecast["daysLeft"]
        time = f"{count_of(abs(left), 'day')} {'left' if left > 0 else 'over'}" if left else "last day"
        finish = f"; at this pace it ends on {forecast['finishDate']}" if "finishDate" in forecast else ""
        yield [
            "  ",
            (forecast["verdict"].capitalize(), _VERDICT_COLOURS.get(forecast["verdict"], "")),
            f": {time}{finish}",
        ]


@command("standup", tool="standup")
def standup(console: Console, arguments: Json) -> None:
    """Show what waits for you, what was finished, who has what, and what is stuck."""
    since = arguments.get("since") or "yesterday"
    _show(console, console.call("standup", arguments), lambda answer, cells: _standup(answer, cells, since))


def _standup(answer: Json, cells: int, since: str) -> Iterator[Line]:
    yield [
        (f"Stand-up {answer['today']}", "bold"),
        (f"  since {since} ({answer['timeZone']})", "dim"),
    ]
    finished, started, stuck, bugs = (
        answer[name] for name in ("finished", "inProgress", "stuck", "bugsOpened")
    )
    inbox = answer["inbox"]
    yield from _heading("Waiting for you", inbox["total"])
    for item in inbox.get("items", ()):
        yield from (["  ", *line] for line in item_lines(item, cells - 2, in_brief=True))
    yield from _rows([], cells, inbox["total"] - len(inbox.get("items", ())))
    yield from _heading("Finished", finished["total"])
    rows: list[Line] = [
        [
            *_named(c),
            (clip(c.get("by", ""), cells // 4), "cyan"),
            (
                verified_text(c.get("verified", ""), c.get("proof")),
                "green" if c.get("verified") in _TRUSTED else "yellow",
            ),
            (state := c.get("landing", {}).get("state", ""), "green" if state == "landed" else "yellow"),
        ]
        for c in finished.get("cards", ())
    ]
    for line, card in zip(_rows(rows, cells), finished.get("cards", ())):
        yield line
        more = [f"and {count_of(card['moreNoted'], 'more note')}"] if "moreNoted" in card else []
        for note in [*card.get("noted", ()), *more]:
            yield ["    ", (clip(note, cells - 4), "yellow")]
    yield from _rows([], cells, finished["total"] - len(rows))
    yield from _heading("In progress", started["total"])
    rows = []
    for holder in started.get("holders", ()):
        name = holder.get("user", "no one") + (f" ({holder['agent']})" if "agent" in holder else "")
        rows += [
            [*_named(c), (clip(name, cells // 4), "cyan"), clip(c["column"], 12)] for c in holder["cards"]
        ]
    yield from _rows(rows, cells, started["total"])
    yield from _heading("Stuck", stuck["total"])
    cards = stuck.get("cards", [])
    for at, line in enumerate(_rows(list(map(_named, cards)), cells, stuck["total"])):
        yield line
        yield from _paragraph(cards[at]["why"], cells, 4, "red") if at < len(cards) else ()
    yield from _heading("Bugs opened", bugs["total"])
    yield from _rows(
        [[*_named(c), c["priority"], clip(c["column"], 12)] for c in bugs.get("cards", ())],
        cells,
        bugs["total"],
    )
    if sprint := answer.get("sprint"):
        yield from _heading(f"{clip(sprint['name'], cells - 20)}, to {sprint.get('endDate')}")
        yield from _outlook(sprint, cells)


@command(
    "sprint",
    "sprint*",
    tool="get_sprint_metrics",
    options={"limit": number("Cards to show; default 15", 1, 1000)},
)
def sprint(console: Console, arguments: Json) -> None:
    """Show a sprint, by default the active one, with its burndown."""
    listed = console.call("get_sprint", {"limit": 15, **arguments})
    metrics = console.call("get_sprint_metrics", {"sprint": listed["name"]})
    _show(console, {**metrics, "total": listed["total"], "cards": listed["cards"]}, _sprint)


def _sprint(answer: Json, cells: int) -> Iterator[Line]:
    about, unit, change = answer["sprint"], answer["unit"], answer["scopeChange"]
    dates = " to ".join(about[name] for name in ("startDate", "endDate") if name in about)
    yield from table([[(about["name"], "bold"), about["state"], (dates, "dim")]], cells, 0)
    yield from _paragraph(about.get("goal", ""), cells)
    yield []
    yield from _outlook(answer, cells)
    if chart := answer.get("burndown"):
        yield []
        yield [("Burndown", "bold"), (f"  {unit} left each evening; • is the ideal", "dim")]
        yield from charts.burndown(chart["days"], chart["remaining"], chart["ideal"], cells)
        yield from _heading("Scope")
        parts = [f"{answer['committed'][unit]:,} {unit} committed"]
        parts += [f"{change[name][unit]:,} {name}" for name in ("added", "removed") if change[name][unit]]
        parts += [f"{change['reestimated']:+,} points re-estimated"] if change["reestimated"] else []
        yield from _paragraph(", ".join(parts), cells, 2)
    if velocity := answer.get("velocity"):
        yield []
        yield [("Velocity", "bold"), (f"  {velocity['average'][unit]:,} {unit} on average", "dim")]
        top = max(past["completed"][unit] for past in velocity["sprints"])
        rows: list[Line] = [
            [
                past["name"],
                f"{past['completed'][unit]:,} of {past['committed'][unit]:,}",
                charts.bar(past["completed"][unit], top, cells // 4),
            ]
            for past in velocity["sprints"]
        ]
        yield from _rows(rows, cells, stretch=0)
    yield from _heading("Cards", answer["total"])
    yield from (["  ", *line] for line in card_rows(answer["cards"], cells - 2))
    if hidden := answer["total"] - len(answer["cards"]):
        yield [(f"  and {hidden:,} more", "dim")]


@command("plan", tool="get_plan")
def plan(console: Console, arguments: Json) -> None:
    """Show the waves of cards that can run in parallel, and the critical path. With --mermaid, print the graph."""
    _show(console, console.call("get_plan", arguments), _plan)


def _plan(answer: Json, cells: int) -> Iterator[Line]:
    if "mermaid" in answer or not answer["total"]:
        yield [answer.get("mermaid", "No open cards.")]
        return
    path = answer["criticalPath"]
    points = f", {path['points']:,} points" if "points" in path else ""
    yield [(f"{count_of(answer['total'], 'card')} in {count_of(answer['waveCount'], 'wave')}", "bold")]
    yield [("Critical path *", "yellow"), (f"  {count_of(path['length'], 'card')}{points}", "dim")]
    yield from _paragraph(
        " → ".join([*path["cards"], *["…"] * (path["length"] > len(path["cards"]))]), cells, 2
    )

    def row(card: Json) -> Line:
        notes = [f"{name} {', '.join(card[name])}" for name in ("after", "overlaps") if name in card]
        note = "; ".join([*(name for name in ("blocked", "outside") if name in card), *notes])
        key = (f"{card['key']}*", "yellow") if card["key"] in path["cards"] else (card["key"], "bold")
        colour = "red" if "blocked" in card or "overlaps" in card else "dim"
        return [
            key,
            card["title"],
            clip(card["column"], 12),
            str(card.get("points", "")),
            (clip(note, cells // 3), colour),
        ]

    lines = _rows([row(card) for wave in answer["waves"] for card in wave.get("cards", ())], cells)
    for place, wave in enumerate(answer["waves"], 1):
        yield from _heading(f"Wave {place}", wave["count"])
        yield from (next(lines) for _ in wave.get("cards", ()))
        yield from _rows([], cells, wave["count"] - len(wave.get("cards", ())))
    if later := answer["waveCount"] - len(answer["waves"]):
        yield from ([], [(f"and {count_of(later, 'more wave')}: raise --limit", "dim")])


@command("stats", tool="get_card_trends", without=("until",))
def stats(console: Console, arguments: Json) -> None:
    """Show counts, trends, cycle time, health, and how the work was verified."""
    period = {"since": arguments.get("since") or "30d"}
    answer = {
        "overview": console.call("get_card_overview"),
        "trends": console.call("get_card_trends", arguments),
        "health": console.call("get_project_health", period),
        "verification": console.call("get_verification_report", period),
        "agents": console.call("get_agent_usage", period),
    }
    _show(console, answer, _stats)


def _duration(hours: float) -> str:
    return f"{hours * 60:.0f} min" if hours < 1 else f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} d"


def _stats(answer: Json, cells: int) -> Iterator[Line]:
    overview, trends, health, verified = (
        answer[name] for name in ("overview", "trends", "health", "verification")
    )
    counts = (
        f"  {count_of(overview['total'], 'card')}, {overview['open']:,} open, {overview['ready']:,} ready"
    )
    yield [(clip(overview["board"], max(cells - len(counts), 10)), "bold"), (counts, "dim")]
    top = max(column["count"] for column in overview["byColumn"])
    rows: list[Line] = [
        [c["name"], f"{c['count']:,}", charts.bar(c["count"], top, cells // 2)] for c in overview["byColumn"]
    ]
    yield from _rows(rows, cells, stretch=0)
    for name in ("byType", "byPriority"):
        parts = [f"{n['open']:,} {kind}" for kind, n in overview.get(name, {}).items() if n["open"]]
        yield from _paragraph(f"open: {', '.join(parts)}" if parts else "", cells, 2, "dim")

    yield from _heading(f"{trends['since']} to {trends['until']}, by {trends['bucket']}")
    top, each = (
        max(*trends["created"], *trends["done"], 1),
        min(max((cells - 22) // len(trends["days"]), 1), 3),
    )
    series = (("created", "blue"), ("done", "green"))
    rows = [
        [
            name,
            f"{trends['totals'][name]:,}",
            (charts.sparkline(trends[name][-max(cells - 22, 1) :], top, each), c),
        ]
        for name, c in series
    ]
    yield from _rows(rows, cells, stretch=2)
    times = ((name, trends[f"{name}TimeHours"]) for name in ("lead", "cycle"))
    rows = [
        [f"{name} time", *(f"{p} {_duration(t[p])}" for p in ("p50", "p85", "p95"))]
        for name, t in times
        if t["cards"]
    ]
    yield from _rows(rows, cells)
    bugs = health["bugs"]
    yield [
        f"  bugs: {bugs['opened']['total']:,} opened, {bugs['closed']['total']:,} closed, {bugs['open']:,} open now"
    ]

    yield from _heading("Health")
    groups = ((name, health[name]) for name in ("overdue", "ageing", "blocked", "stalled"))
    rows = [
        [
            name,
            (f"{g['total']:,}", "yellow" if g["total"] else "green"),
            (", ".join(c["key"] for c in g.get("cards", ())), "dim"),
        ]
        for name, g in groups
    ]
    yield from _rows(rows, cells, stretch=2)

    if by_client := answer["agents"].get("byClient"):
        yield from _heading("Agents that run started")
        yield from _rows([[usage["client"], usage_text(usage)] for usage in by_client], cells, stretch=1)

    yield from _heading("How done cards were verified", verified["done"])
    rows = [
        [
            m["method"],
            f"{m['cards']:,}",
            f"{m['percent']}%",
            charts.bar(m["percent"], 100, cells // 2, "green" if m["method"] in _TRUSTED else "yellow"),
        ]
        for m in verified.get("byMethod", ())
    ]
    yield from _rows(rows, cells, stretch=0)
    for name, label in (("acceptedWithHolds", "accepted with holds"), ("withNotes", "with notes")):
        if count := verified[name]["total"]:
            yield [f"  {count:,} {label}  ", (", ".join(c["key"] for c in verified[name]["cards"]), "dim")]
    if (first := verified["firstTry"])["validated"]:
        yield [
            f"  {first['passed']:,} of {first['validated']:,} passed the gate at the first try ({first['percent']}%)"
        ]


@command("decisions", "q*", tool="list_decisions")
def decisions(console: Console, arguments: Json) -> None:
    """Show what was decided and why, newest first."""
    _show(console, console.call("list_decisions", arguments), _decisions)


def _decisions(answer: Json, cells: int) -> Iterator[Line]:
    for at, decision in enumerate(answer["decisions"]):
        former = f"superseded by {decision['supersededBy']}" if "supersededBy" in decision else ""
        confidence = decision["confidence"], "green" if decision["confidence"] in _TRUSTED else "yellow"
        facts = (decision["at"][:10], "dim"), (decision.get("by", ""), "cyan"), decision.get("card", "")
        yield from [[]] if at else ()
        yield from table([[(decision["id"], "bold"), *facts, confidence, (former, "red")]], cells, 2)
        yield from _paragraph(decision["decision"], min(cells, 120), 2, "dim" if former else "")
        for name, label in (("rationale", "Why"), ("evidence", "Evidence")):
            yield from (
                _paragraph(f"{label}: {decision[name]}", min(cells, 120), 2, "dim")
                if name in decision
                else ()
            )
    if not answer["decisions"]:
        yield ["No decisions."]
    if "nextCursor" in answer:
        yield from (
            [],
            [
                (
                    f"{len(answer['decisions'])} of {answer['total']:,}. More: --cursor {answer['nextCursor']}",
                    "dim",
                )
            ],
        )
