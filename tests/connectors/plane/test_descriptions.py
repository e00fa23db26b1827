"""Edits keep what Plane's editor made. The blocks are as its extensions render them."""

import random

import pytest

from board_mcp.connectors.plane.text.splicing import Splice
from board_mcp.connectors.plane.text.to_html import bare_text, to_html
from board_mcp.connectors.plane.text.to_markdown import MarkdownReading
from tests.connectors.plane.test_markdown import noise


def p(text, more=""):
    return f'<p class="editor-paragraph-block"{more}>{text}</p>'


def todo(*items):
    rows = (
        f'<li class="flex" data-checked="{str(done).lower()}" data-type="taskItem"><label><input type="checkbox"'
        + ' checked="checked"' * done
        + f"><span></span></label><div>{p(text)}</div></li>"
        for done, text in items
    )
    return f'<ul class="not-prose pl-2 space-y-2" data-type="taskList">{"".join(rows)}</ul>'


def row(tag, *cells):
    widths = (f'<{tag} colspan="1" rowspan="1" colwidth="{150 + at}" style="">' for at in range(9))
    return f'<tr style="">{"".join(f"{start}{cell}</{tag}>" for start, cell in zip(widths, cells, strict=False))}</tr>'


def table(*rows):
    return f"<table><tbody>{''.join(rows)}</tbody></table>"


def bullets(*items):
    return (
        f'<ul class="list-disc pl-7" data-tight="true">{"".join(f"<li>{item}</li>" for item in items)}</ul>'
    )


MENTION = '<mention-component id="m1" entity_identifier="{}" entity_name="user_mention"></mention-component>'
RED = '<span data-text-color="peach" style="color: red">red</span>'
CALLOUT = (
    '<div data-emoji-unicode="128161" data-logo-in-use="emoji" data-block-type="callout-component">{}</div>'
)
BLOCKS = {
    "aligned": p("Centred", ' style="text-align: center"'),
    "marks": p(
        f"<u>under</u> {RED} <strong>bold</strong><em>in</em>word <s>gone</s> a&nbsp;b &lt;T&gt; &amp;"
    ),
    "empty": p(""),
    "breaks": p("one<br><br>two<br>"),
    "heading": '<h2 class="editor-heading-block" data-id="7">Title</h2>',
    "divider": '<div class="py-4 border-strong-1" data-type="horizontalRule"><div></div></div>',
    "callout": CALLOUT.format(p("Do not deploy") + p("on Friday")),
    "quote": f"<blockquote>{p('Said')}</blockquote>",
    "code": '<pre class="x"><code class="language-python">a &lt; b\n\n  c</code></pre>',
    "inline code": p('<code class="rounded" spellcheck="false">x`y</code>'),
    "bullets": bullets(p("a") + bullets(p(RED)), p("")),
    "more bullets": bullets(p("b")),
    "numbers": f'<ol class="list-decimal" start="3"><li>{p("third")}</li></ol>',
    "tasks": todo((True, "done"), (False, "open")),
    "headerless table": table(row("td", p("a"), p("b")), row("td", p(""), p("d"))),
    "rich table": table(
        row("th", p("A"), p("B")), row("td", todo((True, "yes"), (False, "no")), p("1") + p("2"))
    ),
    "merged cells": table(f'<tr><td colspan="2" rowspan="1" background="red">{p("wide")}</td></tr>'),
    "image": '<image-component src="0b0e" id="i" width="35%" height="auto" aspectratio="1.5"></image-component>',
    "old image": '<img src="https://a.example/i.png" width="20%">',
    "links": p('<a target="_blank" class="l" href="/acme/browse/ACME-2/" rel="noopener noreferrer">near</a>'),
    "mention": p(f"cc:{MENTION.format('USER')}'s and{MENTION.format('USER')}x, but @tomas is text"),
    "emoji": p('<span data-name="tada" data-type="emoji">🎉</span>'),
}


def edited(html, old, new):
    reading = MarkdownReading(html, lambda member: "ines")
    assert old in reading.markdown
    return Splice(reading, reading.markdown.replace(old, new, 1), {})


