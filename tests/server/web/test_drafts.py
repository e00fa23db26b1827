"""Nothing that is typed is lost."""

from playwright.sync_api import expect

from tests.server.web.reading import HeldCalls, answer, click, expect_keys, go_to, question, tile


def test_drafts_outlive_a_reload_the_cards_completion_and_its_deletion(agent, open_board):
    key = agent.add()
    page = open_board(f"card={key}")
    panel = page.locator("#panel")
    click(panel, "Edit criteria")
    panel.get_by_label("Criteria", exact=True).fill("A criterion")
    panel.get_by_label("Comment").fill("A comment")

    def expect_drafts():
        expect(panel.get_by_label("Criteria", exact=True)).to_have_value("A criterion")
        expect(panel.get_by_label("Comment")).to_have_value("A comment")

    click(panel, "Close")
    expect(tile(page, key)).to_contain_text("Draft")
    page.reload()
    tile(page, key).click()
    expect_drafts()
    agent.force_done(key)
    expect(panel.get_by_label("Column")).to_have_value("Done")
    expect_drafts()
    agent("delete_card", card=key)
    expect(panel).to_contain_text(f"{key} was deleted.")
    expect_drafts()
    click(panel, "Restore it")
    expect(panel.get_by_role("button", name="Restore it")).to_have_count(0)
    click(panel, "Comment")
    expect(panel.locator(".comment")).to_contain_text("A comment")
    expect(panel.get_by_label("Comment", exact=True)).to_have_value("")


def test_typing_goes_on_during_a_slow_save(agent, open_board):
    key = agent.add()
    page = open_board(f"card={key}")
    panel = page.locator("#panel")
    comments, edits = HeldCalls(page, "add_comment"), HeldCalls(page, "update_card")
    panel.get_by_label("Comment").fill("First.")
    page.keyboard.press("Control+Enter")
    page.keyboard.type(" Second")
    comments.next().continue_()
    expect(panel.get_by_label("Comment", exact=True)).to_have_value("Second")

    click(panel, "Edit description")
    page.keyboard.type("One")
    page.keyboard.press("Control+Enter")
    page.keyboard.type(" two")
    edits.next().continue_()
    expect(panel.get_by_text("History (3)")).to_be_visible()
    expect(panel.get_by_label("Description", exact=True)).to_have_value("One two")
    click(panel, "Save")
    edits.next().continue_()
    expect(panel.locator(".editable .markdown")).to_have_text("One two")


def test_a_quick_add_that_fails_keeps_both_titles_and_makes_its_card_once(agent, open_board):
    first = agent.add()
    page = open_board()
    creations = HeldCalls(page, "create_card")
    click(page, "New card")
    page.keyboard.type("Lost on the way\nStill typing")
    arrived = creations.next()
    arrived.fetch()
    arrived.abort()
    expect(page.get_by_role("alert")).to_have_text("Not added. The server does not answer.")
    page.reload()
    expect(page.get_by_label("Title of the new card")).to_have_value("Still typing")
    expect(page.get_by_label("Title that was not added")).to_have_value("Lost on the way")
    click(page, "Try again")
    with page.expect_response(lambda response: "create_card" in response.request.post_data):
        creations.next().continue_()
    expect(page.get_by_label("Title that was not added")).to_have_count(0)
    expect_keys(page, first, "API-2")


def test_both_versions_of_a_crossed_edit_stay_in_sight(agent, open_board):
    key = agent.add("Title", description="First")
    page = open_board(f"card={key}")
    panel = page.locator("#panel")
    click(panel, "Edit description")
    draft = panel.get_by_label("Description", exact=True)
    draft.fill("Mine")
    agent("update_card", card=key, title="Retitled")
    expect(panel.get_by_role("heading", name="Retitled")).to_be_visible()
    expect(draft).to_be_focused()
    click(panel, "Save")
    expect(panel.locator(".markdown")).to_have_text("Mine")

    click(panel, "Edit description")
    draft.fill("Mine again")
    agent("update_card", card=key, description="Theirs")
    click(panel, "Save")
    expect(panel.get_by_role("alert").first).to_contain_text("Someone changed this")
    assert agent("get_card", card=key)["description"] == "Theirs"
    draft.fill("Mine and theirs")
    expect(panel.locator(".theirs pre")).to_have_text("Theirs")
    click(panel, "Replace theirs")
    expect(panel.locator(".markdown")).to_have_text("Mine and theirs")
    assert agent("get_card", card=key)["title"] == "Retitled"


def test_escape_loses_neither_the_context_nor_what_a_dialog_holds(agent, open_board):
    agent.add()
    page = open_board("page=decisions")
    click(page, "Edit project context")
    page.keyboard.type("Mine")
    page.keyboard.press("Escape")
    click(page, "Record")
    page.keyboard.type("Use cents")
    page.keyboard.press("Escape")
    agent("set_project_context", text="Theirs")
    page.reload()
    expect(page.locator(".theirs pre")).to_have_text("Theirs")
    click(page, "Save")
    click(page, "Record")
    click(page, "Put it back")
    expect(question(page).get_by_label("Decision")).to_have_value("Use cents")
    answer(page, "Cancel")
    click(page, "Replace theirs")
    expect(page.locator(".box .markdown")).to_have_text("Mine")

    go_to(page, "Settings")
    click(page, "Change Doing")
    agent("update_column", column="Doing", wipLimit=3)
    answer(page, "Save", name="Busy")
    expect(page.get_by_role("row", name="Busy")).to_contain_text("At most 3")
    click(page, "Change Busy")
    answer(page, "Save", wipLimit="")
    expect(page.get_by_role("row", name="Busy")).not_to_contain_text("At most")
