"""Backlog.md and Task Master, on boards of the same cards as ours.

Install them with `npm install --ignore-scripts backlog.md task-master-ai` and give that folder as --peers.
"""

import json
import random
import subprocess
from contextlib import suppress
from typing import ClassVar

from tests.benchmarks.seeding import new_card
from tests.support.agents import ServerProcess
from tests.support.repos import Repo

_QUIET = {"DO_NOT_TRACK": "1", "TASKMASTER_SKIP_AUTO_UPDATE": "1", "TASK_MASTER_TOOLS": "all"}


class PeerProcess(ServerProcess):
    def receive(self, seconds=300):
        """Peers also send log messages, requests of their own, and lines that are not JSON."""
        while True:
            with suppress(ValueError):
                message = super().receive(seconds)
                if "method" not in message:
                    return message
                if "id" in message:
                    roots = {"roots": [{"uri": self.folder.root.as_uri()}]}
                    self.send({"jsonrpc": "2.0", "id": message["id"], "result": roots})

    def text(self, tool, arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)["result"]
        assert not result.get("isError"), result
        return "".join(block["text"] for block in result["content"])


def _cards(count):
    """Numbered, with three in five finished and three in ten depending on the one before."""
    chance = random.Random(count)
    for number in range(1, count + 1):
        needs = [number - 1] if number > 1 and chance.random() < 0.3 else []
        card = {**new_card(chance), "needs": needs, "done": chance.random() < 0.6}
        yield number, {**card, "priority": card["priority"].replace("urgent", "high")}


class BacklogMd:
    name = "Backlog.md"
    calls: ClassVar = {
        "get": lambda number, card, word: ("task_view", {"id": f"TASK-{number}"}),
        "create": lambda number, card, word: (
            "task_create",
            {"title": card["title"], "description": card["description"]},
        ),
        "update": lambda number, card, word: ("task_edit", {"id": f"TASK-{number}", "title": card["title"]}),
        "list": lambda number, card, word: ("task_list", {}),
        "search": lambda number, card, word: ("task_search", {"query": word}),
        "next": lambda number, card, word: ("task_list", {"status": "To Do", "ready": True, "limit": 1}),
    }

    def __init__(self, installed, folder, cards):
        self.repo = Repo.with_tests(folder)
        self._program = str(next(installed.glob("node_modules/backlog.md-*/backlog")))
        options = "--defaults --integration-mode none --include-remote false --auto-open-browser false"
        subprocess.run(
            [self._program, "init", "B", *options.split()], cwd=folder, check=True, capture_output=True
        )
        for number, card in _cards(cards):
            front = {
                "id": f"TASK-{number}",
                "title": card["title"],
                "status": "Done" if card["done"] else "To Do",
                "created_date": "2026-06-01 12:00",
                "labels": card["labels"],
                "dependencies": [f"TASK-{needed}" for needed in card["needs"]],
                "priority": card["priority"],
            }
            head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items())
            body = (
                f"<!-- SECTION:DESCRIPTION:BEGIN -->\n{card['description']}\n<!-- SECTION:DESCRIPTION:END -->"
            )
            self.repo.write(
                f"backlog/tasks/task-{number} - card.md", f"---\n{head}---\n\n## Description\n\n{body}\n"
            )

    def start(self):
        return PeerProcess([self._program, "mcp", "start"], self.repo, env=_QUIET)

    def call(self, server, name, *inputs):
        return server.text(*self.calls[name](*inputs))


class TaskMaster:
    name = "Task Master"
    calls: ClassVar = {
        "get": lambda number, card, word: ("get_task", {"id": str(number)}),
        "create": lambda number, card, word: (
            "add_task",
            {"title": card["title"], "description": card["description"]},
        ),
        "update": lambda number, card, word: ("set_task_status", {"id": str(number), "status": "review"}),
        "list": lambda number, card, word: ("get_tasks", {}),
        "next": lambda number, card, word: ("next_task", {}),
    }

    def __init__(self, installed, folder, cards):
        self._script = str(installed / "node_modules/task-master-ai/dist/mcp-server.js")
        tasks = [
            {
                **{field: card[field] for field in ("title", "description", "priority")},
                "id": number,
                "details": "",
                "testStrategy": "",
                "subtasks": [],
                "status": "done" if card["done"] else "pending",
                "dependencies": card["needs"],
            }
            for number, card in _cards(cards)
        ]
        self.repo = Repo.with_tests(folder)
        self.repo.write(".taskmaster/config.json", json.dumps({"global": {"anonymousTelemetry": False}}))
        self.repo.write(
            ".taskmaster/tasks/tasks.json", json.dumps({"master": {"tasks": tasks, "metadata": {}}})
        )

    def start(self):
        return PeerProcess(["sh", "-c", 'exec node "$0" 2>/dev/null', self._script], self.repo, env=_QUIET)

    def call(self, server, name, *inputs):
        tool, arguments = self.calls[name](*inputs)
        return server.text(tool, {**arguments, "projectRoot": str(self.repo)})
