"""Turning a card's completed content into a commit, and that into an entry of the queue."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.contents import Contents, blob_of, is_file
from board_mcp.workspace.checkout.changes import entries_in
from board_mcp.workspace.checkout.git import ask_git, path_of, run_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot, path_lines
from board_mcp.workspace.git import branches
from board_mcp.workspace.git.commits import message_for
from board_mcp.workspace.git.index import set_entries
from board_mcp.workspace.landing.checkout import NO_UPKEEP
from board_mcp.workspace.landing.entries import Consent, Entry, entry_id
from board_mcp.workspace.landing.offers import Offer, changed_since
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
    here: Workspace, caller: Workspace, offer: Offer, consent: Consent, given_message: str = ""
) -> Entry:
    """Commits the card's work if need be. `caller` is on the card's board."""
    card, route = offer.card, offer.route
    names = list(map(text_of, offer.uncommitted))
    message = message_for(card["key"], card["title"], given_message or _sole_message(here, offer))
    base, head = "", offer.parent
    if offer.is_in_place:
        base, head = _as_commits(here, offer, {name: card["files"][name] for name in names}, message, (0, 1))
    elif offer.there and offer.code:
        with branches.exclusively(here, f"{offer.there.checkout.worktree}-commit"):
            head = _commit_on_its_branch(offer.there, offer.code, offer, message)
    elif names:
        differences = card["code"]["differences"] or {}
        (head,) = _as_commits(here, offer, {name: differences[name] for name in names}, message, (1,))
        if card["branch"]:  # so that it has the work, should the card come back
            ask_git(here.checkout.root, "update-ref", f"refs/heads/{card['branch']}", head, offer.parent)
    is_loose = offer.is_in_place or (bool(names) and offer.there is None)  # no hook has seen its commit
    return {
        "id": entry_id(card["key"], card["fingerprint"]),
        "key": card["key"],
        "fingerprint": card["fingerprint"],
        "server": caller.server,
        "board": caller.target,
        "repository": branches.own_repository(here),
        "route": {**route, "strategy": "squash"} if is_loose else route,
        "head": head,
        "base": base,
        "message": message,
        "branch": "" if offer.is_in_place else card["branch"],
        "worktree": card["worktree"],
        "ownsBranch": card["hasOwnBranch"],
        "completed": {name: card["files"][name][1] for name in names} if offer.is_in_place else {},
        "cardChecks": card["cardChecks"],
        "approved": [*offer.setup, *offer.checks],
        "consent": consent,
        "redAt": "",
    }


def _sole_message(here: Workspace, offer: Offer) -> str:
    """An agent that made one commit of it all has said best what it is, and in the project's style."""
    if offer.uncommitted or offer.is_in_place or offer.route["strategy"] == "merge":
        return ""
    span = (offer.parent, f"^refs/heads/{offer.route['target']}", "--")
    log = branches.answer_of(
        here.checkout.root, "log", "--no-show-signature", "-z", "-2", "--format=%B", *span
    )
    messages = log.split("\0")[:-1]
    return messages[0] if len(messages) == 1 else ""


def _commit_on_its_branch(there: Workspace, code: Snapshot, offer: Offer, message: str) -> str:
    """This also concludes the merge that a card came back with."""
    root, is_merging = code.root, bool(there.checkout.own_file("MERGE_HEAD"))
    if not offer.uncommitted and not is_merging:
        return code.commit
    paths = b"".join(path + b"\0" for path in offer.uncommitted)
    # A file that was resolved in the card's favour differs from no commit, and is still unmerged.
    unmerged = run_git(root, "diff", "--name-only", "-z", "--diff-filter=U") if is_merging else b""
    staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    run_git(root, *staging, feed=paths + unmerged, seconds=branches.SLOW_GIT_SECONDS)
    _refuse_if_staged_differs(offer, code)
    # A squash leaves this commit behind: the hooks and signing apply to the one that goes on the target.
    settings = _NO_HOOKS if offer.route["strategy"] == "squash" else ()
    only, named = [], None
    if not is_merging and len(offer.uncommitted) < len(
        code.uncommitted()
    ):  # what else is staged stays staged
        only = ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"]
        named = b"".join(b":(literal)%s\0" % path for path in offer.uncommitted)
    with _message_file(message) as file:
        commit = (*NO_UPKEEP, *settings, "commit", "--quiet", "--cleanup=whitespace", f"--file={file}", *only)
        try:
            run_git(root, *commit, feed=named, seconds=branches.SLOW_GIT_SECONDS)
        except Refusal:
            if (
                branches.commit_of(root, "HEAD") == code.commit
            ):  # or else another call for this card came first
                raise
    return branches.commit_of(root, "HEAD")


def _refuse_if_staged_differs(offer: Offer, code: Snapshot) -> None:
    """The user may have taken a while to say yes, and the worktree may have changed meanwhile."""
    report = run_git(code.root, "diff-index", "--cached", "-z", "--no-renames", code.commit)
    staged = {path: after for path, (_, after) in entries_in(report).items()}
    looked_at = code.uncommitted()
    differing = [
        text_of(path)
        for path in {*offer.uncommitted, *(staged.keys() - looked_at.keys())} - code.nested.keys()
        if path not in looked_at or staged.get(path) != looked_at[path][1]
    ]
    if differing:
        raise changed_since(offer.card, differing)


def _as_commits(
    here: Workspace, offer: Offer, files: Mapping[str, list[str]], message: str, sides: Sequence[int]
) -> list[str]:
    """The files before (side 0) and after (side 1), as commits on no branch. No checkout is touched."""
    root = offer.code.root if offer.code else here.checkout.root
    if offer.code:  # from the disk first, since the completion keeps no large file
        on_disk = [path_of(name) for name in files if is_file(offer.code.entry(name))]
        run_git(root, "hash-object", "-w", "--stdin-paths", feed=path_lines(on_disk))
    _store_blobs(here, offer, {entry for pair in files.values() for entry in pair})
    commits = [offer.parent]
    with tempfile.TemporaryDirectory() as scratch:
        index, zero = os.path.join(scratch, "index"), b"0" * len(offer.parent)
        Path(scratch, "message").write_bytes(message.encode())
        run_git(root, "read-tree", offer.parent, index=index)
        for side in sides:
            set_entries(
                root, {path_of(name): pair[side].encode() for name, pair in files.items()}, zero, index
            )
            tree = text_of(run_git(root, "write-tree", index=index)).strip()
            made = ("commit-tree", "--no-gpg-sign", "-p", commits[-1], "-F", f"{scratch}/message", tree)
            commits.append(text_of(run_git(root, *made)).strip())
    return commits[1:]


def _store_blobs(here: Workspace, offer: Offer, entries: set[str]) -> None:
    """Copy into the repository what only the completion has kept."""
    root, wanted = here.checkout.root, sorted(filter(None, entries))
    feed = "".join(f"{blob_of(entry)}\n" for entry in wanted).encode()
    answers = run_git(root, "cat-file", "--batch-check", feed=feed).splitlines()
    missing = {
        entry: f"100644 {blob_of(entry)}" for entry, said in zip(wanted, answers) if b"missing" in said
    }
    texts = Contents(here).read(missing.values())
    for as_file in missing.values():
        if as_file not in texts:
            key = offer.card["key"]
            message = (
                f"Some of what {key} was completed with is neither in a checkout nor in a commit any more."
            )
            raise Refusal(
                "CHANGED_SINCE_COMPLETION", message, next=next_call("move_card", card=key, column="todo")
            )
        run_git(root, "hash-object", "-w", "--stdin", feed=texts[as_file])
