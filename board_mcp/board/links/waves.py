"""The order in which open cards can be worked: waves, the critical path, and a graph of both."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from typing import Annotated

from board_mcp.board.cards.card import load_cards
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.claims import overlap
from board_mcp.board.links import readiness
from board_mcp.board.links.relations import plain
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import Row
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import shorten

_COLUMNS = "SELECT c.id, c.waiting, CASE WHEN c.type = 'epic' THEN 1 ELSE 0 END, c.points FROM cards c"
_OPEN_CHILDREN = f"SELECT parent_id, id FROM cards WHERE parent_id IN ({{among}}) AND closed = {OPEN}"
_FIELDS = ("key", "title", "column", "points", "blocked", "files", "repository")
_MOST_ON_PATH = 60
_MOST_BEFORE = 10


class _Graph:
    """The chosen cards and all that they wait for. An epic takes no time, and so is in no wave."""

    def __init__(self, board: Board, selection: Selection) -> None:
        query = f"{_COLUMNS} WHERE {selection.sql()} ORDER BY {readiness.WORK_ORDER}"
        level = board.db.tuples(query, *selection.parameters)
        self.cards: dict[int, Row] = {row[0]: row for row in level}
        self.chosen = set(self.cards)
        self.needs: dict[int, list[int]] = {}
        # A chosen epic brings in nothing by itself; one that is waited for brings its cards.
        waiting = {row[0] for row in level if row[1] and not row[2]}
        while waiting:
            edges = [
                *readiness.open_dependencies(board, waiting),
                *board.db.rows_among(_OPEN_CHILDREN, waiting),
            ]
            self.needs.update((card_id, []) for card_id in waiting)
            for edge in edges:
                self.needs[edge[0]].append(edge[1])
            needed = {edge[1] for edge in edges}
            missing = sorted(needed - self.cards.keys())
            self.cards.update(
                (r[0], r) for r in board.db.rows_among(_COLUMNS + " WHERE id IN ({among})", missing)
            )
            waiting = {card_id for card_id in needed if self.cards[card_id][1] and card_id not in self.needs}
        self.work = [card_id for card_id, row in self.cards.items() if not row[2]]
        self.by_points = 2 * sum(bool(self.cards[card_id][3]) for card_id in self.work) > len(self.work)
        self.wave = {card_id: 0 if row[2] else 1 for card_id, row in self.cards.items()}
        self.length = {
            card_id: 0 if row[2] else row[3] if self.by_points and row[3] is not None else 1
            for card_id, row in self.cards.items()
        }
        self._add_up()

    def _add_up(self) -> None:
        """Turn each card's own wave and length into those of the longest chain that ends with it."""
        unsettled = {card_id for card_id, needed in self.needs.items() if needed}
        stack = list(unsettled)
        while stack:
            card_id = stack.pop()
            if card_id in unsettled:
                needed = self.needs[card_id]
                if earlier := unsettled.intersection(needed):
                    stack += [card_id, *earlier]
                    continue
                self.wave[card_id] += max(map(self.wave.__getitem__, needed))
                self.length[card_id] += max(map(self.length.__getitem__, needed))
                unsettled.remove(card_id)

    def waves(self) -> list[list[int]]:
        waves: dict[int, list[int]] = {}
        for card_id in self.work:
            waves.setdefault(self.wave[card_id], []).append(card_id)
        return [waves[number] for number in sorted(waves)]

    def critical_path(self) -> list[int]:
        path = []
        longest = max(map(self.length.__getitem__, self.work), default=0)
        choices = [card_id for card_id in self.work if self.length[card_id] == longest]
        while choices:
            path.append(max(choices, key=lambda card_id: (self.length[card_id], self.wave[card_id])))
            choices = self.needs.get(path[-1], [])
        return [card_id for card_id in reversed(path) if not self.cards[card_id][2]]

    def before(self, card_id: int) -> list[int]:
        """The work that it waits for, the latest first, with an epic replaced by its cards."""
        seen, level = set(), self.needs.get(card_id, [])
        while level:
            seen.update(level)
            epics = (other for other in level if self.cards[other][2])
            level = list({inner for epic in epics for inner in self.needs.get(epic, ())} - seen)
        return sorted((other for other in seen if not self.cards[other][2]), key=lambda n: (-self.wave[n], n))


