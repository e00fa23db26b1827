"""`python3 build.py bench [SUITE…] [--cards N,N]`. Each module here named bench_*.py is a suite.

`python3 build.py bench replay REPOSITORY…` replays real repositories instead.
"""

import argparse
import importlib
import pkgutil
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.harness import Bench
from tests.benchmarks.replay import night

if sys.argv[1:2] == ["replay"]:
    options = night.parse(sys.argv[2:])
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        bench = Bench(Path(scratch), [0], None)
        for repository in options.repositories:
            night.replay(bench, repository, options)
    print(f"\n{bench.missed} of {bench.targets} targets missed")
    sys.exit()

suites = sorted(
    m.name[6:] for m in pkgutil.iter_modules([Path(__file__).parent]) if m.name.startswith("bench_")
)
parser = argparse.ArgumentParser(prog="python3 build.py bench")
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(suites)}; default all")
parser.add_argument("--cards", default="10000", help="board sizes, such as 100,10000,100000")
parser.add_argument("--peers", type=Path, help="a folder in which npm has installed the peers")
options = parser.parse_args()
if unknown := set(options.suites) - set(suites):
    parser.error(f"no suite {', '.join(unknown)}")

with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
    bench = Bench(Path(scratch), [int(size) for size in options.cards.split(",")], options.peers)
    for name in options.suites or suites:
        suite = importlib.import_module(f"tests.benchmarks.bench_{name}")
        print(f"\n## {suite.__doc__}\n\n| Measure | Result | Target | |\n|---|---|---|---|")
        began = time.monotonic()
        suite.run(bench)
        print(f"\nThe suite `{name}` took {time.monotonic() - began:.0f} s.", flush=True)
    print(f"\n{bench.missed} of {bench.targets} targets missed")
