"""`draft`: one agent that can only read writes a plan, and a person imports it."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from board_mcp.board.reports.prompts import HOW_TO_SPLIT
from board_mcp.cli.commands.board.transfer import bring_in, report_lines
from board_mcp.cli.commands.crew import limits
from board_mcp.cli.commands.crew.choosing import CLIENT_ARG, chosen_agents
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.crew.reading_agent import ask_reading_agent
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.files import replacing
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import fold, shorten
from board_mcp.workspace.plans.ticks import tasks_in

_MOST_NOTES = 100_000  # bytes; some clients take their prompt as one argument
_PROMPT = """\
Write a plan for the work below. Read this repository first. You can change nothing in it.
{how_to_split}
Where the work lists what not to build, keep that as a note, and make no card of it.
Your last message is the plan and nothing else, in exactly this form. Every card has [P], so that only \
"Depends on" orders them; leave that line out where there is nothing to wait for.

# A title

What all cards need to know: the goal, the decisions, and what is out of scope.

- [ ] T1 [P] A card's title
  What to do and why, in a few sentences.
  - Files: src/one.py, tests/test_one.py
  - A criterion that can be checked
  - Another criterion
- [ ] T2 [P] Another card's title
  What to do and why.
  - Files: src/two.py, tests/test_two.py
  - Depends on: T1
  - A criterion

