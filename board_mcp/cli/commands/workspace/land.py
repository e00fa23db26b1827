"""Landing from the terminal. A person who is there gives their consent by typing it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from board_mcp.board.code.landing_steps import MOST_AT_ONCE, settle_landing
from board_mcp.cli.cardview import landing_text
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.facts import fact_lines
from board_mcp.cli.style import Line, one_line, painted
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace import approvals
from board_mcp.workspace.git.mode import require_git_tools
from board_mcp.workspace.landing import tools
from board_mcp.workspace.landing.clearing.ignored_files import kept_text
from board_mcp.workspace.landing.entries import Consent
from board_mcp.workspace.landing.tools import Landed, LandingRequest
from board_mcp.workspace.landing.tracking import notice

_REFUSED, _WAITING = 1, 3


@command(
    "land",
    "card*",
    tool="land_card",
    without=("wait", "cwd"),
    options={
        "card": {
            "type": "array",
            "items": text(),
            "maxItems": MOST_AT_ONCE,
            "description": "Default: all that wait",
        },
        "fresh": switch("Make the landing checkout anew, with its set-up"),
        "already": text("Only record that the card has landed in some other way, and say how"),
    },
)
def land(console: Console, arguments: Json) -> int:
    """Bring done cards onto the main branch, checked together with it. Exits with 1 if one is refused or sent
    back, and with 3 if one has to wait."""
    workspace, named = console.workspace(writing=True), arguments.get("card", [])
    for option in ("message", "already"):
        if option in arguments and len(named) != 1:
            raise invalid(option, "is for one card, so name exactly one")
    if "already" in arguments:
        console.confirm(
            f"Record that {named[0]} has landed, with no check, and free its dependents?", in_person=True
        )
        settled = workspace.tracker.run(settle_landing, card=named[0], reason=arguments["already"])
        return _report(console, [{"key": named[0].upper(), **settled}])
    workspace.require_git()
    notice(workspace)
    request = tools.look_over(workspace, named or tools.waiting_cards(workspace))
    consent = _consent(console, request)
    if arguments.get("fresh"):
        tools.discard_checkout(request.main)
    with Call(current_call().client, lambda done, total, step: _tell(console, step)):
        return _report(console, tools.carry_out(request, consent, None, arguments.get("message", "")))


def _consent(console: Console, request: LandingRequest) -> Consent:
    if not sys.stdin.isatty() or console.assume_yes:
        console.app.toolbox.entry("land_card")  # refuses where the tool is switched off
        require_git_tools(request.main)
        approvals.require(request.main, *request.needs())
        return "request"
    if request.examined:
        needs = request.needs()
        view: Json = {"cards": [f"{need['summary']}: {one_line(need['facts']['title'])}" for need in needs]}
        view["strategy"] = sorted({examined.route["strategy"] for examined in request.examined})
        for name in ("setup", "checks"):
            view[name] = list(dict.fromkeys(line for need in needs for line in need["facts"][name]))
        console.note("\n".join(painted(line, colour=False) for line in fact_lines(view)))
        console.confirm(f"\nLand {count_of(len(needs), 'card')}, if these checks pass?", in_person=True)
        for asked in approvals.requests(request.main.machine):
            if asked["need"] in needs and asked["state"] == "pending":  # an agent had asked for the same
                approvals.decide(request.main.machine, asked["id"], "allowed")
    return "person"


def _tell(console: Console, step: str | None) -> None:
    if step and sys.stderr.isatty() and not console.as_json:
        console.note(step)


def _report(console: Console, answers: Sequence[Landed | Json]) -> int:
    cards = [pruned(dict(answer)) for answer in answers]
    console.show({"cards": cards}, lambda answer: _lines(console, answer))
    if any("refusal" in card for card in cards):
        return _REFUSED
    return _WAITING if any(card["landing"]["state"] != "landed" for card in cards) else 0


def _lines(console: Console, answer: Json) -> Iterator[Line]:
    if not answer["cards"]:
        yield ["No card waits to land."]
    for card in answer["cards"]:
        key, landing = (f"{card['key']}  ", "bold"), card.get("landing", {})
        if refusal := card.get("refusal"):
            yield [key, (f"{refusal['code']}: ", "red"), one_line(refusal["message"])]
            yield from ([f"  {path}"] for path in refusal.get("paths", ()))
            if "next" in refusal:
                yield [(f"  next: {console.as_command(refusal['next'])}", "dim")]
        elif landing["state"] == "landed":
            yield [key, (landing_text(landing), "green")]
        else:
            yield [key, ("waits: ", "yellow"), one_line(landing.get("problem", ""))]
        yield from ([(f"  {one_line(warning)}", "yellow")] for warning in card.get("warnings", ()))
        if "removed" in card:
            yield [(f"  removed {card['removed']}", "dim")]
        if "kept" in card:
            yield [f"  {one_line(kept_text(card['kept']))}"]
        if freed := [other["key"] for other in card.get("unblocked", ())]:
            yield [(f"  now free: {', '.join(freed)}", "dim")]