@tool(toolset="planning", effect=Effect.READ, keep=("waves",), sought_as="dependency graph roadmap order")
def get_plan(
    board: Board,
    epic: Name = "",
    sprint: Name = "",
    label: Annotated[Name, RARE] = "",
    mermaid: bool = False,
    limit: Annotated[int, Limit(500, 1), "Cards to show", RARE] = 40,
) -> Json:
    """Open cards as waves that can run in parallel, and the critical path.

    The path is the longest chain by points if most cards have them (the others count as 1), else by cards.
    What the chosen cards wait for is included and marked `outside`. `overlaps` names cards of the same wave
    that share `files`.
    """
    selection = Selection(board, {"open": True, "epic": epic, "sprint": sprint, "label": label})
    if not (epic or sprint or label):  # quicker read in the table's order, and then sorted
        selection.narrow("c.id BETWEEN ? AND ?", board.first_id, board.last_id, indexed=True)
    graph = _Graph(board, selection)
    waves, path = graph.waves(), graph.critical_path()
    summary = {
        "total": len(graph.work),
        "waveCount": len(waves),
        "criticalPath": {
            "length": len(path),
            "points": plain(graph.length[path[-1]]) if graph.by_points else None,
            "cards": list(map(board.key, path[:_MOST_ON_PATH])),
        },
    }
    budget = current_call().budget
    # The critical path first, then the most urgent card of each wave in turn.
    in_turn = filter(None, chain(path[: limit // 2], chain.from_iterable(zip_longest(*waves[:limit]))))
    wanted = list(dict.fromkeys(islice(in_turn, limit + limit // 2)))[:limit]
    while True:
        listed = _listed(board, graph, waves, set(wanted), set(path))
        answer = {
            **summary,
            "waves": listed,
            "mermaid": _mermaid(listed, map(board.key, path)) if mermaid else None,
            "more": "Raise `limit`, or narrow by epic, sprint or label."
            if len(wanted) < len(graph.work)
            else None,
        }
        if not budget or len(wanted) <= 1 or len(to_bytes(answer)) <= budget:
            return answer
        wanted = wanted[: len(wanted) * 2 // 3]


def _listed(
    board: Board, graph: _Graph, waves: list[list[int]], wanted: set[int], critical: set[int]
) -> list[Json]:
    most_before = _MOST_BEFORE if current_call().budget else None
    listed = []
    for wave in waves[: max(map(graph.wave.__getitem__, wanted), default=0)]:
        ids = [card_id for card_id in wave if card_id in wanted]
        rows = describe_all(board, load_cards(board, ids), _FIELDS)
        places = [(row["key"], row.pop("repository", None), row.pop("files", None)) for row in rows]
        with_files = [place for place in places if place[2]]
        for card_id, row, (key, repository, files) in zip(ids, rows, places):
            row["title"] = shorten(row["title"], 100)
            sharing = (
                other
                for other, place, theirs in with_files
                if files
                and other != key
                and overlap.same_repository(repository, place)
                and overlap.shared(files, theirs)
            )
            before = graph.before(card_id)
            kept = set(sorted(before, key=lambda other: other not in critical)[:most_before])
            more = {
                "after": [board.key(other) for other in before if other in kept],
                "overlaps": list(islice(sharing, 5)),
                "outside": card_id not in graph.chosen,
            }
            row.update({name: value for name, value in more.items() if value})
        listed.append({"count": len(wave), "cards": rows})
    return listed


def _mermaid(waves: list[Json], critical: Iterable[str]) -> str:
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
