"""Under `--submit`, a card is done once a person has merged its pull request, which only GitHub knows."""

from __future__ import annotations

from board_mcp.connectors.github.syncing import github_sync_repo
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.workspace import Workspace

SYNCED_EVERY = 60  # seconds


def sync_pull_requests(main: Workspace) -> list[str]:
    """Returns what to tell. Trouble with GitHub stops no run."""
    try:
        synced = github_sync_repo(main)
    except Refusal as refusal:
        synced = {"cards": [], "unreadable": [refusal.message]}
    moved = [
        f"Pull request #{card['pullRequest']}: {card['key']} is in {card['column']}. {card.get('reason') or ''}".strip()
        for card in synced["cards"]
    ]
    return [*moved, *(f"Pull requests were not synced. {problem}" for problem in synced["unreadable"])]
