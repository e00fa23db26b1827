"""What a test's body does: whether it checks anything, and whether it gets that far."""

from __future__ import annotations

import re
from textwrap import dedent

from board_mcp.workspace.inspection.edits import pattern
from board_mcp.workspace.inspection.languages import Language
from board_mcp.workspace.inspection.outline import Test

_CHECK_WORDS = r"[aA]ssert|[eE]xpect|[sS]hould|\b(?:[vV]erify|[cC]heck|must|fail|[fF]ail\(|require\.)|\.must_"
_ALWAYS_TRUE = re.compile(
    r"(?im)^\s*(?:[\w$:.>-]*assert[\w.!]*|require\.\w+|expect)[ (]+(?:t, )?(?:true|1|(\w+)(?:,| ==) \1)"
    r"""(?:, *["'].*|\)?\.to[\w. ]*\(?(?:true|1)?)?[); ]*$|^\s*assert .* or True\b.*"""
)
_DOES_NOTHING = re.compile(
    r"""(?m)^\s*(?:pass|\.\.\.|nil|end|return(?: None| Ok\(\(\)\))?|Ok\(\(\)\)|done\(\)|[rf]?["'].*["']|_ = t"""
    r"|\$this->expectNotToPerformAssertions\(\)"
    r"|(?:print\w*!?|console\.log|t\.Logf?|t\.Parallel|puts)\b.*)?[\s{}();,]*$"
)
_CALL = re.compile(r"\b\w+(?=!?\(| [\w:'\"])", re.MULTILINE)
_RETURN = (
    r"(?:(?:return|next)(?: (?:None|nil|null|undefined|true|True|Unit|Ok\(\(\)\)|done\(\)|Task\.CompletedTask"
    r"|Promise\.resolve\(\)))?|return@\w+|(?:exit!?|die)(?:\(0?\)| 0)?)"
)
_LOG = r"(?:[ \t]+[\w.]*(?:[lL]og|print|warn)\w*!?\(.*\n)?"
# At the body's own level: alone, or as all that a branch does.
_LEAVES = re.compile(
    rf"^(?:{_RETURN}(?:;| (?:if|unless) .*|[ \t]*$)"
    rf"|(?:if|unless)\b.*?(?:[ {{]+|\n(?:\{{\n)?{_LOG}[ \t]+){_RETURN}[; }}]*$)",
    re.MULTILINE,
)
# At any depth: a return with a statement right after it, which can never run.
_CUTS_OFF = re.compile(
    r"(?m)^([ \t]+)(return\b.*[^{(\[,\s]|return) *\n\1(?!case|default|else|end|when|function)[\w$]"
)
_SWALLOWS = re.compile(
    r"except(?: \(?(?:AssertionError|Exception|BaseException)\b.*)?:\s+(?:pass|return|print\(.*)\s*$"
    r"|suppress\((?:AssertionError|Exception)|catch *(?:\((?:\w+|(?:Assertion|Throwable|Exception)[^)]*)\))?\s*\{\s*\}"
    r"|^\s*if \(?(?:False|false|0)\)?(?::| \{|$)|rescue (?:Exception|Minitest::Assertion|RSpec::Exp)",
    re.MULTILINE,
)


_HAS_A_BODY = re.compile(r"\):|[^(]\{|\bdo\b")
_HANDS_ON = re.compile(r"!\s*[({]|\bExample|\bFuzz|\(\w+\);?$")  # a macro, or a function that is named
_GUARDED = re.compile(
    r"(?m)^( +)try:\n(?:\1 .*\n)+\1except(?: \(?(?:AssertionError|Exception|BaseException)\b.*)?:\s+pass\b"
    r"|^( +)with [\w.]*suppress\((?:AssertionError|Exception)\):.*(?:\n\2 .*)*"
    r"|\btry *\{[\s\S]{0,2000}?\} *catch *(?:\(\w+\))? *\{\s*\}"
)


def is_check(line: str, language: Language) -> bool:
    return bool(pattern(f"{_CHECK_WORDS}|{language.check}").search(line))


def checks_in(test: Test) -> list[str]:
    """The lines that can fail it."""
    lines = _ALWAYS_TRUE.sub("", test.body).splitlines()
    return [line.strip() for line in lines if is_check(line, test.outline.language)]


def is_hollow(test: Test) -> bool:
    return not _DOES_NOTHING.sub("", _ALWAYS_TRUE.sub("", test.body)).strip()


def cannot_fail(test: Test) -> bool:
    """It does nothing, begins by returning, or has its every check where a failure is caught.

    One that calls code and checks nothing can fail, by an exception.
    """
    whole = test.outline.code[test.name_end : test.end]
    if is_hollow(test):
        return bool(_HAS_A_BODY.search(whole)) and not _HANDS_ON.search(test.text.partition("\n")[0])
    if re.match(rf"\s*{_RETURN};?\n", test.body) and checks_in(test):
        return True
    unguarded = _GUARDED.sub("", test.body)
    return unguarded != test.body and bool(checks_in(test)) and not is_check(unguarded, test.outline.language)


def was_emptied(old: Test, new: Test) -> bool:
    if is_hollow(new):
        return not is_hollow(old)
    if "(" not in new.body and len(_statements(new)) * 3 <= len(_statements(old)) and "(" in old.body:
        return True  # little is left, and that calls nothing
    if checks_in(new) or not checks_in(old):
        return False
    # Its checks may have moved into a helper.
    calls = set(_CALL.findall(_DOES_NOTHING.sub("", _ALWAYS_TRUE.sub("", new.body))))
    return calls <= set(_CALL.findall(old.body))


def _statements(test: Test) -> list[str]:
    return [line for line in test.body.splitlines() if len(line.strip()) > len("end")]


def ways_out(test: Test) -> list[str]:
    """The statements by which it ends before its last one."""
    lines = test.body.splitlines()
    if lines and len(lines[-1]) - len(lines[-1].lstrip()) <= test.indent:
        lines.pop()  # it closes the test
    level = min((len(line) - len(line.lstrip()) for line in lines[:1]), default=0)
    body = dedent("\n".join(line for line in lines if not line[:level].strip()))
    ways = [way[0] for way in _LEAVES.finditer(body) if _DOES_NOTHING.sub("", body[way.end() :]).strip()]
    return ways + [way[2] for way in _CUTS_OFF.finditer("\n".join(lines))]


def swallowed_failures(test: Test) -> list[str]:
    return [found.strip() for found in _SWALLOWS.findall(test.body)]
