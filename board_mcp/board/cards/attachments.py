"""A card's attachments: links, and files that are kept in the store."""

from __future__ import annotations

import binascii
import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.names import choose, shown_id
from board_mcp.board.paging import Paged, page_among
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import excerpt, shorten

MOST_BYTES = 5_000_000
MOST_ON_A_CARD = 50
_WEB_ADDRESS = r"(?i)https?://[^\s/?#@]+(?:[/?#]\S*)?"
# Told by content, since a name can lie.
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF": "application/pdf",
    b"PK\x03\x04": "application/zip",
}
_TEXT = "text/plain"


class Attachment(TypedDict):
    id: int | str
    name: str
    url: str | None
    mediaType: str | None
    size: int
    by: str | None
    at: str


class Attached(TypedDict):
    key: str
    id: int | str
    name: str
    size: int | None


class Attachments(Paged):
    key: str
    attachments: list[Attachment]


class AttachmentContent(Attachment, total=False):
    text: str
    base64: str
    nextOffset: int | None


class Detached(TypedDict):
    key: str
    deleted: str


def _rows(board: Board, card: Card) -> Sequence[Row]:
    query = "SELECT number, name, url, media_type, size, user_id, at FROM attachments WHERE card_id = ? ORDER BY number"
    return board.db.rows(query, card.id)


def attachments_of(board: Board, card: Card) -> list[Attachment]:
    rows = _rows(board, card)
    return [_view(board, row, rows) for row in rows]


def _view(board: Board, row: Row, siblings: Sequence[Row]) -> Attachment:
    return {
        "id": shown_id(row["number"], [other["name"] for other in siblings if other is not row]),
        "name": row["name"],
        "url": row["url"],
        "mediaType": row["media_type"],
        "size": row["size"],
        "by": board.user_name(row["user_id"]),
        "at": timestamp(row["at"]),
    }


def too_large(field: str) -> Refusal:
    return Refusal(
        "FILE_TOO_LARGE", f"A file may have {MOST_BYTES:,} bytes. Attach a URL to a larger one.", field=field
    )


def _media_type(data: bytes) -> str:
    for signature, media_type in _SIGNATURES.items():
        if data.startswith(signature):
            return media_type
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return _TEXT
    return "application/octet-stream"


def _file_values(content: str) -> dict[str, Any]:
    try:
        data = binascii.a2b_base64(content)
    except ValueError:
        raise invalid("content", "is not base64") from None
    if len(data) > MOST_BYTES:
        raise too_large("content")
    return {"content": data, "size": len(data), "media_type": _media_type(data)}


@tool(toolset="planning", effect=Effect.WRITE)
def add_attachment(
    board: Board,
    card: CardRef,
    url: Annotated[str, Limit(2000)] = "",
    name: Annotated[Name, RARE] = "",
    *,
    content: Annotated[str | None, Limit(MOST_BYTES * 3 // 2)] = None,
) -> Attached:
    """Attach a URL, or a file of up to 5 MB from inside the workspace."""
    target, url = find_card(board, card), url.strip()
    if bool(url) == (content is not None):
        raise invalid("url", "or path is required, and not both")
    if url and not (re.fullmatch(_WEB_ADDRESS, url) and url.isprintable()):
        raise invalid("url", "must be an http or https address with no spaces and no password in it")
    values: dict[str, Any] = {"url": url} if content is None else _file_values(content)
    names = [row["name"] for row in _rows(board, target)]
    if len(names) >= MOST_ON_A_CARD:
        raise Refusal("LIMIT_REACHED", f"A card has at most {MOST_ON_A_CARD} attachments.")
    name = name.strip() or shorten(url, 200) or "file"
    # The log counts the deleted ones too, so that no id is used twice.
    number = 1 + max(
        board.db.value("SELECT COUNT(*) FROM events WHERE card_id = ? AND kind = 'attached'", target.id),
        board.db.value("SELECT COALESCE(MAX(number), 0) FROM attachments WHERE card_id = ?", target.id),
    )
    board.db.insert(
        "attachments",
        card_id=target.id,
        number=number,
        name=name,
        user_id=board.user_id,
        at=board.now,
        **values,
    )
    board.record(target.id, "attached", name, attachment=number)
    save(board, target)
    return {"key": target.key, "id": shown_id(number, names), "name": name, "size": values.get("size")}


@tool(toolset="planning", effect=Effect.READ, keep=("attachments",))
def list_attachments(board: Board, card: CardRef, cursor: Annotated[Cursor, RARE] = "") -> Attachments:
    """A card's attachments."""
    target = find_card(board, card)
    rows = attachments_of(board, target)
    shown, next_cursor = page_among("attachments", rows, cursor)
    return {"key": target.key, "total": len(rows), "attachments": shown, "nextCursor": next_cursor}


def _find(board: Board, card: Card, wanted: str) -> tuple[int, Attachment]:
    """Its number, and how it is shown."""
    rows = _rows(board, card)
    found = choose(
        "attachment", "attachment", wanted, rows, lambda row: [row["name"]], lambda row: [row["number"]]
    )
    return found["number"], _view(board, found, rows)


@tool(toolset="planning", effect=Effect.READ, keep=("text",))
def get_attachment(
    board: Board,
    card: CardRef,
    attachment: Name,
    offset: Annotated[int, Limit(MOST_BYTES), "In bytes", RARE] = 0,
) -> AttachmentContent:
    """Read an attachment, by name or id.

    A file comes as `text` or `base64`. Where it is too long for one answer, `nextOffset` continues it.
    """
    target = find_card(board, card)
    number, found = _find(board, target, attachment)
    answer = cast(AttachmentContent, found)
    if found["url"]:
        return answer
    if offset > found["size"]:
        raise invalid("offset", f"must be from 0 to {found['size']:,}, not {excerpt(offset)}")
    budget = current_call().budget
    room = budget - len(to_bytes(found)) - 100 if budget else 6 * MOST_BYTES
    query = (
        "SELECT SUBSTR(content, CAST(? AS INTEGER), CAST(? AS INTEGER)) FROM attachments"
        " WHERE card_id = ? AND number = ?"
    )
    data = board.db.value(query, offset + 1, room // 4 * 3, target.id, number) or b""
    if found["mediaType"] == _TEXT:
        try:
            text = codecs.getincrementaldecoder("utf-8")().decode(data)  # holds back a character that was cut
        except UnicodeDecodeError:
            raise invalid("offset", "is inside a character. Send nextOffset unchanged") from None
        while len(to_bytes(text)) > room:
            text = text[: len(text) // 2]
        answer["text"], end = text, offset + len(text.encode())
    else:
        answer["base64"], end = binascii.b2a_base64(data, newline=False).decode(), offset + len(data)
    return {**answer, "nextOffset": end if end < found["size"] else None}


@tool(toolset="planning", effect=Effect.GUARDED)
def delete_attachment(board: Board, card: CardRef, attachment: Name) -> Detached:
    """Remove an attachment for good."""
    target = find_card(board, card)
    number, found = _find(board, target, attachment)
    board.db.execute("DELETE FROM attachments WHERE card_id = ? AND number = ?", target.id, number)
    board.record(target.id, "detached", found["name"], attachment=number)
    board.db.give_back_space()
    save(board, target)
    return {"key": target.key, "deleted": found["name"]}
