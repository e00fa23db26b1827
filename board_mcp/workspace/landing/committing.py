"""Bringing a card's two commits into the repository, and making its entry for the queue."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from board_mcp.board.code.content import Changes
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.history import commits_outside
from board_mcp.workspace.change.objects import Objects
from board_mcp.workspace.change.routes import Strategy, main_workspace
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.changes import entries_in, is_file
from board_mcp.workspace.checkout.git import ask_git, path_of, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot, path_lines
from board_mcp.workspace.gate.conditions.choosing import tests_written_in
from board_mcp.workspace.git.hooks import NO_UPKEEP, hook_settings
from board_mcp.workspace.git.messages import message_for
from board_mcp.workspace.landing.entries import Consent, Entry, entry_id
from board_mcp.workspace.landing.examining import ExaminedCard, changed_since
from board_mcp.workspace.landing.plans.ticking import plan_to_tick, with_plan_trailers
from board_mcp.workspace.workspace import Workspace

_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "commit.gpgSign=false")


@contextmanager
def _message_file(message: str) -> Iterator[str]:
    """A pipe would be cut short by a kill."""
    with tempfile.NamedTemporaryFile(prefix="landing-") as file:
        file.write(message.encode())
        file.flush()
        yield file.name


def entry_for(
    here: Workspace,
    caller: Workspace,
    examined: ExaminedCard,
    consent: Consent,
    approved: list[str],
    given_message: str,
) -> Entry:
    """Commits the card's work on its branch, if need be. `caller` is on the card's board."""
    card, work, route = examined.card, examined.change.work, examined.route.copy()
    uncommitted = _uncommitted_at_completion(examined)
    if not given_message and not card["forCommit"]["message"]:
        given = _sole_message(here, examined, uncommitted)
    else:
        given = given_message
    repository = branches.own_repository(here.checkout)
    message = message_for(card["key"], card["title"], card["forCommit"], given, repository)
    if route["strategy"] == "merge" and not _may_keep_its_commits(here, examined):
        route["strategy"] = "squash"
    tip = ""
    if examined.there and examined.code and not examined.is_in_place:
        with here.exclusively(f"{examined.there.checkout.worktree}-commit"):
            tip = _commit_on_its_branch(examined.there, examined.code, examined, route["strategy"], message)
    if not tip:  # no hook has seen the commit that is made here
        tip = _tip_in_repository(here, examined, uncommitted)
        route["strategy"] = route["strategy"] if tip == work["head"] else "squash"
    plan = plan_to_tick(here, card["forCommit"], route["target"])
    return {
        "id": entry_id(card["key"], card["fingerprint"]),
        "key": card["key"],
        "fingerprint": card["fingerprint"],
        "server": caller.server,
        "board": caller.target,
        "repository": repository,
        "route": route,
        "base": _base_in_repository(here, examined, tip, uncommitted),
        "tip": tip,
        "builtOn": examined.built_on,
        "message": with_plan_trailers(message, plan),
        "plan": plan,
        "isCallersMessage": bool(given_message),
        "ownTests": tests_written_in(examined.change),
        "hasSettledConflict": card["hasSettledConflict"],
        "branch": "" if examined.is_in_place or card["hasLandedBefore"] else card["branch"],
        "worktree": card["worktree"],
        "ownBranch": "" if card["hasLandedBefore"] else card["ownBranch"],
        "completed": {name: after for name, (_, after) in uncommitted.items()}
        if examined.is_in_place
        else {},
        "cardChecks": card["cardChecks"],
        "approved": approved,
        "consent": consent,
        "redAt": "",
    }


def _uncommitted_at_completion(examined: ExaminedCard) -> Changes:
    """The card's own files, and those of a merge that was under way."""
    work, files = examined.change.work, examined.change.files
    found = examined.change.objects.between(work["head"], work["tip"])
    return {
        name: pair
        for name, pair in (files if found is None else found).items()
        if (name in files or name not in work["dirt"]) and not _is_foreign_repository(examined, name)
    }


def _is_foreign_repository(examined: ExaminedCard, name: str) -> bool:
    before, after = examined.change.files.get(name, ["", ""])
    return not before and after.startswith("160000") and ".gitmodules" not in examined.change.files


def _may_keep_its_commits(here: Workspace, examined: ExaminedCard) -> bool:
    """Not where they would bring along what is no part of its change, such as a commit that the target has lost."""
    work, root = examined.change.work, here.checkout.root
    if (
        examined.is_in_place
        or examined.card["hasLandedBefore"]
        or work["dirt"].keys() & examined.change.files.keys()
    ):
        return False
    target = branches.newest_commit_on(root, examined.route["target"])
    began_on = [commit for commit in (work["firstBase"], work["upstream"]) if commit]
    return not commits_outside(root, began_on, [target])


def _sole_message(here: Workspace, examined: ExaminedCard, uncommitted: Changes) -> str:
    """An agent that made one commit of it all has said best what it is, and in the project's style."""
    if examined.is_in_place or examined.route["strategy"] == "merge":
        return ""
    if examined.code and examined.code.uncommitted().keys() & set(map(path_of, uncommitted)):
        return ""
    head = examined.code.commit if examined.code else examined.card["head"]
    if not head or (examined.code is None and head != examined.change.work["head"]):
        return ""
    span = (head, f"^refs/heads/{examined.route['target']}", "--")
    log = branches.answer_of(
        here.checkout.root, "log", "--no-show-signature", "-z", "-2", "--format=%B", *span
    )
    messages = log.split("\0")[:-1]
    return messages[0] if len(messages) == 1 else ""


