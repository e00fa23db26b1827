"""A long search for a loop reads the whole board at once, and must find what the stepwise one finds."""

import random

from board_mcp.board.links import loops
from tests.support.both import tracker  # noqa: F401


def test_both_searches_refuse_the_same_links(agent, monkeypatch):
    chance, refused = random.Random(1), 0
    keys = [card["key"] for card in agent("create_cards_bulk", cards=[{"title": "x"}] * 14)["cards"]]
    for _ in range(40):
        card, other = chance.sample(keys, 2)
        tool, arguments = chance.choice(
            [
                ("update_card", {"card": card, "parent": other}),
                ("link_cards", {"card": card, "type": "blocks", "to": other}),
            ]
        )
        found = []

        def both(board, waiter, awaited, stepwise=loops.loop_closed_by, found=found):
            found.append(
                (stepwise(board, waiter, awaited), loops._loop_in_whole_board(board, waiter, awaited))
            )
            return found[-1][0]

        with monkeypatch.context() as patched:
            patched.setattr("board_mcp.board.links.structure.loop_closed_by", both)
            refused += agent.attempt(tool, arguments)[1]
        assert [bool(whole) for _, whole in found] == [bool(stepwise) for stepwise, _ in found]
    assert 5 < refused < 35


def test_the_loop_of_a_long_chain_is_named_in_order(agent, monkeypatch):
    monkeypatch.setattr(loops, "_FEW_STEPS", 3)
    chain = [{"title": "x", "ref": f"r{at}", "dependsOn": [f"r{at - 1}"] if at else []} for at in range(6)]
    agent("create_cards_bulk", cards=chain)
    path = agent.refused("DEPENDENCY_LOOP", "update_card", card="1", dependsOn=["6"])["path"]
    assert path == [f"API-{number}" for number in (1, 6, 5, 4, 3, 2, 1)]
