"""A card's diff, made with git from the content that was handed in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from board_mcp.board.code.content import Changes
from board_mcp.board.code.steps import card_in_git
from board_mcp.board.gate.records import Finding
from board_mcp.board.inbox.files import MOST_CHARACTERS, MOST_FILES, ChangedFile, get_review_diff
from board_mcp.board.inbox.reviews import Review, ReviewedVersion
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.keeping import change_of
from board_mcp.workspace.change.objects import Objects
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.workspace import Workspace

_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_UNAVAILABLE = "A nested repository, a file over 5 MB, or one that this machine does not have"


def changed_files(
    objects: Objects, change: Changes, held: Sequence[Finding], *, whole: bool = False
) -> list[ChangedFile]:
    """With their patches, cut to what a board keeps unless `whole`. Those that have holds come first."""
    holds = Counter(finding.get("file") for finding in held)
    change = {name: change[name] for name in sorted(change, key=lambda name: name not in holds)[:MOST_FILES]}
    # With --text, no attribute in the repository can keep a file's lines from the reviewer.
    files = list(_parsed(objects.diff(change, "-M", "-z", "--raw", "-p", "--text")))
    shown = {name for file in files for name in (file["path"], file.get("from"))}
    files += [
        {"path": name, "status": "modified", "omitted": _UNAVAILABLE} for name in change if name not in shown
    ]
    for file in files:
        names = file["path"], file.get("from", "")
        file["entries"] = {name: change[name] for name in names if name in change}
        if count := sum(holds[name] for name in names):
            file["held"] = count
    files.sort(key=lambda file: ("held" not in file, file["path"]))
    if not whole:
        _cut_to_size(files)
    return files


def _parsed(output: bytes) -> Iterator[ChangedFile]:
    """git lists the files, and then gives their patches in the same order."""
    listed, _, text = output.partition(b"\0\0")
    fields, patches = iter(listed.split(b"\0") if listed else ()), iter(text.split(b"\ndiff --git "))
    for header in fields:
        old_mode, new_mode, _, _, status = header.decode().lstrip(":").split()
        file: ChangedFile = {"path": text_of(next(fields)), "status": _STATUSES.get(status[0], "modified")}
        if status[0] == "R":
            file["from"], file["path"] = file["path"], text_of(next(fields))
        parts = islice(patches, 2 if status == "T" else 1)  # a file that became a link is removed, and added
        hunks = b"\n".join(
            part[part.index(b"\n@@") + 1 :].removesuffix(b"\n") for part in parts if b"\n@@" in part
        )
        if b"\0" in hunks:
            file["omitted"] = "Binary"
        elif hunks:
            file["added"], file["removed"] = hunks.count(b"\n+"), hunks.count(b"\n-")
            file["patch"] = hunks.decode("utf-8", "replace")
        elif status[0] == "M":
            file["omitted"] = f"Only its mode changed, from {old_mode} to {new_mode}"
        yield file


def _cut_to_size(files: list[ChangedFile]) -> None:
    """The shortest first, so that one huge file takes no room from the others."""
    room = MOST_CHARACTERS
    for done, file in enumerate(sorted(files, key=lambda file: len(file.get("patch", "")))):
        patch, most = file.get("patch", ""), room // (len(files) - done)
        if len(patch) > most:
            file["patch"] = patch[:most].rpartition("\n")[0]
            file["omitted"], file["isCut"] = "Too long to show in full", True
        room -= len(file.get("patch", ""))


def files_since(change: Change, earlier: ReviewedVersion | None, *, whole: bool = False) -> list[ChangedFile]:
    """What the card has changed after an earlier version, in its own files of then and now."""
    if earlier is None or not change.is_here:
        return []
    own = {*change.files, *(change.objects.between(earlier["base"], earlier["tip"]) or ())}
    differences = change.objects.between(earlier["tip"], change.work["tip"]) or {}
    since = {name: entries for name, entries in differences.items() if name in own}
    return changed_files(change.objects, since, (), whole=whole) if since else []


def files_since_with_patches(workspace: Workspace, review: Review) -> list[ChangedFile]:
    """Uncut where this machine has the code."""
    if not review.get("earlierVersion"):
        return []
    change = _change_under(workspace, review)
    if change and change.is_here:
        return files_since(change, review["earlierVersion"], whole=True)
    if review.get("noCode") is None:
        return _with_kept_patches(workspace, review["key"], review["filesSince"], since=True)
    return review["filesSince"]


def _change_under(workspace: Workspace, review: Review) -> Change | None:
    return change_of(workspace, workspace.tracker.run(card_in_git, card=review["key"], purpose="change"))


def _with_kept_patches(
    workspace: Workspace, key: str, files: list[ChangedFile], *, since: bool = False
) -> list[ChangedFile]:
    patches: dict[str, str] = {}
    offset: int | None = 0
    while offset is not None:
        page = workspace.tracker.run(get_review_diff, card=key, offset=offset, since=since)
        patches.update((file["path"], file["patch"]) for file in page["files"])
        offset = page.get("nextOffset")
    return [{**file, "patch": patches.get(file["path"], "")} for file in files]


def files_with_patches(workspace: Workspace, review: Review, *, whole: bool = False) -> list[ChangedFile]:
    """From the board if it has the code, and otherwise from this machine, as far as that has it.

    With `whole`, this machine also gives what the board has cut.
    """
    files = review["files"]
    if review.get("noCode") is None:
        files = _with_kept_patches(workspace, review["key"], files)
        if not (whole and any(file.get("isCut") for file in files)):
            return files
    change = _change_under(workspace, review)
    if change is None:
        return files
    kept = {name: entries for file in files for name, entries in file.get("entries", {}).items()}
    made = changed_files(
        change.objects, kept or change.files, review["completion"].get("held") or (), whole=whole
    )
    known = {file["path"]: file for file in files if "added" in file}
    # What the board knows stands where this machine lacks the content.
    return [file if "patch" in file else known.get(file["path"], file) for file in made] or files
