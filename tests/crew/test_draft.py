import sys

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.claims.tools import claim_card
from board_mcp.board.crew.summaries import proposed_by_runs
from board_mcp.toolkit.calls import Call

WRITER = """\
import sys
prompt = sys.stdin.read()
assert "Add rate limiting" in prompt
more = "- [ ] T3 [P] Document it\\n" if "Add docs" in prompt else ""
print("Here it is.\\n```markdown\\n# Limits\\n\\n- [ ] T1 [P] Count\\n  Per key.\\n  - Files: limits.py, Makefile.am")
print("  - Counts expire\\n- [ ] T2 [P] Answer 429\\n  - Depends on: T1\\n" + more + "```")
"""


def test_a_draft_is_shown_changed_and_imported_with_a_yes(cli, agent):
    words = ("draft", "Add rate limiting", "--", sys.executable, "-c", WRITER)
    status, screen = cli.in_person(*words, typing="yes\nAdd docs\nyes\n")
    assert status == 0, screen
    assert "wave 2" in screen
    assert (cli.folder.root / "plans/add-rate-limiting.md").read_text().startswith("# Limits\n")
    assert [card["title"] for card in agent("search_cards", ready=True, orderBy="oldest")["cards"]] == [
        "Count",
        "Document it",
    ]
    card = agent("get_card", card="T1")
    assert card["files"] == ["limits.py", "Makefile.am"]
    assert card["criteria"] == [{"text": "Counts expire", "done": False}]


def test_a_draft_needs_a_person(cli):
    cli.refused("TERMINAL_REQUIRED", "--yes", "draft", "Add rate limiting", "--", "true")


def test_cards_that_a_runs_agent_makes_wait_unless_they_split_its_card(agent):
    own = agent.add("Own")
    lease = {
        "session": "lent",
        "card": own,
        "root": "/",
        "checks": None,
        "setup": [],
        "isReview": False,
        "submits": False,
    }
    agent.app.machine.presence.own_lease = lease
    workspace = agent.app.workspace(writing=True)
    workspace.tracker.run(claim_card, card=own, site=workspace.site(), agent=RUN_LABEL)
    cards = [
        {"title": "Found"},
        {"title": "Half", "parent": own, "ref": "a"},
        {"title": "Quarter", "parent": "a"},
    ]
    found, _, quarter = (card["key"] for card in agent("create_cards_bulk", cards=cards)["cards"])
    assert agent("get_card", card=found)["column"] == "Backlog"
    assert [row["card"] for row in workspace.tracker.run(proposed_by_runs, since=0)] == [found]
    assert agent.keys(ready=True) == [quarter]
    agent("ask_user", card=own, question="Is this split right?")
    assert agent.keys(ready=True) == []
    agent.app.machine.presence.own_lease = None
    with Call("cli"):
        agent.app.toolbox.call("answer_question", {"card": own, "text": "Yes"})
    assert agent.keys(ready=True) == [quarter]
