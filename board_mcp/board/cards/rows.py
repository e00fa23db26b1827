"""A card as callers see it: one table of fields behind lean rows, `fields` and `get_card`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar, cast

from board_mcp.board.cards import history
from board_mcp.board.cards.attachments import attachments_of
from board_mcp.board.cards.card import Body, Card, load_bodies, load_card, load_cards, select_cards
from board_mcp.board.cards.fields import TEXT_LISTS
from board_mcp.board.cards.history import Note
from board_mcp.board.cards.labels import labels_of
from board_mcp.board.cards.shapes import Blocker, CardView, Mention
from board_mcp.board.claims.claim import STATES_WITH_A_CLAIM, Holder, claims_of
from board_mcp.board.code.landings import Landing, landings_of
from board_mcp.board.code.records import Commit, branch_of, commits_of, pull_requests_of
from board_mcp.board.crew.attempts import CardUsage, usage_of
from board_mcp.board.gate import evidence
from board_mcp.board.gate.records import CompletionView, Finding, RunView
from board_mcp.board.inbox import conversation, holds
from board_mcp.board.links import readiness, relations
from board_mcp.board.links.structure import dependency_ids
from board_mcp.board.sprints.sprint import load_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.origins import origin_of
from board_mcp.board.vocabulary import DELETED, PRIORITIES
from board_mcp.toolkit.declare import Limit, Name
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.text import excerpt, shorten

Loaded = TypeVar("Loaded")
Fields = Annotated[Sequence[Name], Limit(60)]


class ShownCards:
    """Some cards that are shown together, so that each kind of detail is fetched once for all."""

    def __init__(self, board: Board, cards: Sequence[Card], fields: Sequence[str], whole: bool) -> None:
        self.board = board
        self.cards = cards
        self.fields = fields
        self.whole = whole
        self.most_related = 200 if whole else 20
        self._loaded: dict[object, Any] = {}

    def load(self, fetch: Callable[[ShownCards], Loaded]) -> Loaded:
        if fetch not in self._loaded:
            self._loaded[fetch] = fetch(self)
        loaded: Loaded = self._loaded[fetch]
        return loaded


def _bodies(page: ShownCards) -> dict[int, Body]:
    return load_bodies(
        page.board, [card.id for card in page.cards], descriptions="description" in page.fields
    )


def _labels(page: ShownCards) -> dict[int, list[str]]:
    return labels_of(page.board, [card.id for card in page.cards])


def _holders(page: ShownCards) -> dict[int, Holder]:
    claims = claims_of(page.board, [card.id for card in page.cards if card.state in STATES_WITH_A_CLAIM])
    return {card_id: claim.holder() for card_id, claim in claims.items()}


def _holds(page: ShownCards) -> dict[int, holds.Hold]:
    return holds.holds_of(page.board, [card.id for card in page.cards if not card.closed])


def _held(page: ShownCards, card: Card) -> list[Finding] | None:
    hold = page.load(_holds).get(card.id)
    return hold and holds.in_brief(hold.record["held"])


def _proof(page: ShownCards, card: Card) -> str | None:
    hold = page.load(_holds).get(card.id)
    return hold.record.get("proof") if hold else card.proof


def _held_completion(page: ShownCards, card: Card) -> CompletionView | None:
    hold = page.load(_holds).get(card.id)
    return hold and evidence.completion_view(holds.as_completion(page.board, hold), whole=page.whole)


def _usages(page: ShownCards) -> dict[int, CardUsage]:
    return usage_of(page.board, [card.id for card in page.cards])


def _waits(page: ShownCards) -> dict[int, list[str]]:
    waiting = [card for card in page.cards if card.waiting and not card.closed]
    found = readiness.obstacles(page.board, [card.id for card in waiting])
    return {card.id: readiness.reasons(page.board, card, found.get(card.id, [])) for card in waiting}


def _landings(page: ShownCards) -> dict[int, Landing]:
    done = [card.id for card in page.cards if card.state == "done"]
    return landings_of(page.board, done, whole=page.whole or "completion" in page.fields)


def _sprints(page: ShownCards) -> dict[int | None, str]:
    numbers = {card.sprint for card in page.cards if card.sprint}
    return {number: load_sprint(page.board, number).name for number in numbers}


def _parent(page: ShownCards, card: Card) -> str | None:
    parent = load_card(page.board, card.parent_id) if card.parent_id else None
    return parent.key if parent and parent.closed != DELETED else None


def mention(board: Board, card: Card) -> Mention:
    return {"key": card.key, "title": shorten(card.title, 120), "column": board.columns[card.column_id].name}


def _mentions(clauses: str) -> Callable[[ShownCards, Card], list[Mention]]:
    def field(page: ShownCards, card: Card) -> list[Mention]:
        query = f"{clauses} AND c.closed <> {DELETED} ORDER BY c.closed, c.id LIMIT ?"
        return [
            mention(page.board, other)
            for other in select_cards(page.board, query, card.id, page.most_related)
        ]

    return field


def _blockers(page: ShownCards, card: Card) -> list[Blocker]:
    """The open cards that it depends on, also through its ancestors, and how each stands."""
    rows = readiness.open_dependencies(page.board, [card.id]) if card.waiting and not card.closed else []
    blockers = load_cards(page.board, sorted({row[1] for row in rows})[: page.most_related])
    states = describe_all(page.board, blockers, ("assignee", "claim", "blocked", "waitsFor"))
    return [
        cast(Blocker, {**mention(page.board, blocker), **state}) for blocker, state in zip(blockers, states)
    ]


def _relations(page: ShownCards, card: Card) -> dict[str, list[Mention]]:
    linked = relations.related(page.board, card, page.most_related)
    return {name: [mention(page.board, other) for other in others] for name, others in linked.items()}


def _neighbours(page: ShownCards, card: Card) -> list[Mention]:
    return [
        mention(page.board, other)
        for other in relations.neighbours(page.board, card, 10 if page.whole else 3)
    ]


class _FromRows:
    """A field that is made of other rows, which most cards lack. One statement counts those of all such fields."""

    def __init__(
        self,
        rows: str,
        fetch: Callable[[ShownCards, Card], Any] | None = None,
        empty: Callable[[], Any] = lambda: None,
    ) -> None:
        """`rows` is what follows FROM, for the card `shown`. Without `fetch`, the field is their number."""
        self.rows, self.fetch, self.empty = rows, fetch, empty

    def __call__(self, page: ShownCards, card: Card) -> Any:
        count = page.load(_row_counts)[card.id][self.rows]
        if not count:
            return self.empty()
        return self.fetch(page, card) if self.fetch else count


def _row_counts(page: ShownCards) -> dict[int, dict[str, int]]:
    sources = list(dict.fromkeys(_COUNTED[name] for name in page.fields if name in _COUNTED))
    counts = ", ".join(f"(SELECT COUNT(*) FROM {rows})" for rows in sources)
    query = f"SELECT shown.id, {counts} FROM cards shown WHERE shown.id IN ({{among}})"
    found = page.board.db.rows_among(query, [card.id for card in page.cards])
    return {card_id: dict(zip(sources, numbers)) for card_id, *numbers in found}


def _own(table: str) -> str:
    return f"{table} WHERE card_id = shown.id"


def _list(name: str) -> Callable[[ShownCards, Card], Any]:
    return lambda page, card: page.load(_bodies)[card.id].lists.get(name)


def _completions(page: ShownCards, card: Card, limit: int) -> list[CompletionView]:
    records = evidence.completion_records(page.board, card, limit)
    return [evidence.completion_view(record, whole=page.whole) for record in records]


def _earlier_attempts(page: ShownCards, card: Card) -> list[CompletionView]:
    if card.ground and page.load(_row_counts)[card.id][_COMPLETIONS] == 1:
        return []  # its only one is its `completion`
    return _completions(page, card, 100 if page.whole else 2)[bool(card.ground) :]


def _dependencies(page: ShownCards, card: Card) -> list[str]:
    return list(map(page.board.key, dependency_ids(page.board, card.id)))


def _recent_comments(page: ShownCards, card: Card) -> list[Note]:
    return history.recent_comments(page.board, card, 20 if page.whole else 3)


def _commits(page: ShownCards, card: Card) -> list[Commit]:
    return commits_of(page.board, card, 100 if page.whole else 5)


def _last_run(page: ShownCards, card: Card) -> RunView | None:
    return evidence.last_run(page.board, card, whole=page.whole)


_DEPENDING = "JOIN dependencies d ON d.card_id = c.id WHERE d.needs_id ="
_DEPENDENTS = f"cards c {_DEPENDING} shown.id AND c.closed <> {DELETED}"
_CHILDREN = f"cards WHERE parent_id = shown.id AND closed <> {DELETED}"
_COMPLETIONS = f"{_own('completions')} AND status = 'done'"
_COMMENTS = f"{_own('events')} AND kind = 'commented'"

FIELDS: dict[str, Callable[[ShownCards, Card], Any]] = {
    "key": lambda page, card: card.key,
    "title": lambda page, card: card.title,
    "column": lambda page, card: page.board.columns[card.column_id].name,
    "role": lambda page, card: card.state,
    "type": lambda page, card: card.type,
    "priority": lambda page, card: PRIORITIES[card.priority],
    "labels": lambda page, card: page.load(_labels).get(card.id),
    "assignee": lambda page, card: page.board.user_name(card.assignee_id),
    "claim": lambda page, card: page.load(_holders).get(card.id),
    "ready": lambda page, card: None if card.closed else readiness.is_ready(card),
    "waitsFor": lambda page, card: page.load(_waits).get(card.id),
    "blocked": lambda page, card: card.blocked_reason,
    "landing": lambda page, card: page.load(_landings).get(card.id),
    "verified": lambda page, card: card.verified,
    "proof": _proof,
    "held": _held,
    "sentBack": lambda page, card: conversation.reasons_for_return(page.board, card),
    "questions": lambda page, card: conversation.questions_of(page.board, card),
    "points": lambda page, card: card.points and (int(card.points) if card.points % 1 == 0 else card.points),
    "due": lambda page, card: card.due,
    "sprint": lambda page, card: page.load(_sprints).get(card.sprint),
    "area": lambda page, card: card.area,
    "platform": lambda page, card: card.platform,
    "repository": lambda page, card: card.repository,
    "severity": lambda page, card: card.severity,
    "files": _list("files"),
    "description": lambda page, card: page.load(_bodies)[card.id].description,
    "criteria": _list("criteria"),
    **{name: _list(name) for name in TEXT_LISTS},
    "parent": _parent,
    "epic": lambda page, card: card.epic_id and page.board.key(card.epic_id),
    "dependsOn": _FromRows(_own("dependencies"), _dependencies, list),
    "blockers": _blockers,
    "dependents": _FromRows(_DEPENDENTS, _mentions(f"{_DEPENDING} ?"), list),
    "dependentCount": _FromRows(_DEPENDENTS),
    "children": _FromRows(_CHILDREN, _mentions("WHERE c.parent_id = ?"), list),
    "childCount": _FromRows(_CHILDREN),
    "progress": lambda page, card: relations.epic_progress(page.board, card) if card.type == "epic" else None,
    "relations": _FromRows(f"{_own('relations')} OR other_id = shown.id", _relations, dict),
    "neighbours": _neighbours,
    "attachments": _FromRows(_own("attachments"), lambda page, card: attachments_of(page.board, card), list),
    "comments": _FromRows(_COMMENTS, _recent_comments, list),
    "commentCount": _FromRows(_COMMENTS),
    "branch": _FromRows(_own("card_branches"), lambda page, card: branch_of(page.board, card)),
    "commits": _FromRows(_own("card_commits"), _commits, list),
    "pullRequests": _FromRows(
        _own("pull_requests"), lambda page, card: pull_requests_of(page.board, card), list
    ),
    "validation": _FromRows(_own("validation_runs"), _last_run),
    "completion": lambda page, card: _completions(page, card, 1)[0] if card.ground else None,
    "review": _held_completion,
    "earlierAttempts": _FromRows(_COMPLETIONS, _earlier_attempts, list),
    "usage": _FromRows(_own("agent_attempts"), lambda page, card: page.load(_usages).get(card.id)),
    "origin": _FromRows(_own("card_origins"), lambda page, card: origin_of(page.board, card.id)),
    "createdBy": lambda page, card: page.board.user_name(card.created_by),
    "createdAt": lambda page, card: timestamp(card.created_at),
    "updatedAt": lambda page, card: timestamp(card.updated_at),
    "closedAt": lambda page, card: card.closed_at and timestamp(card.closed_at),
    "revision": lambda page, card: card.revision,
    "history": lambda page, card: [
        history.event_view(page.board, event) for event in history.events_of(page.board, card, None, 30)
    ],
}
_COUNTED = {name: field.rows for name, field in FIELDS.items() if isinstance(field, _FromRows)}

LEAN = (
    *("key", "title", "column", "type", "priority", "labels", "assignee", "claim"),
    *("waitsFor", "blocked", "verified", "proof", "landing", "held", "unverifiedClaims", "progress"),
)


def chosen_fields(fields: Sequence[str], default: Sequence[str]) -> Sequence[str]:
    """The fields that a caller named, with those that no row goes without."""
    names = [name.strip() for given in fields for name in given.split(",")]
    for name in names:
        if name not in FIELDS:
            raise invalid("fields", f"has no {excerpt(name)}", candidates=list(FIELDS))
    return list(dict.fromkeys(["key", "title", *names, "held", "unverifiedClaims"])) if names else default


def describe_all(
    board: Board, cards: Sequence[Card], fields: Sequence[str] = LEAN, *, whole: bool = False
) -> list[CardView]:
    page = ShownCards(board, cards, fields, whole)
    getters = [(name, FIELDS[name]) for name in fields]
    rows = [
        {name: value for name, get in getters if (value := get(page, card)) is not None} for card in cards
    ]
    return cast("list[CardView]", rows)


def describe(board: Board, card: Card, fields: Sequence[str], *, whole: bool = False) -> CardView:
    """One card, with None for each field that it lacks."""
    return cast(CardView, {**dict.fromkeys(fields), **describe_all(board, [card], fields, whole=whole)[0]})
