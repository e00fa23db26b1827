"""`run`: the consent, the checks before it starts, and its exit status."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import cast

from board_mcp.app import App
from board_mcp.board.crew.outlook import RunScope
from board_mcp.board.crew.summaries import RunSummary, last_run_summary
from board_mcp.board.gate.records import FAILS_UNTOUCHED
from board_mcp.cli.commands.crew import limits
from board_mcp.cli.commands.crew.choosing import CLIENT_ARG, REVIEW, chosen_agents, chosen_reviewers
from board_mcp.cli.commands.crew.view import LiveView, summary_lines
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.facts import fact_lines
from board_mcp.cli.style import Line, one_line, painted, table
from board_mcp.crew.clients import CLIENTS
from board_mcp.crew.morning.summary import keep, summary_of
from board_mcp.crew.pulls.merges import sync_at_the_start
from board_mcp.crew.red_target import tell_board
from board_mcp.crew.supervisor import Announcement, Crew
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace import approvals, patience
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.checks import memory
from board_mcp.workspace.gate.conditions.known_failures import Failures, accepted_meanwhile, names_in
from board_mcp.workspace.gate.conditions.status import unchecked_in, unchecked_text
from board_mcp.workspace.landing.plans.arrivals import follow_target_quietly
from board_mcp.workspace.landing.target_checks import CANNOT_BE_ACCEPTED, survey_target
from board_mcp.workspace.workspace import Workspace

ALL_LANDED, FAULT, WAITS_FOR_A_PERSON, UNFINISHED, INTERRUPTED = 0, 1, 3, 4, 130
_MEANS = (
    "For each ready card, this makes a branch and a worktree, runs the set-up, and starts the agent. It then runs the"
    " checks on the agent's code, and brings it to the target, without asking you again. The agent may add"
    " dependencies, which the package manager then locks and installs. After the checks, the card's new tests run"
    " again in a copy without its change. The set-up and the checks run outside any sandbox."
)


@command(
    "run",
    options={
        "client": text(
            f"{', '.join(CLIENTS)}, or several that take over in turn; default: the one that is installed"
        ),
        "clientArg": CLIENT_ARG,
        "allowNetwork": switch("Let the agents' own commands reach the network"),
        **{name: text(f"Only this {name}'s cards") for name in ("epic", "sprint", "label")},
        **limits.OPTIONS,
        "submit": switch("Open pull requests and see them through CI and review; land nothing"),
        "merge": switch("With --submit: merge each pull request once it is green and approved"),
        "review": REVIEW,
        "watch": switch("Go on as cards become ready and questions are answered"),
        "dryRun": switch("Show the order and the exact command, and do nothing"),
        "remember": switch("Keep your consent for this same run in this repository, as cron needs"),
        "allowRed": switch("Show the tests that fail on the target, and accept them for this run"),
        "last": switch("Show the summary of the last run again"),
    },
    trailing="command",
)
def run(console: Console, arguments: Json) -> int:
    """Work through the board unattended. Each ready card gets a worktree and a fresh agent, and its result is
    landed. For another agent than a known client, put its command after `--`. It exits with 0 if all landed, and 3 if
    something waits for a person."""
    if arguments.get("merge") and not arguments.get("submit"):
        raise Refusal("USAGE", "--merge merges pull requests, so it needs --submit.")
    if arguments.get("last"):
        return _show_last(console)
    with patience.as_a_run(console.note):
        return _run(console, arguments)


def _run(console: Console, arguments: Json) -> int:
    bounds = limits.limits_from(arguments)
    here = console.workspace(writing=not arguments.get("dryRun"))
    here.require_git()
    if lease := here.machine.presence.lease():
        raise Refusal(
            "FORBIDDEN", f"This is the worktree of {lease['card']}, whose agent cannot start a run."
        )
    scope = cast(
        RunScope, {name: arguments[name] for name in ("epic", "sprint", "label") if name in arguments}
    )
    agents = chosen_agents(console, arguments)
    reviewers = chosen_reviewers(arguments, agents)
    for agent in (*agents, *reviewers):
        if bounds.cost and not agent.client.reports_cost:
            raise invalid("maxCost", f"cannot be kept, since {agent.name} reports no cost. Use `maxTokens`")
    if not arguments.get("dryRun"):
        follow_target_quietly(here)  # a teammate may have landed some of its cards
    terms = Terms(
        main_workspace(here),
        agents,
        bounds,
        scope,
        arguments.get("submit", False),
        reviewers,
        arguments.get("merge", False),
    )
    if arguments.get("dryRun"):
        exact = "\n".join(map(terms.command_of, agents))
        console.show(
            pruned(
                {
                    **terms.facts(),
                    "agent": exact,
                    "notChecked": terms.unchecked(),
                    "order": _order(console, terms),
                }
            ),
            _dry_run,
        )
        return ALL_LANDED
    terms.refuse_if_denied()
    terms.require_programs()
    crew = Crew(terms, lambda: _seat(console, terms), watches=arguments.get("watch", False))
    for news in sync_at_the_start(terms.main) if terms.submits else ():
        console.note(f"{news.card} {news.text}".strip())
        crew.note_merge(news)
    outlook = terms.outlook(100)
    has_work = (
        outlook["startable"]
        or outlook["toReview"]
        or outlook["toLand"]
        or outlook["isMoving"]
        or terms.landings_cut_short()
        or (terms.submits and crew.pulls.has_work())
    )
    if has_work or arguments.get("watch"):
        terms.require_checks_if_it_has_tests()
        _get_consent(console, terms, remember=arguments.get("remember", False))
        terms.require_start()
        accepted: Failures = {}
        if terms.checks and arguments.get("allowRed"):
            accepted = _accept_failures(console, crew)
        elif terms.checks:
            _check_target(console, terms)
        tell_board(terms, "")
        with accepted_meanwhile(terms.main, accepted):
            _work(console, crew)
        return _conclude(console, crew, is_kept=True)
    if arguments.get("remember"):
        _get_consent(console, terms, remember=True)
    crew.outlook = outlook
    crew.tally.pass_over_unvetted([card["key"] for card in outlook["unvetted"]])
    console.note("No card is ready.")
    return _conclude(console, crew, is_kept=bool(crew.tally.landed))


def _check_target(console: Console, terms: Terms) -> None:
    """Checks that were left out get another chance, and those that fail now are named."""
    console.note(f"Checking that {terms.route['target']} is green.")
    terms.require_green_target(anew=memory.try_again(terms.main))
    for check in unchecked_in(terms.main):
        if check["why"].endswith(FAILS_UNTOUCHED):
            console.note(unchecked_text(check))


def _accept_failures(console: Console, crew: Crew) -> Failures:
    terms, target = crew.terms, crew.terms.route["target"]
    console.note(f"Checking what fails on {target}.")
    failures, unnamed = survey_target(terms.main, terms.route, terms.commands)
    if failures:
        listed = "".join(f"\n  {one_line(name)}" for name in names_in(failures))
        console.note(f"Accepted for this run, since they fail on {target}:{listed}")
        audit(
            terms.main.machine.settings.home,
            "known_failures",
            folder=terms.main.checkout.root,
            tests=names_in(failures),
        )
    if unnamed:
        console.note(f"{unnamed} {CANNOT_BE_ACCEPTED} So only a card that mends this can land.")
        crew.target.allow_this_red_tip()
    return failures


def _order(console: Console, terms: Terms) -> list[Json]:
    outlook = terms.outlook(500)
    order: list[Json] = [{"key": key, "title": "(done: to be landed)"} for key in outlook["toLand"]]
    order += [{"key": card["key"], "title": "(handed in: to be reviewed)"} for card in outlook["toReview"]]
    order += map(dict, outlook["startable"])
    waves = console.call("get_plan", {**terms.scope, "limit": 500}).get("waves", ())
    reached = {card["key"] for card in order}
    for card in (card for wave in waves for card in wave.get("cards", ())):
        if card.get("after") and card["key"] not in reached and not card.get("outside"):
            order.append({name: card[name] for name in ("key", "title", "after")})
    return order[: terms.limits.cards]


def _dry_run(answer: Json) -> Iterator[Line]:
    yield from fact_lines({name: value for name, value in answer.items() if name != "order"})
    yield []
    rows: list[Line] = [
        [
            (card["key"], "bold"),
            card["title"],
            (f"after {', '.join(card['after'])}" if "after" in card else "", "dim"),
        ]
        for card in answer.get("order", ())
    ]
    yield from table(rows, None) or [["No card is ready."]]


def _get_consent(console: Console, terms: Terms, *, remember: bool) -> None:
    need, machine = terms.need(), terms.main.machine
    shown = fact_lines({**need["facts"], "notChecked": terms.unchecked()})
    console.note("\n".join(painted(line, colour=False) for line in shown))
    if terms.is_without_checks:
        naming = command_line("validation", "setup")
        console.note(f"\nNo checks were found. If this project has any, name them first: {naming}")
    if approvals.standing_of(terms.main, need) != "allow":
        if not sys.stdin.isatty():
            raise Refusal(
                "TERMINAL_REQUIRED",
                "A run needs a typed yes; --yes is not enough. For cron, start this same run once at a terminal with"
                " `remember`. It asks again when anything that is shown above has changed.",
            )
        later = " This same run may then start again in this repository, with no terminal." * remember
        console.confirm(f"\n{_MEANS}{later}", in_person=True)
        if remember:
            approvals.allow_from_now_on(machine, need)
            console.note(f"Remembered. To take it back: {command_line('permissions', 'revoke', 'run')}")
    audit(machine.settings.home, "run", **need["facts"])


@contextmanager
def _seat(console: Console, terms: Terms) -> Iterator[Workspace]:
    with closing(App(console.settings, Catalog(console.settings), resident=True)) as app:
        yield app.workspace(writing=True, board=console.board).at(terms.main.checkout.root)


def _work(console: Console, crew: Crew) -> None:
    view = LiveView(console, crew)

    def show(news: list[Announcement]) -> None:
        with suppress(OSError):  # the terminal or the pipe has gone; the agents must still be seen to
            view.show(news)

    signal.signal(signal.SIGINT, lambda *_: crew.interrupt())
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda *_: crew.interrupt(at_once=True))
    try:
        crew.work(show)
    finally:
        view.clear()


def _conclude(console: Console, crew: Crew, *, is_kept: bool) -> int:
    """A run that finds nothing to do leaves the last one's summary in place."""
    summary = summary_of(crew)
    _show(console, summary)
    if is_kept:
        keep(crew.terms.main, summary)
    return _status(crew, summary)


def _show(console: Console, summary: RunSummary) -> None:
    console.show(pruned(summary, ("landed", "waiting", "failed")), summary_lines)


def _show_last(console: Console) -> int:
    here = console.workspace(writing=False)
    here.require_git()
    summary = here.tracker.run(last_run_summary, clone=here.clone.id)
    if summary is None:
        raise Refusal("NOT_FOUND", "No run has ended in this repository yet.", next=command_line("run"))
    console.note(
        f"The run that ended at {summary['endedAt']}. What waits now is in `{command_line('inbox')}`."
    )
    _show(console, summary)
    return ALL_LANDED


def _status(crew: Crew, summary: RunSummary) -> int:
    if crew.halt and crew.halt.is_fault:
        return FAULT
    is_cut_short = summary["unfinished"] or (crew.halt and summary["todo"])
    if crew.interruptions and is_cut_short:
        return INTERRUPTED
    if summary["waiting"] or summary["failed"]:
        return WAITS_FOR_A_PERSON
    return UNFINISHED if is_cut_short else ALL_LANDED
