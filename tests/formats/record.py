"""`python -m tests.formats.record` keeps a state folder of the present format, and what it answers.

Run it once for each format that is released. A kept folder never changes.
"""

import json
import os
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

from board_mcp.board.code import pull_requests
from board_mcp.board.code import steps as work_in_git
from board_mcp.board.crew import attempts
from board_mcp.board.transfer.exporting import export_rows
from board_mcp.store import migrations
from board_mcp.workspace.presence import Presence
from board_mcp.workspace.tools.transfer import with_files
from tests.board.monitor.conftest import Member, Reporter
from tests.board.monitor.events import batch, error, span
from tests.support.agents import Agent, choose_checks
from tests.support.landing import granted
from tests.support.repos import Repo
from tests.support.team import PASSWORD, Team
from tests.support.terminal import Terminal

ORIGIN = "https://git.example/acme/shop.git"
CARDS = 8
OF_A_CARD = ("get_comments", "get_card_history", "get_relations", "list_attachments")
OF_THE_BOARD = (
    "list_columns",
    "list_sprints",
    "list_decisions",
    "list_labels",
    "view_list",
    "get_project_context",
)
QUESTIONS = [
    *(("get_card", {"card": number, "verbosity": "detailed"}) for number in range(1, CARDS + 1)),
    *((tool, {"card": number}) for tool in OF_A_CARD for number in (2, 3)),
    *((tool, {}) for tool in (*OF_THE_BOARD, "validation_status", "context_get", "list_users")),
    *(("search_cards", {"q": word}) for word in ("cupao", "購入", "rounding")),
    ("search_cards", {"deleted": True}),
    ("get_attachment", {"card": 3, "attachment": "notes.txt"}),
    *(
        (
            "call_read",
            {"tool": "get_card", "arguments": {"card": number, "verbosity": "detailed"}, "board": "Night"},
        )
        for number in (1, 2, 3)
    ),
]
TEAM_QUESTIONS = [("get_card", {"card": 1}), ("monitor_list_alerts", {}), ("list_users", {})]


def shop(folder):
    repo = Repo.with_tests(folder / "shop")
    repo.git("remote", "add", "origin", ORIGIN)
    return repo


def plan(agent):
    choose_checks(agent.folder, ["git", "--version"])
    agent("add_person", name="Reviewer", email="reviewer@example.com")
    agent("create_column", name="QA", role="review", wipLimit=3)
    agent("create_sprint", name="First", goal="Sell something")
    coupon = {"description": "Cupão, 購入 🚀", "labels": ["cart"], "points": 0.5, "due": "2027-03-01"}
    agent(
        "create_cards_bulk",
        cards=[
            {"ref": "epic", "title": "Checkout", "type": "epic"},
            {
                "ref": "cart",
                "title": "The cart",
                "parent": "epic",
                "criteria": ["It adds up"],
                "sprint": "First",
            },
            {"title": "Coupons", "parent": "epic", "dependsOn": ["cart"], "assignee": "Reviewer", **coupon},
            {"title": "Gift wrap", "type": "bug", "files": ["wrap/*.py"]},
            *({"title": title} for title in ("Cancelled", "Overridden", "Held")),
        ],
    )
    agent("update_card", card=4, blocked="No paper")
    agent("activate_sprint", sprint="First")
    agent("set_project_context", text="Prices are in cents.")
    agent("view_create", name="Bugs", filter={"type": "bug"})
    agent("context_setup", name="staging", ssh=[{"name": "web", "host": "web.example"}])


def work(agent, repo):
    agent("claim_card", card=2)
    repo.edit()
    agent.pass_checks(2)
    agent.complete(2, tick=[1], unverifiedClaims=["It is fast"])
    agent("amend_execution_report", card=2, text="It is not.", method="measured")
    agent.step(work_in_git.link_repository, name="acme/shop")
    agent.step(
        work_in_git.record_commits, card="2", commits=[{"sha": "a" * 40, "repository": "", "subject": "Add"}]
    )
    pull = {
        "repository": "acme/shop",
        "number": 7,
        "url": "https://git.example/7",
        "branch": "b",
        "base": "main",
    }
    agent.step(pull_requests.record_pull_request, card="3", pull=pull)
    agent("log_decision", decision="Round half up", confidence="tested", card=3)
    agent("add_comment", card=3, text="Mind the rounding.")
    agent("update_card", card=3, title="Coupons and vouchers")
    agent("link_cards", card=3, type="relates", to=4)
    repo.write("notes.txt", "A note.\n")
    agent("add_attachment", card=3, path="notes.txt")
    agent("move_card", card=5, column="cancelled", reason="Not wanted")
    agent.force_done("6")
    agent("claim_card", card=7)
    repo.write("old.csv", "ID,Title,Status\nOLD-1,Imported,Done\n")
    Terminal(["python3", Path(migrations.__file__).parents[2]], repo)("import", "old.csv")
    agent("delete_card", card=agent.add("Deleted"))


def night(agent, repo):
    """On a second board: a card that has landed, one with questions, and one that is held."""
    repo.commit()
    agent("create_board", name="Night")
    agent("select_board", board="Night")
    landed = agent.claimed("Landed")
    agent.step(attempts.begin_attempt, card=landed, client="codex", most=3)
    agent.step(attempts.record_attempt, card=landed, number=1, spent={"seconds": 9}, outcome="completed")
    repo.edit()
    agent.pass_checks(landed)
    agent.complete(landed)
    assert granted(agent, "land_card", card=landed)[0]["landing"]["state"] == "landed"
    asking = agent.add("Asking")
    for question in ("Which port?", "Which host?"):
        agent("ask_user", card=asking, question=question, options=["This", "That"])
    agent("answer_question", card=asking, text="2", number=1)
    held = agent.claimed("Held")
    repo.write("loose.ts", "// @ts-nocheck\n")
    agent.pass_checks(held)
    assert agent.complete(held)["held"]


def host(state):
    with Team(state) as team:
        key = team.add_user("Owner", "owner", password=PASSWORD)
        team.add_user("Viewer", "viewer")
        owner = Member(team, "Owner")
        owner("create_board", name="Shop")
        owner("monitor_create_alert", name="New", kind="new_error")
        Reporter(owner("monitor_setup", url=team.url)["dsn"]).send(error(), batch(span()))
        owner("monitor_create_card_from_error", error="E-1")
        return key, [[tool, arguments, owner(tool, **arguments)] for tool, arguments in TEAM_QUESTIONS]


def record(folder):
    os.environ["HOME"] = str(folder)
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    repo, state = shop(folder), folder / ".board-mcp"
    with Agent(repo) as agent:
        plan(agent)
        work(agent, repo)
        night(agent, repo)
    with Agent(repo) as agent:
        answers = [[tool, arguments, agent(tool, **arguments)] for tool, arguments in QUESTIONS]
        export = "".join(with_files(agent.app.workspace(writing=False).tracker, agent.step(export_rows)))
    key, team_answers = host(state)
    with zipfile.ZipFile(
        Path(__file__).with_name(f"{migrations.LATEST}.zip"), "x", zipfile.ZIP_DEFLATED
    ) as kept:
        for file in [*state.glob("*.json"), state / "boards.db", state / "server.db"]:
            kept.write(file, f"state/{file.name}")
        kept.writestr("export.jsonl", export)
        kept.writestr("shown.json", json.dumps({"answers": answers, "key": key, "team": team_answers}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(Presence, "name", lambda _: "user"):
        record(Path(scratch))
