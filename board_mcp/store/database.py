"""What the board asks of a database engine. Its SQL is the subset that SQLite and PostgreSQL share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

Item = TypeVar("Item")
_MOST_PARAMETERS = 500


class Row(Protocol):
    """Read by column name or position, or unpacked like a tuple."""

    def __getitem__(self, column: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...
    def keys(self) -> list[str]: ...


class Term(NamedTuple):
    """One word of a search, met by any of its spellings. A spelling with spaces is a phrase."""

    spellings: Sequence[str]
    prefix: bool = False


class Clause(NamedTuple):
    """Met when any of the terms is in any of the fields (title, body, notes; none means all)."""

    terms: Sequence[Term]
    fields: Sequence[str] = ()


class Database(ABC):
    """One connection, inside a transaction. Parameters are always bound, as `?`."""

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> Sequence[Row]: ...

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, parameter_rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def insert(self, table: str, **values: object) -> int:
        """Returns the new row's `id`, in a table that has one."""

    @abstractmethod
    def lock_board(self, board_id: int) -> None:
        """Hold the board's write lock until the transaction ends. 0 stands for what is above boards."""

    @abstractmethod
    def define(self, script: str) -> None:
        """Run a migration's statements, in which {serial}, {blob} and {clustered} stand for engine words."""

    @abstractmethod
    def define_trigger(self, name: str, event: str, body: str, condition: str = "TRUE") -> None:
        """Run `body` after `event` (such as `INSERT ON cards`) for each row; it may use OLD and NEW."""

    @abstractmethod
    def drop_trigger(self, name: str) -> None: ...

    @abstractmethod
    def define_text_index(self) -> None:
        """Make the table `card_text(rowid, title, body, notes)`, whose fields hold prepared words."""

    @abstractmethod
    def text_match(self, clauses: Sequence[Clause]) -> tuple[str, str]:
        """A condition on `card_text` that holds when all clauses do, and its one parameter."""

    def set_indexes_aside(self, table: str, coming_rows: int) -> list[str]:
        """Where building them anew is quicker than keeping them up, and holds up no reader.

        Returns the statements that bring them back, which must run before the commit.
        """
        return []

    @abstractmethod
    def has_grown(self, *tables: str) -> None:
        """After very many inserts, for an engine that plans its queries by the sizes that it last saw."""

    @abstractmethod
    def columns_of(self, table: str) -> list[str]: ...

    @abstractmethod
    def give_back_space(self, *, wiping: bool = False) -> None:
        """Once this transaction has committed. `wiping` also leaves no deleted text anywhere in the file."""

    def row(self, sql: str, *parameters: object) -> Row | None:
        found = self.rows(sql, *parameters)
        return found[0] if found else None

    def tuples(self, sql: str, *parameters: object) -> list[Any]:
        """For very many rows, which an engine may give quicker without their names."""
        return list(map(tuple, self.rows(sql, *parameters)))

    def value(self, sql: str, *parameters: object) -> Any:
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def rows_among(self, sql: str, values: Collection[object], *parameters: object) -> list[Row]:
        """Run a query with `IN ({among})`, for a list of any length. Its other parameters come after that."""
        found: list[Row] = []
        for some in in_batches(list(values)):
            found += self.rows(sql.replace("{among}", marks(some)), *some, *parameters)
        return found

    def insert_many(
        self, table: str, names: Sequence[str], rows: Sequence[Sequence[object]], *, all_new: bool = False
    ) -> None:
        """A row whose key is taken is passed over. With `all_new`, which `card_text` needs, it is an error."""
        if rows:
            self._insert_rows(table, names, rows, "" if all_new else " ON CONFLICT DO NOTHING")

    @abstractmethod
    def _insert_rows(
        self, table: str, names: Sequence[str], rows: Sequence[Sequence[object]], ending: str
    ) -> None: ...

    def update(self, table: str, where: Mapping[str, object], **values: object) -> int:
        changes = ", ".join(f"{name} = ?" for name in values)
        conditions = " AND ".join(f"{name} = ?" for name in where)
        return self.execute(
            f"UPDATE {table} SET {changes} WHERE {conditions}", *values.values(), *where.values()
        )


class Store(Protocol):
    def transaction(self, *, write: bool) -> AbstractContextManager[Database]:
        """Commits, durably, unless the block raises."""

    def close(self) -> None: ...


def marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def in_batches(items: Sequence[Item], size: int = _MOST_PARAMETERS) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
