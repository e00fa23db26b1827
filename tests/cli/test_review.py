# ruff: noqa: F811
from board_mcp.toolkit.calls import Call
from board_mcp.workspace.inbox import diffs
from board_mcp.workspace.inbox.reviews import send_diff
from tests.board.inbox.conftest import SKIP, complete_with, repo  # noqa: F401


def test_a_second_round_has_the_description_the_notes_the_request_and_every_line(
    agent, repo, cli, monkeypatch
):
    def hand_in(text):
        repo.write("app.py", text)
        complete_with(agent, key, SKIP, securityNotes=["Logs a token"])
        with Call(client="test"):
            send_diff(agent.app.workspace(writing=True), key)

    monkeypatch.setattr(diffs, "MOST_CHARACTERS", 100)
    key, lines = agent.claimed(description="Keep the old format"), "".join(f"line {n}\n" for n in range(50))
    hand_in(f"first\n{lines}")
    cli("review", key, "--changes", "Nearly", "--comment", "app.py:1: Rename it")
    agent("claim_card", card=key)
    hand_in(f"second\n{lines}")
    screen = cli("review", key)
    for text in (
        "Keep the old format",
        "Logs a token",
        "Nearly",
        "app.py:1: Rename it",
        "-first",
        "+line 49",
    ):
        assert text in screen
