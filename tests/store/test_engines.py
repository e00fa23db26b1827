"""What each engine does in its own way gives the same rows."""

import random
from contextlib import closing

import pytest

from board_mcp.store.postgres import PostgresStore
from board_mcp.store.sqlite import IN_MEMORY, SqliteStore
from tests.support.engines import database_for, on_both_engines

pytestmark = on_both_engines
NAMES = ("id", "words", "share", "content")
TEXTS = (None, "", "null", "\0\1\2", "\\u0000", "é購🚀", "'\"\\?{}", "a\nb")


@pytest.fixture
def db(engine, request):
    store = SqliteStore(IN_MEMORY) if engine == "sqlite" else PostgresStore(database_for(engine, request))
    with closing(store), store.transaction(write=True) as db:
        db.define(
            "CREATE TEMPORARY TABLE samples (id INTEGER PRIMARY KEY, words TEXT, share REAL, content {blob})"
        )
        yield db


def samples(count):
    chance = random.Random(count)
    return [
        (
            2**40 * number,
            chance.choice(TEXTS),
            chance.choice([None, 0.0, chance.random(), 1e300]),
            chance.choice([None, b"", chance.randbytes(9)]),
        )
        for number in range(count)
    ]


def test_many_rows_come_back_as_they_went_in_and_a_taken_key_is_passed_over(db):
    for count in (0, 1, 40, 751):
        rows = samples(count)
        db.execute("DELETE FROM samples")
        db.insert_many("samples", NAMES, rows, all_new=True)
        db.insert_many("samples", NAMES[:2], [(row[0], "again") for row in rows])
        assert db.tuples("SELECT * FROM samples ORDER BY id") == rows


def test_a_list_of_any_length_finds_its_rows(db):
    rows = samples(600)
    db.insert_many("samples", NAMES, rows)
    for count in (0, 1, 2, 64, 65, 600):
        ids = {row[0] for row in rows[:count]}
        found = db.rows_among("SELECT id FROM samples WHERE id IN ({among}) AND id > ?", ids, 0)
        assert sorted(row["id"] for row in found) == sorted(ids - {0})
