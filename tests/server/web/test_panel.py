import re

from playwright.sync_api import expect

from tests.server.web.reading import answer, click, edit, expect_keys

HOSTILE = '<img src=x onerror=alert(1)><script>alert(2)</script>"><svg onload=alert(3)>'
LINKS = (
    "[a](javascript:alert(4)) [b](JaVaScRiPt:alert(5)) [c](data:text/html,x) [d](//example.invalid) [e](?card=1)"
    " ![f](https://example.invalid/f.png) <a href=javascript:alert(6)>g</a>"
)


def test_every_field_can_be_edited(agent, open_board):
    key, other, epic = agent.add("Old"), agent.add("Other"), agent.add("Epic", type="epic")
    agent("create_sprint", name="One")
    page = open_board(f"card={key}")
    panel = page.locator("#panel")
    panel.get_by_text("Risks and notes").click()
    typed = {
        "Title": "New",
        "Description": "Some **text**",
        "Criteria": "One\n\nTwo",
        "Labels": "a, b",
        "Points": "2,5",
        "Due date": "2030-01-31",
        "Parent": epic,
        "Dependencies": other.lower(),
        "Why it is blocked": "No key",
        "Area": "cart",
        "Files": "src/*.py",
        "Residual risks": "Slow",
    }
    for label, text in typed.items():
        edit(panel, label, text)
    for label, value in {"Priority": "high", "Type": "bug", "Severity": "major", "Sprint": "One"}.items():
        with page.expect_response(
            lambda response: "update_card" in (response.request.post_data or "") and response.ok
        ):
            panel.get_by_label(label, exact=True).select_option(value)
    panel.get_by_label("Two").click()
    panel.get_by_label("Comment").fill("A note")
    click(panel, "Comment")
    expect(panel.locator(".comment")).to_contain_text("A note")
    expect(panel.get_by_label("Two")).to_be_checked()

    expected = {
        "title": "New",
        "description": "Some **text**",
        "labels": ["a", "b"],
        "points": 2.5,
        "due": "2030-01-31",
        "parent": epic,
        "dependsOn": [other],
        "blocked": "No key",
        "area": "cart",
        "files": ["src/*.py"],
        "residualRisks": ["Slow"],
        "priority": "high",
        "type": "bug",
        "severity": "major",
        "sprint": "One",
        "criteria": [{"text": "One", "done": False}, {"text": "Two", "done": True}],
    }
    card = agent("get_card", card=key)
    assert {name: card.get(name) for name in expected} == expected
    expect(panel.locator("aside")).to_contain_text("Jan 31, 2030")
    edit(panel, "Points", "0")
    expect(panel.locator(f'[data-key="{key} points"]')).to_have_text("0")


def test_adding_to_a_list_leaves_its_odd_items_whole(agent, open_board):
    key = agent.add(criteria=["Two\nlines"], labels=["red, dark"])
    agent("update_card", card=key, tick=[1])
    panel = open_board(f"card={key}").locator("#panel")
    edit(panel, "Criteria", "Two lines\nNew")
    edit(panel, "Labels", "red, dark\nnew")
    card = agent("get_card", card=key)
    assert card["criteria"] == [{"text": "Two\nlines", "done": True}, {"text": "New", "done": False}]
    assert card["labels"] == ["red, dark", "new"]


def test_the_evidence_shows_what_was_proven(agent, repo, open_board):
    key = agent.claimed()
    repo.edit()
    agent.pass_checks(key)
    agent.complete(key, report="Rounded **once**.", unverifiedClaims=["Faster too"])
    page = open_board(f"card={key}")
    proof = page.locator(".proof").first
    expect(proof.locator(".commands")).to_contain_text(re.compile("unittest.*exit 0"))
    for shown in ("Tested", "Rounded once.", "test_app.py:8", "Faster too", "1 changed file"):
        expect(proof).to_contain_text(shown)
    click(proof, "Amend")
    answer(page, "Append", text="It is not faster.")
    expect(proof.locator(".amendment")).to_contain_text("It is not faster.")

    click(page, "Delete this card")
    expect(page.locator("#panel")).to_be_hidden()
    click(page, "Undo")
    expect_keys(page, key)


def test_attachments_come_back_whole_and_only_as_downloads(agent, open_board, tmp_path):
    page = open_board(f"card={agent.add()}")
    files = {"page.html": f"\ufeff{HOSTILE}\r\né".encode(), "large.bin": bytes(range(256)) * 19_500}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        page.get_by_label("Attach a file").set_input_files(tmp_path / name)
        with page.expect_download() as started:
            click(page, name)
        assert (started.value.suggested_filename, started.value.path().read_bytes()) == (name, content)
    click(page, "Delete page.html")
    answer(page, "Delete")
    assert [one["name"] for one in agent("list_attachments", card="1")["attachments"]] == ["large.bin"]


