"""Imports a plan, and brings the cards that it already has in step with it.

What the file said last time is kept with each card, so only what has changed in the file changes on the board.

| The card                 | Reworded      | Dropped       | Ticked           | Unticked                      |
|--------------------------|---------------|---------------|------------------|-------------------------------|
| has not begun            | follows       | is cancelled  | done, with a yes | opens, if an import closed it |
| has begun, or was edited | stays, listed | stays, listed | done, with a yes | stays, listed                 |
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, load_body, load_card, load_cards, save_body
from board_mcp.board.cards.edits import change_card
from board_mcp.board.claims.claim import was_worked_on
from board_mcp.board.gate.records import Completion
from board_mcp.board.links import readiness, structure
from board_mcp.board.links.chains import Graph
from board_mcp.board.transaction import Account, Board
from board_mcp.board.transfer.foreign import Intake
from board_mcp.board.transfer.plans.matching import label_of, same_tasks, same_words
from board_mcp.board.transfer.plans.places import PlanOrigin, origins_of, tasks_at
from board_mcp.board.transfer.records import MOST_CARDS, ImportedLink, Many, PlanPlace, Record, TaskName
from board_mcp.board.transfer.statuses import Statuses
from board_mcp.board.transfer.writing import ImportReport, Writer, run_import
from board_mcp.board.vocabulary import OPEN, Role
from board_mcp.toolkit.declare import Effect, Json, Limit, step
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold, shorten

Source = Annotated[str, Limit(100, 1)]
_FOLLOWED = ("title", "description", "criteria", "files", "type")


class InWave(TypedDict):
    key: str
    title: str


class PlanChanges(TypedDict):
    """Each card as its key and title."""

    updated: list[str]
    cancelled: list[str]
    closed: list[str]
    reopened: list[str]
    kept: list[str]  # as they are, though the file differs; each with why
    ticked: list[str]  # in the file, and open until a person agrees


class PlanReport(ImportReport):
    changes: PlanChanges
    waves: list[list[InWave]]


@step(effect=Effect.WRITE, bulk=True)
def import_plan(
    account: Account,
    source: Source,
    cards: Annotated[list[Record], Many],
    agreed: Annotated[Sequence[str], Many] = (),
    dry_run: bool = False,
) -> PlanReport:
    """`agreed` are those of an earlier report's `ticked` that a person has said yes to."""
    if any("plan" not in card for card in cards):
        raise invalid("cards", "must each have their place in the plan")
    changes = PlanChanges(updated=[], cancelled=[], closed=[], reopened=[], kept=[], ticked=[])
    waves: list[list[InWave]] = []

    def fill(writer: Writer) -> None:
        if agreed and not writer.board.is_person:
            raise Refusal("FORBIDDEN", "Only a person can close a card by its tick.")
        ids = _Reconciler(writer, source, changes, set(agreed)).bring_in(cards)
        waves.extend(_waves(writer.board, ids))

    report = run_import(account, "", dry_run, fill)
    return cast(PlanReport, {**report, "changes": changes, "waves": waves})


@step(effect=Effect.READ)
def plan_grouping(board: Board, source: Source) -> str:
    """How the plan was last made into cards."""
    query = (
        "SELECT facts FROM card_origins WHERE card_id BETWEEN ? AND ? AND source = ? AND facts LIKE ? LIMIT 1"
    )
    is_by_section = board.db.value(query, board.first_id, board.last_id, source, '%"by":"section"%')
    return "section" if is_by_section else "task"


def _waves(board: Board, ids: set[int]) -> list[list[InWave]]:
    waves = [
        [node.id for node in wave.nodes if node.id in ids] for wave in Graph(board, None, MOST_CARDS).waves()
    ]
    cards = {card.id: card for card in load_cards(board, [card_id for wave in waves for card_id in wave])}
    shown = [
        [_in_wave(cards[card_id]) for card_id in wave if cards[card_id].state != "backlog"] for wave in waves
    ]
    return list(filter(None, shown))