def test_every_block_survives_an_edit_elsewhere(world, tomas):
    task, blocks = world.task(), "".join(BLOCKS.values()).replace("USER", world.ids["ines"])
    world.edit_in_browser(task, description_html=f"<p>First</p>{blocks}<p>Last</p>")
    stored = world.read(task)["description_html"]
    assert stored == f"<p>First</p>{blocks}<p>Last</p>"
    # Plane itself respells this attribute in whatever its API is given.
    stored = stored.replace('checked="checked"', 'checked=""')
    for old, new in (("First", "Changed"), ("Last", "End")):
        shown = tomas("plane_get_issue", card=task["key"])["description"]
        assert "warnings" not in tomas(
            "plane_update_issue", card=task["key"], description=shown.replace(old, new)
        )
        stored = stored.replace(old, new)
        assert world.read(task)["description_html"] == f"<div>{stored}</div>"
    tomas("plane_update_issue", card=task["key"], appendDescription="More")
    assert world.read(task)["description_html"] == f"<div>{stored}<p>More</p></div>"


def test_blocks_survive_in_any_order_and_wherever_text_is_added():
    chance = random.Random(3)
    for _ in range(150):
        before, after = (
            "".join(chance.choices(list(BLOCKS.values()), k=chance.randint(0, 4))) for _ in range(2)
        )
        assert edited(f"{before}<p>Here</p>{after}", "Here", "There\n\nNew").html.count("<p>") == 2
        assert edited(f"{before}<p>Here</p>{after}", "Here", "There").html == f"{before}<p>There</p>{after}"


@pytest.mark.parametrize(
    ("name", "old", "new", "old_html", "new_html"),
    [
        ("aligned", "Centred", "Middle", "Centred", "Middle"),
        ("callout", "on Friday", "on Monday", "Friday", "Monday"),
        ("bullets", "- a", "- z", ">a<", ">z<"),
        ("headerless table", "| b |", "| z |", p("b"), "<p>z</p>"),
        ("headerless table", "|  |", "| z |", p(""), "<p>z</p>"),
        ("rich table", "| A |", "| Z |", p("A"), "<p>Z</p>"),
        ("more bullets", "- b", "- b\n- c", "</ul>", "<li><p>c</p></li></ul>"),
        (
            "tasks",
            "[ ] open",
            "[x] open",
            '"false" data-type="taskItem"><label><input type="checkbox">',
            '"true" data-type="taskItem"><label><input type="checkbox" checked="">',
        ),
    ],
)
def test_an_edit_inside_a_block_keeps_the_rest_of_it(name, old, new, old_html, new_html):
    splice = edited(BLOCKS[name], old, new)
    assert splice.html == BLOCKS[name].replace(old_html, new_html)
    assert splice.lost == set()


def test_a_moved_block_keeps_its_html():
    assert edited(BLOCKS["divider"] + p("a"), "---\n\na", "a\n\n---").html == p("a") + BLOCKS["divider"]


def test_an_edited_paragraph_keeps_its_links_and_names_what_it_lost():
    assert 'href="/acme/browse/ACME-2/"' in edited(BLOCKS["links"], "[near]", "See [near]").html
    assert edited(BLOCKS["marks"], "gone", "left").lost == {"underlining", "colours"}


def test_ticks_in_a_cell_are_shown():
    assert "| [x] yes [ ] no | 1 2 |" in MarkdownReading(BLOCKS["rich table"], str).markdown


def test_any_rewrite_says_what_was_asked():
    chance = random.Random(4)
    for _ in range(500):
        old, new = noise(chance), noise(chance)
        wanted = chance.choice([new, f"{old}\n\n{new}", f"{new}{old}"])
        html = Splice(MarkdownReading(to_html(old), str), wanted, {}).html
        assert bare_text(html) == bare_text(to_html(wanted)), (old, wanted)


@pytest.mark.parametrize("reader", ["plane_get_issue", "get_card"])
def test_a_description_that_was_read_cut_is_not_written_back_short(world, tomas, reader):
    html = "".join(p(f"Paragraph {number} " + "word " * 40) for number in range(80))
    card = world.task(description_html=html)["key"]
    start = tomas(reader, card=card)["description"]
    tomas.refused("DESCRIPTION_CUT", "plane_update_issue", card=card, description=f"{start}\n\nMore")
    assert "Paragraph 79" in tomas("plane_get_issue", card=card, verbosity="detailed")["description"]
    tomas("plane_update_issue", card=card, description="Short, on purpose")
