"""Committing a card's files in two phases: a plan, then exactly that plan."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from board_mcp.board.code.records import Commit
from board_mcp.board.code.steps import CardInGit, card_in_git, record_commits
from board_mcp.board.gate.records import CompletionRecord
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Markdown, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace import approvals
from board_mcp.workspace.approvals import AskedApproval
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.memory import known_outputs
from board_mcp.workspace.gate.tickets import find_ticket
from board_mcp.workspace.git.index import make_commit
from board_mcp.workspace.git.messages import message_for
from board_mcp.workspace.git.mode import RareFolder, require_git_tools
from board_mcp.workspace.git.selection import CommitSelection, Step
from board_mcp.workspace.workspace import Workspace

PLANS_FILE = "commit-plans.json"
_PLAN_LIFETIME = 7 * clock.DAY
_MOST_SHOWN = 100
Paths = Annotated[Sequence[Annotated[str, Limit(4096, 1)]], Limit(200)]


class CommitInRepository(TypedDict, total=False):
    path: str  # of a repository inside the checkout
    branch: str
    files: list[str]
    fileCount: int
    diffHash: str
    commit: str


class LeftOut(TypedDict, total=False):
    leftOut: dict[str, list[str]]  # by reason
    leftOutCounts: dict[str, int]


class CardCommit(CommitInRepository, LeftOut, total=False):
    key: str
    plan: str
    nested: list[CommitInRepository]
    message: str
    warnings: list[str]
    approvals: list[AskedApproval]
    changedByHooks: list[str]
    next: str


@tool(
    toolset="git",
    effect=Effect.GUARDED,
    more="`board-mcp approvals show ID` lists every file.",
    activity={"during": "committing"},
)
def commit_card(
    workspace: Workspace,
    card: CardRef,
    plan: Annotated[Name, "From the first call"] = "",
    message: Markdown = "",
    include: Annotated[Paths, "Paths or globs to commit though they are not the card's", RARE] = (),
    exclude: Annotated[Paths, "Paths or globs to leave out", RARE] = (),
    cwd: RareFolder = "",
    agent: Annotated[Agent, RARE] = "",
) -> CardCommit:
    """Plan a commit of a card's changes; call again with `plan` to make it.

    It leaves out what was dirty before the claim and is untouched since, and the checks' outputs. The
    user's hooks and signing apply, and whatever else is staged stays staged.
    """
    caller = workspace.at(cwd)
    require_git_tools(caller)
    facts = caller.tracker.run(card_in_git, card=card, purpose="commit", agent=agent)
    key, here = facts["key"], _cards_worktree(caller, facts)
    require_git_tools(here)
    plans, slot = here.machine.file(PLANS_FILE), f"{here.worktree_id} {key}"
    given: Json = {"message": message, "include": list(include), "exclude": list(exclude)}
    stored: Json = plans.read().get(slot, {}) if plan else {}
    if plan and stored.get("id") != plan:
        problem = "That plan was carried out, or replaced by a newer one. Make a plan first."
        raise Refusal("PLAN_UNKNOWN", problem, field="plan", next=next_call("commit_card", card=key))
    wishes = {name: value or stored.get("wishes", given)[name] for name, value in given.items()}

    # No gate call may have collected its last run yet
    if ticket := find_ticket(here.machine.settings.home, facts["ticket"]):
        memory.learn_outputs(here, ticket.progress["outputs"], (), ())
    code = Snapshot(here.checkout.root, known_outputs(here))
    selection = CommitSelection(here, facts, code, wishes["include"], wishes["exclude"])
    text = message_for(
        key, facts["title"], facts["forCommit"], wishes["message"], branches.own_repository(here.checkout)
    )
    warnings = _warnings(facts, code)
    needs = [_need(here, key, step, text, warnings) for step in selection.steps]
    plan_id = hashlib.sha256(to_bytes(needs)).hexdigest()[:12]
    if plan and plan != plan_id:
        raise Refusal(
            "PLAN_CHANGED",
            f"The {_what_differs(stored, needs)} changed since the plan, so nothing was committed. Plan again.",
            next=next_call(
                "commit_card", card=key, **{name: value or None for name, value in wishes.items()}
            ),
        )
    if not needs:
        advice = " To commit what is left out, name it in `include`." if selection.left_out else ""
        raise Refusal(
            "NOTHING_TO_COMMIT", f"{key} has no uncommitted changes.{advice}", **_left_out(selection)
        )
    if plan:
        approvals.require(here, *needs)
        answer = _carry_out(here, caller, key, selection.steps, text, agent)
    else:
        answer = {
            "plan": plan_id,
            **_plan_view(selection),
            "message": text,
            "warnings": warnings,
        }
        answer["approvals"] = approvals.ask_for(here, needs)
        first = (
            "Ask the user to run each `command` in their own terminal, then " if answer["approvals"] else ""
        )
        answer["next"] = first + next_call("commit_card", card=key, plan=plan_id, cwd=cwd or None)
    with plans.edit() as content:
        for old in [
            name for name, kept in content.items() if name == slot or kept["expiresAt"] < clock.now()
        ]:
            del content[old]
        if not plan:
            outline = {"id": plan_id, "wishes": wishes, "outline": _outline(needs)}
            content[slot] = {**outline, "expiresAt": clock.now() + _PLAN_LIFETIME}
    return {"key": key, **answer}


def _cards_worktree(caller: Workspace, card: CardInGit) -> Workspace:
    worktree = card["worktree"] or (card["work"]["worktree"] if card["work"] else "")
    if not worktree or worktree == caller.worktree_id:
        return caller
    own = caller.of_worktree(worktree)
    if own is None and not caller.folder_was_given:
        message = (
            f"The worktree that {card['key']} was worked on in is not here. Say with `cwd` where its code is."
        )
        raise Refusal("WORKTREE_GONE", message, field="cwd")
    return caller if own is None or caller.folder_was_given else own


def _need(here: Workspace, key: str, step: Step, message: str, warnings: list[str]) -> approvals.Need:
    branch = step.code.branch
    facts = {
        "repository": step.code.root,
        "branch": branch or "(detached HEAD)",
        "message": message.split("\n"),
        "files": step.listing(),
        "diffHash": step.diff_hash(),
        "warnings": warnings,
    }
    summary = f"Commit {count_of(len(step.files), 'file')} on {facts['branch']}"
    is_covered = branches.is_own_branch(branch, key, branches.default_branch(step.code.root))
    scope = {"operation": "commit", "nested": step.prefix} if is_covered else None
    place = f" in {step.prefix}" if step.prefix else ""
    return approvals.need_of(here, "git_commit", key, summary + place, facts, scope)


def _outline(needs: Sequence[approvals.Need]) -> Json:
    parts = {"diff": "diffHash", "branch": "branch", "message": "message"}
    return {part: [need["facts"][fact] for need in needs] for part, fact in parts.items()}


def _what_differs(stored: Json, needs: Sequence[approvals.Need]) -> str:
    return next(
        (part for part, now in _outline(needs).items() if now != stored["outline"][part]), "repository"
    )


def _left_out(selection: CommitSelection) -> LeftOut:
    counts = {reason: len(names) for reason, names in selection.left_out.items() if len(names) > _MOST_SHOWN}
    shown = {reason: sorted(names)[:_MOST_SHOWN] for reason, names in selection.left_out.items()}
    return {"leftOut": shown, "leftOutCounts": counts}


def _plan_view(selection: CommitSelection) -> CardCommit:
    views: dict[str, CommitInRepository] = {
        step.prefix: {
            "branch": step.code.branch,
            "files": step.listing()[:_MOST_SHOWN],
            "fileCount": len(step.files),
            "diffHash": step.diff_hash(),
        }
        for step in selection.steps
    }
    own = views.pop("", {})
    nested: list[CommitInRepository] = [{"path": prefix[:-1], **view} for prefix, view in views.items()]
    return cast(CardCommit, {**own, "nested": nested, **_left_out(selection)})


def _warnings(card: CardInGit, code: Snapshot) -> list[str]:
    completed = (card["completion"] or CompletionRecord()).get("fingerprint", code.fingerprint)
    edited = (
        f"The code has changed since {card['key']} was completed, so this is not exactly what was validated."
    )
    return [edited] if completed != code.fingerprint else []


def _carry_out(
    here: Workspace, caller: Workspace, key: str, steps: Sequence[Step], message: str, agent: str
) -> CardCommit:
    own = branches.repository_in(branches.origin_of_checkout(here.checkout.root))
    made: list[Commit] = []
    altered: list[str] = []
    for step in steps:
        current_call().report_step(f"Committing in {step.code.root}")
        facts = {"folder": step.code.root, "branch": step.code.branch, "diffHash": step.diff_hash()}
        audit(here.machine.settings.home, "git_commit", card=key, **facts)
        try:
            with here.exclusively(here.checkout.worktree + "-commit"):
                sha, by_hooks = make_commit(step, message)
        except Refusal as refusal:
            refusal.details["committed"] = made
            raise
        subject = shorten(message.partition("\n")[0], 200)
        made.append({"sha": sha, "repository": step.prefix[:-1] or own, "subject": subject})
        with Call(current_call().client):  # the commit exists, so a cancel must not keep it off the card
            caller.tracker.run(record_commits, card=key, commits=made[-1:], agent=agent)
        altered += by_hooks
    return {
        "commit": made[-1]["sha"],
        "branch": steps[-1].code.branch,
        "fileCount": sum(len(step.files) for step in steps),
        "nested": [
            {"path": step.prefix[:-1], "commit": commit["sha"]}
            for step, commit in zip(steps, made)
            if step.prefix
        ],
        "changedByHooks": altered[:_MOST_SHOWN],
        "warnings": ["The commit differs from the plan, so its code is not validated."] if altered else [],
    }
