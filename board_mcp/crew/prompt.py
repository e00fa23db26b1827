"""What an agent is told when it starts."""

from __future__ import annotations

from board_mcp.board.claims.briefing import Briefing
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.answers import fitted, pruned
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.checkout.git import ask_git, text_of

GO_ON = "You were paused by a usage limit, which has passed. Go on with your card where you were."
_MOST_BYTES = 30_000
_DONE_BY_THE_RUN = ("toComplete", "setup", "resumed", "takenFrom", "workIsAt")
_TASK = """\
Do the card {key}. You work unattended, in the card's own git worktree, which is the current folder. The card is \
claimed for you and the worktree is set up.

1. Do what the briefing below asks.
2. Call the board's tool `validate`{running}
3. {finish} Then end your turn.

Leave git to the board: do not commit, merge or switch branches. Take no other card. If you cannot decide something, \
or cannot make the checks pass honestly, call `ask_user` (through `call_write`, if your client does not list it) \
and end your turn: you are started again with the answer. \
Without the board's tools, run them as `{program} call TOOL --card {key} --ARGUMENT VALUE`.
"""
_IN_THE_TERMINAL = ", and run each line that it returns in your terminal, alone and unchanged."
_BY_THE_SERVER = " with `run: true`, which runs the checks. Repeat it after each edit, until they pass."
_COMPLETE = "Call `complete_card` with your report, ticking each criterion."
_SUBMIT = "Call `commit_card`, again with its `plan`, and then `submit_work` with your report, ticking each criterion."


def prompt_for(briefing: Briefing, failure: str, last_words: str, terms: Terms) -> str:
    """`failure` says why the attempt before this one ended, if it did so without completing."""
    finish = _SUBMIT if terms.submits else _COMPLETE
    running = _IN_THE_TERMINAL if terms.client.runs_lines else _BY_THE_SERVER
    parts = [
        _TASK.format(key=briefing["card"]["key"], running=running, finish=finish, program=command_line())
    ]
    if briefing.get("sentBack"):
        parts.append("This card was sent back. `sentBack` says why: mend that first.\n")
    if failure:
        status = text_of(ask_git(briefing["worktree"], "status", "--short") or b"")[:2000]
        parts.append(f"The agent before you did not complete it: it {failure}. Go on from what it left.")
        parts.append(f"Uncommitted here:\n{status}" if status else "Nothing is uncommitted here.\n")
        parts += [f"The end of its transcript:\n{last_words[-2000:]}"] if last_words else []
    shown = pruned({name: value for name, value in briefing.items() if name not in _DONE_BY_THE_RUN})
    parts.append(f"Briefing:\n{compact(fitted(shown, _MOST_BYTES, 'get_card gives the rest.'))}\n")
    return "\n".join(parts)
