"""The one routine that writes an import: whole tables at a time, and then all that is derived from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import TypedDict

from board_mcp.board import access
from board_mcp.board.boards import BoardIdentity, identity
from board_mcp.board.cards import states
from board_mcp.board.columns.roles import first_column
from board_mcp.board.columns.tools import add_column
from board_mcp.board.links import readiness
from board_mcp.board.links.loops import FINISH, START, loop_closed_by
from board_mcp.board.search.words import index_new_cards, index_note
from board_mcp.board.transaction import Account, Board, Column
from board_mcp.board.transfer import graph
from board_mcp.board.transfer.losses import Losses
from board_mcp.board.transfer.tables import TABLES
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, Role
from board_mcp.store.database import in_batches
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import fold, shorten

BATCH = 500  # rows that stay in the processor's cache from being made to being written
_INDEXED_AT_ONCE = 10_000
_WRITTEN_LAST = ("dependencies", "relations", "events")
_MANY_CARDS = 500
_CARDS_WORTH_NEW_INDEXES = 50_000  # with fewer, the indexes stay in the cache and are cheap to keep up
_MUCH_INDEXED = ("cards", "card_origins", "card_labels", "events")
# Each link in a tangle takes a search, so only a tangle that is both large and knotted costs much.
_MOST_TANGLED, _MOST_LOOPS_IN_A_LARGE_TANGLE = 5000, 50
_COUNTED = ("cards", "dependencies", "relations", "attachments", "decisions")


class ImportReport(TypedDict):
    board: BoardIdentity
    createdBoard: bool
    added: dict[str, int]
    byColumn: dict[str, int]
    statuses: dict[str, str]  # where each of another tool's went
    alreadyHere: int
    notCarried: list[Json]


class Writer:
    """Rows are gathered in `rows`, by their columns and with this store's ids, and then written."""

    def __init__(self, account: Account, default_name: str) -> None:
        self.board, self._created_board = _open(account, default_name)
        self.rows: dict[str, list[Json]] = {name: [] for name in TABLES}
        self.losses = Losses()
        self.added: dict[str, int] = {}
        self.statuses: dict[str, str] = {}
        self.already_here = 0
        self.written: Counter[str] = Counter()  # rows, by table
        self._by_column: Counter[int] = Counter()
        self._new_ids: set[int] = set()
        self._unsettled: list[int] = []  # which may wait for their family, or for an answer
        self._parents_of_open: set[int] = set()
        self._events_indexed = 0
        self._index_statements: list[str] = []
        self._texts: list[tuple[int, str, str, Sequence[str]]] = []
        self.name_of: Callable[[int], str] = self.board.key

    def count(self, what: str, number: int = 1) -> None:
        self.added[what] = self.added.get(what, 0) + number

    def adopt_prefix(self, prefix: str) -> bool:
        """Unless another board of the organization has it."""
        board = self.board
        query = "SELECT 1 FROM boards WHERE org_id = ? AND prefix = ? AND id <> ?"
        if board.db.value(query, board.org_id, prefix, board.id):
            return False
        board.prefix = prefix
        board.db.update("boards", {"id": board.id}, prefix=prefix)
        return True

    def column_for(self, role: Role) -> Column:
        if all(column.role != role for column in self.board.columns.values()):
            taken = {fold(column.name) for column in self.board.columns.values()}
            add_column(self.board, role.capitalize() + (" (imported)" if role in taken else ""), role)
            self.count("columns")
        return first_column(self.board, role)

    def settle_hierarchy(self, cards: Sequence[Json]) -> None:
        """Before they are written: the new cards that have a parent or a child, at the least."""
        for card_id, parent_id in graph.settle_hierarchy(self.board, cards):
            self.lose_parent(card_id, parent_id)

    def expect_cards(self, cards: int) -> None:
        """From here until `finish`, a query on cards or events may have to read them all."""
        if cards >= _CARDS_WORTH_NEW_INDEXES:
            for table in _MUCH_INDEXED:
                self._index_statements += self.board.db.set_indexes_aside(table, cards)

    def write_cards(self) -> None:
        """Write the cards gathered so far with all that is their own, and let go of them."""
        cards = self.rows["cards"]
        self._gather_text()
        self._by_column.update(card["column_id"] for card in cards if card["state"] != "deleted")
        self._new_ids.update(card["id"] for card in cards)
        self._unsettled += (question["card_id"] for question in self.rows["questions"])
        for card in cards:
            if card["type"] == "epic":
                self._unsettled.append(card["id"])
            if parent_id := card.get("parent_id"):
                self._unsettled += (card["id"], parent_id)
                self.count("children", card["state"] != "deleted")
                if card["state"] not in CLOSEDNESS:
                    self._parents_of_open.add(parent_id)
        for name in TABLES:
            if self.rows[name] and name not in _WRITTEN_LAST:
                self._write_table(name)

    def finish(self) -> None:
        """Once all cards are written: their links and history, and what follows from them."""
        board, rows = self.board, self.rows
        self._write_table("events")
        for statement in self._index_statements:
            current_call().report_step("Building indexes")
            board.db.execute(statement)
        needs = list(dict.fromkeys((row["card_id"], row["needs_id"]) for row in rows["dependencies"]))
        linked = list(self._link(needs))
        self.written["dependencies"] = len(linked)
        for relation in rows["relations"]:
            if relation["kind"] == "relates":
                relation["card_id"], relation["other_id"] = sorted(
                    (relation["card_id"], relation["other_id"])
                )
        rows["relations"] = list({tuple(row.values()): row for row in rows["relations"]}.values())
        self._write_table("relations")
        for texts in in_batches(self._texts, _INDEXED_AT_ONCE):
            self._progress("card_text", len(texts))
            index_new_cards(board, texts)
        if self.written["cards"] >= _MANY_CARDS:
            board.db.has_grown(*(name for name in TABLES if self.written[name]))
        current_call().report_step("Finding what is ready")
        waiters = readiness.with_descendants(board, {card_id for card_id, _ in linked})
        readiness.refresh(board, [*waiters, *self._unsettled])
        for parent_id in self._parents_of_open - self._new_ids:
            states.settle_epic(board, parent_id)

    def lose_parent(self, card_id: int, parent_id: int) -> None:
        what = "parents that would make a loop or nest too deeply"
        self.losses.add(what, f"{self.name_of(card_id)} under {self.name_of(parent_id)}")

    def report(self) -> ImportReport:
        added = {
            **{name: self.written[name] for name in _COUNTED},
            "cards": sum(self._by_column.values()),
            **self.added,
        }
        return {
            "board": identity(access.find_board(self.board, "", self.board.uid)),
            "createdBoard": self._created_board,
            "added": {what: number for what, number in added.items() if number or what == "cards"},
            "byColumn": {
                name: self._by_column[at]
                for at, name, _ in self.board.columns.values()
                if self._by_column[at]
            },
            "statuses": self.statuses,
            "alreadyHere": self.already_here,
            "notCarried": self.losses.listed(),
        }

    def _write_table(self, name: str) -> None:
        table, rows = TABLES[name], self.rows[name]
        self.rows[name] = []
        if name == "attachments":
            for row in (row for row in rows if "content" in row):  # one at a time, read only now
                self._progress(name, 1)
                self.board.db.insert(name, **{**row, "content": row["content"]()})
            rows = [row for row in rows if "content" not in row]
        for batch in in_batches(rows, BATCH):
            self._progress(name, len(batch))
            given = table.columns.keys() & set().union(*batch)
            columns: Json = {
                column: list(map(dict.get, batch, repeat(column)))
                for column in table.columns
                if column in given
            }
            columns.update({column: list(map(derive, batch)) for column, derive in table.derived.items()})
            if table.of_board:
                columns["board_id"] = [self.board.id] * len(batch)
            filled = {name: values for name, values in columns.items() if values.count(None) < len(batch)}
            self.board.db.insert_many(name, list(filled), list(zip(*filled.values())))

    def _progress(self, table: str, rows: int) -> None:
        current_call().stop_if_cancelled()
        current_call().report_step(f"Writing {table.replace('_', ' ')}: {self.written[table]:,}")
        self.written[table] += rows

    def _link(self, needs: list[graph.Pair]) -> Iterator[graph.Pair]:
        """Store the dependencies that close no loop, and give those that are new."""
        board, names = self.board, ("card_id", "needs_id")
        present = (
            set(map(tuple, TABLES["dependencies"].select(board, "card_id, needs_id"))) if needs else set()
        )
        needs = [pair for pair in needs if pair not in present]
        suspects = graph.perhaps_in_loops(board, needs)
        harmless = [pair for pair in needs if pair not in suspects]
        board.db.insert_many("dependencies", names, harmless)
        yield from harmless
        loops = 0
        for number, (card_id, needs_id) in enumerate(sorted(suspects)):
            if number % 100 == 0:
                current_call().report_step(f"Untangling loops: {number:,} of {len(suspects):,} links")
            if loop := loop_closed_by(board, (card_id, START), [(needs_id, FINISH)]):
                path = shorten(" → ".join(map(self.name_of, loop)), 300)
                loops += 1
                if len(suspects) > _MOST_TANGLED and loops > _MOST_LOOPS_IN_A_LARGE_TANGLE:
                    message = f"{len(suspects):,} dependencies are tangled in loops, such as {path}."
                    raise Refusal("DEPENDENCY_LOOP", f"{message} Nothing was imported.")
                self.losses.add("dependencies that would close a loop (the first link of each)", path)
            else:
                board.db.insert_many("dependencies", names, [(card_id, needs_id)])
                yield card_id, needs_id

    def _gather_text(self) -> None:
        new_ids = {card["id"] for card in self.rows["cards"]}
        notes = {
            row["card_id"]: [row.get("name") or "", row.get("url") or ""] for row in self.rows["card_origins"]
        }
        events = self.rows["events"][self._events_indexed :]
        self._events_indexed += len(events)
        comments = [event for event in events if event["kind"] == "commented"]
        self.count("comments", len(comments))
        for event in comments:
            if event.get("text") and event.get("card_id"):
                if event["card_id"] in new_ids:
                    notes.setdefault(event["card_id"], []).append(event["text"])
                elif self.board.db.value(
                    f"SELECT 1 FROM cards WHERE id = ? AND closed <> {DELETED}", event["card_id"]
                ):
                    index_note(self.board, event["card_id"], event["text"])
        descriptions = {row["card_id"]: row["description"] for row in self.rows["card_bodies"]}
        self._texts += [
            (card["id"], card["title"], descriptions[card["id"]], notes.get(card["id"], ()))
            for card in self.rows["cards"]
            if card["state"] != "deleted"
        ]


