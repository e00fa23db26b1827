"""Whether two cards' `files` could name the same file, so that agents in parallel keep out of each other's way."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from board_mcp.board.cards.card import load_bodies, load_cards
from board_mcp.board.claims.claim import Claim, select_claims
from board_mcp.board.transaction import Board
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt

# Brackets are no wildcard: web frameworks put them in file names.
_WILDCARD = re.compile(r"[*?]")
_CHOICES = re.compile(r"\{[^{}]*\}")


def tidy_patterns(patterns: Iterable[str]) -> list[str]:
    tidy = [posixpath.normpath(pattern.strip().replace("\\", "/")) for pattern in patterns]
    for pattern in tidy:
        if pattern.startswith(("/", "~/")) or pattern.split("/")[0] == "..":
            raise invalid("files", f"takes paths from the repository's root, not {excerpt(pattern)}")
    return list(dict.fromkeys(tidy))


@lru_cache(4096)
def _parts(pattern: str) -> tuple[list[str], str]:
    """Its names, and the text with which every path that it matches begins."""
    parts = _CHOICES.sub("*", pattern).split("/")
    if pattern == ".":
        parts = ["**"]
    elif len(parts) == 1 and _WILDCARD.search(parts[0]):
        parts.insert(0, "**")  # as in .gitignore, `*.py` means in any folder
    return parts, _WILDCARD.split("/".join(parts))[0]


def _names_meet(first: str, second: str) -> bool:
    ours, theirs = _WILDCARD.split(first), _WILDCARD.split(second)
    if len(ours) == len(theirs) == 1:
        return first == second
    if len(ours) == 1 or len(theirs) == 1:
        name, pattern = (first, second) if len(ours) == 1 else (second, first)
        return fnmatchcase(name, pattern.replace("[", "[[]"))
    return (ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])) and (
        ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1])
    )


def patterns_meet(first: str, second: str) -> bool:
    """A path whose last name has no dot may be a folder, and then stands for all that is in it."""
    (ours, our_start), (theirs, their_start) = _parts(first), _parts(second)
    if not (our_start.startswith(their_start) or their_start.startswith(our_start)):
        return False
    if f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/"):
        return True
    places, seen = [(0, 0)], set()
    while places:
        at, other_at = place = places.pop()
        if place in seen:
            continue
        seen.add(place)
        if at == len(ours) or other_at == len(theirs):
            ended, rest = (ours, theirs[other_at:]) if at == len(ours) else (theirs, ours[at:])
            if "." not in ended[-1][1:] or all(part == "**" for part in rest):
                return True
        elif "**" in (ours[at], theirs[other_at]):
            places += [(at + 1, other_at), (at, other_at + 1)]
        elif _names_meet(ours[at], theirs[other_at]):
            places.append((at + 1, other_at + 1))
    return False


def shared(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    return [pattern for pattern in ours if any(patterns_meet(pattern, other) for other in theirs)]


class Occupied:
    """The files of the cards that agents hold now."""

    def __init__(self, board: Board) -> None:
        has_files = (
            """SELECT 1 FROM card_bodies b WHERE b.card_id = h.card_id AND b.lists LIKE '%"files":%'"""
        )
        claims = select_claims(board, f"AND EXISTS ({has_files}) ORDER BY h.card_id")
        live = {claim.card_id: claim for claim in claims if claim.is_live}
        bodies = load_bodies(board, live, descriptions=False)
        self.claimed = [
            (live[card.id], card.repository, bodies[card.id].lists.get("files", []))
            for card in load_cards(board, live)
        ]

    def clashes(
        self, card_id: int, repository: str | None, files: Sequence[str]
    ) -> list[tuple[Claim, list[str]]]:
        """Each other claim that shares files with this card, and the card's patterns that it shares."""
        return [
            (claim, patterns)
            for claim, their_repository, theirs in self.claimed
            if claim.card_id != card_id
            and same_repository(repository, their_repository)
            and (patterns := shared(files, theirs))
        ]


def same_repository(first: str | None, second: str | None) -> bool:
    return not first or not second or first == second
