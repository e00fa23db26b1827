"""The names that a change takes out of the source. A test that used one has gone with its code."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from board_mcp.workspace.inspection.edits import Edit
from board_mcp.workspace.inspection.languages import RUST, language_of
from board_mcp.workspace.inspection.outline import Outline, Test

_WORD = re.compile(r"--[a-z][\w-]+|[A-Za-z_$][\w$]{2,}")
_DEFINITION = re.compile(
    r"(?m)(?:\b(?:def|class|function\*?|func|fn|fun|type|struct|enum|interface|trait|module) +(?:\([^)\n]*\) *|self\.)?"
    r"|^(?:export |pub )?(?:const|let|var|static) +|^(?=\w+ *(?::.*)?= )|^(?:\w+\.)+(?=\w+ = )"
    r"|^[ \t]+(?:(?:public|protected|static|async|get|set) +(?:\S+ +)*?)?(?=\w+\(.*\)[^;\n]* \{$))([\w$]+)"
)
# Such as an option or a setting. A plain word that the source only used says nothing of what it offers.
_DISTINCTIVE = re.compile(r"--.*|\w+[a-z][A-Z]\w+|[a-zA-Z]\w*_[a-zA-Z]\w+")


def names_removed(sources: Sequence[Edit], tests_left: Sequence[Outline]) -> set[str]:
    """A name that a remaining test still uses has only moved, or is another library's."""
    before, after, defined = set[str](), set[str](), set[str]()
    for edit in sources:
        old, new = (_without_tests(edit.name, text) for text in (edit.before, edit.after))
        before.update(_WORD.findall(old))
        after.update(_WORD.findall(new))
        defined.update(_DEFINITION.findall(old))
        if old and not edit.after:
            module = os.path.splitext(os.path.basename(edit.name))[0]
            before.add(module)
            defined.add(module)
    after.update(word for outline in tests_left for word in _WORD.findall(_test_code(outline)))
    return {name for name in before - after if name in defined or _DISTINCTIVE.fullmatch(name)}


def _without_tests(name: str, text: str) -> str:
    language = language_of(name)
    if language is None:
        return ""
    code = Outline(name, text, language._replace(test_file="(?!)")).code
    return code.partition("#[cfg(test)]")[0] if language is RUST else code


def _test_code(outline: Outline) -> str:
    return "\n".join(test.body for test in outline.tests)


def removed_name_in(test: Test, removed: set[str]) -> str | None:
    return next((word for word in _WORD.findall(test.body) if word in removed), None)


def removed_name_around(outline: Outline, removed: set[str]) -> str | None:
    """For a file that is deleted whole, whose tests may reach the code through a fixture."""
    return next((word for word in _WORD.findall(outline.outside_tests()) if word in removed), None)