def run_import(
    account: Account, default_name: str, dry_run: bool, fill: Callable[[Writer], None]
) -> ImportReport:
    """A dry run does all of it and takes it back, so that it reports exactly what the real one will."""
    if dry_run:
        account.db.execute("SAVEPOINT dry_run")
    writer = Writer(account, default_name)
    fill(writer)
    report = writer.report()
    if dry_run:
        account.db.execute("ROLLBACK TO SAVEPOINT dry_run")
    return report


def _open(account: Account, default_name: str) -> tuple[Board, bool]:
    """The target's board, and whether it had to be made."""
    target = account.target
    if target.get("source") == "none" and default_name:
        target = {**target, "source": "name", "board": default_name}
    name = target.get("board", "").strip() if target.get("source") in ("argument", "name") else ""
    try:
        board, is_new = access.open_board(account, target), False
    except Refusal as refusal:
        if not name or refusal.code != "BOARD_NOT_FOUND":
            raise
        if len(name) > 100:
            raise invalid("board", "has more than 100 characters") from None
        uid = access.add_board(account, access.find_organization(account, target.get("org", "")), name, "")
        board, is_new = access.open_board(account, {"source": "argument", "board": uid}), True
    message = (
        "An import adds people and writes history in their names, so it takes an owner of the organization."
    )
    access.require_owner(access.find_board(account, "", board.uid), message)
    return board, is_new or bool(account.created_board)
