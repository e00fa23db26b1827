from contextlib import closing

from board_mcp.store.migrations import readiness
from board_mcp.store.sqlite import SqliteStore


def test_readiness_is_derived_anew_for_cards_of_format_6(agent, state):
    blocked, cancelled, _childless = (agent.add(type="epic") for _ in range(3))
    agent.add(parent=agent.add(parent=blocked))
    agent.add(parent=cancelled)
    free = agent.add()
    agent("update_card", card=blocked, blocked="No budget")
    agent("move_card", card=cancelled, column="cancelled", reason="Dropped")
    with closing(SqliteStore(str(state / "boards.db"))) as store, store.transaction(write=True) as db:
        db.execute("UPDATE cards SET waiting = 0")
        db.execute("UPDATE cards SET blocked_reason = ' ' WHERE blocked = 0")
        readiness.apply(db)
    assert agent.keys(ready=True) == [free]
    assert "blocked" not in agent("get_card", card=free)
