"""Erasing a comment, an answer, a card or a board for good. Only a person may, and there is no way back."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple, TypedDict

from board_mcp.board import access
from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, last_card_id, load_body, load_cards, save
from board_mcp.board.cards.moves import index_whole_card
from board_mcp.board.claims.work import select_work
from board_mcp.board.crew.summaries import forget_run_summaries
from board_mcp.board.links import readiness, structure
from board_mcp.board.search.words import unindex_card, words_in
from board_mcp.board.transaction import Account, Board
from board_mcp.board.transfer.tables import DERIVED, LEFT_OUT, TABLES
from board_mcp.board.vocabulary import DELETED, CardRef
from board_mcp.store.database import Clause, Database, Row, Term
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

ERASED = "[erased]"
_OWNER_NEEDED = "Erasing for good takes an owner of the organization."


class Reference(NamedTuple):
    table: str
    column: str
    owns: bool  # whether the row goes with the card, or only stops pointing at it


class GivenAnswer(TypedDict):
    number: int
    text: str


class Purged(TypedDict, total=False):
    key: str
    comment: int
    question: int  # whose answer
    board: str
    purged: bool
    work: list[str]  # the folders in which a machine has the cards' code


def _tables_not_exported() -> list[str]:
    return [name for names in (*LEFT_OUT.values(), DERIVED) for name in names if "." not in name]


def card_references(db: Database) -> Iterator[Reference]:
    """Every column that names a card, in an order in which rows can be deleted."""
    for name in _tables_not_exported():
        if "card_id" in db.columns_of(name):
            yield Reference(name, "card_id", owns=True)
    yield Reference("card_text", "rowid", owns=True)
    for table in reversed(TABLES.values()):
        for column, kind in table.columns.items():
            if kind.refers_to == "cards":
                yield Reference(table.name, column, owns=kind.required or table.is_log)


def board_tables(db: Database) -> list[str]:
    """Those with a `board_id`, in an order in which they can be emptied once the cards are gone."""
    names = [*_tables_not_exported(), *reversed(TABLES)]
    return [name for name in names if "board_id" in db.columns_of(name)]


@step(effect=Effect.GUARDED, only="person", bulk=True)
def purge_comment(board: Board, card: CardRef, comment: Annotated[int, Limit(10**9, 1)]) -> Purged:
    """Its place stays, so that the numbers of the others do not change."""
    access.require_owner(access.find_board(board, "", board.uid), _OWNER_NEEDED)
    target = find_card(board, card, deleted_too=True)
    event = board.db.row(
        "SELECT id, text FROM events WHERE card_id = ? AND kind = 'commented' ORDER BY id LIMIT 1 OFFSET ?",
        *(target.id, comment - 1),
    )
    if event is None:
        raise Refusal("COMMENT_NOT_FOUND", f"{target.key} has no comment {comment}.", field="comment")
    board.db.update("events", {"id": event["id"]}, text=ERASED, data=None)
    if target.closed != DELETED:
        unindex_card(board, target.id)
        index_whole_card(board, target)
    save(board, target)
    board.record(target.id, "purged", comment=comment)
    _forget_traces(board, [event["text"] or ""])
    return {"key": target.key, "comment": comment, "purged": True}


@step(effect=Effect.READ)
def answers_on(board: Board, card: CardRef) -> list[GivenAnswer]:
    """Each with the number of its question."""
    return [
        {"number": json.loads(row["data"])["number"], "text": row["text"]}
        for row in _answers(board, find_card(board, card))
    ]


def _answers(board: Board, card: Card) -> Sequence[Row]:
    return board.db.rows(
        "SELECT id, text, data FROM events WHERE card_id = ? AND kind = 'answered' ORDER BY id", card.id
    )


@step(effect=Effect.GUARDED, only="person", bulk=True)
def purge_answer(board: Board, card: CardRef, question: Annotated[int, Limit(10**9, 1)]) -> Purged:
    """The question stays answered."""
    access.require_owner(access.find_board(board, "", board.uid), _OWNER_NEEDED)
    target = find_card(board, card, deleted_too=True)
    events = [row for row in _answers(board, target) if json.loads(row["data"])["number"] == question]
    if not events:
        raise Refusal(
            "COMMENT_NOT_FOUND", f"{target.key} has no answer to question {question}.", field="question"
        )
    board.db.update("events", {"id": events[0]["id"]}, text=ERASED)
    save(board, target)
    board.record(target.id, "purged", question=question)
    _forget_traces(board, [events[0]["text"]])
    return {"key": target.key, "question": question, "purged": True}


@step(effect=Effect.GUARDED, only="person", bulk=True)
def purge_card(board: Board, card: CardRef) -> Purged:
    """Its key is never used again. Its children and the decisions made on it stay."""
    access.require_owner(access.find_board(board, "", board.uid), _OWNER_NEEDED)
    db, target = board.db, find_card(board, card, deleted_too=True)
    if target.closed != DELETED:
        states.set_deleted(board, target, True)  # frees what waited for it
    history = db.rows("SELECT text, data FROM events WHERE card_id = ?", target.id)
    texts = [target.title, load_body(board, target).description]
    texts += [text for event in history for text in _texts_in([event[0], json.loads(event[1] or "null")])]
    children = db.column("SELECT id FROM cards WHERE parent_id = ?", target.id)
    db.update("boards", {"id": board.id}, spent_numbers=last_card_id(board) - board.first_id)
    work = _work_ids(board, target.id, target.id)
    _erase_cards(db, target.id, target.id)
    for child in load_cards(board, children):
        readiness.refresh(board, structure.refresh_epics(board, child))
    db.execute(
        "DELETE FROM idempotency_keys WHERE board_id = ? AND answer LIKE ?", board.id, f'%"{target.key}"%'
    )
    board.record(None, "purged", target.key)
    _forget_traces(board, texts)
    return {"key": target.key, "purged": True, "work": work}


@step(effect=Effect.GUARDED, only="person", bulk=True)
def purge_board(account: Account, board: Name) -> Purged:
    """Only a deleted board, so that it takes two steps to lose one."""
    db, row = account.db, access.find_board(account, "", board)
    access.require_owner(row, _OWNER_NEEDED)
    db.lock_board(row["id"])
    if row["state"] != "deleted":
        message = f"Only a deleted board can be erased. Delete {row['name']} first."
        raise Refusal("BOARD_NOT_DELETED", message, next=next_call("delete_board", board=row["name"]))
    erased = Board(account, row)
    work = _work_ids(erased, erased.first_id, erased.last_id)
    _erase_cards(db, erased.first_id, erased.last_id)
    for table in board_tables(db):
        db.execute(f"DELETE FROM {table} WHERE board_id = ?", erased.id)
    db.execute("DELETE FROM boards WHERE id = ?", erased.id)
    _forget_traces(erased, [])
    return {"board": erased.name, "purged": True, "work": work}


def _work_ids(board: Board, first_id: int, last_id: int) -> list[str]:
    """They name the folders in which a machine keeps copies of the cards' code."""
    return [kept.work["id"] for kept in select_work(board, "w.card_id BETWEEN ? AND ?", first_id, last_id)]


def _erase_cards(db: Database, first_id: int, last_id: int) -> None:
    for table, column, owns in card_references(db):
        change = f"DELETE FROM {table}" if owns else f"UPDATE {table} SET {column} = NULL"
        db.execute(f"{change} WHERE {column} BETWEEN ? AND ?", first_id, last_id)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _forget_traces(board: Board, texts: list[str]) -> None:
    """The words kept for correcting typos, the answers kept for a retry, and what lingers in the file."""
    db = board.db
    for word in {word for text in texts for word in words_in(text) if word.isalpha()}:
        matches, expression = db.text_match([Clause([Term([word])])])
        query = f"SELECT 1 FROM card_text WHERE {matches} AND card_text.rowid BETWEEN ? AND ? LIMIT 1"
        if not db.value(query, expression, board.first_id, board.last_id):
            db.execute(
                "DELETE FROM words WHERE board_id = ? AND size = ? AND word = ?", board.id, len(word), word
            )
    db.execute(
        "UPDATE answered_requests SET answer = NULL WHERE user_id IN (SELECT user_id FROM members WHERE org_id = ?)",
        board.org_id,
    )
    forget_run_summaries(board)
    db.give_back_space(wiping=True)
