"""Deciding what agents may do. Granting takes a terminal."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.cli.facts import fact_lines
from board_mcp.cli.style import Line, painted, table
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace import approvals
from board_mcp.workspace.gate import profiles

_CAPABILITY = {"capability": text(choices=approvals.CAPABILITIES)}
_COLOURS = {"pending": "yellow", "allowed": "green", "allow": "green", "denied": "red", "deny": "red"}


def _confirm_in_person(console: Console, view: Json, question: str) -> None:
    console.note("\n".join(painted(line, colour=False) for line in fact_lines(view)))
    console.confirm(f"\n{question}", in_person=True)


@command("approvals list")
def list_requests(console: Console, arguments: Json) -> None:
    """List what agents have asked for on this machine and not yet used."""

    def render(answer: Json) -> list[Line]:
        rows: list[Line] = [
            [
                (row["id"], "bold"),
                (row["state"], _COLOURS[row["state"]]),
                *(row.get(name, "") for name in ("capability", "card", "session", "folder", "summary")),
            ]
            for row in answer["requests"]
        ]
        return table(rows, console.width) or [["No requests."]]

    rows = [approvals.view_of(request, whole=False) for request in approvals.requests(console.app.machine)]
    console.show({"requests": rows}, render)


@command("approvals show", "id")
def show(console: Console, arguments: Json) -> None:
    """Show exactly what a request would do."""
    console.show(
        approvals.view_of(approvals.find_request(console.app.machine, arguments["id"]), whole=True),
        fact_lines,
    )


@command("approvals allow-once", "id")
def allow_once(console: Console, arguments: Json) -> None:
    """Allow exactly this request, one time. Needs a terminal and a typed yes."""
    machine = console.workspace(writing=True).machine
    request = approvals.find_request(machine, arguments["id"])
    question = "Allow exactly this, once?"
    if request["need"]["scope"] is not None:
        always = command_line("approvals", "allow-workspace", request["id"])
        question = f"To allow it for later cards too, run this instead: {always}\n{question}"
    _confirm_in_person(console, approvals.view_of(request, whole=True), question)
    approvals.decide(machine, request["id"], "allowed")
    _report(console, request, "allowed", "Allowed once. Tell the agent to go on.")


@command("approvals allow-workspace", "id")
def allow_workspace(console: Console, arguments: Json) -> None:
    """Allow this request and later ones of its kind in its repository. Needs a terminal and a typed yes."""
    machine = console.workspace(writing=True).machine
    request = approvals.find_request(machine, arguments["id"])
    need = request["need"]
    if need["scope"] is None:
        raise Refusal(
            "ONCE_ONLY",
            "A standing allowance covers only a card's own branch, and never a force or the default branch.",
            next=command_line("approvals", "allow-once", request["id"]),
        )
    _confirm_in_person(
        console, approvals.view_of(request, whole=True), approvals.STANDING_MEANS[need["capability"]]
    )
    approvals.allow_from_now_on(machine, need)
    undo = command_line("--workspace", need["folder"], "permissions", "revoke", need["capability"])
    _report(console, request, "allowed", f"Allowed from now on. To take it back: {undo}")


@command("approvals deny", "id")
def deny(console: Console, arguments: Json) -> None:
    """Refuse a request. The agent is told so if it asks for the same again."""
    machine = console.workspace(writing=True).machine
    request = approvals.find_request(machine, arguments["id"])
    approvals.decide(machine, request["id"], "denied")
    _report(console, request, "denied", "Denied.")


def _report(console: Console, request: Json, state: str, message: str) -> None:
    console.show({"id": request["id"], "state": state}, lambda answer: [[message]])


@command("permissions list")
def list_permissions(console: Console, arguments: Json) -> None:
    """Show what is asked for, allowed or denied in this repository."""
    workspace = console.workspace(writing=False)
    rows = []
    for capability in approvals.CAPABILITIES:
        allowances = approvals.rules(workspace, "allowances", capability)
        is_denied = approvals.rules(workspace, "denials", capability)
        rows.append(
            {
                "capability": capability,
                "setting": "deny" if is_denied else "allow" if allowances else "ask",
                "allowances": [{**rule["scope"], "since": rule["since"]} for rule in allowances],
            }
        )
    console.show({"permissions": list(map(pruned, rows))}, _permissions)


def _permissions(answer: Json) -> Iterator[Line]:
    for row in answer["permissions"]:
        yield [f"{row['capability']:<12}", (row["setting"], _COLOURS.get(row["setting"], ""))]
        for allowance in row.get("allowances", ()):
            yield from (["  ", *line] for line in fact_lines(allowance))


@command(
    "permissions set",
    "capability",
    "setting",
    options={**_CAPABILITY, "setting": text(choices=("ask", "allow", "deny"))},
)
def set_permission(console: Console, arguments: Json) -> None:
    """Set a capability in this repository. Only validation can be allowed so, for the present checks; that
    needs a terminal and a typed yes."""
    workspace, capability = console.workspace(writing=True), arguments["capability"]
    if arguments["setting"] != "allow":
        approvals.withdraw(workspace, capability, arguments["setting"])
    elif capability == "validation":
        steps = profiles.steps_for(profiles.require_profile(workspace), workspace.checkout.root)
        view = {"folder": workspace.checkout.root, "commands": list(map(shlex.join, steps))}
        _confirm_in_person(console, view, approvals.STANDING_MEANS[capability])
        approvals.allow_from_now_on(workspace.machine, approvals.validation_need(workspace, "", steps))
    elif capability == "run":
        raise Refusal(
            "REQUEST_REQUIRED", "A run is allowed as it starts.", next=command_line("run", "--remember")
        )
    else:
        raise Refusal(
            "REQUEST_REQUIRED",
            f"{capability} can be allowed only from a real request. Once an agent has asked, use"
            " `approvals allow-workspace ID`.",
            next=command_line("approvals", "list"),
        )
    list_permissions(console, {})


@command("permissions revoke", "capability", options=_CAPABILITY)
def revoke(console: Console, arguments: Json) -> None:
    """Take back a capability's allowances in this repository, and its grants that are not yet used."""
    approvals.withdraw(console.workspace(writing=True), arguments["capability"], "revoke")
    list_permissions(console, {})
