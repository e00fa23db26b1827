"""Landings and reverts that the local page has begun. Each outlasts its request, and the page asks how it stands."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable
from typing import Literal, TypedDict

from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.system.files import random_id


class TaskResult(TypedDict):
    card: str
    text: str
    hasFailed: bool


class TaskView(TypedDict):
    id: str
    board: str
    kind: Literal["landing", "revert"]
    cards: list[str]
    step: str
    results: list[TaskResult] | None  # once it has ended


class Tasks:
    """An ended one stays until the person has dismissed it."""

    def __init__(self) -> None:
        self._tasks: dict[str, TaskView] = {}

    def of_board(self, board: str) -> list[TaskView]:
        return [task for task in list(self._tasks.values()) if task["board"] == board]

    def dismiss(self, task_id: str) -> None:
        self._tasks.pop(task_id, None)

    def begin(
        self,
        board: str,
        kind: Literal["landing", "revert"],
        cards: list[str],
        work: Callable[[], list[TaskResult]],
    ) -> None:
        for earlier in self.of_board(board):
            if earlier["cards"] == cards and earlier["results"] is not None:
                self.dismiss(earlier["id"])
            elif earlier["cards"] == cards and earlier["kind"] == kind:  # the answer was lost
                return
        task: TaskView = {
            "id": random_id(12),
            "board": board,
            "kind": kind,
            "cards": cards,
            "step": "",
            "results": None,
        }
        self._tasks[task["id"]] = task
        threading.Thread(target=_see_through, args=(task, work), daemon=True).start()


def _see_through(task: TaskView, work: Callable[[], list[TaskResult]]) -> None:
    def note_step(done: float, total: float | None, step: str | None) -> None:
        task["step"] = step or ""

    try:
        with Call("web", note_step):
            task["results"] = work()
        return
    except Refusal as refusal:
        problem = refusal.message
    except OSError as error:
        problem = from_os_error(error).message
    except Exception:  # the page would wait for ever
        traceback.print_exc()
        problem = "Internal fault. The terminal of `web` has more."
    task["results"] = [{"card": ", ".join(task["cards"]), "text": problem, "hasFailed": True}]
