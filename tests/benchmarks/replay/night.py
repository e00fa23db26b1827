"""Replays a real repository's last commits under `run`, with a scripted agent that makes each real change."""

import argparse
import json
import statistics
import time
from pathlib import Path

from tests.benchmarks.replay import agent
from tests.benchmarks.replay.history import Laboratory, find_needs, green_steps, ideal_seconds, run_shell
from tests.support.agents import ServerProcess
from tests.support.repos import Repo
from tests.support.terminal import Terminal

MOST_RUNS = 40  # a person accepts the holds between two


def parse(words):
    parser = argparse.ArgumentParser(prog="python3 build.py bench replay", description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPOSITORY")
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--agents", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0, help="that an agent takes over a card")
    parser.add_argument("--prepare", help="a shell line for each new clone, such as one that installs hooks")
    parser.add_argument("--show", action="store_true", help="print what each run showed")
    options = parser.parse_args(words)
    options.repositories = [folder.resolve() for folder in options.repositories]
    return options


def clone(source, folder, options):
    Repo(source).git("clone", "--quiet", "--no-tags", source, folder)
    repo = Repo(folder)
    repo.git("switch", "--quiet", "-C", "main")
    repo.git("remote", "remove", "origin")
    if options.prepare:
        run_shell(options.prepare, repo)
    return repo


def replay(bench, source, options):
    name = source.parent.name if source.name == "repo" else source.name
    folder = bench.scratch / name
    print(f"\n## {name}\n\n| Measure | Result | Target | |\n|---|---|---|---|", flush=True)
    lab = Laboratory(clone(source, folder / "lab", options), str(folder / "lab-state"))
    steps = green_steps(lab, options.commits)
    bench.report(
        f"cards, of {options.commits} commits; those that fail by themselves are folded", len(steps), ""
    )
    if not steps:
        return
    find_needs(lab, steps)
    repo = clone(source, folder / "project", options)
    repo.git("reset", "--quiet", "--hard", steps[0].old)
    night = Night(bench, repo, folder, options)
    night.plan(steps)
    night.work_through()
    night.report(
        steps, ideal_seconds(steps, options.agents, options.seconds + statistics.median(lab.seconds))
    )


class Night:
    def __init__(self, bench, repo, notes, options):
        self._bench, self._repo, self._notes, self._options = bench, repo, notes, options
        self._cli = Terminal(bench.program, repo)
        self._seconds, self._held = 0.0, []

    def plan(self, steps):
        cards = [
            {
                "ref": f"c{place}",
                "title": step.subject[:200],
                "dependsOn": [f"c{need}" for need in step.needs],
            }
            for place, step in enumerate(steps)
        ]
        with ServerProcess(self._bench.program, self._repo) as server:
            keys = [card["key"] for card in server("create_cards_bulk", cards=cards)["cards"]]
        plan = {
            "seconds": self._options.seconds,
            "cards": {
                key: {"old": step.old, "new": step.new, "subject": step.subject, "files": sorted(step.files)}
                for key, step in zip(keys, steps, strict=True)
            },
        }
        (self._notes / "plan.json").write_text(json.dumps(plan))
        (self._notes / "starts").touch()

    def work_through(self):
        """The person does nothing but accept holds, and start the run again."""
        command = [self._bench.python, "-S", agent.__file__, self._notes, *self._bench.program]
        for _ in range(MOST_RUNS):
            began = time.monotonic()
            _, screen = self._cli.in_person(
                "run", "--agents", self._options.agents, "--", *command, typing="yes\n", env={"TERM": "dumb"}
            )
            self._seconds += time.monotonic() - began
            if self._options.show:
                print(screen)
            held = [item for item in self._inbox() if item.get("held")]
            if not held:
                return
            for item in held:
                self._held.append(item)
                self._cli.in_person("review", item["card"], "--accept", typing="yes\n", env={"PAGER": "cat"})

    def _inbox(self):
        return self._cli.json("inbox").get("items", [])

    def report(self, steps, ideal):
        report, total = self._bench.report, len(steps)
        landed = {
            card["key"]
            for card in self._cli.json("list", "--landing", "landed", "--limit", 1000).get("cards", [])
        }
        held = {item["card"] for item in self._held}
        starts = list(map(json.loads, (self._notes / "starts").read_text().splitlines()))
        in_source = [start for start in starts if any(map(is_source, start["conflicts"]))]
        asked = self._inbox()
        report(
            "cards that land, where a person only accepts holds", len(landed), f"of {total}", at_least=total
        )
        report("cards that land with no person", len(landed - held), f"of {total}")
        rules = ", ".join(sorted({found["rule"] for item in self._held for found in item["held"]}))
        report("holds", len(self._held), "", note=rules)
        kinds = "; ".join(f"{item.get('card', '')} {item['kind']}: {item['text'][:100]}" for item in asked)
        report("a person is asked, holds apart", len(asked), "times", at_most=0, note=kinds)
        report("agent starts for each card", len(starts) / total, "")
        report(
            "the same, conflicts in source apart", (len(starts) - len(in_source)) / total, "", at_most=1.05
        )
        report("time", self._seconds / ideal, "× the ideal schedule", note=f"({self._seconds:.0f} s)")
        differing = self._differing_from(steps[-1].new)
        report(
            "files that differ from upstream's", len(differing), "", at_most=0, note=" ".join(differing[:5])
        )

    def _differing_from(self, upstream):
        def lines(commit, name):
            return sorted(filter(bytes.strip, agent.git(self._repo, "show", f"{commit}:{name}").splitlines()))

        names = self._repo.git("diff", "--name-only", "main", upstream).splitlines()
        return [
            name
            for name in names
            if not agent.CHANGELOG.search(name) or lines("main", name) != lines(upstream, name)
        ]


def is_source(name):
    return not (agent.CHANGELOG.search(name) or agent.LOCK_FILE.search(name))
