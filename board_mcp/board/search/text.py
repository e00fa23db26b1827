"""The cards whose text meets a query, best first."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.board.search.filters import Condition, Selection
from board_mcp.board.search.words import corrections, words_in
from board_mcp.board.transaction import Board
from board_mcp.store.database import Clause, Term

MOST_TERMS = 32


def terms_in(board: Board, query: str) -> list[Term]:
    """Every word must occur. No character has a special meaning."""
    key = re.compile(rf"\b{board.prefix}-([0-9]+)\b", re.IGNORECASE)
    terms = [Term((f"#{number}", f"{board.prefix.lower()} {number}")) for number in key.findall(query)]
    for word in dict.fromkeys(words_in(key.sub(" ", query))):
        is_number = word.isdecimal()
        terms.append(
            Term((word, f"#{word}") if is_number else (word,), prefix=len(word) > 1 and not is_number)
        )
    return terms[:MOST_TERMS]


class TextSearch:
    def __init__(self, board: Board, terms: Sequence[Term], selection: Selection) -> None:
        self._board = board
        self._selection = selection
        self._terms = terms
        self.total = self._count()
        if not self.total:
            self._terms = [self._forgiving(term) for term in terms]
            self.total = self._count() if self._terms != terms else 0

    def condition(self) -> Condition:
        """For a list in another order than relevance."""
        matches, *parameters = self._from(self._all_in(), filtered=False)
        return f"c.id IN (SELECT card_text.rowid {matches})", *parameters

    def best(self, count: int) -> list[int]:
        """Ranked in tiers, each holding the one before, and newest first within a tier.

        Unlike a score, a tier is read from the index without visiting every match.
        """
        whole_words = [Term(term.spellings) for term in self._terms]
        in_text = self._all_in("title", "body")
        tiers = [
            [Clause([term], ["title"]) for term in whole_words],
            self._all_in("title"),
            *([[*in_text, Clause(self._terms, ["title"])]] if len(self._terms) > 1 else []),
            in_text,
            self._all_in(),
        ]
        found: dict[int, None] = {}
        for tier in tiers:
            if len(found) < min(count, self.total):
                matches, *parameters = self._from(tier)
                query = f"SELECT card_text.rowid {matches} ORDER BY card_text.rowid DESC LIMIT ?"
                found.update(dict.fromkeys(self._board.db.column(query, *parameters, count)))
        return list(found)[:count]

    def _all_in(self, *fields: str) -> list[Clause]:
        return [Clause([term], fields) for term in self._terms]

    def _count(self) -> int:
        matches, *parameters = self._from(self._all_in())
        return int(self._board.db.value(f"SELECT COUNT(*) {matches}", *parameters))

    def _forgiving(self, term: Term) -> Term:
        """A word that no card has is taken for a typo."""
        matches, *parameters = self._from([Clause([term])], filtered=False)
        if self._board.db.value(f"SELECT 1 {matches} LIMIT 1", *parameters):
            return term
        similar = corrections(self._board, term.spellings[0])
        return Term(similar) if similar else term

    def _from(self, clauses: Sequence[Clause], *, filtered: bool = True) -> Condition:
        condition, expression = self._board.db.text_match(clauses)
        where = f"WHERE {condition} AND card_text.rowid BETWEEN ? AND ?"
        parameters = (expression, self._board.first_id, self._board.last_id)
        if not filtered or self._selection.is_everything:
            return f"FROM card_text {where}", *parameters
        joined = f"FROM card_text CROSS JOIN cards c {where} AND c.id = card_text.rowid AND {self._selection.sql()}"
        return joined, *parameters, *self._selection.parameters
