"""A refusal stays in sight, and speaks to a person."""

import ast
import re

from playwright.sync_api import expect

from tests.server.web.reading import answer, click, go_to, question
from tests.support.needs import ROOT

API_WORDS = re.compile(r"`|\b[a-z]+_[a-z_]+\b|\b[a-z]+[A-Z][a-z]+|\[object")
# The folders whose refusals the page can meet.
CALLED_BY_THE_PAGE = ("cards", "claims", "columns", "links", "page", "search", "sprints")
EXPLAIN = """async errors => {
    const { explain } = await import("/static/kit/problems.js");
    return errors.map(error => explain(error));
}"""


def test_a_refusal_stays_through_live_changes_until_something_is_typed(agent, open_board):
    key = agent.add()
    later = agent.add(dependsOn=[key])
    page = open_board(f"card={key}")
    panel = page.locator("#panel")
    for label, typed, refusal in [
        ("Dependencies", later, "That would make a loop"),
        ("Points", "abc", 'Points must be a number, not "abc".'),
        ("Title", "", "Title must not be empty."),
    ]:
        click(panel, f"Edit {label.lower()}")
        panel.get_by_label(label, exact=True).fill(typed)
        click(panel, "Save")
        problem = panel.get_by_role("alert").filter(has_text=refusal)
        expect(problem).to_be_visible()
        agent("add_comment", card=key, text=f"After {label}")
        expect(panel.locator(".comment").last).to_contain_text(f"After {label}")
        expect(problem).to_be_visible()
        panel.get_by_label(label, exact=True).press("1")
        expect(problem).to_have_count(0)
        click(panel, "Cancel")

    click(panel, "Close")
    go_to(page, "Settings")
    click(page, "New sprint")
    for name, value in {"name": "One", "startDate": "2030-02-02", "endDate": "2030-01-01"}.items():
        question(page).locator(f'[name="{name}"]').fill(value)
    click(page, "Save")
    expect(question(page).get_by_role("alert")).to_contain_text("Last day must be from 2030-02-02")
    answer(page, "Cancel")

    page.go_back()
    page.go_back()
    panel.get_by_label("Comment", exact=True).fill("Too late")
    page.server.close()
    click(panel, "Comment")
    expect(page.locator("main .banner")).to_contain_text("trying again")
    expect(panel.get_by_role("alert")).to_have_text("The server does not answer.")


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(map(text_of, node.values))
    return node.value if isinstance(node, ast.Constant) else "It"


def refusals_in(path):
    """Those whose message is written out in the call, or as `message` before it."""
    message = ""
    for node in sorted(ast.walk(ast.parse(path.read_text())), key=lambda node: getattr(node, "lineno", 0)):
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "message":
            message = text_of(node.value)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Refusal":
            said = message if isinstance(node.args[1], ast.Name) else text_of(node.args[1])
            yield {"code": text_of(node.args[0]), "message": said, "holder": {"agent": "builder"}}


def test_no_refusal_reaches_a_person_in_the_words_of_the_api(agent, open_board):
    paths = [path for name in CALLED_BY_THE_PAGE for path in (ROOT / "board_mcp/board" / name).glob("*.py")]
    refusals = [refusal for path in paths for refusal in refusals_in(path)]
    assert sum(bool(API_WORDS.search(refusal["message"])) for refusal in refusals) > 4
    twins = {"message": 'More than one label is named "a_b". Give its id.', "candidates": [{"name": "A_b"}]}
    *explained, ambiguous = open_board().evaluate(EXPLAIN, [*refusals, twins])
    assert [text for text in explained if API_WORDS.search(text)] == []
    assert ambiguous == 'More than one label is named "a_b". Choices: A_b.'
