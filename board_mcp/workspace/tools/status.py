"""Where things stand, in one short answer."""

from __future__ import annotations

from typing import Annotated, cast

from board_mcp.board.claims.my_work import cards_in_progress
from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import RARE, Effect, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, shorten
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.git.mode import ApprovalOutlook, approval_outlook
from board_mcp.workspace.install.releases import latest_known
from board_mcp.workspace.tools.links import Standing, standing
from board_mcp.workspace.workspace import CONFIG_FILE, CONFIG_KEYS, Folder, Workspace

_STEPS_SHOWN = 5


class GateStatus(ApprovalOutlook, total=False):
    ready: bool
    author: str
    checks: list[str] | str
    moreChecks: int | None


class BoardStatus(Standing, total=False):
    version: str
    latest: str
    latestCheckedAt: str
    gate: GateStatus | None
    warnings: list[str]


@tool(toolset="core", effect=Effect.READ)
def board_status(workspace: Workspace, cwd: Annotated[Folder, RARE] = "") -> BoardStatus:
    """Who you are, which board this is, whether its gate is ready, and any warnings."""
    here = workspace.at(cwd)
    status = standing(here)
    warnings = [status.pop("problem")] if "problem" in status else _stalled_cards(here)
    gate = _gate(here, warnings) if here.is_project else None
    if unknown := [key for key in here.config if key not in CONFIG_KEYS and key != "$schema"]:
        warnings.append(
            f"{CONFIG_FILE} has unknown keys {excerpt(unknown)}; it takes {', '.join(CONFIG_KEYS)}."
        )
    release = {"version": manifest.version(), **latest_known(here.machine)}
    return cast(BoardStatus, {**release, **status, "gate": gate, "warnings": warnings})


def _stalled_cards(workspace: Workspace) -> list[str]:
    claims = workspace.tracker.run(cards_in_progress, machine=workspace.machine.id())
    keys = [claim["key"] for claim in claims if claim["stalled"]]
    return (
        [f"Stalled: {', '.join(keys[:10])}. get_next_task resumes yours; claim_card takes any."]
        if keys
        else []
    )


def _gate(workspace: Workspace, warnings: list[str]) -> GateStatus:
    try:
        profile = profiles.current_profile(workspace)
        outlook = approval_outlook(workspace, profiles.steps_for(profile, workspace.checkout.root))
    except Refusal as refusal:
        warnings.append(shorten(refusal.message, 300))
        return {"ready": False}
    if profile is None:
        warnings.append("No checks are set up or detected: call setup_validation.")
        return {"ready": False}
    if profile["author"] == "agent":
        warnings.append(
            "An agent wrote this gate. The user should look at it, and confirm it with `validation setup`."
        )
    warnings += profiles.missing_notice(workspace, profile)
    lines = profiles.lines_of(profiles.as_run_in(workspace.checkout.root, profile))
    return {
        "ready": True,
        "author": profile["author"],
        "checks": [shorten(line, 80) for line in lines[:_STEPS_SHOWN]] or "no checks",
        "moreChecks": len(lines[_STEPS_SHOWN:]) or None,
        **outlook,
    }
