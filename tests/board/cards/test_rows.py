"""A field that is skipped because its rows were counted as none equals the field that is fetched."""

import random
import zipfile
from contextlib import closing
from pathlib import Path

from board_mcp.board.access import all_boards
from board_mcp.board.cards import rows
from board_mcp.board.cards.card import select_cards
from board_mcp.board.crew import attempts
from board_mcp.board.transaction import Account, Board, Caller
from board_mcp.store.sqlite import SqliteStore
from tests.formats.record import shop
from tests.support.agents import Agent

KEPT = Path(__file__).parents[2] / "formats" / "6.zip"
COUNTED = {name: field for name, field in rows.FIELDS.items() if isinstance(field, rows._FromRows)}
COUNT_OF = {"dependentCount": "dependents", "childCount": "children", "commentCount": "comments"}


def add_linked_cards(agent, chance):
    keys = [agent.add()]
    for _ in range(12):
        links = chance.choice([{}, {"parent": chance.choice(keys)}, {"dependsOn": [chance.choice(keys)]}])
        keys.append(agent.add(**links))
    for first, second in zip(keys[:3], chance.sample(keys[3:], 3), strict=True):
        agent("link_cards", card=first, type="relates", to=second)
        agent("add_comment", card=chance.choice(keys), text="A note.")
    agent("delete_card", card=keys[-1])


def test_counting_first_changes_no_field(tmp_path):
    with zipfile.ZipFile(KEPT) as kept:
        kept.extractall(tmp_path)
    (tmp_path / "state").chmod(0o700)
    with Agent(shop(tmp_path), home=str(tmp_path / "state")) as agent:
        add_linked_cards(agent, random.Random(1))
        agent("move_card", card=6, column="todo", reason="Not done after all")
        agent.step(attempts.begin_attempt, card=agent.claimed("Tried"), client="codex", most=3)
    with (
        closing(SqliteStore(str(tmp_path / "state/boards.db"))) as store,
        store.transaction(write=False) as db,
    ):
        account = Account(db, Caller(1, None, "", lambda *_: False), {}, writing=False)
        board = Board(account, all_boards(account)[0])
        page = rows.ShownCards(
            board, select_cards(board, "WHERE board_id = ?", board.id), list(COUNTED), True
        )
        for name, field in COUNTED.items():
            fetch = COUNTED[COUNT_OF.get(name, name)].fetch
            plain = [fetch(page, card) for card in page.cards]
            if name in COUNT_OF:
                plain = [len(listed) or None for listed in plain]
            assert [field(page, card) for card in page.cards] == plain, name
            assert any(plain), name
