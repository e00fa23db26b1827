"""Commands in the terminal, whole process, as times the bare script"""

from functools import partial

from tests.benchmarks.harness import interleaved
from tests.benchmarks.seeding import WORDS

COMMANDS = f"""--version|--help|list|list --ready|search {WORDS[300]}|show 5|board|add Another|comment 5 Seen
move 5 todo|next|plan|sprint|standup|stats|decisions|call get_card --card 5|validation status|workspace status
workspace list|sessions list|activity list|approvals list|permissions list|audit|backup --list|setup --print
inbox|worktrees|worktrees prune|run reap|boards list|completion bash|help list"""


def run(bench):
    for cards in bench.sizes:
        repo, home = bench.board(cards)
        commands = {
            words: partial(bench.command_time, [*bench.program, *home, *words.split()], repo)
            for words in COMMANDS.replace("\n", "|").split("|")
        }
        times = interleaved(9, floor=partial(bench.command_time, bench.floor, repo), **commands)
        for words in commands:
            note = f"({times[words]:.0f} ms)"
            bench.report(f"`{words}`, {cards:,} cards", times[words] / times["floor"], "×", note=note)
