"""A slow call that a known client's server hands to the `run` that started the agent.

A client ends its server with the agent's turn, and hides variables from it. So `run` makes the call: it has the
environment of the set-up and the landing, and goes on when the agent has ended its turn. Requests and answers are files
in the state folder, where a sandboxed agent cannot write. Whoever tells an answer removes it.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from contextlib import suppress
from typing import TypedDict, cast

from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import replace_file
from board_mcp.toolkit.system.jsontext import to_bytes

USUAL_WAIT = 45  # seconds; under the shortest limit that a client puts on a call
_END_YOUR_TURN = (
    "This goes on without you. Edit nothing, do not call again, and end your turn now."
    " You are started again if anything is left to do."
)


class Errand(TypedDict):
    tool: str
    arguments: Json


class Errands:
    """Those of one lease, which are carried out in the order of their names."""

    def __init__(self, home: str, session: str) -> None:
        self._folder = os.path.join(home, "errands", session)

    def send(self, errand: Errand) -> Json:
        """For the agent's server: the call's answer or, if that takes too long, what the agent should do."""
        waiting = self.unanswered()
        if waiting and self.request(waiting[-1]) == errand:
            name = waiting[-1]
        else:
            name = str(time.time_ns())
            replace_file(self._path(name, "request"), to_bytes(errand))
        call, began = current_call(), time.monotonic()
        reported = 0
        while (answer := self._read(name, "answer")) is None:
            waited = time.monotonic() - began
            if call.cancelled or waited >= errand["arguments"].get("wait", USUAL_WAIT):
                return {"status": "running", "next": _END_YOUR_TURN}
            if int(waited / 5) > reported:
                reported += 1
                call.report_step(f"{errand['tool']} is running")
            time.sleep(0.02)
        self._forget(up_to=name)
        if answer.pop("ok", True) is False:
            raise Refusal(answer.pop("code"), answer.pop("message"), **answer)
        return answer

    def are_untold(self) -> bool:
        return bool(self._names("request"))

    def unanswered(self) -> list[str]:
        answered = self._names("answer")  # read first: a request goes before its answer does
        return [name for name in self._names("request") if name not in answered]

    def request(self, name: str) -> Errand | None:
        return cast("Errand | None", self._read(name, "request"))

    def answer(self, name: str, answer: Json) -> None:
        replace_file(self._path(name, "answer"), to_bytes(answer))

    def take_untold(self) -> list[tuple[Errand, Json]]:
        """The answers that came after their calls had returned."""
        pairs = [(self.request(name), self._read(name, "answer")) for name in self._names("answer")]
        self.clear()
        return [(errand, answer) for errand, answer in pairs if errand and answer]

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _forget(self, up_to: str) -> None:
        for kind in ("request", "answer"):  # in this order, so that none looks unanswered
            for name in self._names(kind):
                if name <= up_to:
                    with suppress(FileNotFoundError):
                        os.unlink(self._path(name, kind))

    def _names(self, kind: str) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(name.partition(".")[0] for name in os.listdir(self._folder) if name.endswith(kind))
        return []

    def _path(self, name: str, kind: str) -> str:
        return os.path.join(self._folder, f"{name}.{kind}")

    def _read(self, name: str, kind: str) -> Json | None:
        with suppress(FileNotFoundError), open(self._path(name, kind), "rb") as file:
            return cast(Json, json.load(file))
        return None
