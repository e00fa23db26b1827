import json
import tracemalloc
from pathlib import Path

import pytest

from board_mcp.workspace.checks.output import OutputReader

RECORDINGS = Path(__file__).resolve().parents[4] / "shared/reference/runners"


def read(output, chunk_size=65536):
    reader, data = OutputReader(), output.encode() if isinstance(output, str) else output
    for start in range(0, len(data), chunk_size):
        reader.feed(data[start : start + chunk_size])
    return reader.finish()


def numbers(reading):
    return reading.counts and (reading.counts["passed"], reading.counts["failed"], reading.counts["skipped"])


FAILURES = {
    "pytest": (
        "FAILED tests/test_cart.py::test_total[a b] - assert 1 == 2\n"
        "== 1 failed, 7 passed, 2 skipped in 63.20s (0:01:03) ==",
        "tests/test_cart.py::test_total[a b]",
    ),
    "unittest": (
        "FAIL: test_total (cart.Cart.test_total)\nRan 10 tests in 0.1s\n\n"
        "FAILED (failures=1, skipped=1, expected failures=1)",
        "test_total (cart.Cart.test_total)",
    ),
    "jest": ("  ● cart › total\nTests:       1 failed, 2 skipped, 7 passed, 10 total", "cart › total"),
    "vitest": (
        " \x1b[41mFAIL \x1b[49m cart.test.ts > total\n      Tests  1 failed | 7 passed | 2 skipped (10)",
        "cart.test.ts > total",
    ),
    "mocha": (
        "    1) total\r\n  7 passing (2s)\r\n  2 pending\r\n  1 failing\r\n  1) cart total:\r\n",
        "total",
    ),
    "node": ("✖ total (1.2ms)\nℹ pass 7\nℹ fail 1\nℹ skipped 1\nℹ todo 1", "total"),
    "bun": ("bun test v1.5.0\n(fail) total [1.00ms]\n 7 pass\n 2 skip\n 1 fail", "total"),
    "go": (
        "--- PASS: TestA (0s)\n    --- PASS: TestA/part (0s)\n" * 7
        + "--- SKIP: TestB (0s)\n" * 2
        + "--- FAIL: TestTotal (0s)\nFAIL\tshop\t0.1s",
        "TestTotal",
    ),
    "cargo": (
        "running 9 tests\ntest cart::total ... FAILED\ntest result: FAILED. 6 passed; 1 failed; 2 ignored; 0 measured\n"
        "running 1 test\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured",
        "cart::total",
    ),
    "rspec": (
        "  1) later\n10 examples, 1 failure, 2 pending\nrspec ./cart_spec.rb:5 # cart total",
        "cart total",
    ),
    "phpunit": (
        "1) CartTest::testTotal\nTests: 10, Assertions: 9, Failures: 1, Skipped: 2.",
        "CartTest::testTotal",
    ),
    "minitest": (
        "# Running:\n  1) Failure:\nCartTest#test_total [/shop/test/cart_test.rb:4]:\n"
        "10 runs, 8 assertions, 1 failures, 0 errors, 2 skips",
        "CartTest#test_total",
    ),
    "test-unit": (
        "Error: test_total(CartTest): RuntimeError: x\n"
        "10 tests, 7 assertions, 0 failures, 1 errors, 1 pendings, 1 omissions, 0 notifications",
        "test_total(CartTest)",
    ),
    "maven": (
        "[ERROR] Tests run: 6, Failures: 1, Errors: 0, Skipped: 2, Time elapsed: 0.1 s <<< FAILURE! - in CartTest\n"
        "[ERROR]   CartTest.total:9 expected: <5> but was: <3>\n"
        "[\x1b[1;31mERROR\x1b[m] Tests run: 6, Failures: 1, Errors: 0, Skipped: 2\n"
        "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
        "CartTest.total",
    ),
}


