import random
import re
from html import escape
from html.parser import HTMLParser

import pytest

from board_mcp.connectors.plane.text.to_html import bare_text, to_html
from board_mcp.connectors.plane.text.to_markdown import MarkdownReading
from tests.connectors.plane.routes import KNOWN_TAGS, sanitised

PIECES = [
    *re.findall(
        r"\S+", r'* ** *** _ __ ~~ ` `` ``` [ ] ( ) ! # > - + 1. 2) | \ < & " : --- [x] @ a word é 語'
    ),
    *(
        "&amp;",
        "<b>",
        "<script>",
        "<!--",
        "https://a.example/x_y",
        "[l](https://a.example)",
        "[l](javascript:x)",
    ),
    *('![i](https://a.example/"onerror=x)', " ", " ", "  ", "\n", "\n", "\n\n", "\t", "- ", "> ", "# "),
]


def to_markdown(html):
    return MarkdownReading(html, lambda member: "ines").markdown


def noise(chance, most=25):
    return "".join(chance.choices(PIECES, k=chance.randint(1, most)))


@pytest.mark.parametrize(
    "markdown",
    [
        "# Title\n\nOne **bold**, *slanted* and ~~gone~~\nnext line\n\n---\n\n> quoted\n>\n> - item",
        "1. first\n   - inner\n     - deeper\n2. second\n\n   more\n\n   ```sh\n   ls *\n\n   pwd\n   ```",
        "7. seventh\n8. eighth",
        "- [x] done\n- [ ] open",
        "| a | b |\n| --- | --- |\n| `x` | c \\| d |",
        "````\n```\ninner\n```\n````",
        "List<String> & a < b, __init__.py, snake_case_name, 2*3*4, src/*.py and lib/*.py, a[0], C:\\dir",
        "See https://a.example/x_y_z?a=1&b=2, [the `spec`](https://a.example) and ![a](https://a.example/i.png).",
        "``a ` b`` and ***both*** and **a *b***",
        "\\*literal\\* stars\n\n\\# no heading\n\n1\\. no list",
        "[click](javascript:alert(1)) <img src=x onerror=y>",
    ],
)
def test_markdown_comes_back_from_plane_as_it_was_written(markdown):
    assert to_markdown(sanitised(to_html(markdown))) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<span>line one\nline two</span>", "line one\nline two"),
        ("<p>hi<script>x()</script><style>p{}</style><!-- note --></p>", "hi"),
        (
            '<p><a href="javascript:x()">a</a> <a href="https://a.example/(b) c">d</a></p>',
            "a [d](https://a.example/%28b%29%20c)",
        ),
        (
            '<p><mention-component entity_identifier="1" entity_name="user_mention"></mention-component> olá</p>',
            "@ines olá",
        ),
        ("<ul><li>a<li><b>b </b>c</ul><p>d<p>e", "- a\n- **b** c\n\nd\n\ne"),
        (
            '<ul data-type="taskList"><li data-checked="true"><label><input></label><div><p>a</p></div></li></ul>',
            "- [x] a",
        ),
        ("<p>in<em>side</em>word</p>", "insideword"),
        ("<![if x]><p>a", "<![if x]>\n\na"),
    ],
)
def test_html_from_the_editor_and_from_anyone(html, markdown):
    assert to_markdown(html) == markdown


class Checked(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        assert tag in KNOWN_TAGS.split()
        for name, value in attrs:
            assert name in ("class", "start", "alt", "data-type", "data-checked") or value.startswith(
                "https://"
            )
        self.open += [] if tag in ("br", "hr", "img") else [tag]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


def test_any_text_becomes_safe_html_whose_text_comes_back():
    chance = random.Random(6)
    for _ in range(3000):
        markdown = noise(chance)
        html = to_html(markdown)
        assert Checked(html).open == [], markdown
        assert html.count("word") >= markdown.count("word") - len(re.findall("```|~~~", markdown)) * 9, (
            markdown
        )
        assert bare_text(to_html(to_markdown(html))) == bare_text(html), markdown


def test_any_editor_html_keeps_its_text_through_markdown():
    chance = random.Random(7)

    def inline(depth):
        tag = chance.choice(
            ["", "", "strong", "em", "s", "code", 'a href="https://a.example"'] if depth else [""]
        )
        inner = "".join(inline(depth - 1) for _ in range(chance.randint(1, 2))) if tag else ""
        return f"<{tag}>{inner}</{tag.split()[0]}>" if tag else escape(noise(chance, 5))

    def block(depth):
        shape = chance.choice(
            ["<p>{}</p>", "<h2>{}</h2>", "<pre>{}</pre>", "<table><tr><td>{}</td></tr></table>"]
        )
        nested = chance.choice(
            ["<ul><li>{}</li></ul>", "<ol><li>{}</li></ol>", "<blockquote>{}</blockquote>"]
        )
        if depth and chance.random() < 0.4:
            return nested.format(block(depth - 1) + block(depth - 1))
        return shape.format(inline(2) + inline(2))

    for _ in range(1000):
        html = block(2) + block(1)
        assert bare_text(to_html(to_markdown(html))) == bare_text(html), html


@pytest.mark.parametrize("piece", ["> ", "- ", "[", "*a ", "[a](", "`a``", "| ", "<", "\n1. a", "- - x"])
def test_repetition_and_depth_are_survived(piece):
    assert "end" in to_markdown(to_html(piece * 10_000 + " end"))
    assert "end" in to_markdown("<ul><li><b>" * 2000 + "end")
