"""Importing an export of our own. A blank board becomes its copy; any other gains only what is new."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

from board_mcp.board.cards.card import last_card_id
from board_mcp.board.cards.labels import ensure_label
from board_mcp.board.columns.tools import MAX_COLUMNS, add_column
from board_mcp.board.people import enrol, people
from board_mcp.board.transaction import Account
from board_mcp.board.transfer.archive import Rows, read_archive
from board_mcp.board.transfer.parts import UploadId, uploaded_parts
from board_mcp.board.transfer.records import Many, Text
from board_mcp.board.transfer.tables import FORMAT, TABLES, Table
from board_mcp.board.transfer.writing import ImportReport, Writer, run_import
from board_mcp.toolkit.declare import Effect, Json, Name, step
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold, shorten

_APPENDED_TO_OLD_CARDS = ("commented", "decided")
_MONITOR_TABLES = [name for name in TABLES if name.startswith("monitor")]
_SPRINTS_IN_EVENTS = ("sprint", "fromSprint", "toSprint")


@step(effect=Effect.WRITE, bulk=True)
def import_archive(
    account: Account,
    parts: Annotated[Sequence[Text], Many] = (),
    upload: UploadId = "",
    me: Name = "",
    project: Name = "",
    dry_run: bool = False,
) -> ImportReport:
    """`me` is the export's person who becomes the caller. Clones of `project` then find this board as their own."""
    header, rows = read_archive(uploaded_parts(account, upload) if upload else parts)

    def fill(writer: Writer) -> None:
        _Loader(writer, header, rows, me).load()
        board = writer.board
        has_board = "SELECT 1 FROM boards WHERE org_id = ? AND project = ?"
        if project and not board.db.value(has_board, board.org_id, project):
            board.db.execute(
                "UPDATE boards SET project = ? WHERE id = ? AND project IS NULL", project, board.id
            )

    return run_import(account, header["name"], dry_run, fill)


def _numbered(numbers: Iterable[int], last: int) -> dict[int, int]:
    """Each keeps its number, unless the board has given that out. Those others follow after all."""
    kept = {number: number for number in numbers if number > last}
    moved = sorted(number for number in numbers if number <= last)
    return {**kept, **{number: new for new, number in enumerate(moved, max(kept, default=last) + 1)}}


