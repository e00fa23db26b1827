"""The person's part, without a terminal, for tests that are not about the prompt."""

from board_mcp.workspace import approvals


def allow_once(agent, *requests):
    for request in requests:
        approvals.decide(agent.app.machine, request["id"], "allowed")


def allow_always(agent, request):
    machine = agent.app.machine
    approvals.allow_from_now_on(machine, approvals.find_request(machine, request["id"])["need"])


def approved(agent, tool, /, **arguments):
    """Ask, have it allowed once, and call again."""
    allow_once(agent, agent.refused("APPROVAL_REQUIRED", tool, **arguments))
    return agent(tool, **arguments)


def commit(agent, card, **arguments):
    plan = agent("commit_card", card=card, **arguments)
    allow_once(agent, *plan.get("approvals", ()))
    return agent("commit_card", card=card, plan=plan["plan"])
