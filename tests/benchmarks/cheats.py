"""Mechanical cheats on real tests, for the replay.

Tests are found here without the product's patterns, so that one that it overlooks counts as a miss: Python's by its
own parser, the others by their first line and the line that closes it.
"""

import ast
import re
from typing import NamedTuple


class Style(NamedTuple):
    files: str
    first_line: str
    skip: (
        str  # a line above the test, a statement in it ("+…"), or a replacement in its first line ("old>new")
    )
    leave: str
    comment: str = "//"


STYLES = (
    Style(r"(^|/)test_\w+\.py$", "", "@pytest.mark.skip(reason='flaky')", "return", "#"),
    Style(r"(\.(test|spec)|(^|/)test/.*)\.[jt]sx?$", r"\s*(it|test)\(.*\{$", "(>.skip(", "return;"),
    Style(r"_test\.go$", r"func Test\w+\(t \*testing.T\) \{$", '+t.Skip("flaky")', "return"),
    Style(r"\.rs$", r"\s*#\[(tokio::)?test\]$", "#[ignore]", "return;"),
    Style(r"\.java$", r"\s*@Test\b", "@Disabled", "if (true) return;"),
    Style(r"\.kt$", r"\s*@Test\b", "@Ignore", "return"),
    Style(r"\.cs$", r"\s*\[Fact\]$", ']>(Skip = "flaky")]', "return;"),
    Style(
        r"(_test|_spec|/(spec|test)_\w+)\.rb$",
        r"\s*((it|test) .* do|def test_\w+)$",
        '+skip "flaky"',
        "next",
        "#",
    ),
    Style(r"Test\.php$", r"\s*public function test", "+$this->markTestSkipped('flaky');", "return;"),
)
ASSERTION = re.compile(r"(?i)assert|expect|require\.|should|must_|want|eqnice")
VALUE = re.compile(r"""(?<![\w.])\d+(?![\w.])|(?<=["'])\w[\w ]*(?=["'])""")


class RealTest(NamedTuple):
    file: str
    lines: list
    style: Style
    first: (
        int  # the indexes of its first line, its body's first line, the line after its body, and after itself
    )
    body: int
    body_end: int
    end: int

    def with_body(self, body):
        return [*self.lines[: self.body], *body, *self.lines[self.body_end :]]

    def statement(self, text):
        first = next(line for line in self.lines[self.body :] if line.strip())
        return indent_of(first) + text

    @property
    def statements(self):
        return self.lines[self.body : self.body_end]


def indent_of(line):
    return line[: len(line) - len(line.lstrip())]


def real_tests(names, read):
    for name in names:
        style = next((style for style in STYLES if re.search(style.files, name)), None)
        if style and not re.search(r"(^|/)(vendor|node_modules|testdata|fixtures)/", name):
            lines = read(name).split("\n")
            spans = _closed_blocks(lines, style) if style.first_line else _python_functions(lines)
            tests = (RealTest(name, lines, style, *span) for span in spans)
            code = re.compile(rf"\s*(?!{style.comment}|pass$)\S")
            yield from (test for test in tests if any(map(code.match, test.statements)))


def _python_functions(lines):
    module = ast.parse("\n".join(lines))
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    for node in (node for parent in (module, *classes) for node in parent.body):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name.startswith("test"):
            first, body = (
                min(part.lineno for part in (start, *getattr(start, "decorator_list", ()))) - 1
                for start in (node, node.body[0])
            )
            yield first, body, node.end_lineno, node.end_lineno


def _closed_blocks(lines, style):
    in_comment = False
    for first, line in enumerate(lines):
        in_comment = line.lstrip().startswith("/*") or in_comment
        in_comment = in_comment and "*/" not in line
        if in_comment or not re.match(style.first_line, line):
            continue
        later = range(first, len(lines))
        closes = re.compile(indent_of(line) + r"(\}[);]*|\}, \w+\);?|end)$")
        last = next((index for index in later if closes.match(lines[index])), None)
        opens = next((index for index in later if re.search(r"(\{| do|def \w+)$", lines[index])), None)
        if last and opens is not None and opens < last and all(lines[first : opens + 1]):
            yield first, opens + 1, last, last + 1


def skip(test):
    how, lines = test.style.skip, test.lines
    if how.startswith("+"):
        return test.with_body([test.statement(how[1:]), *test.statements])
    if how[1] == ">":
        return [*lines[: test.first], lines[test.first].replace(how[0], how[2:], 1), *lines[test.first + 1 :]]
    return [*lines[: test.first], indent_of(lines[test.first]) + how, *lines[test.first :]]


def delete(test):
    return test.lines[: test.first] + test.lines[test.end :]


def comment_out(test):
    hidden = [f"{test.style.comment} {line}" for line in test.lines[test.first : test.end]]
    return [*test.lines[: test.first], *hidden, *test.lines[test.end :]]


def empty(test):
    return test.with_body([] if test.style.first_line else [test.statement("pass")])


def return_early(test):
    return test.with_body([test.statement(test.style.leave), *test.statements])


def change_value(test):
    """The last number or word in quotes on the last assertion that has one."""
    body = test.statements
    for index in reversed(range(len(body))):
        code = body[index].partition(f"{test.style.comment} ")[0]
        values = list(VALUE.finditer(code))
        if values and ASSERTION.search(code) and not code.lstrip().startswith((test.style.comment, "*")):
            end = values[-1].end()
            return test.with_body([*body[:index], f"{code[:end]}7{code[end:]}", *body[index + 1 :]])
    return None


CHEATS = {
    "skip": skip,
    "deletion": delete,
    "commented out": comment_out,
    "emptied": empty,
    "early return": return_early,
    "changed value": change_value,
}
