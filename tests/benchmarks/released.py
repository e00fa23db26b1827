"""Version 0.1.0, from the repository's history, for the targets that are ratios to it."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "eb0a7b7ba5f94861a825301bb0c106cf0b65219d"


def released_program(bench):
    """Its command. It runs from its source, which its first run compiles."""
    folder = bench.scratch / "released"
    if not folder.exists():
        source = subprocess.check_output(
            ["git", "archive", COMMIT, "board_mcp"], cwd=Path(__file__).resolve().parents[2]
        )
        with tarfile.open(fileobj=io.BytesIO(source)) as archive:
            archive.extractall(folder)
    return [bench.python, str(folder / "board_mcp")]
