"""Projects that stand in a folder of the repository, such as `backend` and `frontend`."""

from __future__ import annotations

import os
import re

from board_mcp.workspace.checks.project import Project

MOST_SUBPROJECTS = 12
_MANIFESTS = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|requirements\.txt|manage\.py|Pipfile|go\.mod|Cargo\.toml|Gemfile"
    r"|composer\.json|pom\.xml|settings\.gradle(\.kts)?|.*\.slnx?"
)
_NO_PART_OF_THE_PRODUCT = re.compile(
    r"(?i)[._].*|(docs?|documentation|website|site|examples?|samples?|demos?|templates?|tests?|testdata|e2e|fixtures?"
    r"|bench\w*|perf\w*|vendor|third.?party|external|deps|node_modules|scripts?|tools?|hack|fuzz|build|dist|target|v?env"
    r"|playground|sandbox|integration\S*|ci|requirements)([-_].*)?"
)
_MOST_FOLDERS_ENTERED = 60


def subproject_folders(project: Project) -> list[str]:
    """One or two folders deep. One that git ignores, or that is a repository of its own, is not the project's."""
    manifests: dict[str, str] = {}
    for folder in _folders(project, ""):
        for place in (folder, *_folders(project, folder)):
            if manifest := next(filter(_MANIFESTS.fullmatch, project.names_in(place)), None):
                manifests[place] = f"{place}/{manifest}"
                if place == folder:
                    break
    found = [
        folder
        for folder, name in manifests.items()
        if name in project.files(name, name) and project.has(name)
    ]
    return found[:MOST_SUBPROJECTS]


def _folders(project: Project, parent: str) -> list[str]:
    names = [name for name in project.names_in(parent) if not _NO_PART_OF_THE_PRODUCT.fullmatch(name)]
    paths = [os.path.join(parent, name) for name in names if "." not in name[-5:]]
    return [path for path in paths[:_MOST_FOLDERS_ENTERED] if not project.has(path)]
