"""The whole loop, played for real in a scratch repository."""

from __future__ import annotations

import os
import shlex
import tempfile
from contextlib import closing
from pathlib import Path

from board_mcp.app import App
from board_mcp.cli.cardview import board_columns
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.probe import StdioClient
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.processes import Child
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace import approvals
from board_mcp.workspace.checkout.git import run_git, text_of

_TEST = """\
import unittest

from prices import discounted


class Discount(unittest.TestCase):
    def test_a_tenth_off(self):
        self.assertEqual(discounted(200, 10), 180)
"""
_BUGGY = "def discounted(price, percent):\n    return price - percent\n"
_MENDED = "def discounted(price, percent):\n    return price - price * percent // 100\n"
_GIT_SETTINGS = """\
[user]
name = Demo
email = demo@example.com
[commit]
gpgSign = false
[core]
hooksPath = /dev/null
"""


@command("demo")
def demo(console: Console, arguments: Json) -> None:
    """Play the whole loop in a scratch repository, over real stdio, and clean up."""
    with tempfile.TemporaryDirectory(prefix="board-demo-") as scratch:
        shop = Path(scratch, "shop")
        shop.mkdir()
        (shop / "test_prices.py").write_text(_TEST)
        (shop / "prices.py").write_text(_BUGGY)
        run_git(str(shop), "init", "--quiet")
        with open(shop / ".git/config", "a") as config:
            config.write(_GIT_SETTINGS)
        for step in (
            ("symbolic-ref", "HEAD", "refs/heads/main"),
            ("add", "--all"),
            ("commit", "-qm", "Open the shop"),
        ):
            run_git(str(shop), *step)
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("BOARD_MCP_", "GIT_"))
        }
        environment.update(BOARD_MCP_HOME=f"{scratch}/state", TMPDIR=scratch)
        with StdioClient(installation.program(), str(shop), environment) as client:
            client.initialize("demo")
            play = _Play(console, client, shop, environment)
            play.loop()
    if console.as_json:
        console.show({"steps": play.steps})


class _Play:
    def __init__(
        self, console: Console, client: StdioClient, shop: Path, environment: dict[str, str]
    ) -> None:
        self._console, self._client, self._shop, self._environment = console, client, shop, environment
        self.steps: list[Json] = []

    def loop(self) -> None:
        self._say("An agent plans two cards; the second waits for the first.")
        bug = {
            "ref": "bug",
            "title": "[bug] A discount is taken as an amount",
            "criteria": ["10% off 200 is 180"],
        }
        self._call(
            "create_cards_bulk", cards=[bug, {"title": "Show the discount in the cart", "dependsOn": ["bug"]}]
        )
        self._say("It takes the next card, in a worktree of its own. No other agent can now take it.")
        briefing = self._once_approved("get_next_task", worktree=True)
        key, worktree = briefing["card"]["key"], Path(briefing["worktree"])
        self._say("It mends prices.py and calls the card done without running the checks.")
        (worktree / "prices.py").write_text(_MENDED)
        verification = {"method": "tested", "evidence": "test_prices.py:8"}
        completion = {
            "card": key,
            "report": "A discount is now a percentage.",
            "verification": verification,
            "tick": [1],
        }
        self._call("complete_card", refusal="VALIDATION_REQUIRED", **completion)
        self._say("So it asks for the checks, and runs them in its own terminal.")
        for line in self._call("validate", card=key)["commands"]:
            self._run(line, worktree)
        self._say("They passed on exactly this code, so the card is done. The next one waits for it to land.")
        self._call("complete_card", **completion)
        self._say(
            "Landing commits the work, checks it together with main, moves main and removes the worktree."
        )
        self._once_approved("call_guarded", tool="land_card", arguments={"card": key})
        log = run_git(str(self._shop), "log", "--no-show-signature", "--format=%h %s", "main")
        self._show("$ git log main", " | ".join(text_of(log).splitlines()), "")
        if not self._console.as_json:
            self._console.write(
                [[], *board_columns(self._client.call("list_columns")["columns"], self._console.width or 80)]
            )

    def _say(self, text: str) -> None:
        if not self._console.as_json:
            self._console.write([[], [(text, "bold")]])

    def _show(self, asked: str, answered: str, colour: str) -> None:
        self.steps.append({"call": asked, "answer": answered})
        if not self._console.as_json:
            self._console.write(
                [[(f"→ {shorten(asked, 300)}", "cyan")], [(f"← {shorten(answered, 300)}", colour)]]
            )

    def _once_approved(self, tool: str, /, **arguments: object) -> Json:
        request = self._call(tool, "APPROVAL_REQUIRED", **arguments)
        self._say(
            "You allow that, once or from now on. Here the demo does it for you, in its scratch state folder."
        )
        settings = Settings({"home": self._environment["BOARD_MCP_HOME"]})
        with closing(App(settings, Catalog(settings), resident=False)) as app:
            approvals.decide(app.machine, request["id"], "allowed")
        return self._call(tool, None, **arguments)

    def _call(self, tool: str, /, refusal: str | None = None, **arguments: object) -> Json:
        answer = self._client.call(tool, **arguments)
        shown = f"{answer['code']}: {answer['message']}" if "code" in answer else compact(answer)
        self._show(f"{tool}({compact(arguments)})", shown, "red" if "code" in answer else "")
        if answer.get("code") != refusal:
            raise Refusal("DEMO_FAILED", f"{tool} did not answer as expected: {shown}")
        return answer

    def _run(self, line: str, folder: Path) -> None:
        with Child(shlex.split(line), cwd=str(folder), env=self._environment) as child:
            finished = child.finish()
        self._show(
            f"$ {line}", " ".join(finished.errors.decode(errors="replace").split("\n")[-5:]).strip(), ""
        )
