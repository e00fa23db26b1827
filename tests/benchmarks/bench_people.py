"""What a person does between agents: answers, reviews, plans and boards; medians"""

import json
import random
from functools import partial

from tests.benchmarks.harness import median_of, milliseconds
from tests.benchmarks.seeding import text
from tests.support.agents import Agent, ServerProcess
from tests.support.landing import granted
from tests.support.repos import Repo
from tests.support.terminal import Terminal

ROUNDS = 5
PLAN_SIZES = (100, 1000)


def run(bench):
    cards = bench.usual_size
    repo, home = bench.copy_of_board(cards, "people")
    program = [*bench.program, "--home", str(home)]
    terminal = Terminal(program, repo)
    with ServerProcess([*program, "--toolsets", "full"], repo) as server:
        for name, action in _actions(server, terminal):
            bench.report(f"{name}, {cards:,} cards", median_of(ROUNDS, action), "ms")
    _set_up(bench, home)
    status = []
    took = milliseconds(lambda: status.extend(terminal.in_person("purge", 5, typing="yes\n")))
    assert status[0] == 0, status
    bench.report(f"`purge` of a card, {cards:,} cards", took, "ms")
    small, large = (_plan_import(bench, size) for size in PLAN_SIZES)
    bench.report(f"`import` of a Markdown plan with {PLAN_SIZES[1]:,} tasks", large, "ms")
    bench.report("that plan, ten times the tasks", large / small, "times as long", at_most=13)


def _actions(server, terminal):
    """Each is given the round's number, and leaves what the next one needs."""
    keys = [server("get_next_task", agent=f"p{number}")["card"]["key"] for number in range(ROUNDS)]

    def ask(question, number):
        server("ask_user", card=keys[number], question=question, options=["This", "That"])

    yield "ask_user", partial(ask, "Which one?")
    yield "answer_question", lambda n: server("answer_question", card=keys[n], text="This")
    for number in range(ROUNDS):
        ask("And which then?", number)
    yield "`answer`", lambda n: terminal("answer", keys[n], "2")
    for number, key in enumerate(keys):
        server("move_card", card=key, column="review", agent=f"p{number}")
    yield "review_card, reading", lambda n: server("review_card", card=keys[n], agent="reader")
    yield "`review`", lambda n: terminal("review", keys[n])
    yield "`review --changes`", lambda n: terminal("review", keys[n], "--changes", "Add a test.")
    taken = [terminal.json("next", "--agent", f"t{number}")["card"]["key"] for number in range(ROUNDS)]
    yield "`release`", lambda n: terminal("release", taken[n], "--agent", f"t{n}")
    yield "configure_inbox", lambda _: server("configure_inbox")
    yield "rename_board", lambda n: server("rename_board", board="api", name=f"Shop {n}")
    for tool in ("archive", "delete"):
        yield f"{tool}_board and restore_board", partial(_and_back, server, f"{tool}_board")
    yield "`boards rename`", lambda n: terminal("boards", "rename", "api", f"Store {n}")
    for word in ("archive", "delete"):
        yield (
            f"`boards {word}` and `boards restore`",
            lambda _, word=word: terminal("boards", word, "api") + terminal("boards", "restore", "api"),
        )


def _and_back(server, tool, _):
    server(tool, board="api")
    server("restore_board", board="api")


def _set_up(bench, home):
    repo = Repo.with_tests(bench.scratch / "people" / "site")
    repo.write("board-mcp.config.json", json.dumps({"setup": ["true"]})).commit()
    with Agent(repo, home=str(home)) as agent:
        keys = [agent.add() for _ in range(ROUNDS + 1)]
        for key in keys:
            granted(agent, "start_work", card=key, worktree=True)
        assert granted(agent, "set_up_worktree", card=keys.pop())[0]["commands"] == ["sh -c true"]
    with ServerProcess([*bench.program, "--home", str(home)], repo) as server:
        took = median_of(ROUNDS, lambda n: server("set_up_worktree", card=keys[n]))
    bench.report("set_up_worktree, around a set-up that does nothing", took, "ms")


def _plan_import(bench, tasks):
    chance, lines = random.Random(tasks), ["# Tasks: Shop"]
    for number in range(1, tasks + 1):
        if number % 20 == 1:
            lines += ["", f"## Phase {number // 20 + 1}: {text(chance, 3)}", "", text(chance, 30), ""]
        marker = chance.choice(["", "[P] "])
        lines.append(f"- [ ] T{number:04} {marker}{text(chance, 8)} in src/{text(chance, 1)}.py")
    repo = Repo.with_tests(bench.scratch / f"plan-{tasks}" / "shop").write("tasks.md", "\n".join(lines))
    program = [*bench.program, "--home", repo.root.parent / "state"]
    bench.command_time([*program, "--version"], repo)  # unpacks the build
    return bench.command_time([*program, "import", "tasks.md"], repo)