class _Loader:
    def __init__(self, writer: Writer, header: Json, rows: Rows, me: str) -> None:
        self.writer, self.board, self.header, self.rows, self.me = writer, writer.board, header, rows, me
        self.db = self.board.db
        self.here: dict[str, dict[Any, int]] = {}  # for each name or number in the file, what stands for it
        self.new_cards: set[int] = set()

    def load(self) -> None:
        is_blank = not self.db.value("SELECT 1 FROM events WHERE board_id = ? LIMIT 1", self.board.id)
        self._adopt_names()
        self._place_cards()
        # Everything else is known by its card. What has none is wanted if the file has news of the board.
        has_news = self._sift_events() or is_blank
        for name, table in TABLES.items():
            cards = [column for column, kind in table.columns.items() if kind.refers_to == "cards"]
            if self.writer.already_here and cards and name not in ("events", "decisions", *_MONITOR_TABLES):
                owners = cards[:1] if name == "cards" else cards
                self.rows[name] = [
                    r for r in self.rows[name] if any(r.get(c) in self.new_cards for c in owners)
                ]
        self._place_monitor()
        self._place_decisions()
        self._place_sprints(has_news)
        self._place_columns(has_news, is_blank)
        self._place_labels(has_news)
        self._place_people()
        for name, table in TABLES.items():
            if table.key[-1:] == ["name"] and table.of_board:
                self.rows[name] = self._unmatched(table) if has_news else []
            self.writer.rows[name] = self._translated(table)
        self._seat_cards()
        self.writer.settle_hierarchy(self.writer.rows["cards"])
        self.writer.expect_cards(len(self.writer.rows["cards"]))
        self.writer.write_cards()
        self.writer.finish()

    def _used(self, referred: str) -> set[Any]:
        return {
            row.get(column)
            for name, table in TABLES.items()
            for column, kind in table.columns.items()
            if kind.refers_to == referred and name != referred
            for row in self.rows[name]
        }

    def _adopt_names(self) -> None:
        board, header = self.board, self.header
        others = self.db.rows("SELECT name FROM boards WHERE org_id = ? AND id <> ?", board.org_id, board.id)
        if self.db.value(
            "SELECT 1 FROM cards WHERE id BETWEEN ? AND ? LIMIT 1", board.first_id, board.last_id
        ):
            return
        self.writer.adopt_prefix(header["prefix"])
        # Any other board was chosen by its name, perhaps in a file that says so.
        if "project" in board.target and all(fold(other["name"]) != fold(header["name"]) for other in others):
            board.name = header["name"]
        self.db.update("boards", {"id": board.id}, name=board.name, created_at=header["created_at"])

    def _place_cards(self) -> None:
        """A card is known for good by when it was made, and by its origin or else the key that it was born with."""
        board, rows, prefix = self.board, self.rows, self.header["prefix"]
        stored = TABLES["card_origins"].select(board, "card_id, source, ref")
        origins = {card_id: (source, ref) for card_id, source, ref in stored}
        present = {
            (at, origins.get(card_id) or (FORMAT, board.key(card_id))): card_id
            for card_id, at in TABLES["cards"].select(board, "id, created_at")
        }
        origins = {row["card_id"]: (row["source"], row["ref"]) for row in rows["card_origins"]}
        found = {
            card["id"]: present.get(
                (card["created_at"], origins.get(card["id"]) or (FORMAT, f"{prefix}-{card['id']}"))
            )
            for card in rows["cards"]
        }
        here = self.here["cards"] = {number: card_id for number, card_id in found.items() if card_id}
        self.writer.already_here = len(here)
        self.new_cards = found.keys() - here.keys()
        for number, new in _numbered(self.new_cards, last_card_id(board) - board.first_id).items():
            here[number] = board.first_id + new
            former, key = f"{prefix}-{number}", board.key(here[number])
            if key != former:
                self.writer.losses.add("keys that changed", f"{former} is {key}")
                if number not in origins:
                    origin = {"source": FORMAT, "ref": former, "name": former, "facts": "{}"}
                    rows["card_origins"].append({"card_id": number, **origin})

    def _sift_events(self) -> bool:
        """Keep those that are new and change no card that is here. Returns whether any is about the board."""
        seen = set(map(tuple, TABLES["events"].select(self.board, "card_id, at, kind, text")))
        kept, card_ids = [], self.here["cards"]
        for event in self.rows["events"]:
            number = event.get("card_id")
            if number in self.new_cards:
                kept.append(event)
            elif (card_ids.get(number), event["at"], event["kind"], event.get("text")) not in seen:
                if number is None or event["kind"] in _APPENDED_TO_OLD_CARDS:
                    kept.append(event)
                else:
                    what = "changes to cards that are already here"
                    self.writer.losses.add(what, f"{self.board.key(card_ids[number])}: {event['kind']}")
        self.rows["events"] = kept
        return any("card_id" not in event for event in kept)

    def _place_numbered(
        self, name: str, same: Callable[[Any], object], wanted: Callable[[int], bool]
    ) -> None:
        present = TABLES[name].select(self.board, "*")
        numbers = {same(row): row["number"] for row in present}
        here = {row["number"]: numbers[same(row)] for row in self.rows[name] if same(row) in numbers}
        self.rows[name] = [
            row for row in self.rows[name] if row["number"] not in here and wanted(row["number"])
        ]
        last = max((row["number"] for row in present), default=0)
        self.here[name] = {**here, **_numbered([row["number"] for row in self.rows[name]], last)}

    def _place_monitor(self) -> None:
        """Two monitors number their errors each in its own way, so the file's goes only to a board that has none."""
        board, rows = self.board, self.rows
        errors, alerts = (TABLES[name].select(board, "*") for name in ("monitor_errors", "monitor_alerts"))
        if errors or alerts or TABLES["monitor_rollups"].select(board, "1", "LIMIT 1"):
            known = {*(error["fingerprint"] for error in errors), *(alert["name"] for alert in alerts)}
            missed = [error["title"] for error in rows["monitor_errors"] if error["fingerprint"] not in known]
            for name in missed + [
                alert["name"] for alert in rows["monitor_alerts"] if alert["name"] not in known
            ]:
                self.writer.losses.add(
                    "errors and alerts, since this board has a monitor's data", shorten(name, 80)
                )
            rows.update({name: [] for name in _MONITOR_TABLES})
        for monitor in rows["monitors"]:  # one that is set up here keeps its DSN
            self.db.execute(
                "UPDATE monitors SET last_error = last_error + ?, last_alert = last_alert + ? WHERE board_id = ?",
                *(monitor["last_error"], monitor["last_alert"], board.id),
            )
        self.writer.count("errors", len(rows["monitor_errors"]))
        self.writer.count("alerts", len(rows["monitor_alerts"]))

    def _place_decisions(self) -> None:
        self._place_numbered("decisions", lambda row: (row["at"], row["decision"]), lambda number: True)

    def _place_sprints(self, has_news: bool) -> None:
        used = self._used("sprints")
        self._place_numbered(
            "sprints",
            lambda row: (fold(row["name"]), row["state"] == "deleted"),
            lambda number: has_news or number in used,
        )
        self.writer.count("sprints", len(self.rows["sprints"]))
        is_running = bool(TABLES["sprints"].select(self.board, "1", "AND state = 'active'"))
        for sprint in self.rows["sprints"]:
            if sprint["state"] == "active" and is_running:
                sprint.update(state="planned", started_at=None)
                self.writer.losses.add("a second active sprint, which is planned here", sprint["name"])
            is_running |= sprint["state"] == "active"
        if moved := {old: new for old, new in self.here["sprints"].items() if old != new}:
            for event in self.rows["events"]:
                data = json.loads(event.get("data", "{}"))
                changes = {
                    key: moved.get(data[key], data[key])
                    for key in _SPRINTS_IN_EVENTS
                    if type(data.get(key)) is int
                }
                if changes:
                    event["data"] = compact({**data, **changes})

    def _place_columns(self, has_news: bool, is_blank: bool) -> None:
        board, used = self.board, self._used("columns")
        if is_blank:
            self.db.execute("DELETE FROM columns WHERE board_id = ?", board.id)
            for column in self.rows["columns"]:
                self.db.insert("columns", board_id=board.id, **column)
            board.reload_columns()
        here = self.here["columns"] = {}
        for column in self.rows["columns"]:
            name = column["name"]
            match = next((other for other in board.columns.values() if fold(other.name) == fold(name)), None)
            if not match and (has_news or name in used) and len(board.columns) < MAX_COLUMNS:
                match = add_column(board, name, column["role"])
                self.db.update("columns", {"id": match.id}, wip_limit=column.get("wip_limit"))
                self.writer.count("columns")
            if name in used:
                here[name] = (
                    match
                    if match and match.role == column["role"]
                    else self.writer.column_for(column["role"])
                ).id
        self.rows["columns"] = []

    def _place_labels(self, has_news: bool) -> None:
        used = self._used("labels")
        names = [label["name"] for label in self.rows["labels"] if has_news or label["name"] in used]
        self.here["labels"] = {name: ensure_label(self.board, name) for name in names}
        self.rows["labels"] = []

    def _place_people(self) -> None:
        used, members = self._used("users"), people(self.board)
        by_email = {fold(member["email"]): member["id"] for member in members if member["email"]}
        by_name = {
            member["name"]: member["id"] for member in sorted(members, key=lambda row: not row["email"])
        }
        here = self.here["users"] = {}
        for person in self.rows["users"]:
            if person["id"] in used:
                known = (
                    by_email.get(fold(person["email"])) if "email" in person else by_name.get(person["name"])
                )
                known = self.board.user_id if person["id"] == self.me else known
                here[person["id"]] = known or enrol(self.board, person["name"], person.get("email"))
                self.writer.count("people", not known)

    def _unmatched(self, table: Table) -> list[Json]:
        """Of things that go by their name. One that is here already stays as it is."""
        present = {fold(row["name"]): row for row in table.select(self.board, "*")}
        new = []
        for row in self.rows[table.name]:
            own = present.get(fold(row["name"]))
            if own is None:
                new.append({**row, "is_default": 0} if present and "is_default" in row else row)
            elif any(own[column] != value for column, value in row.items()):
                self.writer.losses.add("settings and views that differ here", shorten(row["name"], 80))
        return new

    def _translated(self, table: Table) -> list[Json]:
        rows = self.rows[table.name]
        for column, kind in table.columns.items():
            if kind.refers_to:
                here: Mapping[Any, int] = self.here[kind.refers_to]
                for row in rows:
                    if column in row:
                        row[column] = here[row[column]]
        return rows

    def _seat_cards(self) -> None:
        """A card's state is its column's role, whatever was edited into the file."""
        for card in self.writer.rows["cards"]:
            if card["state"] not in ("deleted", self.board.columns[card["column_id"]].role):
                card["column_id"] = self.writer.column_for(card["state"]).id
