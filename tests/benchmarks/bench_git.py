"""Starting a card and making a commit, beside git's own commands"""

import time
from itertools import count

from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import Agent, ServerProcess
from tests.support.approving import allow_always
from tests.support.repos import Repo


def run(bench):
    for files, edited in ((2000, 20), (20_000, 2000)):
        measure(bench, files, edited)


def measure(bench, files, edited):
    repo = Repo.empty(bench.scratch / f"commits-{files}" / "api", "--initial-branch=main")
    names = [f"package{n % 50}/file{n}.py" for n in range(files)]
    for name in names:
        repo.write(name, f"# {name}\n")
    time.sleep(1.1)  # git reads a file again if it is as young as the index
    repo.commit().git("switch", "-qc", "api-1")
    home = str(repo.root.parent / "state")
    with Agent(repo, home=home) as person:
        card = person.claimed()
        repo.edit(names[0])
        allow_always(person, *person("commit_card", card=card)["approvals"])

    def after_edits(action):
        for name in names[:edited]:
            repo.edit(name)
        return milliseconds(action)

    def by_hand():
        repo.git("status")
        repo.commit()

    with ServerProcess([*bench.program, "--home", home], repo) as server:
        server("claim_card", card=card)
        times = interleaved(
            5,
            git=lambda: after_edits(by_hand),
            ours=lambda: after_edits(
                lambda: server("commit_card", card=card, plan=server("commit_card", card=card)["plan"])
            ),
        )
    subject = f"both calls of commit_card, {edited:,} of {files:,} files, against status, add and commit"
    bench.report(subject, times["ours"] / times["git"], "×", note=f"({times['ours']:.0f} ms)")
    repo.git("switch", "-q", "main")
    _starting(bench, repo, home, files)


def _starting(bench, repo, home, files):
    def by_hand():
        name = f"by-hand-{next(numbers)}"
        return milliseconds(repo.git, "worktree", "add", "--quiet", "-b", name, repo.root.parent / name)

    def ours():
        card = server.add()
        return milliseconds(lambda: server("start_work", card=card, worktree=True, cwd=str(repo)))

    numbers = count()
    with Agent(repo, home=home) as person:
        allow_always(
            person, person.refused("APPROVAL_REQUIRED", "start_work", card=person.add(), worktree=True)
        )
    with ServerProcess([*bench.program, "--home", home], repo) as server:
        times = interleaved(3, git=by_hand, ours=ours)
    subject = f"start_work in a new worktree, {files:,} files, against `git worktree add`"
    bench.report(subject, times["ours"] / times["git"], "×", note=f"({times['ours']:.0f} ms)")
