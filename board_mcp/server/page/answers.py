"""The answers to writes, kept so that a request which comes again does not write again."""

from __future__ import annotations

import base64
import hashlib
import threading
from collections.abc import Callable
from typing import Any

from board_mcp.toolkit.system.jsontext import parse, to_bytes

_MOST_REMEMBERED = 1000


def _masked(content: bytes, request_id: str) -> bytes:
    """An answer may hold a new key. The store has only the hash of the request's random id, so it cannot read it."""
    mask = hashlib.shake_256(f"answer {request_id}".encode(errors="replace")).digest(len(content))
    return (int.from_bytes(content, "big") ^ int.from_bytes(mask, "big")).to_bytes(len(content), "big")


def sealed(answer: object, request_id: str) -> str:
    return base64.b64encode(_masked(to_bytes(answer), request_id)).decode()


def unsealed(kept: str, request_id: str) -> Any:
    return parse(_masked(base64.b64decode(kept), request_id).decode())


class AnswersInMemory:
    """For the local page, whose sessions end with its process."""

    def __init__(self) -> None:
        self._answers: dict[str, Any] = {}
        self._writing = threading.Lock()

    def once(self, request_id: str, write: Callable[[], Any]) -> Any:
        with self._writing:
            if request_id not in self._answers:
                self._answers[request_id] = write()
            if len(self._answers) > _MOST_REMEMBERED:
                del self._answers[next(iter(self._answers))]
            return self._answers[request_id]