@pytest.mark.parametrize("chunk_size", [1, 65536])
@pytest.mark.parametrize("runner", FAILURES)
def test_each_runner_tells_its_counts_and_its_failing_test(runner, chunk_size):
    output, name = FAILURES[runner]
    reading = read(output, chunk_size)
    assert numbers(reading) == (7, 1, 2)
    assert reading.failing == [name]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Compiled 12 files, 3 passed review\nOK", None),
        ("ok  \tshop\t0.1s\n?   \tshop/cmd\t[no test files]", None),
        ("?   \tshop/cmd\t[no test files]", (0, 0, 0)),
        (
            "running 4 tests\ntest a ... ok\nrunning 0 tests\ntest result: ok. 0 passed; 0 failed; 0 ignored",
            None,
        ),
        ("ok 1 - /shop/a.test.js\n# pass 1\n# fail 0", (0, 0, 0)),
        (
            "libs/a test$ node --test\nlibs/a test: # pass 2\nlibs/b test: # pass 3\nlibs/b test: Done",
            (5, 0, 0),
        ),
        ("@shop/a:test: cache miss\n@shop/a:test:       Tests  4 passed (4)", (4, 0, 0)),
        ("[@shop/cart]: # pass 1\n[@shop/web]: # pass 2", (3, 0, 0)),
        (
            "[INFO] --- maven-surefire-plugin:2.22.3:test (default-test) @ shop ---\n[INFO] Tests are skipped.",
            (0, 0, 0),
        ),
        ("[INFO] --- maven-compiler-plugin:3.10.1:compile (default-compile) @ shop ---", None),
    ],
)
def test_a_count_is_known_only_where_the_output_tells_it(output, expected):
    assert numbers(read(output)) == expected


def test_two_streams_do_not_break_each_others_lines():
    reader = OutputReader()
    for chunk, stream in ((b"4 passed", 1), (b"a warning\n", 2), (b" in 0.1s\n", 1)):
        reader.feed(chunk, stream)
    assert numbers(reader.finish()) == (4, 0, 0)


def test_memory_stays_flat_on_endless_lines_and_endless_failures():
    reader = OutputReader()
    tracemalloc.start()
    for number in range(200):
        reader.feed(b"x" * 65536, 1)
        reader.feed(b"".join(b"FAILED a.py::test_%d_%d\n" % (number, n) for n in range(10)), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert len(reader.finish().failing) == 200


# Where a runner's own words differ from what ran
SAYS_OTHERWISE = {
    "bun/only-ci": (0, 1),  # its refusal of .only counts as a failed test
    "vitest/only-ci": (0, 1),
    "go-v/cached": (4, 0),  # replayed from an earlier run on the same code
    "go-v/early-exit": (1, 1),  # the test that exits counts as failed
    "vitest/early-exit": (3, 1),
    "vitest-5/early-exit": (3, 1),
    "pytest-xdist/early-exit": (3, 1),
    "rspec/early-exit": (2, 0),  # or as passed
    "node-test-20/early-exit": (0, 0),  # reads like a file without tests
    "node-test-26/early-exit": (0, 0),
}


def is_silent(name):
    runner, state = name.split("/")
    if runner == "go":
        return state not in ("empty-file", "filtered-none", "no-tests", "skip-goflags-json")
    return (
        runner == "pytest-qq"
        or state == "early-exit"
        or name in ("bun/filtered-none", "bun/no-tests", "mocha/no-tests")
    )


def test_every_recording_reads_as_what_really_ran():
    if not RECORDINGS.is_dir():
        pytest.skip("the recordings of test runners are not here")
    index = json.loads((RECORDINGS / "index.json").read_text())["runners"]
    states = [state for runner in index.values() for state in runner["states"].values()]
    found, expected = {}, {}
    for state in states:
        name, reading = (
            state["file"].removesuffix(".txt"),
            read((RECORDINGS / state["file"]).read_bytes(), 100),
        )
        truth = None if is_silent(name) else (state["passed"], state["failed"])
        expected[name] = SAYS_OTHERWISE.get(name, truth)
        found[name] = reading.counts and numbers(reading)[:2]
        if reading.counts and state["marked_skip"]:
            expected[name, "skipped"], found[name, "skipped"] = (
                state["marked_skip"],
                reading.counts["skipped"],
            )
        if state["failed"]:
            expected[name, "named"] = [True]
            found[name, "named"] = ["subtracts" in test.lower() for test in reading.failing]
    assert len(states) == 200
    assert found == expected
