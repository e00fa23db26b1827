"""What a webhook needs to know and its event does not say: who has write access, and what the target fails.

A team server has no token for GitHub, so it goes by what syncs and earlier events have told the board.
"""

from __future__ import annotations

from collections.abc import Collection

from board_mcp.board.transaction import Board
from board_mcp.toolkit.system import clock

_TRUSTED, _FAILING = "github_trusted", "github_failing"
_MOST_FAILING = 300


def note_trusted(board: Board, repository: str, logins: Collection[str]) -> None:
    known: dict[str, int] = board.setting(_TRUSTED) or {}
    names = [f"{repository} {login}".lower() for login in logins]
    if any(board.now - known.get(name, 0) > clock.HOUR for name in names):
        recent = {name: at for name, at in known.items() if board.now - at < clock.DAY}
        board.set_setting(_TRUSTED, {**recent, **dict.fromkeys(names, board.now)})


def was_trusted_today(board: Board, repository: str, login: str) -> bool:
    known: dict[str, int] = board.setting(_TRUSTED) or {}
    return board.now - known.get(f"{repository} {login}".lower(), 0) < clock.DAY


def note_targets_check(board: Board, repository: str, branch: str, check: str, has_failed: bool) -> None:
    known: list[list[str]] = board.setting(_FAILING) or []
    name = [repository.lower(), branch, check]
    now = [other for other in known if other != name]
    if has_failed:
        now.append(name)
    if now != known:
        board.set_setting(_FAILING, now[-_MOST_FAILING:])


def target_fails(board: Board, repository: str, branch: str, check: str) -> bool:
    return [repository.lower(), branch, check] in (board.setting(_FAILING) or [])
