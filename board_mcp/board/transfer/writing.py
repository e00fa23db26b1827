"""The one routine that writes an import: whole tables at a time, and then all that is derived from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
from board_mcp.board.transfer.tables import TABLES, Table
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, Role
from board_mcp.store.database import in_batches
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import fold, shorten

_BATCH = 5000
_MANY_CARDS = 500
# Each link in a tangle takes a search, so only a tangle that is both large and knotted costs much.
_MOST_TANGLED, _MOST_LOOPS_IN_A_LARGE_TANGLE = 5000, 50
_COUNTED = ("cards", "dependencies", "relations", "attachments", "decisions")


class Report(TypedDict):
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
        self.name_of: Callable[[int], str] = self.board.key

    def count(self, what: str, number: int = 1) -> None:
        self.added[what] = self.added.get(what, 0) + number

    def column_for(self, role: Role) -> Column:
        if all(column.role != role for column in self.board.columns.values()):
            taken = {fold(column.name) for column in self.board.columns.values()}
            add_column(self.board, role.capitalize() + (" (imported)" if role in taken else ""), role)
            self.count("columns")
        return first_column(self.board, role)

    def write(self) -> None:
        board, rows = self.board, self.rows
        for card_id, parent_id in graph.settle_hierarchy(board, rows["cards"]):
            self.lose_parent(card_id, parent_id)
        needs = list(dict.fromkeys((row["card_id"], row["needs_id"]) for row in rows["dependencies"]))
        for relation in rows["relations"]:
            if relation["kind"] == "relates":
                relation["card_id"], relation["other_id"] = sorted(
                    (relation["card_id"], relation["other_id"])
                )
        rows["relations"] = list({tuple(row.values()): row for row in rows["relations"]}.values())
        for name, table in TABLES.items():
            if name == "dependencies":
                rows[name] = [{"card_id": card, "needs_id": needed} for card, needed in self._link(needs)]
            else:
                self._insert(table, rows[name])
        if len(rows["cards"]) >= _MANY_CARDS:
            board.db.has_grown(*(name for name in TABLES if rows[name]))
        current_call().report_step("Finding what is ready")
        waiters = readiness.with_descendants(board, {row["card_id"] for row in rows["dependencies"]})
        children = [card for card in rows["cards"] if card.get("parent_id")]
        relatives = [card[end] for card in children for end in ("id", "parent_id")]
        epics = [card["id"] for card in rows["cards"] if card["type"] == "epic"]
        asking = [question["card_id"] for question in rows["questions"]]
        readiness.refresh(board, [*waiters, *relatives, *epics, *asking])
        new_ids = {card["id"] for card in rows["cards"]}
        self._index(new_ids)
        for parent_id in {
            card["parent_id"] for card in children if card["state"] not in CLOSEDNESS
        } - new_ids:
            states.settle_epic(board, parent_id)

    def lose_parent(self, card_id: int, parent_id: int) -> None:
        what = "parents that would make a loop or nest too deeply"
        self.losses.add(what, f"{self.name_of(card_id)} under {self.name_of(parent_id)}")

    def report(self) -> Report:
        cards = [card for card in self.rows["cards"] if card["state"] != "deleted"]
        by_column = dict.fromkeys(self.board.columns, 0)
        for card in cards:
            by_column[card["column_id"]] += 1
        self.count("children", sum(1 for card in cards if card.get("parent_id")))
        added = {
            **{name: len(self.rows[name]) for name in _COUNTED},
            "cards": len(cards),
            "comments": sum(event["kind"] == "commented" for event in self.rows["events"]),
            **self.added,
        }
        return {
            "board": identity(access.find_board(self.board, "", self.board.uid)),
            "createdBoard": self._created_board,
            "added": {what: number for what, number in added.items() if number or what == "cards"},
            "byColumn": {self.board.columns[at].name: number for at, number in by_column.items() if number},
            "statuses": self.statuses,
            "alreadyHere": self.already_here,
            "notCarried": self.losses.listed(),
        }

    def _insert(self, table: Table, rows: list[Json]) -> None:
        for number, batch in enumerate(in_batches(rows, _BATCH)):
            _progress(f"Writing {table.name.replace('_', ' ')}", number, len(rows))
            columns: Json = {column: [row.get(column) for row in batch] for column in table.columns}
            columns.update({column: list(map(derive, batch)) for column, derive in table.derived.items()})
            if table.of_board:
                columns["board_id"] = [self.board.id] * len(batch)
            filled = {name: values for name, values in columns.items() if values.count(None) < len(batch)}
            self.board.db.insert_many(table.name, list(filled), list(zip(*filled.values())))

    def _link(self, needs: list[graph.Pair]) -> Iterator[graph.Pair]:
        """Store the dependencies that close no loop, and give those that are new."""
        board, statement = self.board, "INSERT INTO dependencies (card_id, needs_id) VALUES (?, ?)"
        present = (
            set(map(tuple, TABLES["dependencies"].select(board, "card_id, needs_id"))) if needs else set()
        )
        needs = [pair for pair in needs if pair not in present]
        suspects = graph.perhaps_in_loops(board, needs)
        harmless = [pair for pair in needs if pair not in suspects]
        board.db.execute_many(statement, harmless)
        yield from harmless
        loops = 0
        for number, (card_id, needs_id) in enumerate(sorted(suspects)):
            if number % 100 == 0:
                current_call().report_step(f"Untangling loops: {number:,} of {len(suspects):,} links")
            if loop := loop_closed_by(board, (card_id, START), (needs_id, FINISH)):
                path = shorten(" → ".join(map(self.name_of, loop)), 300)
                loops += 1
                if len(suspects) > _MOST_TANGLED and loops > _MOST_LOOPS_IN_A_LARGE_TANGLE:
                    message = f"{len(suspects):,} dependencies are tangled in loops, such as {path}."
                    raise Refusal("DEPENDENCY_LOOP", f"{message} Nothing was imported.")
                self.losses.add("dependencies that would close a loop (the first link of each)", path)
            else:
                board.db.execute(statement, card_id, needs_id)
                yield card_id, needs_id

    def _index(self, new_ids: set[int]) -> None:
        notes = {
            row["card_id"]: [row.get("name") or "", row.get("url") or ""] for row in self.rows["card_origins"]
        }
        for event in self.rows["events"]:
            if event["kind"] == "commented" and event.get("text") and event.get("card_id"):
                if event["card_id"] in new_ids:
                    notes.setdefault(event["card_id"], []).append(event["text"])
                elif self.board.db.value(
                    f"SELECT 1 FROM cards WHERE id = ? AND closed <> {DELETED}", event["card_id"]
                ):
                    index_note(self.board, event["card_id"], event["text"])
        descriptions = {row["card_id"]: row["description"] for row in self.rows["card_bodies"]}
        entries = [
            (card["id"], card["title"], descriptions[card["id"]], notes.get(card["id"], ()))
            for card in self.rows["cards"]
            if card["state"] != "deleted"
        ]
        for number, batch in enumerate(in_batches(entries, _BATCH)):
            _progress("Indexing cards", number, len(entries))
            index_new_cards(self.board, batch)


def _progress(what: str, batches_done: int, total: int) -> None:
    current_call().stop_if_cancelled()
    current_call().report_step(f"{what}: {batches_done * _BATCH:,} of {total:,}")


def run_import(account: Account, default_name: str, dry_run: bool, fill: Callable[[Writer], None]) -> Report:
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
