"""Turns other tools' records into rows. A card that is here already gains only new comments and links."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from operator import itemgetter
from typing import Annotated

from board_mcp.board.cards import states
from board_mcp.board.cards.card import last_card_id, load_card
from board_mcp.board.cards.labels import ensure_label
from board_mcp.board.claims.overlap import tidy_patterns
from board_mcp.board.links import structure
from board_mcp.board.people import enrol, people
from board_mcp.board.sprints.sprint import RESERVED_NAMES, add_sprint, select_sprints
from board_mcp.board.transaction import Account
from board_mcp.board.transfer.kinds import DAY, URL
from board_mcp.board.transfer.numbering import number_cards
from board_mcp.board.transfer.records import ImportedDecision, ImportedSprint, Many, Record, Short
from board_mcp.board.transfer.statuses import Statuses, is_blocked
from board_mcp.board.transfer.tables import TABLES
from board_mcp.board.transfer.writing import BATCH, ImportReport, Writer, run_import
from board_mcp.board.vocabulary import CLOSEDNESS, PRIORITIES
from board_mcp.toolkit.declare import Effect, Json, Limit, step
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.clock import SECOND
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import excerpt, fold

_OPPOSITES = {"child": "parent", "blocks": "needs", "duplicated-by": "duplicates"}
_COMPARED = (
    *("title", "description", "status", "role", "archived", "type", "priority", "labels", "assignee"),
    *("due", "points", "sprint", "criteria", "attachments"),
)


@step(effect=Effect.WRITE, bulk=True)
def import_cards(
    account: Account,
    source: Annotated[str, Limit(100, 1)],
    cards: Annotated[list[Record], Many],
    decisions: Annotated[Sequence[ImportedDecision], Many] = (),
    sprints: Annotated[Sequence[ImportedSprint], Many] = (),
    statuses: Annotated[Sequence[Short], Many] = (),
    columns: Annotated[Sequence[Short], Many] = (),
    dry_run: bool = False,
) -> ImportReport:
    """Each of `statuses` goes to the role or column at its place in `columns`."""

    def fill(writer: Writer) -> None:
        intake = Intake(writer, source, sprints)
        foreign = intake.without_own(cards)
        intake.add_cards(foreign, Statuses(writer, foreign, dict(zip(statuses, columns))))
        intake.add_decisions(decisions)
        intake.write()

    return run_import(account, "", dry_run, fill)


def _lists_of(card: Record) -> Json:
    lists = {"criteria": card.get("criteria"), "files": tidy_patterns(card.get("files", ()))}
    return {name: items for name, items in lists.items() if items}


def _checksum(card: Record) -> int:
    return zlib.crc32(repr(list(map(card.get, _COMPARED))).encode())


class Intake:
    def __init__(self, writer: Writer, source: str, sprints: Sequence[ImportedSprint]) -> None:
        self.writer, self.board, self.rows, self.source = writer, writer.board, writer.rows, source
        board = self.board
        origins = [row for row in TABLES["card_origins"].select(board, "*") if row["source"] == source]
        self.ids: dict[str, int] = {fold(row["ref"]): row["card_id"] for row in origins}
        self.stored_facts: dict[int, str] = {row["card_id"]: row["facts"] for row in origins}
        self.links: dict[int, dict[str, None]] = {}  # those that were carried, now or earlier
        self.names: dict[int, str] = {}
        self.new: dict[int, Record] = {}
        self.family: dict[int, Json] = {}
        self.adoptions: list[tuple[int, int]] = []
        self.people = {
            fold(row[field] or ""): row["id"] for field in ("name", "email") for row in people(board)
        }
        self.labels: dict[str, int] = {}
        self.sprints = {
            fold(sprint.name): sprint.number for sprint in select_sprints(board, "state <> 'deleted'")
        }
        self.sprint_days = {sprint.get("name"): sprint for sprint in sprints}
        self.new_sprints: set[int] = set()
        self.running_sprints: set[int] = set()
        writer.name_of = lambda card_id: self.names.get(card_id) or board.key(card_id)

    def without_own(self, cards: Sequence[Record]) -> Sequence[Record]:
        """A CSV that this board exported names its cards by their keys, with their titles or times of creation."""
        board, prefix = self.board, f"{self.board.prefix}-"
        if self.source != "csv" or not any(card.get("id", "").startswith(prefix) for card in cards):
            return cards
        here = {board.key(row[0]): row for row in TABLES["cards"].select(board, "id, title, created_at")}
        foreign = []
        for card in cards:
            row = here.get(card.get("id", ""))
            is_own = row and (row[1] == card["title"] or abs(row[2] - card.get("created", 0)) < SECOND)
            if row and is_own and fold(card["ref"]) not in self.ids:
                self.ids[fold(card["ref"])] = row[0]
                self.writer.already_here += 1
                self.writer.losses.add("this board's own cards, which a CSV does not change", card["id"])
            else:
                foreign.append(card)
        return foreign

    def add_cards(self, cards: Sequence[Record], statuses: Statuses) -> None:
        """First all ids and links, so that the cards can then be written a batch at a time."""
        refs = [fold(card["ref"]) for card in cards]
        unknown: dict[str, Record] = {}
        for ref, card in zip(refs, cards):
            if ref not in self.ids:
                unknown.setdefault(ref, card)
        end = self._last_position()
        new_ids = number_cards(self.writer, list(unknown.values()))
        self.ids.update(zip(unknown, new_ids))
        self.new = dict(zip(new_ids, unknown.values()))
        self.refs = {card_id: ref for ref, card_id in self.ids.items()}
        placed = list(zip(map(self.ids.__getitem__, refs), cards))
        self.names = {card_id: card.get("id") or excerpt(card["title"]) for card_id, card in placed}
        for card_id, card in placed:
            for link in card.get("links", ()):
                self._link(card_id, link["kind"], link["to"])
        for parent_id in {member["parent_id"] for member in self.family.values()} & self.new.keys():
            self._member(parent_id)
        self.writer.settle_hierarchy(list(self.family.values()))
        self.writer.expect_cards(len(self.new))
        for position, card_id in enumerate(self.new, 1):
            self._add(card_id, self.new[card_id], statuses, end + position)
            if position % BATCH == 0:
                self.writer.write_cards()
        self.writer.write_cards()
        self.revisit([(card_id, card) for card_id, card in placed if self.new.get(card_id) is not card])
        self.writer.count("labels", len(set(self.labels.values())))
        for sprint in self.new_sprints - self.running_sprints:
            self.board.db.update("sprints", {"board_id": self.board.id, "number": sprint}, state="completed")

    def _last_position(self) -> float:
        """New cards follow those of any column."""
        highest: float = TABLES["cards"].select(self.board, "MAX(position)")[0][0] or 0
        return max(highest, last_card_id(self.board) - self.board.first_id)

    def _member(self, card_id: int) -> Json:
        """What the hierarchy needs to know of a new card."""
        member = {"id": card_id, "type": self.new[card_id].get("type", "task"), "state": "new"}
        return self.family.setdefault(card_id, member)

    def revisit(self, known: Sequence[tuple[int, Record]]) -> None:
        board = self.board
        said = TABLES["events"].select(board, "card_id, text", "AND kind = 'commented'") if known else ()
        comments: dict[int, list[str]] = {}
        for card_id, text in said:
            comments.setdefault(card_id, []).append(text)
        for card_id, card in known:
            self.writer.already_here += 1
            self._comment(card_id, card, comments.get(card_id, []), board.now)
            if json.loads(self.stored_facts.get(card_id, "{}")).get("checksum") != _checksum(card):
                what = "changes to cards that are already here (if these are other cards, add --source NAME)"
                self.writer.losses.add(what, f"{self.names[card_id]} is {board.key(card_id)}")

    def add_decisions(self, decisions: Sequence[ImportedDecision]) -> None:
        present = TABLES["decisions"].select(self.board, "number, decision")
        known, last = {row[1] for row in present}, max((row[0] for row in present), default=0)
        for number, decision in enumerate((one for one in decisions if one["text"] not in known), last + 1):
            at = decision.get("at", self.board.now)
            self._event(None, "decided", at, text=decision["text"], data=compact({"id": f"D{number}"}))
            fixed = {"source": "person", "confidence": "unverified", "evidence": ""}
            texts = {"decision": decision["text"], "rationale": decision.get("rationale", "")}
            self.rows["decisions"].append({"number": number, "at": at, **texts, **fixed})

    def write(self) -> None:
        board = self.board
        for card_id in self.links.keys() & self.stored_facts.keys():
            facts = compact({**json.loads(self.stored_facts[card_id]), "links": list(self.links[card_id])})
            if facts != self.stored_facts[card_id]:
                board.db.update("card_origins", {"card_id": card_id}, facts=facts)
        self.writer.write_cards()
        self.rows["events"].sort(key=itemgetter("at"))
        self.writer.finish()
        for card_id, parent_id in self.adoptions:
            board.db.execute("SAVEPOINT adoption")
            try:
                structure.set_parent(board, load_card(board, card_id), parent_id)
                self.writer.count("children")
            except Refusal:
                board.db.execute("ROLLBACK TO SAVEPOINT adoption")
                self.writer.lose_parent(card_id, parent_id)
            board.db.execute("RELEASE SAVEPOINT adoption")
        if any(self.writer.written.values()):
            board.record(None, "imported", self.source, cards=len(self.new))

    def _add(self, card_id: int, card: Record, statuses: Statuses, position: float) -> None:
        board, rows, column = self.board, self.rows, statuses.column(card)
        if "due" in card and not DAY.accepts(card["due"]):
            raise invalid("due", f"must be {DAY.expected}")
        times = list(
            filter(None, (card.get("created"), card.get("started"), card.get("closed"), card.get("updated")))
        )
        created = card.get("created") or min(times, default=board.now)
        status = card.get("status", "")
        row = {
            **self.family.get(card_id, {}),
            "id": card_id,
            "title": card["title"],
            "column_id": column.id,
            "state": column.role,
            "position": float(position),
            "type": card.get("type", "task"),
            "priority": PRIORITIES.index(card.get("priority", "medium")),
            "assignee_id": self._person(card.get("assignee")),
            "sprint": self._sprint(card["sprint"]) if card.get("sprint") else None,
            "points": card.get("points"),
            "due": card.get("due"),
            "blocked_reason": f"{status} in {self.source}"
            if column.role not in CLOSEDNESS and is_blocked(status)
            else None,
            "created_by": self._person(card.get("creator")),
            "created_at": created,
            "updated_at": max([created, *times]),
            "revision": 1,
        }
        rows["cards"].append(row)
        if row["sprint"] and column.role not in CLOSEDNESS:
            self.running_sprints.add(row["sprint"])
        lists = compact(_lists_of(card)) if "criteria" in card or "files" in card else "{}"
        rows["card_bodies"].append(
            {"card_id": card_id, "lists": lists, "description": card.get("description", "")}
        )
        facts = self.facts_of(card)
        if card_id in self.links:
            facts["links"] = list(self.links.pop(card_id))
        rows["card_origins"].append(
            {
                "card_id": card_id,
                "source": self.source,
                "ref": card["ref"],
                "name": card.get("id"),
                "url": card.get("url"),
                "facts": compact(facts),
            }
        )
        for at, label_id in enumerate(dict.fromkeys(map(self._label, card.get("labels", ())))):
            rows["card_labels"].append({"card_id": card_id, "label_id": label_id, "position": at})
        for number, file in enumerate(card.get("attachments", ()), 1):
            if URL.accepts(file["url"]):
                rows["attachments"].append({"card_id": card_id, "number": number, "at": created, **file})
            else:
                self.writer.losses.add(
                    "attachments that are no web address", f"{self.names[card_id]}: {file['name']}"
                )
        self._tell_history(row, card)
        if "comments" in card:
            self._comment(card_id, card, [], created)

    def facts_of(self, card: Record) -> Json:
        """What is kept with its origin."""
        facts: Json = {name: card.get(name) for name in ("status", "alsoAssigned") if name in card}
        return {**facts, "checksum": _checksum(card)}

    def _tell_history(self, row: Json, card: Record) -> None:
        """Reports are computed from events, so each known date becomes one."""
        card_id, state, at = row["id"], row["state"], row["created_at"]
        has_started = "started" in card and state not in ("backlog", "todo")
        reached = "todo" if has_started or state in CLOSEDNESS else state
        self._event(card_id, "created", at, user_id=row["created_by"], to_state=reached)
        if has_started:
            at = max(at, card["started"])
            former, reached = reached, "doing" if state in CLOSEDNESS else state
            self._event(card_id, "moved", at, from_state=former, to_state=reached)
        if state in CLOSEDNESS:
            at = row["closed_at"] = max(at, card.get("closed") or row["updated_at"])
            kind, reason = "moved", card.get("reason")
            if state == "done":
                kind = "completed"
                self.rows["completions"].append(states.finish_imported(self.board, row, reason))
            self._event(card_id, kind, at, from_state=reached, to_state=state, text=reason)

    def _comment(self, card_id: int, card: Record, present: list[str], default_time: int) -> None:
        for note in card.get("comments", ()):
            if note["text"] in present:
                present.remove(note["text"])
            elif note["text"]:
                at = note.get("at", default_time)
                self._event(card_id, "commented", at, user_id=self._person(note.get("by")), text=note["text"])

    def _event(self, card_id: int | None, kind: str, at: int, **more: object) -> None:
        self.rows["events"].append({"card_id": card_id, "kind": kind, "at": at, **more})

    def _link(self, card_id: int, kind: str, to: str) -> None:
        other_id = self.ids.get(fold(to))
        if other_id is None or (other_id == card_id and kind not in ("needs", "blocks")):
            what = "links to the card itself" if other_id else "links to cards that are not in the file"
            self.writer.losses.add(what, f"{self.names[card_id]} → {to} ({kind})")
            return
        if kind in _OPPOSITES or (kind == "relates" and other_id < card_id):
            card_id, kind, other_id = other_id, _OPPOSITES.get(kind, kind), card_id
        # Remembered, so that a link which someone has removed here stays removed.
        mark = f"{kind} {self.refs[other_id]}"
        if card_id not in self.links:
            stored = self.stored_facts.get(card_id)
            self.links[card_id] = dict.fromkeys(json.loads(stored).get("links", ())) if stored else {}
        if mark in self.links[card_id]:
            return
        self.links[card_id][mark] = None
        if kind == "needs":
            self.rows["dependencies"].append({"card_id": card_id, "needs_id": other_id})
        elif kind != "parent":
            self.rows["relations"].append({"card_id": card_id, "other_id": other_id, "kind": kind})
        elif card_id in self.new and card_id not in self.family:
            self._member(card_id)["parent_id"] = other_id
        elif card_id not in self.new and load_card(self.board, card_id).parent_id is None:
            self.adoptions.append((card_id, other_id))
        else:
            self.writer.losses.add(
                "second parents", f"{self.writer.name_of(card_id)} under {self.writer.name_of(other_id)}"
            )

    def _person(self, name: str | None) -> int | None:
        if not name:
            return None
        folded = fold(name)
        if folded not in self.people:
            self.people[folded] = enrol(self.board, name, None)
            self.writer.count("people")
        return int(self.people[folded])

    def _label(self, name: str) -> int:
        return self.labels.get(name) or self.labels.setdefault(name, ensure_label(self.board, name))

    def _sprint(self, name: str) -> int:
        days = self.sprint_days.get(name, ImportedSprint())
        name += " (sprint)" if fold(name) in RESERVED_NAMES else ""
        if fold(name) not in self.sprints:
            start, end = (day if DAY.accepts(day) else None for day in (days.get("start"), days.get("end")))
            self.sprints[fold(name)] = add_sprint(self.board, name, days.get("goal", ""), start, end)
            self.new_sprints.add(self.sprints[fold(name)])
            self.writer.count("sprints")
        return self.sprints[fold(name)]
