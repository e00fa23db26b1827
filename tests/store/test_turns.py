import threading
from concurrent.futures import ThreadPoolExecutor

from board_mcp.store.turns import Turns


def test_waiters_go_in_order_of_arrival_behind_one_that_goes_ahead():
    line, order, threads = Turns(2, slow_seconds=600), [], []

    def work(name):
        turn = line.take(ahead=name == "ahead")
        order.append(name)
        line.end(turn)

    first, _second = line.take(), line.take()
    for name in ("early", "late", "ahead"):
        threads.append(threading.Thread(target=work, args=[name]))
        threads[-1].start()
        while len(line._waiting) < len(threads):
            threads[-1].join(0.001)
    assert order == []
    line.end(first)
    for thread in threads:
        thread.join()
    assert order == ["ahead", "early", "late"]


def test_turns_that_never_end_hold_nobody_up():
    line = Turns(1, slow_seconds=0.01)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: line.take(), range(4), timeout=60))) == 4
