"""Nothing that is typed is changed, doubled, or saved unasked."""

import base64
import re

from playwright.sync_api import expect

from tests.server.web.reading import (
    HeldCalls,
    answer,
    click,
    expect_keys,
    go_to,
    lose_the_answer,
    notice,
    question,
    shown_once,
    sign_in,
)


def test_each_tab_has_its_own_draft_and_a_closed_tabs_is_found_again(agent, open_board):
    key = agent.add()
    first = open_board(f"card={key}")
    first.get_by_label("Comment").fill("From the first")
    second = first.context.new_page()
    second.goto(first.url)
    second.get_by_label("Comment").fill("From the second")
    click(second, "Comment")
    expect(second.locator(".comment")).to_contain_text("From the second")
    first.reload()
    expect(first.get_by_label("Comment", exact=True)).to_have_value("From the first")
    first.close()
    second.reload()
    expect(second.get_by_label("Comment", exact=True)).to_have_value("From the first")


def test_an_abandoned_value_is_not_saved_and_an_untouched_editor_is_no_conflict(agent, open_board):
    key = agent.add(description="First")
    page = open_board(f"page=settings&card={key}")
    click(page, "Edit description")
    agent("update_card", card=key, description="Second")
    expect(page.get_by_label("Description", exact=True)).to_have_value("Second")
    expect(page.locator(".theirs")).to_have_count(0)
    click(page, "Edit due date")
    page.get_by_label("Due date", exact=True).fill("0027-03-01")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Properties")).to_contain_text("Mar 1, 2027")
    click(page, "Close")

    click(page, "Change Doing")
    question(page).get_by_label("Most cards").fill("1")
    page.keyboard.press("Escape")
    click(page, "Change Doing")
    answer(page, "Save", name="Busy")
    expect(page.get_by_role("row", name="Busy")).not_to_contain_text("At most")


def test_a_number_is_an_answer_and_quick_ticks_all_count(agent, open_board):
    key = agent.claimed(criteria=["One", "Two", "Three"])
    agent("ask_user", card=key, question="Retries?", options=["None", "A few", "Plenty"])
    page = open_board(f"card={key}")
    page.get_by_label("Answer", exact=True).fill("3")
    click(page, "Answer")
    expect(page.locator(".answer .markdown")).to_have_text("3")

    ticks = HeldCalls(page, "update_card")
    for name in ("One", "Two", "Three"):
        page.get_by_label(name, exact=True).check()
    for _ in range(3):
        ticks.next().continue_()
    expect(page.locator("#panel").get_by_role("img", name="3 of 3 met")).to_be_visible()
    expect(notice(page)).to_have_count(0)


def test_a_lost_answer_doubles_nothing_and_undo_outlasts_it(agent, open_board, tmp_path):
    key = agent.add()
    page = open_board(f"card={key}")
    page.get_by_label("Column").select_option("Backlog")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    lose_the_answer(page, "undo_changes")
    click(page, "Undo")
    expect(page.locator(".toast.bad")).to_contain_text("does not answer")
    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator(".toast.news")).to_have_text("Undone.")

    lose_the_answer(page, "add_comment")
    page.get_by_label("Comment").fill("Once")
    click(page, "Comment")
    expect(page.locator(".problem").last).to_contain_text("does not answer")
    page.route("**/api/call?bulk=1", lambda route: None)
    (tmp_path / "notes.txt").write_text("notes")
    page.get_by_label("Attach a file").set_input_files(tmp_path / "notes.txt")
    expect(page.get_by_text("Sending notes.txt")).to_be_visible()
    page.reload()
    expect(notice(page)).to_contain_text(f'attaching "notes.txt" to {key}')
    page.get_by_role("button", name="Comment", exact=True).press("Enter")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("")
    assert agent("get_comments", card=key)["total"] == 1


def test_a_key_whose_answer_was_lost_is_made_once_and_not_stored_in_the_clear(team, new_page):
    team.add_user("owner")
    page = sign_in(new_page(), team, "owner", "page=settings")
    lose_the_answer(page, "create_key")
    click(page, "New key")
    page.get_by_label("What it is for").fill("Nightly")
    click(page, "Create")
    expect(page.locator(".problem")).to_contain_text("does not answer")
    page.get_by_role("button", name="Create").press("Enter")
    key = shown_once(page, "Your new key")
    assert team.sql("SELECT COUNT(*) FROM tokens WHERE name = 'Nightly'") == [(1,)]
    ((kept,),) = team.sql("SELECT answer FROM answered_requests")
    assert key.encode() not in base64.b64decode(kept)


def test_a_view_and_a_sprint_outlast_a_new_name(agent, open_board):
    agent("create_sprint", name="First")
    agent("activate_sprint", sprint="First")
    done = agent.add()
    agent.add()
    agent.force_done(done)
    wanted = {"role": "done", "closedSince": "7d"}
    agent("view_create", name="Recent", filter=wanted)
    page = open_board("view=Recent")
    expect_keys(page, done)
    click(page, "Rename “Recent”")
    answer(page, "Save", name="Shipped")
    expect(page).to_have_url(re.compile("view=Shipped"))
    assert agent("view_get", view="Shipped")["filter"] == wanted
    page.go_back()
    expect(page.get_by_role("button", name="Rename “Shipped”")).to_be_visible()
    expect_keys(page, done)

    go_to(page, "Charts")
    page.get_by_label("Sprint", exact=True).select_option(label="First")
    agent("update_sprint", sprint="First", name="Launch")
    expect(page.get_by_text("Burndown of Launch").first).to_be_visible()
