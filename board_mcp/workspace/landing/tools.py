"""`land_card`, and the calls behind it that the terminal and `run` use too."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Annotated, NamedTuple, TypeVar, cast

from board_mcp.board.claims.claim import Site
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.landing_steps import CardToLand, cards_to_land, pending_landings
from board_mcp.board.code.work_steps import done_on_branch
from board_mcp.board.tracker import Tracker
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.declare import RARE, Effect, Limit, Markdown, tool
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace import approvals
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.routes import Route, main_workspace, route_of
from board_mcp.workspace.change.unfinished_work import refuse_if_carried_along
from board_mcp.workspace.git.mode import RareFolder, require_git_tools
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.landing.committing import entry_for
from board_mcp.workspace.landing.entries import (
    Consent,
    Entry,
    LandingOutcome,
    QueueFile,
    entry_id,
    key_of_entry,
    news_of,
)
from board_mcp.workspace.landing.examining import (
    ExaminedCard,
    built_on_unlanded,
    completed_change,
    examine,
    need_of,
    refuse_if_built_on,
    refuse_unknown_target,
    refuse_unless_done,
)
from board_mcp.workspace.landing.sending_back import turn_away
from board_mcp.workspace.landing.waiting import Turn, turn
from board_mcp.workspace.landing.watch import watch
from board_mcp.workspace.workspace import Workspace

Item = TypeVar("Item")
Result = TypeVar("Result")


class Landed(LandingOutcome, total=False):
    key: str
    step: str
    next: str


class LandingRequest(NamedTuple):
    """Cards that have been looked over. Nothing has been changed yet."""

    caller: Workspace
    main: Workspace  # the main checkout of the clone that has their code
    examined: list[ExaminedCard]
    queued: list[Entry]  # under an earlier approval
    answered: dict[str, Landed]  # by key: those that have landed already, or are refused
    cards: dict[str, CardToLand]  # in the order in which they land
    named: list[str]  # those that were asked for

    def needs(self) -> list[approvals.Need]:
        return [need_of(self.main, examined) for examined in self.examined]


@tool(
    toolset="git",
    effect=Effect.GUARDED,
    sought_as="merge integrate ship main queue",
    activity={"during": "committing"},
)
def land_card(
    workspace: Workspace,
    card: CardRef,
    wait: Annotated[float, Limit(3600), "Seconds to wait before answering", RARE] = 45,
    message: Annotated[Markdown, "For its commit", RARE] = "",
    cwd: RareFolder = "",
) -> Landed:
    """Bring a done card's code onto the main branch: commit, combine, check, and remove its worktree.

    The branch moves only if the checks pass with the card in it. A conflict or a failure reopens the card, with
    the branch merged into its worktree. A landing that outlasts `wait` goes on: call again to wait for it.
    """
    here = workspace.at(cwd)
    require_git_tools(here)
    request = look_over(here, [card])
    approvals.require(request.main, *request.needs())
    # A command's process ends with its answer, so there would be nothing to call again.
    seconds = wait if here.machine.presence.session_id else None
    landed = or_refusal(carry_out(request, "request", seconds, message)[0])
    landed.get("landing", {}).pop("checks", None)  # they passed, and get_card lists them
    return landed


def or_refusal(landed: Landed) -> Landed:
    if "refusal" not in landed:
        return landed
    details = dict(landed["refusal"])
    del details["ok"]
    raise Refusal(details.pop("code"), details.pop("message"), key=landed["key"], **details)


def land_cards(
    workspace: Workspace, cards: Sequence[str], consent: Consent, approved: list[str] | None = None
) -> list[Landed]:
    """For a caller that has the user's consent already. It waits, and may be called from several threads.

    `approved` are the only set-up and checks that the consent covers. A card that did not land has `refusal`, or a
    `landing` that is queued with its `cause` and `problem`.
    """
    return carry_out(look_over(workspace, cards), consent, None, approved=approved)


def waiting_cards(workspace: Workspace) -> list[str]:
    """This clone's done cards that have not landed, oldest first, and any whose landing was cut short."""
    pending = workspace.tracker.run(pending_landings)
    here = [
        card["key"]
        for card in pending
        if workspace.has_worktree(card["worktree"]) and card["state"] != "reverted"
    ]
    queue = QueueFile(workspace)
    moved = (move := queue.move()) and move["commits"]
    cut_short = [
        e["key"] for e in queue.entries() if e["id"] in (moved or ()) and e["board"] == workspace.target
    ]
    return list(dict.fromkeys([*cut_short, *here]))