def _commit_on_its_branch(
    there: Workspace, code: Snapshot, examined: ExaminedCard, strategy: Strategy, message: str
) -> str:
    """This also concludes the merge that a card came back with. Empty unless that commit has all of its work."""
    root, is_merging = code.root, bool(there.checkout.own_file("MERGE_HEAD"))
    if code.commit == examined.card["head"] and not is_merging:
        return code.commit
    wanted = _uncommitted_at_completion(examined)
    own = [path for path in code.uncommitted() if text_of(path) in wanted]
    paths = [path for path in own if code.has(text_of(path), wanted[text_of(path)][1])]
    if paths or is_merging:
        # A squash leaves this commit behind, so there the hooks and signing apply to the one on the target.
        hooks = hook_settings(main_workspace(there).checkout, root) if strategy == "merge" else _NO_HOOKS
        try:
            _commit(examined, code, paths, message, is_merging=is_merging, hooks=hooks)
        except Refusal as refusal:
            if strategy == "squash" or refusal.code != "GIT_FAILED":
                raise
            return ""  # the queue meets the same hook, and knows what to do about it
    # In a checkout that others work in too, the branch may have gained more than the card's work.
    is_all = code.commit == examined.change.work["head"] or examined.is_alone
    is_whole = all(code.has(name, after) for name, (_, after) in examined.change.files.items())
    return branches.commit_of(root, "HEAD") if is_whole and is_all else ""


def _commit(
    examined: ExaminedCard,
    code: Snapshot,
    paths: list[bytes],
    message: str,
    *,
    is_merging: bool,
    hooks: tuple[str, ...],
) -> None:
    """`hooks` are git's settings for them."""
    root = code.root
    # A file that was resolved in the card's favour differs from no commit, and is still unmerged.
    feed = b"".join(path + b"\0" for path in (*paths, *code.unmerged))
    staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    run_git(root, *staging, feed=feed, seconds=branches.SLOW_GIT_SECONDS)
    _refuse_if_staged_differs(examined, code, paths)
    only, named = [], None
    if not is_merging and len(paths) < len(code.uncommitted()):  # what else is staged stays staged
        only = ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"]
        named = b"".join(b":(literal)%s\0" % path for path in paths)
    with _message_file(message) as file:
        settings = (*NO_UPKEEP, *hooks)
        commit = (*settings, "commit", "--quiet", "--cleanup=whitespace", f"--file={file}", *only)
        try:
            run_git(root, *commit, feed=named, seconds=branches.SLOW_GIT_SECONDS)
        except Refusal:
            has_another_call_come_first = branches.commit_of(root, "HEAD") != code.commit
            if not has_another_call_come_first:
                raise


def _refuse_if_staged_differs(examined: ExaminedCard, code: Snapshot, paths: list[bytes]) -> None:
    """The user may have taken a while to say yes, and the worktree may have changed meanwhile."""
    report = run_git(code.root, "diff-index", "--cached", "-z", "--no-renames", code.commit)
    staged = {path: after for path, (_, after) in entries_in(report).items()}
    looked_at = code.uncommitted()
    differing = [
        text_of(path)
        for path in {*paths, *(staged.keys() - looked_at.keys())} - code.nested.keys()
        if path not in looked_at or staged.get(path) != looked_at[path][1]
    ]
    if differing:
        raise changed_since(examined.card, differing)


def _tip_in_repository(here: Workspace, examined: ExaminedCard, uncommitted: Changes) -> str:
    """The card's tip without others' uncommitted files, as a commit on no branch. No checkout is touched."""
    card, work, root = examined.card, examined.change.work, here.checkout.root
    parent = branches.commit_of(root, work["head"])
    files = uncommitted if parent else examined.change.files  # without its commits, it goes on the target
    entries = {name: after for name, (_, after) in files.items()}
    if examined.code:  # the completion keeps no large file, and no commit that a submodule has gained
        on_disk = [path_of(name) for name in entries if is_file(examined.code.entry(name))]
        run_git(examined.code.root, "hash-object", "-w", "--stdin-paths", feed=path_lines(on_disk))
        nested = (text_of(path) for path in examined.code.nested)
        entries.update((name, examined.code.entry_in_git(name)) for name in nested if name in entries)
    _export(examined, entries.values())
    parent = parent or branches.newest_commit_on(root, examined.route["target"])
    tip = Objects(here).commit_with(parent, entries)
    # So that its branch has the work, should the card come back
    if examined.code is None and card["ownBranch"]:
        ask_git(root, "update-ref", f"refs/heads/{card['branch']}", tip, work["head"])
    return tip


def _base_in_repository(here: Workspace, examined: ExaminedCard, tip: str, uncommitted: Changes) -> str:
    work, files = examined.change.work, examined.change.files
    is_there = branches.commit_of(here.checkout.root, work["head"])
    if is_there and work["base"] == work["upstream"] and examined.is_alone and not examined.is_in_place:
        return work["base"]
    before = {name: pair[0] for name, pair in files.items() if not _is_foreign_repository(examined, name)}
    if is_there and examined.is_in_place and not examined.card["hasLandedBefore"]:
        # What the card has committed is on the target already.
        before = {name: committed for name, (committed, _) in uncommitted.items()}
        before.update((name, files[name][0]) for name in before.keys() & work["dirt"].keys())
    _export(examined, before.values())
    return Objects(here).commit_with(tip, before)


def _export(examined: ExaminedCard, entries: Iterable[str]) -> None:
    if examined.change.objects.export(entries):
        key = examined.card["key"]
        message = f"Some of what {key} was completed with is neither in a checkout nor in a commit any more."
        raise Refusal(CHANGED_SINCE_COMPLETION, message, next=next_call("move_card", card=key, column="todo"))
