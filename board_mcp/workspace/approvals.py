"""What the person has allowed: requests that wait for them, and standing allowances.

Tools only ask and spend. Whatever grants is called from a terminal, or from this machine's own page.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypedDict, get_args

from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace import awaited_approvals
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.workspace import Workspace

Capability = Literal["validation", "git_branch", "git_commit", "git_push", "git_land", "run"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
PERMISSIONS_FILE = "permissions.json"
REQUEST_LIFETIME = clock.DAY
MOST_REQUESTS = 200
_UNATTENDED = (
    " in this repository, on cards' own branches, for this and all later cards, without asking you. They can"
    " then work unattended. It never covers a force or the default branch."
)
STANDING_MEANS = {
    "validation": "Agents may have the server run exactly these commands in this folder, for this and all later"
    " cards, without asking you. The commands run whatever code is there. An edited gate asks again.",
    "git_branch": f"Agents may make branches and worktrees{_UNATTENDED}",
    "git_commit": f"Agents may commit{_UNATTENDED}",
    "git_push": f"Agents may push to this remote{_UNATTENDED}",
    "git_land": "Agents may land this and all later done cards on this branch without asking you: commit their work,"
    " run this set-up and these checks, move the branch, and remove their worktrees. Other commands ask again.",
}


class Need(TypedDict):
    """One act that needs a capability. Two acts are the same request only if all of this is equal."""

    capability: Capability
    workspace: str  # the clone's id
    folder: str
    card: str
    summary: str
    facts: Json  # shown to the person
    scope: Json | None  # what a standing allowance for it holds to; None where none may cover it


class AskedApproval(TypedDict):
    id: str
    capability: Capability
    summary: str
    command: str
    fromNowOn: str | None


def need_of(
    workspace: Workspace, capability: Capability, card: str, summary: str, facts: Json, scope: Json | None
) -> Need:
    return {
        "capability": capability,
        "workspace": workspace.clone.id,
        "folder": workspace.checkout.root,
        "card": card,
        "summary": summary,
        "facts": facts,
        "scope": scope,
    }


def validation_need(workspace: Workspace, card: str, steps: Sequence[Sequence[str]]) -> Need:
    commands = list(map(shlex.join, steps))
    scope = {"folder": workspace.checkout.root, "commands": commands}
    return need_of(workspace, "validation", card, "Run the checks", {"commands": commands}, scope)


def setup_need(
    workspace: Workspace, card: str, steps: Sequence[Sequence[str]], lock_files: Sequence[str]
) -> Need:
    lines = list(map(shlex.join, steps))
    locking = {"lockFilesToUpdate": list(lock_files)} if lock_files else {}
    shown, scope = {"commands": lines, **locking}, {"setup": lines, **locking}
    return need_of(workspace, "validation", card, "Set the worktree up", shown, scope)


@contextmanager
def _editing(machine: Machine) -> Iterator[Json]:
    with machine.file(PERMISSIONS_FILE).edit() as content:
        content["requests"] = _unexpired(content)
        content.setdefault("allowances", [])
        content.setdefault("denials", [])
        waited = _pending(content)
        yield content
        content["requests"] = content["requests"][-MOST_REQUESTS:]
    still_waiting = {request["id"] for request in _pending(content)}
    awaited_approvals.retract(machine, [request for request in waited if request["id"] not in still_waiting])


def _pending(content: Json) -> list[Json]:
    return [request for request in content["requests"] if request["state"] == "pending"]


def _unexpired(content: Json) -> list[Json]:
    return [request for request in content.get("requests", ()) if request["expiresAt"] > clock.now()]


def requests(machine: Machine) -> list[Json]:
    return _unexpired(machine.file(PERMISSIONS_FILE).read())


def _subject(entry: Json | Need) -> tuple[str, str]:
    return entry["workspace"], entry["capability"]


def rules(workspace: Workspace, kind: Literal["allowances", "denials"], capability: str) -> list[Json]:
    content = workspace.machine.file(PERMISSIONS_FILE).read()
    return [rule for rule in content.get(kind, ()) if _subject(rule) == (workspace.clone.id, capability)]


def standing_of(workspace: Workspace, need: Need) -> Literal["ask", "allow", "deny"]:
    if rules(workspace, "denials", need["capability"]):
        return "deny"
    scopes = [allowance["scope"] for allowance in rules(workspace, "allowances", need["capability"])]
    return "allow" if need["scope"] and (need["scope"] in scopes or _is_in_run(workspace, need)) else "ask"


def _is_in_run(workspace: Workspace, need: Need) -> bool:
    """Whether the consent to the `run` that started this agent covers it."""
    lease = workspace.machine.presence.lease()
    if lease is None or need["card"] != lease["card"]:
        return False
    if need["capability"] == "validation" and need["scope"] and "setup" in need["scope"]:
        return set(need["scope"]["setup"]) <= set(lease["setup"])
    if need["capability"] == "validation":
        return lease["checks"] is None or set(need["facts"]["commands"]) <= set(lease["checks"])
    return lease["submits"] and need["capability"] in ("git_commit", "git_push")


def ask_for(workspace: Workspace, needs: Sequence[Need], *, spend: bool = False) -> list[AskedApproval]:
    """File a request for each need that is not met, and return those that wait. Spends all grants or none."""
    standings = [standing_of(workspace, need) for need in needs]
    if "deny" in standings:
        capability = needs[standings.index("deny")]["capability"]
        raise Refusal(
            "APPROVAL_DENIED",
            f"The user has denied {capability} in this repository. Do not work around that.",
            capability=capability,
        )
    asked = [need for need, standing in zip(needs, standings) if standing == "ask"]
    if not asked:
        return []
    with _editing(workspace.machine) as content:
        filed = _file(content, asked, workspace)
        if denied := next((request for request in filed if request["state"] == "denied"), None):
            message = (
                f"The user denied this request: {denied['need']['summary']}. Ask what they want instead."
            )
            raise Refusal("APPROVAL_DENIED", message, id=denied["id"])
        waiting = [request for request in filed if request["state"] == "pending"]
        if spend and not waiting:
            content["requests"] = [request for request in content["requests"] if request not in filed]
    awaited_approvals.announce(workspace, waiting)
    return list(map(_for_agent, waiting))


def _file(content: Json, needs: Sequence[Need], workspace: Workspace) -> list[Json]:
    def is_outdated(request: Json) -> bool:
        """The same card asks for something else now, so no one should be shown this any more."""
        old = request["need"]
        is_same_work = (_subject(old), old["card"]) == (_subject(needs[0]), needs[0]["card"])
        return request["state"] == "pending" and is_same_work and old not in needs

    kept = content["requests"] = [request for request in content["requests"] if not is_outdated(request)]
    known = [request["need"] for request in kept]
    kept += [
        {
            "id": random_id(8),
            "state": "pending",
            "session": workspace.machine.presence.session_id,
            "client": current_call().client,
            "askedAt": clock.timestamp(clock.now()),
            "expiresAt": clock.now() + REQUEST_LIFETIME,
            "need": need,
            "board": {"server": workspace.server, "target": workspace.target},
        }
        for need in needs
        if need not in known
    ]
    return [request for request in kept if request["need"] in needs]


def view_of(request: Json, *, whole: bool) -> Json:
    """What a person is shown of it."""
    need = request["need"]
    return pruned(
        {
            **{name: request[name] for name in ("id", "state", "session", "client", "askedAt")},
            **{name: need[name] for name in ("capability", "card", "folder", "summary")},
            **(need["facts"] if whole else {}),
        }
    )


def _for_agent(request: Json) -> AskedApproval:
    return {
        "id": request["id"],
        "capability": request["need"]["capability"],
        "summary": request["need"]["summary"],
        "command": command_line("approvals", "allow-once", request["id"]),
        "fromNowOn": request["need"]["scope"] and command_line("approvals", "allow-workspace", request["id"]),
    }


def require(workspace: Workspace, *needs: Need) -> None:
    """Returns once the acts may start. A grant for one time is then spent, whatever comes of them."""
    if waiting := ask_for(workspace, needs, spend=True):
        raise Refusal(
            "APPROVAL_REQUIRED",
            "Ask the user to run `command` in their own terminal (you cannot), then repeat this call.",
            **waiting[0],
            alsoNeeded=waiting[1:],
        )


def find_request(machine: Machine, request_id: str) -> Json:
    return _among(requests(machine), request_id)


def _among(known: list[Json], request_id: str) -> Json:
    for request in known:
        if request["id"] == request_id.strip().lower():
            return request
    raise Refusal(
        "APPROVAL_NOT_FOUND",
        f"There is no request {excerpt(request_id)}. It was used, was replaced by a newer one, or has expired.",
        next=command_line("approvals", "list"),
    )


def decide(machine: Machine, request_id: str, state: Literal["allowed", "denied"]) -> None:
    with _editing(machine) as content:
        request = _among(content["requests"], request_id)
        need = {name: request["need"][name] for name in ("capability", "folder", "card", "summary")}
        audit(machine.settings.home, f"approval_{state}", id=request["id"], **need)
        request.update(state=state, expiresAt=clock.now() + REQUEST_LIFETIME)


def allow_from_now_on(machine: Machine, need: Need) -> None:
    def is_covered(other: Json) -> bool:
        return (_subject(other), other["scope"]) == (_subject(need), need["scope"])

    allowance = {"workspace": need["workspace"], "capability": need["capability"], "scope": need["scope"]}
    with _editing(machine) as content:
        audit(machine.settings.home, "permission_allow", **allowance, folder=need["folder"])
        content["requests"] = [request for request in content["requests"] if not is_covered(request["need"])]
        content["denials"] = [denial for denial in content["denials"] if _subject(denial) != _subject(need)]
        others = [other for other in content["allowances"] if not is_covered(other)]
        content["allowances"] = [*others, {**allowance, "since": clock.timestamp(clock.now())}]


def withdraw(workspace: Workspace, capability: str, then: Literal["ask", "deny", "revoke"]) -> None:
    """Take back every allowance and unspent grant. `revoke` leaves a denial as it is."""
    subject = workspace.clone.id, capability
    with _editing(workspace.machine) as content:
        home, folder = workspace.machine.settings.home, workspace.checkout.root
        audit(home, f"permission_{then}", capability=capability, folder=folder)
        content["requests"] = [
            request
            for request in content["requests"]
            if _subject(request["need"]) != subject or (request["state"] != "allowed" and then != "deny")
        ]
        for kind in ("allowances",) if then == "revoke" else ("allowances", "denials"):
            content[kind] = [rule for rule in content[kind] if _subject(rule) != subject]
        if then == "deny":
            content["denials"].append({"workspace": workspace.clone.id, "capability": capability})
