"""What a repository's settings and rulesets ask of a merge into one branch."""

from __future__ import annotations

from typing import Literal

from board_mcp.connectors.github.api import GitHub
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

MergeMethod = Literal["merge", "squash", "rebase"]
_SETTINGS: dict[MergeMethod, str] = {
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}


class BranchRules:
    """Classic branch protection is not among them. It shows only in a pull request's `mergeable_state`."""

    def __init__(self, github: GitHub, branch: str) -> None:
        self._github = github
        try:
            self._rules = list(github.every(f"rules/branches/{branch}"))
        except Refusal as refusal:
            if refusal.code not in (
                "GITHUB_NOT_FOUND",
                "GITHUB_FORBIDDEN",
            ):  # a plan or a server without rulesets
                raise
            self._rules = []

    @property
    def has_merge_queue(self) -> bool:
        return bool(self._of_type("merge_queue"))

    @property
    def required_checks(self) -> list[str]:
        rules = self._of_type("required_status_checks")
        return [check["context"] for rule in rules for check in rule.get("required_status_checks", ())]

    def merge_methods(self) -> list[MergeMethod]:
        methods = [method for method, setting in _SETTINGS.items() if self._github.about.get(setting, True)]
        for rule in self._of_type("pull_request"):
            methods = [method for method in methods if method in rule.get("allowed_merge_methods", methods)]
        if self._of_type("required_linear_history"):
            methods = [method for method in methods if method != "merge"]
        return methods

    def _of_type(self, kind: str) -> list[Json]:
        """Each rule's parameters."""
        return [rule.get("parameters", {}) for rule in self._rules if rule["type"] == kind]
