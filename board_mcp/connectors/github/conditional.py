"""The answers that a token has had, so that asking again with their ETag costs none of GitHub's hourly limit."""

from __future__ import annotations

import threading
from collections import OrderedDict

from board_mcp.toolkit.system.http import Response

_MOST_BYTES = 64 * 1024 * 1024


class KeptAnswers:
    """The one that was used longest ago makes room."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, Response] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def take(self, request: str) -> Response | None:
        with self._lock:
            answer = self._answers.pop(request, None)
            if answer:
                self._bytes -= len(answer.body)
            return answer

    def keep(self, request: str, answer: Response) -> None:
        self.take(request)
        with self._lock:
            self._answers[request] = answer
            self._bytes += len(answer.body)
            while self._bytes > _MOST_BYTES:
                self._bytes -= len(self._answers.popitem(last=False)[1].body)
