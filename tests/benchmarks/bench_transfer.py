"""Import, export and backup from the command line, one run each"""

import csv
import filecmp
import random
import shutil
import subprocess
import sys

from tests.benchmarks.seeding import new_card, text

HEADER = "ID,Title,Description,Type,Priority,Labels,Criteria,Points,Status,Assignee,Created,Parent,Depends on,Comment"
SIZES = (10_000, 100_000)
# A process of its own, since a child's peak of memory starts from its parent's.
MEASURE = """\
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_sheet(path, cards):
    chance = random.Random(cards)
    with open(path, "w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(HEADER.split(","))
        for number in range(cards):
            card, epic = new_card(chance), number - number % 100
            sheet.writerow(
                [
                    *(
                        f"OLD-{number}",
                        card["title"],
                        card["description"],
                        "epic" if number == epic else card["type"],
                    ),
                    *(
                        card["priority"],
                        ", ".join(card["labels"]),
                        "\n".join(card["criteria"]),
                        card["points"],
                    ),
                    chance.choices(["Done", "To do", "In progress"], [6, 3, 1])[0],
                    f"Person {chance.randrange(30)}" if chance.random() < 0.5 else "",
                    f"2026-{1 + 12 * number // cards:02}-{chance.randint(1, 28):02} 10:{number % 60:02}",
                    f"OLD-{epic}" if 0 < number - epic <= 20 else "",
                    f"OLD-{chance.randrange(epic + 1, number)}"
                    if number > epic + 1 and chance.random() < 0.3
                    else "",
                    text(chance, 20) if chance.random() < 0.3 else "",
                ]
            )


def run(bench):
    small, large = (_seconds(bench, cards) for cards in SIZES)
    for name, seconds in large.items():
        goal = {"import": 20, "export": 5}.get(name.split()[0])
        bench.report(f"{name}, {SIZES[1]:,} cards", seconds, "s", at_most=goal)
        bench.report(f"{name}, ten times the cards", seconds / small[name], "times as long", at_most=13)
    sheet = bench.scratch / f"transfer-{SIZES[1]}" / "api" / "cards.csv"
    bench.report(f"import of a CSV, {SIZES[1]:,} cards, memory", _memory_for(bench, sheet), "times the file")


def _memory_for(bench, sheet):
    home = sheet.parents[1] / "compared"
    command = [*bench.program, "--home", home]
    bench.command_time([*command, "--version"], sheet.parent)  # unpacks the build
    measured = [bench.python, "-c", MEASURE, *command, "import", sheet]
    _, peak = map(float, subprocess.check_output(measured, cwd=sheet.parent).split())
    shutil.rmtree(home)
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return peak_bytes / sheet.stat().st_size


def _seconds(bench, cards):
    folder = bench.scratch / f"transfer-{cards}" / "api"
    folder.mkdir(parents=True)
    write_sheet(folder / "cards.csv", cards)

    def timed(home, *words):
        return bench.command_time([*bench.program, "--home", folder.parent / home, *words], folder) / 1000

    for home in ("first", "second"):
        timed(home, "--version")  # unpacks the build
    seconds = {
        "import of a CSV": timed("first", "import", "cards.csv"),
        "import of the same CSV again": timed("first", "import", "cards.csv"),
        "export as JSON Lines": timed("first", "export", "--output", "first.jsonl"),
        "export as CSV": timed("first", "export", "--output", "first.csv"),
        "import of an export": timed("second", "import", "first.jsonl"),
        "backup": timed("second", "backup", "--output", "copy.db"),
    }
    timed("second", "export", "--output", "second.jsonl")
    assert filecmp.cmp(folder / "first.jsonl", folder / "second.jsonl", shallow=False)
    return seconds
