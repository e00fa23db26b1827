"""Cards, the queue and a person's git commands in a seeded random order, with the promises checked after each step.

Each card adds a file, and puts one and the same line at a place of its own in a shared file.
"""

import os
import random

import pytest

STEPS = 24
SLOTS = "".join(f"slot {number}\n.\n.\n.\n" for number in range(1, STEPS + 2))


class World:
    def __init__(self, project, agent, seed):
        self.project, self.agent, self.repo = project, agent, agent.folder
        self.random = random.Random(seed)
        self.repo.write("slots.txt", SLOTS).write(".gitignore", "*.private\n").commit()
        self.start = self.repo.git("rev-parse", "main")
        self.worktrees, self.starts, self.done = {}, {}, set()
        self.persons_files, self.positions = {}, set()

    def number(self, key):
        return key.rpartition("-")[2]

    def choose(self, keys):
        return self.random.choice(sorted(keys)) if keys else None

    def state(self, key):
        return self.agent("get_card", card=key).get("landing", {}).get("state")

    def complete_a_card(self):
        key, worktree = self.project.start()
        self.starts[key] = worktree.git("rev-parse", "HEAD")
        slot = f"slot {self.number(key)}\n"
        slots = (worktree.root / "slots.txt").read_text()
        worktree.write("slots.txt", slots.replace(slot, f"{slot}@guard\n")).write(f"{key}.txt", "work\n")
        side = self.random.choice(["left", "right", None, None, None])  # red only together
        if side and not any((worktree.root / name).exists() for name in ("left", "right")):
            worktree.write(side, key)
        if self.random.random() < 0.3:
            worktree.commit()
        self.project.finish(key)
        self.write_privately(worktree, "private")
        self.worktrees[key] = worktree
        self.done.add(key)

    def land_some(self):
        waiting = [
            key for key in sorted(self.done) if self.state(key) in ("uncommitted", "unlanded", "queued")
        ]
        keys = self.random.sample(waiting, min(len(waiting), self.random.randint(1, 3)))
        self.project.land_together(*keys)
        self.done -= {key for key in keys if self.agent("get_card", card=key)["column"] != "Done"}

    def squash_by_hand(self):
        """The card's own change, and not what its branch has of commits that main has lost."""
        key = self.choose([key for key in self.done if self.worktrees[key].root.exists()])
        if key is None or self.state(key) == "landed":
            return
        worktree = self.worktrees[key]
        is_harmless = not any((worktree.root / name).exists() for name in ("left", "right"))
        if is_harmless and self.starts[key] in self.repo.git("rev-list", "main"):
            self.repo.git("merge", "--quiet", "--squash", worktree.commit().git("branch", "--show-current"))
            self.repo.git("commit", "--quiet", "--allow-empty", "--message", "By hand")

    def move_main_back(self):
        if self.repo.git("rev-parse", "main") != self.start:
            self.repo.git("reset", "--quiet", "--keep", "HEAD~")

    def revert(self):
        if self.repo.git("rev-parse", "main") != self.start and self.repo.git(
            "show", "--format=", "--name-only"
        ):
            self.repo.git("revert", "--no-edit", "HEAD")

    def reword(self):
        if self.repo.git("log", "-1", "--format=%s") == "A card":
            self.repo.git("commit", "--quiet", "--amend", "--allow-empty", "--message", "In other words")

    def commit_something_else(self):
        self.repo.write("other.txt", f"{self.random.random()}\n").git("add", "other.txt")
        self.repo.git("commit", "--quiet", "--message", "Something else")

    def leave_a_file(self):
        self.write_privately(self.repo, self.random.choice(["private", "draft"]))

    def write_privately(self, checkout, ending):
        name, text = f"{len(self.persons_files)}.{ending}", f"{self.random.random()}\n"
        self.persons_files[name] = text
        checkout.write(name, text)

    def check(self, scratch):
        files, slots = (
            self.repo.git("ls-tree", "--name-only", "main").split(),
            self.repo.git("show", "main:slots.txt"),
        )
        for key in self.done:
            has_work = f"{key}.txt" in files and f"slot {self.number(key)}\n@guard" in slots
            assert (self.state(key) == "landed") == has_work, key
        for position in set(self.repo.git("rev-list", "--walk-reflogs", "main").split()) - self.positions:
            self.positions.add(position)
            assert not {"left", "right"} <= set(self.repo.git("ls-tree", "--name-only", position).split())
        places = [self.repo.root, *scratch.glob("api.worktrees/*"), *scratch.glob("home/.board-mcp/kept/*")]
        for name, text in self.persons_files.items():
            assert [(place / name).read_text() for place in places if (place / name).exists()] == [text], name


ACTS = [
    *[World.complete_a_card] * 4,
    *[World.land_some] * 4,
    World.squash_by_hand,
    World.move_main_back,
    World.revert,
    World.reword,
    World.commit_something_else,
    World.leave_a_file,
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 4))))
def test_a_card_is_landed_exactly_while_the_target_has_its_work(project, agent, tmp_path, seed):
    world = World(project, agent, seed)
    for _ in range(STEPS):
        act = world.random.choice(ACTS)
        print(act.__name__)
        act(world)
        world.check(tmp_path)
