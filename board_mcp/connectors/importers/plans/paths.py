"""The files that a task names."""

from __future__ import annotations

import re

from board_mcp.workspace.plans.headlines import LONGEST_SEARCHED
from board_mcp.workspace.plans.tasks import PlanTask

_PATH_WITH_FOLDER = r"(?:[\w.@\[\]()-]+/)+(?:[\w\[\].-]*\.[a-zA-Z]\w{0,7}|(?![\w<{:]))"
_FILE_NAME = r"[\w.-]+\.[a-z]{1,5}"
_PATH = re.compile(rf"(?<![\w./:@~-])(?:{_PATH_WITH_FOLDER}|(?<=`){_FILE_NAME}(?=[`:]))")
_FILE_ENDING = re.compile(
    r"/|\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|md|json|ya?ml|toml|html|css|sql|sh|txt)$"
)
_NAMES_FILES = re.compile(r"\W*(?:files?|paths?|create|modify|edit|test)\W*:", re.IGNORECASE)


def files_of(task: PlanTask) -> list[str]:
    lines = [task.title, *(criterion["text"] for criterion in task.criteria)]
    lines += filter(_NAMES_FILES.match, task.text)
    return list(dict.fromkeys(path for line in lines for path in _paths_in(line[:LONGEST_SEARCHED])))


def _paths_in(text: str) -> list[str]:
    label, _, names = text.partition(":")
    listed = [name.strip(" `") for name in names.lstrip("* ").split(",")]
    if label.strip(" -*").lower() in ("file", "files") and all(
        re.fullmatch(r"[\w.@/*-]*[./][\w*/-]*", n) for n in listed
    ):
        return [name for name in listed if _is_in_project(name)]  # a line that is only a list of files
    if "/" not in text and "`" not in text:
        return []
    paths = [path.removeprefix("./").lstrip("(") for path in _PATH.findall(text)]
    paths = [path for path in paths if _FILE_ENDING.search(path) and _is_in_project(path)]
    # Beside a path, a bare name is a file in that folder, not at the root.
    return [path for path in paths if "/" in path] or paths


def _is_in_project(path: str) -> bool:
    return ".." not in path and len(path) <= 300 and not path.startswith("/")
