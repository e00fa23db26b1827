"""What an export holds, and where erasing looks. A test keeps every table and column in one of these lists."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from board_mcp.board.cards.fields import blocked_values
from board_mcp.board.code.landings import LandingState
from board_mcp.board.code.remarks import RemarkState
from board_mcp.board.decisions import searched_decision
from board_mcp.board.gate.completions import Status
from board_mcp.board.gate.records import scrubbed_run
from board_mcp.board.transaction import Board
from board_mcp.board.transfer import kinds
from board_mcp.board.transfer.kinds import (
    CARD,
    COUNT,
    DAY,
    FLAG,
    NAME,
    NUMBER,
    OBJECT,
    PERSON,
    TEXT,
    TIME,
    TOTAL,
    Kind,
)
from board_mcp.board.vocabulary import CARD_TYPES, CLOSEDNESS, OPEN, PRIORITIES, ROLES, Ground
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json, camel_case
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold

FORMAT, VERSION = "board-mcp", 3


class Table:
    """`key` tells its rows apart, and orders them unless the table is a log, which keeps its order."""

    def __init__(
        self,
        name: str,
        key: str,
        /,
        *,
        of_board: bool = True,
        is_log: bool = False,
        derived: Mapping[str, Callable[[Json], object]] | None = None,
        **columns: Kind,
    ) -> None:
        self.name = name
        self.key = key.split()
        self.of_board = of_board  # it has `board_id`
        self.is_log = is_log
        self.derived = derived or {}
        self.columns = columns
        self.fields = {
            column: camel_case(column.removesuffix("_id") if kind.refers_to else column)
            for column, kind in columns.items()
        }

    def select(self, board: Board, what: str, order: str = "") -> Sequence[Row]:
        card = next((column for column, kind in self.columns.items() if kind == CARD), "")
        if not self.of_board or self.name == "cards":  # in the order of its key
            where, parameters = f"{card} BETWEEN ? AND ?", [board.first_id, board.last_id]
        else:
            where, parameters = "board_id = ?", [board.id]
        return board.db.rows(f"SELECT {what} FROM {self.name} WHERE {where} {order}", *parameters)


def _texts(columns: str) -> Json:
    return dict.fromkeys(columns.split(), TEXT)


_FOLDED = {"folded": lambda row: fold(row["name"])}
_STATE = kinds.one_of((*ROLES, "deleted"))
_GROUND = kinds.one_of(get_args(Ground))
_SOME_TEXT, _SOME_TIME, _SOME_CARD = TEXT.optional(), TIME.optional(), CARD.optional()

PEOPLE = Table("users", "id", id=PERSON._replace(required=True), name=NAME, email=NAME.optional())
HEADER = Table("boards", "", name=NAME, prefix=NAME, created_at=TIME)

# In an order in which they can be inserted
_TABLES = [
    Table("board_settings", "name", name=NAME, value=kinds.json_of("text", TEXT.accepts)),
    Table(
        "columns",
        "position name",
        name=NAME,
        role=kinds.one_of(ROLES),
        position=COUNT,
        wip_limit=COUNT.optional(),
    ),
    Table("labels", "name", derived=_FOLDED, name=NAME),
    Table("views", "name", derived=_FOLDED, name=NAME, is_default=FLAG, definition=OBJECT),
    Table(
        "sprints",
        "number",
        number=kinds.SPRINT,
        name=NAME,
        state=kinds.one_of(("planned", "active", "completed", "deleted")),
        start_day=DAY.optional(),
        end_day=DAY.optional(),
        started_at=_SOME_TIME,
        ended_at=_SOME_TIME,
        goal=TEXT,
        result=OBJECT.optional(),
    ),
    Table(
        "cards",
        "id",
        derived={
            "closed": lambda card: CLOSEDNESS.get(card["state"], OPEN),
            "blocked": lambda card: blocked_values(card.get("blocked_reason") or "")["blocked"],
            "blocked_reason": lambda card: blocked_values(card.get("blocked_reason") or "")["blocked_reason"],
            "epic_id": lambda card: card.get("epic_id"),
        },
        id=CARD,
        title=TEXT,
        column_id=kinds.COLUMN,
        state=_STATE,
        position=kinds.REAL,
        type=kinds.one_of(CARD_TYPES),
        priority=kinds.whole(len(PRIORITIES) - 1),
        assignee_id=PERSON,
        parent_id=_SOME_CARD,
        sprint=kinds.SPRINT.optional(),
        points=kinds.REAL.optional(),
        due=DAY.optional(),
        area=_SOME_TEXT,
        platform=_SOME_TEXT,
        repository=_SOME_TEXT,
        severity=_SOME_TEXT,
        blocked_reason=_SOME_TEXT,
        ground=_GROUND.optional(),
        verified=_SOME_TEXT,
        proof=_SOME_TEXT,
        created_by=PERSON,
        created_at=TIME,
        updated_at=TIME,
        closed_at=_SOME_TIME,
        state_at=_SOME_TIME,
        revision=COUNT,
    ),
    Table("card_bodies", "card_id", of_board=False, card_id=CARD, lists=kinds.LISTS, description=TEXT),
    Table(
        "card_origins",
        "card_id",
        of_board=False,
        card_id=CARD,
        source=NAME,
        ref=TEXT,
        name=_SOME_TEXT,
        url=_SOME_TEXT,
        facts=OBJECT,
    ),
    Table(
        "card_labels", "card_id position", of_board=False, card_id=CARD, label_id=kinds.LABEL, position=COUNT
    ),
    Table("dependencies", "card_id needs_id", of_board=False, card_id=CARD, needs_id=CARD),
    Table(
        "relations",
        "card_id other_id kind",
        of_board=False,
        card_id=CARD,
        kind=kinds.one_of(("relates", "duplicates", "discovered-from")),
        other_id=CARD,
    ),
    Table("sprint_exits", "card_id sprint", card_id=CARD, sprint=kinds.SPRINT),
    Table(
        "attachments",
        "card_id number",
        of_board=False,
        card_id=CARD,
        number=NUMBER,
        name=TEXT,
        url=kinds.URL.optional(),
        media_type=_SOME_TEXT,
        size=COUNT.optional(),
        at=TIME,
        user_id=PERSON,
        content=kinds.BYTES.optional(),
    ),
    Table(
        "decisions",
        "number",
        derived={"folded": lambda row: searched_decision(row["decision"], row["rationale"], row["evidence"])},
        number=kinds.DECISION,
        at=TIME,
        user_id=PERSON,
        agent=_SOME_TEXT,
        source=NAME,
        confidence=NAME,
        card_id=_SOME_CARD,
        supersedes=kinds.DECISION.optional(),
        decision=TEXT,
        rationale=TEXT,
        evidence=TEXT,
    ),
    Table(
        "validation_runs",
        "card_id uid",
        of_board=False,
        is_log=True,
        card_id=CARD,
        uid=TEXT,
        claim_uid=TEXT,
        at=TIME,
        outcome=TEXT,
        run=kinds.holding(at=int, outcome=str, steps=list, changed=object, log=str)._replace(
            store=lambda run: compact(scrubbed_run(run))
        ),  # 0.1.0 did not
    ),
    Table(
        "completions",
        "card_id attempt",
        of_board=False,
        card_id=CARD,
        attempt=NUMBER,
        status=kinds.one_of(get_args(Status)),
        at=TIME,
        user_id=PERSON,
        agent=_SOME_TEXT,
        ground=_GROUND,
        verified=TEXT,
        record=OBJECT,
    ),
    Table(
        "card_work",
        "card_id worktree",
        of_board=False,
        is_log=True,
        card_id=CARD,
        **_texts("clone worktree branch"),
        is_open=FLAG,
        is_claimed=FLAG,
        work=kinds.holding(
            **dict.fromkeys(("id", "worktree", "branch", "target", "base", "tip", "head", "upstream"), str),
            firstBase=str,
            began=int,
            dirt=dict,
            stashes=list,
            unwritten=dict,
        ),
    ),
    Table(
        "questions",
        "card_id number",
        card_id=CARD,
        number=NUMBER,
        at=TIME,
        user_id=PERSON,
        agent=_SOME_TEXT,
        question=TEXT,
        details=OBJECT,
    ),
    Table(
        "review_files",
        "card_id position",
        of_board=False,
        card_id=CARD,
        position=COUNT,
        path=TEXT,
        summary=OBJECT,
    ),
    Table("repositories", "name", derived=_FOLDED, name=NAME),
    Table(
        "card_branches",
        "card_id repository name",
        of_board=False,
        card_id=CARD,
        repository=TEXT,
        name=TEXT,
        base=TEXT,
        at=TIME,
    ),
    Table(
        "card_commits",
        "card_id sha",
        of_board=False,
        card_id=CARD,
        sha=TEXT,
        repository=TEXT,
        subject=TEXT,
        at=TIME,
    ),
    Table(
        "agent_attempts",
        "card_id number",
        card_id=CARD,
        number=NUMBER,
        at=TIME,
        client=TEXT,
        outcome=TEXT,
        why=TEXT,
        seconds=kinds.whole(10**13),
        input_tokens=kinds.whole(10**13).optional(),
        output_tokens=kinds.whole(10**13).optional(),
        microdollars=kinds.whole(10**13).optional(),
    ),
    Table(
        "landings",
        "card_id",
        card_id=CARD,
        state=kinds.one_of(get_args(LandingState)),
        holds=FLAG,
        target=TEXT,
        head=_SOME_TEXT,
        landed_as=_SOME_TEXT,
        landed_at=_SOME_TIME,
        cause=_SOME_TEXT,
        problem=_SOME_TEXT,
        run=kinds.holding(steps=list).optional(),
        at=TIME,
    ),
    Table(
        "pull_requests",
        "card_id repository number",
        card_id=CARD,
        repository=TEXT,
        number=kinds.whole(2**53),
        url=TEXT,
        branch=TEXT,
        state=kinds.one_of(("open", "closed", "merged")),
        problem=_SOME_TEXT,
        attempt=COUNT,
        head=_SOME_TEXT,
        tree=_SOME_TEXT,
        repository_id=kinds.whole(2**53).optional(),
        base=_SOME_TEXT,
        news_at=_SOME_TEXT,
        rounds=COUNT.optional(),
        returned_head=_SOME_TEXT,
        at=TIME,
    ),
    Table(
        "pull_remarks",
        "card_id number",
        card_id=CARD,
        number=COUNT,
        pull_number=kinds.whole(2**53),
        uid=TEXT,
        state=kinds.one_of(get_args(RemarkState)),
        remark=kinds.holding(uid=str, by=str, text=str, url=str, isTrusted=bool, asksForChange=bool),
        answer=_SOME_TEXT,
        at=TIME,
    ),
    Table(
        "monitors",
        "user_id",
        derived={"ingest_key": lambda monitor: random_id(32)},  # a DSN names its server, so it is new anyway
        user_id=PERSON._replace(required=True),
        retention_days=NUMBER,
        events_per_minute=NUMBER,
        last_error=COUNT,
        last_alert=COUNT,
    ),
    Table(
        "monitor_errors",
        "number",
        number=NUMBER,
        status=kinds.one_of(("unresolved", "resolved", "ignored")),
        regressed=FLAG,
        resolved_at=_SOME_TIME,
        card_id=_SOME_CARD,
        count=TOTAL,
        first_seen=TIME,
        last_seen=TIME,
        environments=kinds.LIST,
        **_texts("fingerprint first_release last_release platform level culprit title"),
    ),
    Table(
        "monitor_events",
        "error number",
        error=NUMBER,
        number=TOTAL,
        at=TIME,
        **_texts("uid platform environment release"),
        data=OBJECT,
    ),
    Table(
        "monitor_rollups",
        "metric name grain slot platform environment release",
        **_texts("metric name platform environment release"),
        grain=NUMBER,
        slot=TOTAL,
        count=TOTAL,
        tally=kinds.LIST.optional(),
    ),
    Table(
        "monitor_samples",
        "uid",
        at=TIME,
        ms=kinds.REAL,
        **_texts("uid route platform environment release"),
        data=OBJECT,
    ),
    Table(
        "monitor_alerts",
        "number",
        number=NUMBER,
        **_texts("name kind action environment route"),
        threshold=kinds.REAL.optional(),
        window_minutes=COUNT,
        enabled=FLAG,
        breached_at=_SOME_TIME,
        fired_at=_SOME_TIME,
    ),
    Table(
        "monitor_firings",
        "uid",
        alert=NUMBER,
        at=TIME,
        error=NUMBER.optional(),
        card_id=_SOME_CARD,
        in_inbox=FLAG,
        **_texts("uid text"),
    ),
    Table(
        "events",
        "",
        is_log=True,
        card_id=_SOME_CARD,
        kind=NAME,
        at=TIME,
        user_id=PERSON,
        agent=_SOME_TEXT,
        from_state=_STATE.optional(),
        to_state=_STATE.optional(),
        text=_SOME_TEXT,
        data=OBJECT.optional(),
    ),
]
TABLES = {table.name: table for table in _TABLES}

# Rebuilt by an import, or by the store's triggers. So are `board_id`, the ids of rows and each table's `derived`.
DERIVED = ("card_counts", "tallies", "card_text", "words", "cards.waiting")

LEFT_OUT = {
    "they are empty": ("pull_requests.verified", "pull_requests.record"),
    "the next sync reads it from GitHub": ("pull_requests.facts",),
    "it is code, which stays in its repository": ("review_files.patch",),
    "they wait on one machine or server": (
        "finished_claims",
        "awaited_approvals",
        "inbox_webhooks",
        "run_summaries",
        "agent_progress",
        "red_targets",
    ),
    "they belong to a process on one machine": ("claims", "idempotency_keys"),
    "they belong to the installation": (
        *("organizations", "members", "users.is_local", "logins", "tokens", "invitations", "device_codes"),
        *("attempts", "heartbeats", "answered_requests", "github_webhooks"),
        *("boards.uid", "boards.org_id", "boards.project", "boards.spent_numbers"),
        *("boards.state", "boards.former_names", "uploads"),
    ),
    "they belong to the server that applications report to": (
        *("monitor_refusals", "monitor_pending", "monitor_firings.due_at", "monitor_firings.attempts"),
        *(f"monitors.{name}" for name in ("minute", "errors_used", "spans_used", "pruned_at")),
        *(f"monitors.webhook_{name}" for name in ("url", "secret", "trusted", "failure")),
    ),
}
# An export says so when the board has rows in these.
MENTIONED_WHEN_LEFT_OUT = {
    "claims": "live claims",
    "monitors": "the monitor's DSN and webhook",
}
