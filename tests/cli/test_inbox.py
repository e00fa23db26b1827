"""Reviews and answers at a terminal, with its mistakes."""

from tests.board.inbox.conftest import held_card, repo  # noqa: F401


def test_accepting_needs_a_terminal_and_a_typed_yes(agent, cli, repo):  # noqa: F811
    card = held_card(agent, repo)
    cli.refused("TERMINAL_REQUIRED", "--yes", "review", card, "--accept")
    assert cli.in_person("review", card, "--accept", typing="y\n")[0] == 1
    status, screen = cli.in_person("review", card, "--accept", typing="yes\n")
    assert status == 0
    assert "A test is skipped." in screen
    assert agent("get_card", card=card)["column"] == "Done"


def test_comments_on_lines_reach_the_briefing_and_a_script_is_no_person(agent, cli, repo):  # noqa: F811
    card = held_card(agent, repo)
    comments = {"app.py:2: Not: this": 2, "app.py:2 Not: this": 2, "app.py: Not: this": None}
    cli("review", card, "--changes", "Again", *(word for typed in comments for word in ("--comment", typed)))
    (note,) = agent("get_next_task")["sentBack"]
    assert note["by"].endswith("(script)")
    assert [(one["file"], one.get("line"), one["text"]) for one in note["comments"]] == [
        ("app.py", line, "Not: this") for line in comments.values()
    ]
