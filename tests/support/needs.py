"""What some tests need from outside the project."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def require(present, what):
    """Skip where `what` is missing, but never in CI, which installs it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def shared_path(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs the reference file {name}, which is not part of the project")
    return path


def shared_json(name):
    return json.loads(shared_path(name).read_text(encoding="utf-8"))
