"""The order in which open cards can be worked: waves, the critical path, and a graph of both."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from typing import Annotated, TypedDict, cast

from board_mcp.board.cards.card import load_cards
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.claims import overlap
from board_mcp.board.links.chains import Graph, Node, Wave
from board_mcp.board.links.relations import plain
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Effect, Limit, Name, tool
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import shorten

_FIELDS = ("key", "title", "column", "points", "blocked", "files", "repository")
_MOST_ON_PATH = 60
_MOST_BEFORE = 10


class CardInWave(TypedDict, total=False):
    key: str
    title: str
    column: str
    points: float
    blocked: str
    after: list[str]
    overlaps: list[str]
    outside: bool


class WaveView(TypedDict):
    count: int
    cards: list[CardInWave]


class CriticalPath(TypedDict):
    length: int
    points: float | None
    cards: list[str]


class WorkPlan(TypedDict, total=False):
    total: int
    waveCount: int
    criticalPath: CriticalPath
    waves: list[WaveView]
    mermaid: str | None
    more: str | None


@tool(toolset="planning", effect=Effect.READ, keep=("waves",), sought_as="dependency graph roadmap order")
def get_plan(
    board: Board,
    epic: Name = "",
    sprint: Name = "",
    label: Annotated[Name, RARE] = "",
    mermaid: bool = False,
    limit: Annotated[int, Limit(500, 1), "Cards to show", RARE] = 40,
) -> WorkPlan:
    """Open cards as waves that can run in parallel, and the critical path.

    The path is the longest chain by points if most cards have them (the others count as 1), else by cards.
    What the chosen cards wait for is included and marked `outside`. `after` leaves out what is implied.
    `overlaps` names cards of the same wave that share `files`.
    """
    scope = {"epic": epic, "sprint": sprint, "label": label}
    graph = Graph(board, Selection(board, {"open": True, **scope}) if any(scope.values()) else None, limit)
    waves, path = graph.waves(), graph.critical_path()
    summary: WorkPlan = {
        "total": graph.total,
        "waveCount": len(waves),
        "criticalPath": {
            "length": len(path),
            "points": plain(path[-1].length) if graph.by_points else None,
            "cards": [board.key(node.id) for node in path[:_MOST_ON_PATH]],
        },
    }
    budget = current_call().budget
    # The critical path first, then the most urgent card of each wave in turn.
    turns = zip_longest(*(wave.nodes for wave in waves[:limit]))
    in_turn = filter(None, chain(path[: limit // 2], chain.from_iterable(turns)))
    wanted = list(dict.fromkeys(islice(in_turn, limit + limit // 2)))[:limit]
    while True:
        listed = _listed(board, graph, waves, set(wanted), {node.id for node in path})
        answer: WorkPlan = {
            **summary,
            "waves": listed,
            "mermaid": _mermaid(listed, (board.key(node.id) for node in path)) if mermaid else None,
            "more": "Raise `limit`, or narrow by epic, sprint or label."
            if len(wanted) < graph.total
            else None,
        }
        if not budget or len(wanted) <= 1 or len(to_bytes(answer)) <= budget:
            return answer
        wanted = wanted[: len(wanted) * 2 // 3]


def _listed(
    board: Board, graph: Graph, waves: list[Wave], wanted: set[Node], critical: set[int]
) -> list[WaveView]:
    most_before = _MOST_BEFORE if current_call().budget else None
    ids = [node.id for node in wanted]
    row_of = dict(zip(ids, describe_all(board, load_cards(board, ids), _FIELDS)))
    listed: list[WaveView] = []
    for wave in waves[: max((node.wave for node in wanted), default=0)]:
        nodes = [node for node in wave.nodes if node in wanted]
        rows = [row_of[node.id] for node in nodes]
        places = [(row["key"], row.pop("repository", None), row.pop("files", None)) for row in rows]
        with_files = [place for place in places if place[2]]
        cards = cast("list[CardInWave]", rows)
        for node, row, (key, repository, files) in zip(nodes, cards, places):
            row["title"] = shorten(row["title"], 100)
            sharing = (
                other
                for other, place, theirs in with_files
                if files
                and other != key
                and overlap.same_repository(repository, place)
                and overlap.shared(files, theirs or ())
            )
            before = node.before()
            kept = set(sorted(before, key=lambda other: other not in critical)[:most_before])
            if kept:
                row["after"] = [board.key(other) for other in before if other in kept]
            if overlaps := list(islice(sharing, 5)):
                row["overlaps"] = overlaps
            if node.id in graph.outside:
                row["outside"] = True
        listed.append({"count": wave.size, "cards": cards})
    return listed


def _mermaid(waves: list[WaveView], critical: Iterable[str]) -> str:
    cards = [card for wave in waves for card in wave["cards"]]
    nodes = {card["key"]: "c" + card["key"].rpartition("-")[2] for card in cards}
    lines = ["flowchart LR"]
    for card in cards:
        # Every sign becomes an entity, so a title cannot end its label or add a directive.
        title = re.sub(
            r"[^\w ]", lambda sign: f"#{ord(sign[0])};", shorten(" ".join(card["title"].split()), 40)
        )
        lines.append(f'  {nodes[card["key"]]}["{card["key"]} {title}"]')
    lines += [
        f"  {nodes[key]} --> {nodes[c['key']]}" for c in cards for key in c.get("after", ()) if key in nodes
    ]
    if bold := [nodes[key] for key in critical if key in nodes]:
        lines += ["  classDef critical stroke-width:4px", f"  class {','.join(bold)} critical"]
    return "\n".join(lines)
