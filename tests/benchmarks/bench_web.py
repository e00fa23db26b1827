"""The web board, in Chromium"""

import json
import statistics
import subprocess
import time

from tests.benchmarks.harness import milliseconds
from tests.benchmarks.seeding import WORDS
from tests.support.browser import CHROMIUM, DESKTOP, chromium

# Resolves, with the page's own clock, at the first frame that shows the selector with that text.
SHOWN = """([selector, text = ""]) => new Promise(function look(resolve, reject, left = 5000) {
    if (document.querySelector(selector)?.textContent.includes(text))
        requestAnimationFrame(() => resolve(performance.now()));
    else if (left) setTimeout(look, 4, resolve, reject, left - 1);
    else reject(new Error(`${selector} ${text} did not show`));
})"""
PAGES = {
    "board in epic lanes": ("lanes=epic", ".several .tile"),
    "search for a common word": (f"q={WORDS[0]}", ".tile"),
    "card panel": ("card=5", "#panel[open] .story"),
    "dependency graph": ("page=graph", ".graph .tile"),
    "charts": ("page=charts", ".plot"),
}


def new_card(agent):
    return [f'.tile[data-key="{agent.add("New", column="backlog")}"]']


def new_inbox_item(agent):
    """It is seen by the count in the tab's title: the list has the oldest first, and is longer than a page."""
    key, waiting = agent.add("Stuck"), agent("get_inbox")["total"]
    agent("update_card", card=key, blocked="No key")
    return ["title", f"({waiting + 1}) "]


# The page to watch, and a change that gives the selector of what it makes.
CHANGES = {"an agent's card": ("", new_card), "an inbox item": ("page=inbox", new_inbox_item)}


def run(bench):
    if not CHROMIUM:
        return print("| Chromium is not installed | | | |")
    with chromium() as browser:
        for size in bench.sizes:
            repo, home = bench.board(size)
            command = [*bench.program, *home, "--json", "web", "--no-open", "--port", "0"]
            with subprocess.Popen(
                command, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as web:
                try:
                    measure(
                        bench,
                        size,
                        browser.new_page(viewport=DESKTOP),
                        json.loads(web.stdout.readline())["url"],
                    )
                finally:
                    web.terminate()
    return None


def measure(bench, size, page, link):
    def time_to_show(address, selector):
        page.goto("about:blank")
        page.goto(address, wait_until="commit")
        return page.evaluate(SHOWN, [selector])

    first = time_to_show(link, ".tile")
    bench.report(f"{size:,} cards: board usable, first visit", first, "ms", at_most=1000)
    board = page.url
    for name, (query, selector) in {"board": ("", ".tile"), **PAGES}.items():
        times = [time_to_show(f"{board}&{query}", selector) for _ in range(5)]
        bench.report(f"{size:,} cards: {name}, from a reload", statistics.median(times), "ms", at_most=1000)

    with bench.server(size, "--toolsets", "full") as agent:

        def delay(number, change):
            time.sleep(0.3 + number * 0.003)  # so that changes meet the server's watch at every phase
            return milliseconds(page.evaluate, SHOWN, change(agent))

        for name, (query, change) in CHANGES.items():
            time_to_show(f"{board}&{query}", "h1")
            delays = [delay(number, change) for number in range(15)]
            bench.report(
                f"{size:,} cards: {name} appears, median", statistics.median(delays), "ms", at_most=200
            )
            bench.report(f"{size:,} cards: {name} appears, slowest of 15", max(delays), "ms")
    if size == bench.sizes[0]:
        bench.report("requests of an idle page in a minute", idle_requests(page), "", at_most=3)


def idle_requests(page):
    asked = []
    page.wait_for_timeout(2000)  # until it has shown that the agent has gone
    page.on("request", lambda request: asked.append(request.url))
    page.wait_for_timeout(60_000)
    return len(asked)
