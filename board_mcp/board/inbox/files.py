"""The changed files of a card in review, with their patches where the board may have code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.claims.claim import refuse_if_claimed_by_another
from board_mcp.board.code.content import Changes
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.system.jsontext import compact

SHARES_CODE = "shareCode"
MOST_FILES = 2000
MOST_CHARACTERS = 4_000_000  # of all of a card's patches
# The files that changed since an earlier review are kept after the card's own, from this position on.
_SINCE = MOST_FILES
_CHARACTERS_A_PAGE = 300_000
Path = Annotated[str, Limit(20_000)]

_FileOptional = TypedDict(
    "_FileOptional",
    {
        "from": Path,  # where it was renamed
        "added": int,
        "removed": int,
        "held": int,  # how many holds are in it
        "omitted": Name,  # why it has no patch, or not all of it
        "isCut": bool,  # its patch ends early
        "entries": Changes,  # from which a machine that has the code makes the patch again
        "patch": Annotated[str, Limit(MOST_CHARACTERS)],
    },
    total=False,
)


class ChangedFile(_FileOptional):
    path: Path
    status: Name  # added, deleted, renamed or modified


class FilePatch(TypedDict):
    path: str
    patch: str


class ReviewDiff(TypedDict, total=False):
    files: list[FilePatch]
    nextOffset: int


def as_text(file: ChangedFile) -> str:
    renamed = f" from {file['from']}" if "from" in file else ""
    counts = f", +{file['added']} -{file['removed']}" if "added" in file else ""
    omitted = f" ({file['omitted']})" if "omitted" in file else ""
    line = f"{file['path']}: {file['status']}{renamed}{counts}{omitted}"
    return line if line.isprintable() else compact(line)  # so that no name can pass for lines of a diff


@step(effect=Effect.READ)
def shares_code(board: Board) -> bool:
    return bool(board.setting(SHARES_CODE))


@step(effect=Effect.WRITE, as_holder=True)
def keep_review_files(
    board: Board,
    card: CardRef,
    files: Annotated[list[ChangedFile], Limit(MOST_FILES)],
    since: Annotated[Sequence[ChangedFile], Limit(MOST_FILES)] = (),
) -> None:
    """`since` is what changed after the version for which changes were asked."""
    target = find_card(board, card)
    refuse_if_claimed_by_another(board, target)
    if target.state != "review":
        return
    forget_files(board, target)
    rows = []
    for position, file in (*enumerate(files), *enumerate(since, _SINCE)):
        summary = {name: value for name, value in file.items() if name not in ("path", "patch")}
        rows.append((target.id, position, file["path"], compact(summary), file.get("patch") or None))
    board.db.insert_many("review_files", ("card_id", "position", "path", "summary", "patch"), rows)
    board.record(target.id, "diff_kept", files=len(files))


def forget_files(board: Board, card: Card) -> None:
    board.db.execute("DELETE FROM review_files WHERE card_id = ?", card.id)


def forget_patches(board: Board) -> None:
    query = "UPDATE review_files SET patch = NULL WHERE card_id BETWEEN ? AND ?"
    board.db.execute(query, board.first_id, board.last_id)


def _positions(*, since: bool) -> tuple[int, int]:
    first = _SINCE if since else 0
    return first, first + MOST_FILES - 1


def files_of(board: Board, card: Card, *, since: bool = False) -> list[ChangedFile]:
    """Without their patches. Those with holds come first."""
    rows = board.db.rows(
        "SELECT path, summary FROM review_files WHERE card_id = ? AND position BETWEEN ? AND ? ORDER BY position",
        *(card.id, *_positions(since=since)),
    )
    return [cast(ChangedFile, {**json.loads(summary), "path": path}) for path, summary in rows]


def has_patches(board: Board, card: Card, files: Sequence[ChangedFile]) -> bool:
    """Whether the board has all that there is to read of these. A binary file has no lines."""
    if not any("added" in file for file in files):
        return bool(files)
    query = "SELECT 1 FROM review_files WHERE card_id = ? AND patch IS NOT NULL LIMIT 1"
    return bool(board.db.value(query, card.id))


@step(effect=Effect.READ)
def get_review_diff(
    board: Board, card: CardRef, offset: Annotated[int, Limit(MOST_FILES)] = 0, since: bool = False
) -> ReviewDiff:
    """Patches in the order of the review's files, from that one on."""
    first, last = _positions(since=since)
    rows = board.db.rows(
        "SELECT position, path, patch FROM review_files WHERE card_id = ? AND position BETWEEN ? AND ?"
        " ORDER BY position",
        *(find_card(board, card).id, first + offset, last),
    )
    files: list[FilePatch] = []
    room = _CHARACTERS_A_PAGE
    for position, path, patch in rows:
        room -= len(patch or "")
        if room < 0 and files:
            return {"files": files, "nextOffset": position - first}
        files.append({"path": path, "patch": patch or ""})
    return {"files": files}
