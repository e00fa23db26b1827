"""Completing a card that changed 200 of 50,000 files"""

import time

from board_mcp.workspace.workspace import CONFIG_FILE
from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import ServerProcess
from tests.support.repos import Repo

FUNCTION = '''
def total_{n}(cart, discount={n}):
    """What the cart costs."""
    prices = [item.price for item in cart.items]  # before tax
    return sum(prices) - discount
'''
TEST = """
def test_total_{n}(cart):
    cart.add("book", price={n})
    assert total(cart) == {n}
    assert cart.names == ["book"]
"""
FILES, SOURCES, TESTS = 50_000, 150, 50
BLOCKS = 40  # of five lines, in each changed file


def make_repository(folder):
    repo = Repo.empty(folder).write("pytest.ini", "").write(CONFIG_FILE, '{"validate": "git --version"}')
    for n in range(FILES - SOURCES - TESTS):
        repo.write(f"package{n % 50}/module{n % 2500}/file{n}.py", f"# {n}\n")
    change(repo, 0)
    time.sleep(1.1)  # git reads a file again if it is as young as the index
    return repo.commit()


def change(repo, round_number):
    """Each file gets one block edited in its middle, and one more at its end."""
    for name, block, count in (("src/cart{}.py", FUNCTION, SOURCES), ("tests/test_cart{}.py", TEST, TESTS)):
        blocks = [block.format(n=n) for n in range(BLOCKS + round_number)]
        blocks[BLOCKS // 2] = blocks[BLOCKS // 2].replace("(cart) ==", f"(cart) + {round_number} ==")
        blocks[BLOCKS // 2] = blocks[BLOCKS // 2].replace("- discount", f"- discount - {round_number}")
        for n in range(count):
            repo.write(name.format(n), f"import shop{n}\n" + "".join(blocks))


def run(bench):
    repo = make_repository(bench.scratch / "inspection" / "api")
    rounds = iter(range(1, 100))
    with ServerProcess([*bench.program, "--home", str(repo.root.parent / "state")], repo) as server:

        def complete():
            card = server.claimed()
            change(repo, next(rounds))
            server.pass_checks(card)
            return milliseconds(server.complete, card)

        def status():
            took = bench.command_time(["git", "status"], repo)
            repo.commit()
            time.sleep(1.1)
            repo.git("status")
            return took

        times = interleaved(7, complete=complete, status=status)
    ratio, note = times["complete"] / times["status"], f"({times['complete']:.0f} ms)"
    bench.report("complete_card, with the change read", ratio, "× `git status`", at_most=3, note=note)