def look_over(workspace: Workspace, cards: Sequence[str]) -> LandingRequest:
    """A card that is built on done cards of its branch takes those along, since it cannot land without them."""
    workspace.require_git()
    tracker = workspace.tracker
    named = {card["key"]: card for card in tracker.run(cards_to_land, cards=list(cards))}
    main = _repository_of(workspace, list(named.values()))
    queued = {entry["id"]: entry for entry in QueueFile(main).entries()}
    waiting = QueueFile(main).outcomes()
    check_target_name = cache(lambda target: refuse_unknown_target(main, target))
    below = {key: _unlanded_below(tracker, card) for key, card in named.items()}
    found = {card["key"]: card for key in named for card in (*below[key], named[key])}
    request = LandingRequest(workspace, main, [], [], {}, found, list(named))

    @cache
    def done_in(worktree: str) -> dict[str, Change]:
        keys = [card["key"] for card in tracker.run(pending_landings) if card["worktree"] == worktree]
        done = tracker.run(cards_to_land, cards=keys)
        return {card["key"]: Change(main, card["work"]) for card in done if card["work"]}

    def others_work(card: CardToLand) -> set[tuple[str, str]]:
        others = (change for key, change in done_in(card["worktree"]).items() if key != card["key"])
        return {(name, after) for change in others for name, (_, after) in change.files.items()}

    def look_at(card: CardToLand) -> ExaminedCard | None:
        refuse_unless_done(card)
        key, entry = card["key"], queued.get(entry_id(card["key"], card["fingerprint"]))
        if entry and not (entry["id"] in waiting and _is_rerouted(entry, route_of(main, card))):
            request.queued.append(entry)
            return None
        if card["state"] == "landed":
            request.answered[key] = {"key": key, "landing": card["landing"] or {}}
            return None
        route, change = route_of(main, card), completed_change(main, card)
        check_target_name(route["target"])
        if card["branch"] == route["target"]:
            going = {*found, *(entry["key"] for entry in queued.values())}
            left_behind = {
                other: theirs for other, theirs in done_in(card["worktree"]).items() if other not in going
            }
            refuse_if_built_on(key, change, left_behind)
        refuse_if_carried_along(main, tracker, key, change)
        built_on = [entry_id(other["key"], other["fingerprint"]) for other in below.get(key, ())]
        return examine(main, card, route, change, others_work)._replace(built_on=built_on)

    for key, result in zip(found, _side_by_side(look_at, list(found.values()))):
        if isinstance(result, Refusal):
            request.answered[key] = {"key": key, "refusal": result.answer()}
        elif result:
            request.examined.append(result)
    return request


def _unlanded_below(tracker: Tracker, card: CardToLand) -> list[CardToLand]:
    """The done cards whose work is in this one's base, on a branch. Oldest first."""
    work = card["work"]
    if (
        not work
        or card["state"] == "landed"
        or work["base"] == work["upstream"]
        or work["branch"] == work["target"]
    ):
        return []
    site: Site = {"machine": "", "worktree": work["worktree"], "branch": work["branch"]}
    done = tracker.run(done_on_branch, card=card["key"], site=site)
    keys = [
        other["key"] for other in done if not other["landedAs"] and other["work"]["began"] <= work["began"]
    ]
    return [other for other in tracker.run(cards_to_land, cards=keys) if other["state"] != "landed"]


def _is_rerouted(entry: Entry, route: Route) -> bool:
    """A card that waits may do so because of the configuration, which has been mended since."""
    return (entry["route"]["target"], entry["route"]["push"]) != (route["target"], route["push"])


def _side_by_side(act: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | Refusal]:
    """Each waits for git in a worktree of its own."""
    client = current_call().client

    def attempt(item: Item) -> Result | Refusal:
        try:
            with Call(client):
                return act(item)
        except Refusal as refusal:
            return refusal
        except OSError as error:
            return from_os_error(error)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4) + 1) as pool:
        return list(pool.map(attempt, items))


def _repository_of(workspace: Workspace, cards: Sequence[CardToLand]) -> Workspace:
    clones = {WorktreeId.parse(card["worktree"]).main for card in cards}
    there = workspace.of_worktree(str(clones.pop())) if len(clones) == 1 else None
    return main_workspace(there or workspace)


def carry_out(
    request: LandingRequest,
    consent: Consent,
    seconds: float | None,
    message: str = "",
    approved: list[str] | None = None,
) -> list[Landed]:
    main, answers, entries = request.main, dict(request.answered), list(request.queued)
    queue = QueueFile(main)

    def commit(examined: ExaminedCard) -> Entry:
        shown = [*examined.setup, *examined.checks] if approved is None else approved
        own_message = message if examined.card["key"] in request.named else ""
        return entry_for(main, request.caller, examined, consent, shown, own_message)

    for examined, result in zip(request.examined, _side_by_side(commit, request.examined)):
        if isinstance(result, Refusal):
            answers[examined.card["key"]] = {"key": examined.card["key"], "refusal": result.answer()}
        else:
            entries.append(result)
    for entry in list(entries):
        if refused := [
            key for key in map(key_of_entry, entry["builtOn"]) if "refusal" in answers.get(key, ())
        ]:
            entries.remove(entry)
            answers[entry["key"]] = {
                "key": entry["key"],
                "refusal": built_on_unlanded(entry["key"], refused[0]).answer(),
            }
    for key, answer in answers.items():
        if "refusal" in answer:
            answer["refusal"] = turn_away(
                request.caller, main, request.cards[key], answer["refusal"], consent
            )
    if entries:
        queue.report(entries, {entry["id"]: news_of(entry, "queued") for entry in entries})
        queue.add(entries)
        watch(main, *(entry["route"]["target"] for entry in entries), is_queued=True)
        lander = Turn(main, [entry["id"] for entry in entries])
        lander.wait(seconds)
        for entry in entries:
            answers[entry["key"]] = _answer(main, entry, lander.outcomes.get(entry["id"]), lander.place)
    return [answers[key] for key in dict.fromkeys([*request.named, *request.cards])]


def _answer(main: Workspace, entry: Entry, outcome: LandingOutcome | None, place: str) -> Landed:
    key = entry["key"]
    if outcome is None:
        return {
            "key": key,
            "landing": {"state": "queued", "target": entry["route"]["target"]},
            "step": place,
            "next": f"It goes on. Edit nothing in its worktree; to wait for it: {next_call('land_card', card=key)}",
        }
    answer = cast(Landed, {"key": key, **outcome})
    if outcome.get("removed"):
        answer["next"] = f"Its worktree is gone. Go on in {main.checkout.root}"
    elif outcome.get("landing", {}).get("state") == "queued":
        answer["next"] = (
            "It waits in the user's inbox, through no fault of its own. Tell the user, and go on."
        )
    return answer


def discard_checkout(main: Workspace) -> None:
    with turn(main):
        LandingCheckout(main).discard()
