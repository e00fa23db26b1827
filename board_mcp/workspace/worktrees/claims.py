"""The workspace's half of a claim: which worktree it is for, and the code that it starts from."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from board_mcp.board.cards import moves
from board_mcp.board.cards.moves import Moved
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.claims.briefing import Briefing
from board_mcp.board.claims.claim import Site
from board_mcp.board.code.landing_steps import cards_to_land
from board_mcp.board.code.steps import card_in_git
from board_mcp.toolkit.declare import RARE, Json, around
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.keeping import begin_work, putting_aside
from board_mcp.workspace.change.prerequisites import is_in_worktree
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.known_failures import known_failures, names_in
from board_mcp.workspace.gate.issuing import discard_ticket, tickets_for
from board_mcp.workspace.git.messages import last_subjects
from board_mcp.workspace.git.mode import server_run_notice
from board_mcp.workspace.plans.briefing import complete_briefing
from board_mcp.workspace.workspace import Folder, Workspace


@around(moves.move_card)
def move_card(workspace: Workspace, cwd: Annotated[Folder, RARE] = "", **arguments: Any) -> Moved:
    here = workspace.at(cwd)
    role = arguments.get("column") and here.tracker.run(moves.column_role, column=arguments["column"])
    if role == "doing":
        code, site = _starting_point(here)
        moved = here.tracker.run(moves.move_card, site=site, **arguments)
        if code and moved["claimed"]:
            begin_work(here, moved["key"], code)
    elif role in ("todo", "backlog", "cancelled"):
        facts = here.tracker.run(card_in_git, card=arguments["card"], purpose="change")
        with putting_aside(here, facts) as work:
            moved = here.tracker.run(moves.move_card, work=work, **arguments)
    else:
        moved = here.tracker.run(moves.move_card, **arguments)
    if role and role not in ("doing", "review"):  # any claim has ended
        for ticket in tickets_for(here, moved["key"]):
            discard_ticket(ticket)
    if role == "review" and not moved["sameColumn"]:
        from board_mcp.workspace.inbox.reviews import after_move_to_review  # other moves need no gate

        after_move_to_review(here, moved["key"], arguments.get("agent", ""), arguments.get("reason", ""))
    return moved


class StartingPoint(NamedTuple):
    code: Snapshot | None
    site: Site


def _starting_point(workspace: Workspace) -> StartingPoint:
    workspace.require_one_worktree()
    if workspace.checkout.common_dir is None or not workspace.is_project:
        return StartingPoint(None, workspace.site())
    code = snapshot_of(workspace)
    return StartingPoint(code, workspace.site(code.branch))


def claim_from(
    workspace: Workspace,
    board_half: Callable[..., Briefing],
    arguments: Json,
    begun: StartingPoint | None = None,
) -> Briefing:
    code, site = begun or _starting_point(workspace)
    answer = workspace.tracker.run(board_half, site=site, **arguments)
    if "card" in answer and answer.get("workIsAt", site)["worktree"] == site["worktree"]:
        answer["worktree"] = workspace.checkout.root
        answer["toComplete"] = _what_completion_needs(workspace, answer["card"], code, answer["warnings"])
        if code:
            begin_work(workspace, answer["card"]["key"], code)
            _look_for_work(workspace, code, answer)
            answer["knownFailures"] = names_in(known_failures(workspace))
            if plan := answer.get("plan"):
                complete_briefing(plan, workspace.checkout.root, main_workspace(workspace).checkout.root)
            answer["commitStyle"] = last_subjects(code)
    return answer


def _look_for_work(workspace: Workspace, code: Snapshot, briefing: Briefing) -> None:
    with_code = [each for each in briefing["prerequisites"] if each.get("changedFiles")]
    cards = (
        workspace.tracker.run(cards_to_land, cards=[each["key"] for each in with_code]) if with_code else []
    )
    for prerequisite, card in zip(with_code, cards):
        found = is_in_worktree(workspace, code, card)
        prerequisite["inThisWorktree"] = "unknown" if found is None else found
        if found is False:
            source = f"the branch {card['branch']}" if card["branch"] else "where it was written"
            caveat = "" if card["head"] else ", where it may not be committed yet"
            briefing["warnings"].append(
                f"The code of {card['key']} is not in this worktree yet. Bring it in from {source}{caveat}."
            )


def _what_completion_needs(
    workspace: Workspace, card: CardView, code: Snapshot | None, warnings: list[str]
) -> str:
    try:
        profile = profiles.current_profile(workspace, code)
        warnings += profiles.missing_notice(workspace, profile, code)
        steps = profiles.steps_for(profile, workspace.checkout.root, card["validationCommands"] or ())
        without_terminal = server_run_notice(workspace, steps)
    except Refusal as refusal:  # the card is claimed by now, so this must not fail the call
        return refusal.message
    ticks = ", ticking each criterion" if card["criteria"] else ""
    completion = f"complete_card{ticks}."
    if profile is None:
        return f"No checks are set up: call setup_validation, then validate, run its lines, and {completion}"
    return (
        f"validate, run its lines ({'; '.join(map(shlex.join, steps))}), then {completion} {without_terminal}"
        if steps
        else f"There are no checks. {completion}"
    )
