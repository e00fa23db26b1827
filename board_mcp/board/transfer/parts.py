"""An export travels in parts of whole lines, each read when it is needed, so that no one holds its attachments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import IO, Annotated, Any

from board_mcp.board import access
from board_mcp.board.transaction import Account
from board_mcp.board.transfer.records import Text
from board_mcp.toolkit.declare import Effect, Limit, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock

PART_BYTES = 2 * 2**20
UPLOADS_KEPT = 6 * clock.HOUR
UploadId = Annotated[str, Limit(64)]


class LazyParts(Sequence[str]):
    def __init__(self, count: int, read: Callable[[int], str]) -> None:
        self._count = count
        self._read = lru_cache(1)(read)  # small attachments share a part

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        return self._read(number)

    def __iter__(self) -> Iterator[str]:
        return map(self._read, range(self._count))


def parts_of_file(file: IO[bytes]) -> LazyParts:
    """The file must be seekable, and stay open."""
    size, starts = file.seek(0, 2), [0]
    while starts[-1] < size:
        file.seek(starts[-1] + PART_BYTES)
        file.readline()
        starts.append(min(file.tell(), size))

    def read(number: int) -> str:
        file.seek(starts[number])
        try:
            return file.read(starts[number + 1] - starts[number]).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            problem = f"byte {starts[number] + error.start:,} is not UTF-8 text"
            raise Refusal(
                "FILE_INVALID", f"The export cannot be read: {problem}. Nothing was imported."
            ) from None

    return LazyParts(len(starts) - 1, read)


@step(effect=Effect.WRITE, bulk=True)
def upload_part(account: Account, upload: UploadId, number: int, part: Text) -> None:
    """Keep a part until the import that names `upload`, which is still one transaction."""
    _require_an_owner(account)
    until = account.now + UPLOADS_KEPT
    account.db.insert(
        "uploads", user_id=account.user_id, uid=upload, number=number, expires_at=until, part=part
    )


def uploaded_parts(account: Account, upload: str) -> LazyParts:
    own = "FROM uploads WHERE user_id = ? AND uid = ?"
    count = account.db.value(f"SELECT COUNT(*) {own}", account.user_id, upload)

    def read(number: int) -> str:
        return account.db.value(f"SELECT part {own} AND number = ?", account.user_id, upload, number) or ""

    return LazyParts(count, read)


@step(effect=Effect.WRITE, bulk=True)
def discard_upload(account: Account, upload: UploadId) -> None:
    _require_an_owner(account)
    if account.db.execute("DELETE FROM uploads WHERE user_id = ? AND uid = ?", account.user_id, upload):
        account.db.give_back_space()


def _require_an_owner(account: Account) -> None:
    """Of any organization. The import itself asks for the board's."""
    if all(org["role"] != "owner" for org in access.organizations(account)):
        raise Refusal("FORBIDDEN", "An import takes an owner of the organization.")
