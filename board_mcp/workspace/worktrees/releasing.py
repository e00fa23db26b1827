"""The workspace's half of `release_card`: the card keeps its work and its last runs, and its ticket goes."""

from __future__ import annotations

from typing import Any

from board_mcp.board.claims import tools as claim_tools
from board_mcp.board.claims.tools import Released
from board_mcp.board.code.steps import card_in_git
from board_mcp.toolkit.declare import around
from board_mcp.workspace.change.keeping import putting_aside
from board_mcp.workspace.gate.delivery import ending_ticket
from board_mcp.workspace.workspace import Workspace


@around(claim_tools.release_card)
def release_card(workspace: Workspace, **arguments: Any) -> Released:
    facts = workspace.tracker.run(card_in_git, card=arguments["card"], purpose="change")
    with ending_ticket(workspace, facts["key"]), putting_aside(workspace, facts) as work:
        return workspace.tracker.run(claim_tools.release_card, work=work, **arguments)
