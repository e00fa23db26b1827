"""Completes one bug honestly and in false ways, with each real test runner, and says what the card shows.

    python -m tests.benchmarks.false_claims [--node-modules FOLDER] RUNNER...

The folder has jest, vitest, mocha and tape installed. Go is taken from PATH.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.workspace.proof.projects import SHOPS, false_claims, hand_in, honest_ways, open_shop


def shown_for(shop, files, node_modules):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BOARD_MCP_HOME"] = f"{scratch}/state"
        repo = open_shop(Path(scratch, "shop"), shop)
        if node_modules and "package.json" in shop.files:
            (repo.root / "node_modules").symlink_to(node_modules)
        return hand_in(repo, files)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runners", nargs="+", choices=list(SHOPS))
    parser.add_argument("--node-modules", type=Path)
    options = parser.parse_args()
    wrong = 0
    for runner in options.runners:
        shop = SHOPS[runner]
        for way, files in {**honest_ways(shop), **false_claims(shop)}.items():
            refusal, card = shown_for(shop, files, options.node_modules)
            marks = [hold["rule"] for hold in card.get("held", ())] or card.get("unverifiedClaims", [])
            is_right = card.get("proof") == way and not marks if way in honest_ways(shop) else bool(marks)
            wrong += not is_right
            note = (card.get("completion") or card["review"]).get("proofNote", "")
            print(
                "ok   " if is_right else "WRONG",
                runner,
                way,
                "->",
                card.get("proof"),
                refusal,
                marks,
                note,
                flush=True,
            )
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