The work:
{work}
"""
_REVISE = "\nThe plan so far:\n{plan}\nChange it as follows, and give all of it again, with its ids kept:\n{changes}\n"
_ASK = "Type yes to import it, edit to open it, no to leave it, or what the agent should change:"


@command(
    "draft",
    "feature*",
    options={
        "feature": text("What to build"),
        "from": text("A file with notes, or with a plan in prose"),
        "output": text("The file to write; default: plans/TITLE.md"),
        "client": text("As for `run`; default: the one that is installed"),
        "clientArg": CLIENT_ARG,
        **{name: limits.OPTIONS[name] for name in ("cardTimeout", "silence", "maxCost", "maxTokens")},
    },
    trailing="command",
)
def draft(console: Console, arguments: Json) -> None:
    """Have an agent read the repository and write a plan. You see its waves, can edit it or ask for changes, and
    import it with a yes. For another agent than a known client, put its command after `--`."""
    here = console.workspace(writing=True)
    here.require_git()
    if lease := here.machine.presence.lease():
        raise Refusal(
            "FORBIDDEN", f"This is the worktree of {lease['card']}, whose agent cannot start another."
        )
    work, root = _work(arguments), here.checkout.root
    drafter = _Drafter(console, arguments, root, _PROMPT.format(how_to_split=HOW_TO_SPLIT, work=work))
    file = _file_for(arguments, root)
    drafter.get_consent(file)
    plan = drafter.ask("")
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as new:
        new.write(plan)
    while True:
        is_readable = _show(console, file)
        answer = console.ask(f"\nThe plan is in {file}\n{_ASK}")
        if fold(answer) in ("", "no", "n"):
            console.note(f"Nothing was imported. Later: {command_line('import', str(file))}")
            return
        if fold(answer) in ("yes", "y"):
            if is_readable:
                console.show(bring_in(console, {"path": str(file)}), report_lines)
                return
        elif fold(answer) in ("edit", "e"):
            _edit(console, file)
        else:
            _revise(console, drafter, file, answer)


def _work(arguments: Json) -> str:
    feature, notes = arguments.get("feature", "").strip(), ""
    if "from" in arguments:
        path = Path(os.path.expanduser(arguments["from"]))
        if not path.is_file():
            raise Refusal("FILE_NOT_FOUND", f"There is no file {path}.", field="from")
        if path.stat().st_size > _MOST_NOTES:
            raise invalid(
                "from", f"has more than {_MOST_NOTES:,} bytes. Say what to build, and name the file there"
            )
        notes = path.read_text("utf-8-sig", errors="replace").replace("\0", "").strip()
    if not feature and not notes:
        raise Refusal("USAGE", "Say what to build, or give a file that says it with `from`.")
    return "\n\n".join(filter(None, (feature, notes)))


def _file_for(arguments: Json, root: str) -> Path:
    if "output" in arguments:
        file = Path(os.path.expanduser(arguments["output"])).absolute()
        if file.suffix.lower() != ".md":
            raise invalid("output", "must end in .md")
        if os.path.lexists(file):
            raise invalid("output", "is there already, and a draft replaces nothing")
        return file
    title = arguments.get("feature", "").strip() or Path(arguments["from"]).stem
    name = "-".join(re.findall(r"[^\W_]+", fold(title))[:6])[:60] or "plan"
    file, number = Path(root, "plans", f"{name}.md"), 1
    while os.path.lexists(file):
        number += 1
        file = file.with_name(f"{name}-{number}.md")
    return file


class _Drafter:
    def __init__(self, console: Console, arguments: Json, root: str, prompt: str) -> None:
        self._console, self._root, self._prompt = console, root, prompt
        self._limits = limits.limits_from(arguments)
        self._agent, *others = chosen_agents(console, arguments)
        if others:
            raise invalid("client", "takes one client here")
        if self._limits.cost and not self._agent.client.reports_cost:
            raise invalid(
                "maxCost", f"cannot be kept, since {self._agent.name} reports no cost. Use `maxTokens`"
            )
        self._agent.require_program()

    def get_consent(self, file: Path) -> None:
        agent = self._agent
        if not sys.stdin.isatty():
            raise Refusal("TERMINAL_REQUIRED", "A draft needs a person at a terminal; --yes is not enough.")
        powers = (
            "It can edit nothing and run nothing."
            if agent.client.is_known
            else f"{agent.powers_described()}."
        )
        question = (
            f"This starts {agent.as_typed()} to read {self._root}. {powers} Its plan is written to {file}."
        )
        self._console.confirm(question, in_person=True)
        audit(self._console.settings.home, "draft", agent=agent.as_typed(), folder=self._root)
        agent.require_start(self._root)

    def ask(self, more: str) -> str:
        """An answer that is no plan gets one more try."""
        said = self._turn(more)
        if not _has_tasks(said):
            said = self._turn(
                f"{more}\nYour last answer held no card in the form above:\n{shorten(said, 2000)}\n"
            )
        if not _has_tasks(said):
            raise Refusal("AGENT_FAILED", f"{self._agent.name} gave no plan. It said: {shorten(said, 2000)}")
        return _plan_in(said)

    def _turn(self, more: str) -> str:
        """The limits of cost and tokens are for all turns together."""
        cost, tokens = self._limits.cost, self._limits.tokens
        if (cost is not None and cost <= 0) or (tokens is not None and tokens <= 0):
            raise Refusal("AGENT_FAILED", f"{self._agent.name} has used what it was allowed.")
        self._console.note(f"{self._agent.name} is reading and writing the plan.")
        reply = ask_reading_agent(self._agent, self._prompt + more, self._root, self._limits)
        self._limits = self._limits._replace(
            cost=cost and cost - (reply.output.cost or 0),
            tokens=tokens and tokens - sum(reply.output.token_totals() or ()),
        )
        return reply.text


def _plan_in(said: str) -> str:
    """Without the words and the fence that a model puts around it."""
    fenced = re.search(r"(?ms)^(`{3,})(?:markdown|md)?\n(# .*)^\1\s*$", said)
    title = re.search(r"(?m)^# ", said)
    if fenced and title and fenced.start(2) == title.start():
        return fenced[2]
    return said[title.start() if title else 0 :].strip() + "\n"


def _has_tasks(said: str) -> bool:
    return any(task.box for task in tasks_in(_plan_in(said)))


def _show(console: Console, file: Path) -> bool:
    """Whether it can be imported."""
    try:
        console.show(bring_in(console, {"path": str(file), "dryRun": True}), report_lines)
    except Refusal as refusal:
        console.note(refusal.message)
        return False
    return True


def _edit(console: Console, file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if editor:
        subprocess.run(f"{editor} {shlex.quote(str(file))}", shell=True, check=False)
    else:
        console.ask(f"EDITOR is not set. Edit {file}, and then press Enter.")


def _revise(console: Console, drafter: _Drafter, file: Path, changes: str) -> None:
    """From the file, so that the person's own edits stay."""
    before = file.read_text("utf-8-sig", errors="replace")
    try:
        plan = drafter.ask(_REVISE.format(plan=before, changes=changes))
    except Refusal as refusal:
        console.note(f"{refusal.message} The plan stays as it was.")
        return
    if file.read_text("utf-8-sig", errors="replace") != before:
        console.note(f"You have edited the file meanwhile, so it stays as it is. The agent wrote:\n\n{plan}")
        return
    with replacing(str(file)) as written:
        written.write(plan.encode())
