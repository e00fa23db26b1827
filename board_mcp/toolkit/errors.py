"""The one kind of expected failure."""

from __future__ import annotations

import errno

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Refusal(Exception):
    """A request that cannot be met, with a stable code and whatever helps the caller go on."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def answer(self) -> dict[str, Any]:
        return {"ok": False, "code": self.code, "message": self.message, **self.details}


def invalid(field: str, problem: str, **details: Any) -> Refusal:
    return Refusal("INVALID_ARGUMENT", f"{field} {problem}.", field=field, **details)


def from_os_error(error: OSError) -> Refusal:
    where = f"{error.filename}: " if error.filename else ""
    code = "DISK_FULL" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "FILE_UNAVAILABLE"
    return Refusal(
        code, f"{where}{error.strerror or error}. Mend that, or move the state folder with --home."
    )
