"""Through the gate to a pull request: what is pushed is exactly what was validated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, cast

from board_mcp.board.code.pull_requests import record_submission
from board_mcp.board.code.steps import CardInGit, card_in_git
from board_mcp.board.gate.markdown import record_markdown
from board_mcp.board.gate.records import CodeFacts, Report
from board_mcp.board.gate.steps import Closed, preview_completion
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.connectors.github.api import GitHub, Repo
from board_mcp.connectors.github.comments import post_answers
from board_mcp.connectors.github.pulls import LONGEST_BODY, open_pull, pulls_from
from board_mcp.connectors.github.syncing import settle
from board_mcp.connectors.github.views import pull_for_card, state_of
from board_mcp.toolkit.declare import RARE, Effect, Json, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.routes import usual_target
from board_mcp.workspace.change.unfinished_work import refuse_if_carried_along
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.gate.gate import Gate, open_gate
from board_mcp.workspace.gate.handing_in import HandedIn, read_code
from board_mcp.workspace.gate.issuing import discard_ticket
from board_mcp.workspace.git import push
from board_mcp.workspace.git.mode import RareFolder, require_git_tools
from board_mcp.workspace.inbox.reviews import send_diff
from board_mcp.workspace.workspace import Workspace

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A new submission rewrites only what is between these, so that people can add to the description.
_BEGIN, _END = "<!-- board-mcp {} -->", "<!-- /board-mcp -->"


@tool(
    toolset="git",
    effect=Effect.GUARDED,
    open_world=True,
    runs_checks=True,
    activity={"during": "committing", "claims": False},
)
def submit_work(
    workspace: Workspace,
    card: CardRef,
    base: Annotated[Name, "The branch to merge into", RARE] = "",
    draft: Annotated[bool | None, "false marks a draft ready", RARE] = None,
    force: Annotated[bool, "Replace commits that only the remote branch has", RARE] = False,
    repo: Annotated[Repo, "The upstream owner/name, if origin is a fork"] = "",
    cwd: RareFolder = "",
    agent: Annotated[Agent, RARE] = "",
    **report: Unpack[Report],
) -> Json:
    """As complete_card, but pushes the committed work and opens a pull request, whose merge closes the card.

    The card goes to review. Call it again after further commits: it finds the same pull request.
    """
    caller = workspace.at(cwd)
    require_git_tools(caller)
    gate = open_gate(caller, card, agent, report)
    require_git_tools(gate.workspace)
    in_git = gate.tracker.run(card_in_git, card=gate.key)
    gate.target = base or _recorded_base(in_git, gate.code.branch) or usual_target(gate.workspace)
    read = read_code(gate, report)
    push.refuse_if_uncommitted(gate, read.change)
    return submit(caller, gate, report, read, in_git, base, draft, force, repo)


def submit(
    caller: Workspace,
    gate: Gate,
    report: Report,
    read: HandedIn,
    in_git: CardInGit,
    base: str = "",
    draft: bool | None = None,
    force: bool = False,
    repo: str = "",
) -> Json:
    """For work that has passed the gate, and is committed."""
    (facts, change), branch, sha = read, gate.code.branch, gate.code.commit
    refuse_if_carried_along(gate.workspace, gate.tracker, gate.key, change, for_pull_request=True)
    _refuse_another_cards_branch(in_git, branch, gate.root)

    github = GitHub(gate.workspace, repo)
    if not github.own:
        raise Refusal("REMOTE_REQUIRED", f"This repository has no remote named origin on {github.host}.")
    default = github.about["default_branch"]
    head = f"{github.own.partition('/')[0]}:{branch}" if github.own != github.repo.lower() else branch
    pulls = pulls_from(github, head, "all") if branch else []
    pull = _existing(pulls, sha, base)
    target = base or _recorded_base(in_git, branch) or default
    base = pull["base"]["ref"] if pull else target
    branches.check_branch_name(base, "base")
    if not branch or head == base:
        raise Refusal(
            "BRANCH_REQUIRED",
            f"A pull request needs a branch of its own, and this worktree is on {branch or 'no branch'}.",
            next=next_call("start_work", card=gate.key, cwd=gate.root),
        )

    description = _description(gate, report, facts)
    commits = push.commits_beyond(gate, base, github.own)
    is_merged = pull is not None and state_of(pull) == "merged"
    pushed = not is_merged and push.push(gate, default, force=force)
    is_new = False
    if pull is None:
        title = shorten(f"{gate.key}: {' '.join(in_git['title'].split())}", 256)
        request = {"title": title, "body": description, "head": head, "base": base, "draft": draft}
        if head != branch:
            request["head_repo"] = github.own  # one organization may own both the fork and its upstream
        pull, is_new = open_pull(github, request)
    if not is_merged and (body := _with_description(pull["body"] or "", description)) != pull["body"]:
        github.write("PATCH", f"pulls/{pull['number']}", {"body": body})
    answer = gate.tracker.run(
        record_submission,
        card=gate.key,
        claim=gate.card["claim"],
        report=report,
        facts=facts,
        pull={**pull_for_card(pull), "base": target},
        tree=branches.answer_of(gate.root, "rev-parse", f"{sha}^{{tree}}"),
        commits=commits,
    )
    discard_ticket(gate.ticket)
    change.pack()
    send_diff(gate.workspace, gate.key)
    for outcome in settle(GitHub(caller, github.repo), pull) if is_merged else ():
        if outcome["key"] == gate.key:
            answer.update(cast(Closed, outcome))
    is_draft = bool(pull.get("draft")) and not (draft is False and github.mark_ready(pull))
    warnings = []
    try:
        post_answers(github, gate.key, pull)
    except Refusal as refusal:  # the work is submitted, so this must not fail the call
        warnings.append(f"Not all answers were posted. {refusal.message} Submitting it again posts the rest.")
    if is_draft and not draft:
        ways = f"`gh pr ready {pull['number']}`" if draft is False else "this call with draft: false"
        warnings.append(f"It is still a draft. Mark it ready with {ways}, or on GitHub.")
    if base != target:
        warnings.append(
            f"It goes into {base}, but only a merge into {target} closes the card. `base` changes that."
        )
    return {
        **answer,
        "warnings": warnings,
        "pullRequest": {"number": pull["number"], "url": pull["html_url"], "existed": not is_new or None},
        "commit": sha,
        "pushed": pushed,
        "next": None
        if is_merged
        else answer.get("next") or "Once it is merged, github_merge_pr or github_sync_repo closes the card.",
    }


def _refuse_another_cards_branch(card: CardInGit, branch: str, root: str) -> None:
    """The worktree has moved on to the next card, while this one has a branch to go back to."""
    key, recorded = card["key"], [known["name"] for known in card["branches"]]
    owner = branches.card_named_by(branch, key.rpartition("-")[0])
    if owner not in ("", key) and recorded and branch not in recorded:
        message = f"This worktree is on the branch of {owner}. Go back to {recorded[0]} first."
        raise Refusal("BRANCH_REQUIRED", message, next=next_call("start_work", card=key, cwd=root))


def _existing(pulls: list[Json], sha: str, base: str) -> Json | None:
    """One that is open, or that has already merged this very commit."""
    fitting = (pull for pull in pulls if base in ("", pull["base"]["ref"]))
    return next(
        (
            pull
            for pull in fitting
            if pull["state"] == "open" or (pull["merged_at"] and pull["head"]["sha"] == sha)
        ),
        None,
    )


def _recorded_base(card: CardInGit, branch: str) -> str:
    return next((known["base"] for known in card["branches"] if known["name"] == branch), "")


def _description(gate: Gate, report: Report, facts: CodeFacts) -> str:
    preview = gate.tracker.run(
        preview_completion, card=gate.key, claim=gate.card["claim"], report=report, facts=facts
    )
    record = record_markdown(preview["record"], preview["verified"], public=True)
    text = shorten(record, LONGEST_BODY - 200).replace(_END, "")
    return f"{_BEGIN.format(gate.key)}\n{text}\n\nCloses {gate.key}\n{_END}"


def _with_description(body: str, description: str) -> str:
    before, _, rest = body.partition(description.partition("\n")[0])
    return (
        f"{before}{description}{rest.partition(_END)[2]}"
        if _END in rest
        else f"{body}\n\n{description}".strip()
    )