def _in_wave(card: Card) -> InWave:
    return {"key": card.key, "title": card.title}


def _content(record: Record) -> Json:
    return {
        "title": record["title"],
        "description": record.get("description", ""),
        "criteria": [criterion["text"] for criterion in record.get("criteria", ())],
        "files": record.get("files", []),
        "type": record.get("type", "task"),
    }


def _checksum(record: Record) -> int:
    # An epic's description may quote closing checks, and a tick in them is no edit.
    return zlib.crc32(repr(_content(record)).replace("[x]", "[ ]").replace("[X]", "[ ]").encode())


class _PlanIntake(Intake):
    def revisit(self, known: Sequence[tuple[int, Record]]) -> None:
        self.writer.already_here += len(known)

    def facts_of(self, card: Record) -> Json:
        return {"plan": card["plan"], "content": _checksum(card)}


class _Reconciler:
    def __init__(self, writer: Writer, source: str, changes: PlanChanges, agreed: set[str]) -> None:
        self._writer, self._board, self._source = writer, writer.board, source
        self._changes, self._agreed = changes, agreed
        self._origins = {origin.card_id: origin for origin in origins_of(self._board, source)}
        self._card_ids = {fold(origin.ref): card_id for card_id, origin in self._origins.items()}

    def bring_in(self, given: Sequence[Record]) -> set[int]:
        """Returns the ids of the plan's cards."""
        known = self._match(given)
        records = self._with_stored_refs(given, known)
        for at, card_id in known.items():
            self._drop_stale_links(self._origins[card_id], records[at])
        # On a board that has the plan, a tick is no ground for a done card.
        unproven = [
            record
            for at, record in enumerate(records)
            if self._origins and at not in known and record.get("role") == "done"
        ]
        for record in unproven:
            record["role"] = "todo" if record.get("type") == "epic" else "backlog"
        intake = _PlanIntake(self._writer, self._source, ())
        intake.add_cards(records, Statuses(self._writer, records, {}))
        intake.write()
        ids = [intake.ids[fold(record["ref"])] for record in records]
        if self._origins:
            self._follow_all(records, ids)
        return set(ids)

    def _match(self, records: Sequence[Record]) -> dict[int, int]:
        """The card of each record that has one, by the record's place."""
        old = {card_id: _name_of(origin) for card_id, origin in self._origins.items()}
        new = {at: record["plan"]["name"] for at, record in enumerate(records)}
        known = {at: card_id for card_id, at in same_tasks(old, new).items()}
        by_ref = {origin.ref: card_id for card_id, origin in self._origins.items() if origin.place is None}
        if records and 0 not in known and by_ref.get(records[0]["ref"], 0) not in (0, *known.values()):
            known[0] = by_ref[records[0]["ref"]]  # the plan's epic, as an earlier release named it
        return known

    def _with_stored_refs(self, given: Sequence[Record], known: dict[int, int]) -> list[Record]:
        taken = {fold(origin.ref) for origin in self._origins.values()}
        refs = {}
        for at, record in enumerate(given):
            ref, number = record["ref"], 1
            while at not in known and fold(ref) in taken:
                number += 1
                ref = f"{record['ref']}\t{number}"
            refs[record["ref"]] = self._origins[known[at]].ref if at in known else ref
            taken.add(fold(ref))
        records = []
        for record in given:
            links = [
                ImportedLink(kind=link["kind"], to=refs.get(link["to"], link["to"]))
                for link in record.get("links", ())
            ]
            records.append(cast(Record, {**record, "ref": refs[record["ref"]], "links": links}))
        return records

    def _drop_stale_links(self, origin: PlanOrigin, record: Record) -> None:
        """Only those that the plan made. The intake adds the new ones."""
        board, carried = self._board, origin.facts.get("links", ())
        wanted = {f"{link['kind']} {fold(link['to'])}" for link in record["links"]}
        stale = [mark for mark in carried if mark not in wanted and not mark.startswith("relates ")]
        if not stale:
            return
        card = load_card(board, origin.card_id)
        for kind, _, ref in (mark.partition(" ") for mark in stale):
            other_id = self._card_ids.get(ref)
            if kind == "needs":
                board.db.execute(
                    "DELETE FROM dependencies WHERE card_id = ? AND needs_id = ?", card.id, other_id
                )
            elif card.parent_id == other_id:
                structure.set_parent(board, card, None)
        readiness.refresh_family(board, card)
        facts = {**origin.facts, "links": [mark for mark in carried if mark not in stale]}
        board.db.update("card_origins", {"card_id": card.id}, facts=compact(facts))

    def _follow_all(self, records: Sequence[Record], ids: list[int]) -> None:
        board = self._board
        now = {origin.card_id: origin for origin in origins_of(board, self._source)}
        noted = []
        for record, card in reversed(list(zip(records, load_cards(board, ids)))):  # children first
            origin = now[card.id]
            facts = {**origin.facts, "plan": record["plan"]}
            if card.state != "deleted":
                is_changed = facts.get("content") != _checksum(record)
                if is_changed and self._follow_content(card, origin, record):
                    facts.update(content=_checksum(record), followedAt=board.now)
                elif is_changed and origin.place:
                    facts["plan"] = _with_its_own_tasks(record["plan"], origin.place)
                self._follow_state(card, origin, record)
            facts.pop("isDropped", None)
            if facts != origin.facts:
                noted.append((compact(facts), record.get("id"), card.id))
        gone = {card_id: _name_of(now[card_id]) for card_id in now.keys() - set(ids)}
        members = {
            (card_id, at): name
            for card_id, record in zip(ids, records)
            for at, name in enumerate(record["plan"].get("tasks", ()))
        }
        joined = same_words(gone, members)
        for card_id in sorted(gone, key=self._depth, reverse=True):
            origin = now[card_id]
            if not origin.facts.get("isDropped") and self._drop(
                load_card(board, card_id), origin, joined.get(card_id)
            ):
                facts = {**origin.facts, "isDropped": True}
                facts.get("plan", {}).pop("by", None)
                noted.append((compact(facts), None, card_id))
        board.db.execute_many("UPDATE card_origins SET facts = ?, name = ? WHERE card_id = ?", noted)
        for listed in cast("dict[str, list[str]]", self._changes).values():
            listed.reverse()

    def _depth(self, card_id: int) -> tuple[int, int]:
        return len(structure.ancestors(self._board, load_card(self._board, card_id))), card_id

    def _why_kept(self, card: Card, origin: PlanOrigin) -> str:
        board = self._board
        if card.state == "done" and card.ground not in ("import", "children"):
            return "it is done"
        if card.state == "review" or was_worked_on(board, card):
            return "it has begun"
        query = "SELECT data FROM events WHERE card_id = ? AND kind = 'updated' AND at > ?"
        edits = board.db.column(query, card.id, origin.facts.get("followedAt", 0))
        if any(name in _FOLLOWED for edit in edits for name in json.loads(edit or "{}").get("changes", ())):
            return "it was edited on the board"
        return ""

    def _follow_content(self, card: Card, origin: PlanOrigin, record: Record) -> bool:
        """Whether the card now says what the file says."""
        board, content = self._board, _content(record)
        body = load_body(board, card)
        criteria = [criterion["text"] for criterion in body.lists.get("criteria", ())]
        if (card.title, body.description, criteria) == (
            content["title"],
            content["description"],
            content["criteria"],
        ):
            if card.state == "done" or self._why_kept(card, origin):
                return True
        elif why := self._why_kept(card, origin):
            self._changes["kept"].append(f"{_named(card)}: changed in the file, but {why}")
            return False
        if card.state == "done":
            was_ticked = origin.place is not None and origin.place["role"] == "done"
            if record["plan"]["role"] == "done" or not was_ticked:
                content = {name: content[name] for name in ("title", "description", "files")}
            else:
                self._move(card, "todo", "reopened", "The plan has it open again.")
        if change_card(board, card, content):
            self._changes["updated"].append(_named(card))
        return True

    def _follow_state(self, card: Card, origin: PlanOrigin, record: Record) -> None:
        role = record["plan"]["role"]
        former = "cancelled" if origin.facts.get("isDropped") else origin.place and origin.place["role"]
        if role != "done" and former in (role, None):
            return
        card = load_card(self._board, card.id)  # its children may have closed it
        if role == "done":
            self._follow_tick(card, record)
        elif card.state == role or (card.state == "cancelled" and former != "cancelled"):
            return
        elif why := self._why_kept(card, origin):
            if card.state != "done" or former == "done":
                self._changes["kept"].append(f"{_named(card)}: its mark changed in the file, but {why}")
        elif role == "cancelled":
            self._move(card, role, "cancelled", record.get("reason") or "The plan has cancelled it.")
        elif card.ground != "children":
            self._move(
                card, role, "reopened" if card.closed else "updated", "Its mark in the plan has changed."
            )

    def _follow_tick(self, card: Card, record: Record) -> None:
        is_only_a_group = card.type == "epic" and not record.get("criteria")
        if card.closed or is_only_a_group:
            return
        task = label_of(record["plan"]["name"])
        if f"{card.key} {task}" not in self._agreed:
            self._changes["ticked"].append(f"{card.key} {task}")
            return
        close_by_plan(self._board, card, "It is ticked in the plan, and a person agreed.")
        self._changes["closed"].append(_named(card))

    def _drop(self, card: Card, origin: PlanOrigin, joined: tuple[int, int] | None) -> bool:
        """Whether nothing is left to do about it. `joined` is the card that now has its task, and its place there."""
        board = self._board
        if joined and card.state == "done":
            whole = load_card(board, joined[0])
            if not whole.closed and not was_worked_on(board, whole):
                body = load_body(board, whole)
                for criterion in body.lists.get("criteria", [])[joined[1] : joined[1] + 1]:
                    criterion["done"] = True
                save_body(board, whole.id, body)
        if card.closed:
            return True
        query = f"SELECT 1 FROM cards WHERE parent_id = ? AND closed = {OPEN} LIMIT 1"
        why = "it has open children" if board.db.value(query, card.id) else self._why_kept(card, origin)
        fate = f"now part of {board.key(joined[0])}" if joined else "no longer in the file"
        if why:
            self._changes["kept"].append(f"{_named(card)}: {fate}, but {why}")
        else:
            self._move(card, "cancelled", "cancelled", f"Its task is {fate}.")
        return not why

    def _move(self, card: Card, role: Role, listed_as: str, reason: str) -> None:
        states.move(self._board, card, self._writer.column_for(role), reason=reason)
        listed = cast("dict[str, list[str]]", self._changes)[listed_as]
        if listed[-1:] != [_named(card)]:
            listed.append(_named(card))


def close_by_plan(board: Board, card: Card, reason: str) -> None:
    body = load_body(board, card)
    for criterion in body.lists.get("criteria", ()):
        criterion["done"] = True
    save_body(board, card.id, body)
    states.finish(board, card, Completion("import", "imported", {"reason": reason}))


def _with_its_own_tasks(new: PlanPlace, old: PlanPlace) -> PlanPlace:
    """A card that stays as it is must not tick a task that has joined it in the file."""
    own, now = tasks_at(old), tasks_at(new)
    if "tasks" not in old and "tasks" not in new:
        return new
    renamed = same_tasks(dict(enumerate(own)), dict(enumerate(now)))
    return {**new, "tasks": [now[renamed[at]] if at in renamed else name for at, name in enumerate(own)]}


def _name_of(origin: PlanOrigin) -> TaskName:
    return origin.place["name"] if origin.place else {"id": origin.name, "words": origin.ref, "section": ""}


def _named(card: Card) -> str:
    return f"{card.key} {shorten(card.title, 80)}"
