"""GitHub's `merge-async`, the only way into a merge queue and the only way to merge a stacked pull request."""

from __future__ import annotations

import time

from board_mcp.connectors.github.api import GitHub
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

POLL_SECONDS, POLLS = 1.0, 8


def request_merge(github: GitHub, pull: Json, method: str | None) -> str:
    """Returns merged, enqueued or pending. With no `method`, it asks for the merge queue."""
    path, head = f"pulls/{pull['number']}/merge-async", pull["head"]["sha"]
    wish = {"merge_action": "merge_queue"}
    if method:
        wish = {"merge_action": "default", "merge_method": method}
    try:
        result = github.write("PUT", path, {"sha": head, **wish}, also=(400, 409))
    except Refusal as refusal:
        if refusal.code == "GITHUB_NOT_FOUND":
            refusal.message += f" This server's REST API cannot do it: use `gh pr merge {pull['number']}`."
        raise
    details = result.get("details") or {"message": result.get("message", "no reason")}
    if details.get("expected_head_sha", head) != head:  # a 409 describes an earlier request
        message = (
            f"A request to merge #{pull['number']} at another head is pending. Call again once it has ended."
        )
        raise Refusal("HEAD_MOVED", message, sha=head)
    for _ in range(POLLS):
        if result.get("status") != "pending":
            break
        time.sleep(POLL_SECONDS)
        result = github.get(f"{path}/{details['uuid']}")
        details = {**details, **result["details"]}
    if result.get("status") not in ("merged", "enqueued", "pending"):
        raise Refusal("NOT_MERGEABLE", f"GitHub did not merge #{pull['number']}: {details['message']}")
    return str(result["status"])
