"""A new store is copied from one that this process has made, since migrating takes longer than most tests."""

import sqlite3

from board_mcp.store import migrations
from board_mcp.store.sqlite import SqliteStore

_migrate = SqliteStore._migrate
_made = {}


def migrate_or_copy(store, db, version):
    steps = *migrations.STEPS, migrations.LATEST, migrations.apply_after, db.value("PRAGMA auto_vacuum")
    if version:
        _migrate(store, db, version)
    elif steps in _made:
        prepared = sqlite3.connect(":memory:")
        prepared.deserialize(_made[steps])
        prepared.backup(db.connection)
        prepared.close()
    else:
        _migrate(store, db, version)
        _made[steps] = db.connection.serialize()