PASTE = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 30, height: 20 });
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([await new Promise(resolve => canvas.toBlob(resolve))], "image.png"));
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def test_a_pasted_image_is_shown_and_one_file_over_the_limit_stops_no_other(agent, open_board, tmp_path):
    page = open_board(f"card={agent.add()}")
    page.get_by_label("Comment").focus()
    page.evaluate(PASTE)
    expect(page.get_by_role("img", name="image.png")).to_have_js_property("naturalWidth", 30)

    files = {"huge.bin": bytes(5_000_001), "drawing.svg": b'<svg xmlns="http://www.w3.org/2000/svg"/>'}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    page.get_by_label("Attach a file").set_input_files([tmp_path / name for name in files])
    expect(page.locator(".toast")).to_contain_text('"huge.bin" was not attached. It is over 5 MB.')
    expect(page.get_by_role("button", name="drawing.svg", exact=True)).to_be_visible()
    expect(page.locator("#panel img")).to_have_count(1)


def test_hostile_text_stays_text_on_every_page(agent, open_board):
    text, short = f"{HOSTILE}\n\n{LINKS}", HOSTILE[:50]
    agent("create_sprint", name=short)
    agent("activate_sprint", sprint=short)
    agent("create_column", name=short)
    agent("view_create", name=short, filter={"q": HOSTILE})
    key = agent.add(HOSTILE, description=text, labels=[HOSTILE], criteria=[text], sprint=short)
    agent("claim_card", card=key, agent=short)
    agent("add_comment", card=key, text=text)
    agent("log_decision", decision=text, rationale=text, confidence="reviewed")
    agent("set_project_context", text=text)
    page = open_board()
    page.on("request", lambda request: asked.append(request.url))
    asked, board = [], agent("list_boards")["boards"][0]["id"]
    for query in [
        "lanes=sprint",
        f"card={key}",
        *(f"page={name}" for name in ("agents", "graph", "charts", "decisions", "settings")),
    ]:
        page.evaluate(
            "query => { history.pushState(null, '', query); dispatchEvent(new Event('popstate')) }",
            f"?board={board}&{query}",
        )
        name = query.removeprefix("page=") if query.startswith("page=") else "board"
        expect(page.locator("#panel" if "card" in query else f'main[data-key="{name}"]')).to_contain_text(
            short
        )
        assert (
            page.locator("body :is(script, [onerror], [onload], img:not([src='/static/icon.svg']))").count()
            == 0
        )
        links = set(page.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))"))
        assert {link for link in links if not re.match(r"\?.*board=b_", link)} <= {
            "https://example.invalid/f.png"
        }
    assert all(address.startswith(page.server.url) for address in asked)


RENDERED = {
    "# Title\ntext\nmore": "<h4>Title</h4><p>text<br>more</p>",
    "**a *b* c** `<i>*x*` ~~d~~ snake_case_name 2 * 3 * 4 \\*e\\*": (
        "<p><strong>a <em>b</em> c</strong> <code>&lt;i&gt;*x*</code> <del>d</del> snake_case_name 2 * 3 * 4 *e*</p>"
    ),
    "- a\n  1. b\n  2. c\n- d": (
        '<ul><li><p>a</p><ol start="1"><li><p>b</p></li><li><p>c</p></li></ol></li><li><p>d</p></li></ul>'
    ),
    "> quoted\n\n---": "<blockquote><p>quoted</p></blockquote><hr>",
    "```py\r\n# no heading\r\n\r\n**x**\r\n```": '<pre tabindex="0"># no heading\n\n**x**</pre>',
    "| a | b |\n|---|:-:|\n| 1 | x \\| y |": (
        "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>x | y</td></tr></table>"
    ),
    "Run:\n\n    a  *b*\n      - c\n\nlast": '<p>Run:</p><pre tabindex="0">a  *b*\n  - c</pre><p>last</p>',
    "[the spec](docs/spec.md) [a.py](a.py)": "<p>the spec (<code>docs/spec.md</code>) a.py</p>",
    "UTF-8 and __init__.py": "<p>UTF-8 and __init__.py</p>",
    "src/**/*.py, **/*.js, *.md and *.txt, a*b*c": "<p>src/**/*.py, **/*.js, *.md and *.txt, a*b*c</p>",
    "**Edit src/**/*.py** or *a.py*": "<p><strong>Edit src/**/*.py</strong> or <em>a.py</em></p>",
}
RENDER = """async texts => {
    const { markdown } = await import("/static/kit/markdown.js");
    return texts.map(text => markdown(text).innerHTML);
}"""


def test_markdown_is_rendered_and_no_text_breaks_the_renderer(agent, open_board):
    agent.add()
    page = open_board()
    assert dict(zip(RENDERED, page.evaluate(RENDER, list(RENDERED)), strict=True)) == RENDERED
    (linked,) = page.evaluate(
        RENDER, ["See API-1, [the *docs*](https://example.invalid/a_(b)) or https://example.invalid/c."]
    )
    assert re.findall(r'href="[^"]*?(card=API-1|/a_\(b\)|/c)"', linked) == ["card=API-1", "/a_(b)", "/c"]
    pieces = [
        "> ",
        "- ",
        "[",
        "*a ",
        "**a",
        "`",
        "[a](",
        " ",
        "|-\n",
        "\n",
        "- a\n ",
        "_a",
        "#",
        "\u2028- ",
        "1. \u2028",
    ]
    assert all(page.evaluate(RENDER, [piece * (20_000 // len(piece)) + "x" for piece in pieces]))
