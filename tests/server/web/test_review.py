"""What a person accepts, they have seen."""

# ruff: noqa: F811
import pytest
from playwright.sync_api import expect

from board_mcp.toolkit.calls import Call
from board_mcp.workspace.inbox import diffs
from board_mcp.workspace.inbox.reviews import send_diff
from tests.board.inbox.conftest import SKIP, complete_with, person, repo  # noqa: F401
from tests.server.web.reading import click, item, notice, question


def hand_in(agent, key, *findings, **report):
    complete_with(agent, key, *(findings or [SKIP]), **report)
    with Call(client="test"):
        send_diff(agent.app.workspace(writing=True), key)


@pytest.fixture(autouse=True)
def code_is_shared(request, tracker):
    if tracker:
        request.getfixturevalue("agent").add("Makes the board")
        request.getfixturevalue("person")("configure_inbox", shareCode=True)


def test_a_review_shows_all_its_holds_notes_and_lines_and_keeps_what_was_typed(agent, repo, open_board):
    key = agent.claimed(description="Keep the old format")
    repo.write("long.txt", "".join(f"line {number} {'x' * 110}\n" for number in range(1, 2001)))
    holds = [{**SKIP, "text": f"Hold {number}."} for number in range(8)]
    notes = {"securityNotes": ["Logs a token"], "residualRisks": ["Slow"], "knownLimitations": ["No IPv6"]}
    hand_in(agent, key, *holds, **notes)
    page = open_board("page=inbox")
    expect(item(page, f"Review {key}")).to_contain_text("And 3 more, 8 in all.")
    page.get_by_role("link", name="Review", exact=True).click()
    for text in ("Keep the old format", "Logs a token", "Slow", "No IPv6", "Hold 7."):
        expect(page.locator(".review > .box")).to_contain_text(text)

    page.locator(".verdict textarea").fill("Fine for now")
    page.locator(".verdict .primary").click()
    expect(question(page)).to_contain_text("Held: Hold 7.")
    expect(question(page)).to_contain_text("has not shown you all of 1 file: long.txt")
    question(page).get_by_text("Cancel").click()
    page.locator(".file > .quiet").click()
    expect(page.locator(".line").last).to_contain_text("line 2000 ")
    page.locator(".verdict .primary").click()
    expect(question(page)).not_to_contain_text("has not shown you")
    question(page).locator(".primary").click()
    expect(notice(page)).to_contain_text("Accepted")
    assert agent("get_comments", card=key)["comments"][0]["text"] == "Fine for now"


def test_what_a_board_has_cut_is_marked_or_read_from_this_machine(
    agent, repo, tracker, open_board, monkeypatch
):
    monkeypatch.setattr(diffs, "MOST_CHARACTERS", 100)
    key = agent.claimed()
    repo.write("long.txt", "".join(f"line {number}\n" for number in range(50)))
    hand_in(agent, key)
    page = open_board(f"page=inbox&review={key}")
    if tracker:
        expect(page.locator(".file")).to_contain_text("It is cut here.")
    else:
        expect(page.locator(".line").last).to_contain_text("line 49")


def test_a_second_round_shows_what_was_asked_and_what_has_changed_since(agent, repo, open_board):
    key = agent.claimed()
    repo.write("app.py", "one\ntwo\n").write("same.txt", "same\n")
    hand_in(agent, key)
    page = open_board(f"page=inbox&review={key}")
    click(page, "Comment on line 2 of app.py")
    page.keyboard.type("Spell it as a number")
    page.get_by_label("What should change", exact=True).fill("Nearly")
    click(page, "Ask for changes")
    expect(notice(page)).to_contain_text("back to its author")
    agent("claim_card", card=key)
    repo.write("app.py", "zero\none\n2\n")
    hand_in(agent, key)
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".box", has_text="What was asked for")).to_contain_text("Nearly")
    since = page.locator(".since")
    expect(since.locator(".file-name code")).to_have_text(["app.py"])
    expect(since.locator(".line.added code")).to_have_text(["zero", "2"])
    expect(since.locator(".line.removed + .line-note")).to_have_text("Spell it as a number")

    click(page, "Comment on line 1 of app.py")
    page.keyboard.type("Why zero?")
    agent("claim_card", card=key)
    repo.write("app.py", "one\n2\n")
    hand_in(agent, key)
    expect(page.locator(".banner")).to_contain_text("This is the new version.")
    expect(page.locator(".stranded")).to_contain_text("app.py:1  zero")
    expect(page.locator(".line-comment")).to_have_count(0)
    page.get_by_label("What should change", exact=True).fill("Once more")
    click(page, "Ask for changes")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "comments" not in agent("get_card", card=key)["sentBack"][-1]


def test_a_binary_file_is_called_that(agent, repo, open_board):
    key = agent.claimed()
    (repo.root / "logo.png").write_bytes(b"\x89PNG\0\0")
    hand_in(agent, key)
    page = open_board(f"page=inbox&review={key}")
    expect(page.locator(".file")).to_contain_text("Binary")
    expect(page.locator(".diff")).not_to_contain_text("no copy")
