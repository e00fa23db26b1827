"""Running the gate's checks in this process, which is quicker than its lines."""

import json

from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.gate.runner import run_step
from board_mcp.workspace.gate.running import run_check
from board_mcp.workspace.gate.tickets import Ticket


def configure(repo, validate):
    return repo.write("board-mcp.config.json", json.dumps({"validate": validate}))


def check_in(folder, *words, clones=()):
    return run_check(words, str(folder), ServerExecutor(), {"clones": clones})


def run_gate(agent, card):
    """The result of the last step that ran."""
    issued, result = agent("validate", card=card), None
    for words in Ticket(issued["ticket"]).terms["steps"]:
        result = run_step(issued["ticket"], words, issued["cwd"], ServerExecutor())
        if result.status:
            break
    return result
