"""How tests, skips and suppressions are written in each language. Only patterns stand here.

All patterns but the suppressions see code without its comments, in which every string is on one line. They are
compiled on first use, so a change pays only for its own languages.
"""

from __future__ import annotations

import os
from typing import NamedTuple

NEVER = r"(?!)"
_DOUBLE = r'"(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_SINGLE = r"'(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*'"
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n]{1,9}?)'"
_QUOTED = rf"{_DOUBLE}|{_SINGLE}"
_TRIPLE = r'"""[\s\S]*?(?:"""|\Z)'
_SLASHES = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_NAME_IN_QUOTES = r"""\s*(?P<name>"[^\n]*?"|'[^\n]*?'|`[^\n]*?`|.*)"""


class Language(NamedTuple):
    extensions: str
    test_file: str  # paths in which the runner finds tests
    comment: str
    string: str  # on one line
    long_string: str
    test: str  # from the start of its first line; has the group `name`
    skip: str  # with or without a condition
    skip_words: str  # in lower case; `skip` is slow, and is tried only on a file that has one of them
    condition: str  # tells, in the text from a skip's start, that it has one
    file_suppression: str
    line_suppression: str
    annotation: str = NEVER  # how a line starts that belongs to the declaration below it
    focus: str = ""
    check: str = NEVER  # what can fail a test, besides the words that all languages use


PYTHON = Language(
    extensions="py pyi",
    test_file=r"(^|/)(test[^/]*|[^/]*_tests?|[^/]*_spec)\.py$",
    comment=r"#.*",
    string=_QUOTED,
    long_string=rf"{_TRIPLE}|'''[\s\S]*?(?:'''|\Z)",
    test=r"(?:async )?def (?P<name>test\w*)",
    annotation=r"@",
    skip=r"@[\w.]*(?:skip|xfail|expectedFailure|\brequires?_|\bneeds_)|\bmark\.(?:skip|xfail)"
    r"|\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\(|raise [\w.]*SkipTest|^[ \t]*(?:skip|xfail)\("
    r"|^[ \t]*__test__ = False|^class (?!Test|\w*(?:Mixin|Base))\w+:",
    skip_words="skip xfail expectedfailure @require @needs .require .needs __test__ class",
    condition=r"[^(\n]*(?:skip(?:if|If|_|Unless)|orskip|requires?_|needs_)(?!\w*\(\s*(?:True|1)\b)"
    r"""(?<!Unless(?=\(False))|[^(\n]*xfail\(\s*(?![\s)]|True|reason|strict|raises|run|["'])|class """,
    check=r"\b(?:raises|warns|deprecated_call|raise)\b",
    file_suppression=r"^# *(?:(?:ruff|flake8): *noqa|mypy: *(?:ignore.errors|disable.error.code|allow)"
    r"|pylint: *(?:skip-file|disable=all)|pyright: *(?:basic|report\w+ *= *false)|type: *ignore *$)",
    line_suppression=r"# *(?:noqa|type: *ignore|(?:pyright|ty): *ignore|pylint: *disable|pragma: *no cover|nosec)",
)

_MODIFIERS = (
    r"(?:\.(?:only|skip|todo|concurrent|sequential|serial|failing|fails|fixme|each|for|skipIf|runIf|if))*"
)
_SUITE = r"(?:it|test|describe|suite|context|specify)"
_INTERPOLATION = r"""\$\{(?:'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|[^}'"`\n])*\}"""
_CASES = r"""(?:(?<=each)[(`][\s\S]{0,3000}?[)`](?=\(\s*['"`]))?"""  # they stand before the name
JAVASCRIPT = Language(
    extensions="js jsx mjs cjs ts tsx mts cts",
    test_file=r"[._-](test|spec|cy)(-d)?\.\w+$|(^|/)(__tests__|tests?|specs?)/|(^|/)test(-[^/]*)?\.\w+$",
    comment=_SLASHES,
    # The last is a regular expression, which may hold a quote.
    string=rf"{_QUOTED}|\\.|/(?<=[(=,: ]/)(?![*/ =>])(?:\\.|[^/\\\n]){{1,300}}/",
    long_string=rf"`(?:[^`\\$]+|\\[\s\S]?|{_INTERPOLATION}|\$)*(?:`|\Z)",
    test=rf"(?:await )?(?:Deno\.|t\.)?[xf]?(?:it|test|specify){_MODIFIERS}{_CASES}[(`]{_NAME_IN_QUOTES}",
    skip=rf"^[ \t]*(?:await )?(?:x{_SUITE}[.(]|{_SUITE}(?:\.\w+)*\.(?:skip|skipIf|runIf|if|fixme|failing|fails?|todo)\b"
    r"(?!(?<=todo)\([^\n,]*\);?$))|\b(?:this|t|ctx|context)\.(?:skip|todo)\((?!\d)"
    r"|^[ \t]*(?:pending|skip)\((?!\d|[^()\n]*\)(?::[^;\n]*)? *\{)"  # not a method of that name
    rf"|^[ \t]*{_SUITE}\(.*?, *\{{[^{{}}\n]*\b(?:skip|todo|ignore): *(?!false)",
    skip_words="skip xit xtest xdescribe xsuite xcontext xspecify .runif .if( .fixme .fail todo pending ignore",
    condition=r".*\.(?:skipIf\((?!true)|runIf\((?!false)|if\((?!false))|\s*test\.skip\((?![\s'\"`)]|true)"
    r"""|.*\b(?:skip|todo|ignore): *(?![ '"]|true)""",
    focus=rf"^[ \t]*(?:{_SUITE}(?:\.\w+)*\.only\b|f(?:it|describe)[(.]|{_SUITE}\(.*\bonly: *true)",
    check=r"\bt\.(?!skip|todo|log|test)\w+\(|\bthrow\b|\b(?:ok|\w*[eE]qual|throws|rejects)\(",
    file_suppression=r"^(?://|/\*) *(?:@ts-nocheck|(?:es|ox)lint-disable(?![-\w])(?![\s\S]*lint-enable)"
    r"|biome-ignore-all|deno-lint-ignore-file|(?:istanbul|[cv]8) ignore file)",
    line_suppression=r"@ts-(?:ignore|expect-error)|(?:es|ox)lint-disable|biome-ignore|(?:istanbul|[cv]8) ignore",
)

GO = Language(
    extensions="go",
    test_file=r"^(?!(.*/)?([_.]|testdata/)).*_test\.go$",
    comment=rf"(?!//go:build)(?:{_SLASHES})",
    string=rf"{_DOUBLE}|{_CHARACTER}",
    long_string=r"`[^`]*`",
    test=r"""(?:func (?:\([^)\n]*\) )?(?=Test|Fuzz|Example)|\w+\.Run\((?=".*func\()|[FXP]?It\()"""
    r"""(?P<name>\w+|"[^\n]*?")""",
    skip=r"\.Skip(?:f|Now)?\((?=[)\"`\n]|(?:err|reason|msg|fmt)\b)|\b(?:t|tb|b|f|tt|T\(\))\.Skipf?\("
    r"|^[ \t]*[sS]kip\w*\(t\b|^//go:build .*|^[ \t]*[XP](?:It|Describe|Context)\(",
    skip_words="skip go:build it( describe( context(",
    condition=r"//go:build (?!ignore)|\s*[sS]kip\w+\(t",
    focus=r"^[ \t]*F(?:It|Describe|Context|Entry)\(",
    check=r"\b[tbf]\.(?:Error|Fatal|Fail)|\bm\.Run\(|[(, ]t[,)]|\bpanic\(",
    file_suppression=r"^// *(?:lint:file-ignore|nolint\b.*(?=\npackage ))",
    line_suppression=r"// *(?:nolint|lint:ignore|#nosec)",
)

RUST = Language(
    extensions="rs",
    test_file=r"",
    comment=_SLASHES,
    string=rf"(?<!#)(?<!\br){_DOUBLE}|{_CHARACTER}",
    long_string=r'(?<=r)(?P<fence>#*)"[\s\S]*?"(?P=fence)|"[^"\\]*(?:\\[\s\S][^"\\]*)*"',
    test=r"(?:(?:#\[.*?\] *)??#\[(?:\w+::)*(?:test|rstest|test_case|\w+_test)\b[\s\S]{0,5000}?\bfn "
    r"|\w*test\w*!\s*[({]\s*)(?P<name>\$?\w+)",
    annotation=r"#\[",
    skip=r"#\[(?:ignore|cfg_attr\(.*\bignore\b|should_panic)|#!?\[cfg\((?!test\))(?:any\(\)|false|FALSE|.*\)\])",
    skip_words="ignore cfg( should_panic",
    condition=r"#\[(?:cfg_attr|should_panic)|#!?\[cfg\((?!any\(\)|false|FALSE)",
    check=r"\b(?:panic|unreachable|\w*eq\w*)!|\.unwrap_err\(",
    file_suppression=r"^#!\[allow\(.*",
    line_suppression=r"#\[(?:allow|expect)\(",
)

JAVA_AND_KOTLIN = Language(
    extensions="java kt",
    test_file=r"(^|/)\w*[tT]ests?/|(Tests?|Spec|IT|TestCase)\.\w+$",
    comment=_SLASHES,
    string=rf"{_DOUBLE}|{_CHARACTER}|`[^`\n]*`",
    long_string=_TRIPLE,
    test=r"(?:(?:@\w.{0,200}? )??@(?:[\w.]+\.)?(?:Test|ParameterizedTest"
    r"|RepeatedTest|TestFactory)\b[\s\S]{0,5000}?(?:\bvoid|\bfun|\w>) "
    r"""|public void (?=test)|x?(?:test|it|should)\((?=".*\{$))(?P<name>`[^`\n]*`|"[^\n]*?"|\w+)""",
    annotation=r"@",
    skip=r"@(?:[\w.]+\.)?(?:Disabled|Ignore\b|Enabled(?:If|On|For))|\bassume(?:True|False|That|NotNull)\("
    r"|@Test\s+private "  # JUnit 5 passes over it without a word
    r"|@Test\(.*enabled *= *false|\bAssumptions\.abort\(|new SkipException|^[ \t]*x(?:test|it|should|describe)\(",
    skip_words="disabled ignore enabled assum private skip xtest xit( xshould xdescribe",
    condition=r"@[\w.]*(?:Disabled|Enabled)\w|assume(?!True\(false|False\(true)",
    focus=r'^[ \t]*(?:test\(|it\()?"f:',
    check=r"\bthrow\b|\bexpected *=",
    file_suppression=r"^@(?:file:Suppress|SuppressWarnings\(\"all\")",
    line_suppression=r"@Suppress(?:Warnings)?\(|// *(?:NOSONAR|NOPMD|noinspection)",
)

_NET_TEST = r"(?:\w*Fact|\w*Theory|Test|TestCase|TestCaseSource|TestMethod|DataTestMethod)"
C_SHARP = Language(
    extensions="cs",
    test_file=r"(?i)test|spec",
    comment=_SLASHES,
    string=rf"(?<!@)(?<!@\$){_DOUBLE}|{_CHARACTER}",
    long_string=rf'{_TRIPLE}|"[^"]*(?:""[^"]*)*"',
    test=rf"\[(?:.*?[\[ ])??{_NET_TEST}[\](,][\s\S]{{0,20000}}?\b(?:void"
    rf"|Task|ValueTask|public \w+) (?P<name>\w+) ?[(<]",
    annotation=r"\[",
    skip=r"^[ \t]*\[.*\bSkip(?:When|Unless)? *= *|[\[ ](?:Ignore|Explicit)(?:\]|\(\")"
    r"|\bAssert\.(?:Ignore|Inconclusive|Skip\w*)\(|\bSkip\.(?:If|Unless)|\bAssume\.That\(|^#if false",
    skip_words="skip ignore explicit inconclusive assume #if",
    condition=r".*(?:Skip(?:When|Unless)|Skip\.|Assume\.)",
    check=r"\bthrow\b|\bReceived\(",
    file_suppression=r"^(?:#pragma warning disable *$"
    r"|#nullable disable *$)(?![\s\S]*#(?:pragma warning|nullable) restore)",
    line_suppression=r"#pragma warning disable|SuppressMessage\(",
)

_EXAMPLE = r"(?:it|specify|example|scenario|test|its)"
_GROUP = r"(?:RSpec\.)?(?:describe|context|feature)"
RUBY = Language(
    extensions="rb",
    test_file=r"(_test|_spec)\.rb$|(^|/)(test|spec)_(?!helper)[^/]*\.rb$",
    comment=r"#(?!\{).*|(?<![^\n])=begin[\s\S]*?(?:\n=end|\Z)",
    string=rf"{_QUOTED}|\\.",
    long_string=r"""<<[~-]?['"]?(?P<fence>[A-Z][A-Z_]+)\b[\s\S]*?(?:\n[ \t]*(?P=fence)$|\Z)""",
    test=rf"(?:def (?=test_)|[xf]?{_EXAMPLE}(?:\(| (?=['\"{{:%]|do\b))){_NAME_IN_QUOTES}",
    skip=rf"^[ \t]*(?:(?:skip|pending|omit)(?:_\w+)?(?:$|\(| (?![=.]))|(?:RSpec\.)?x(?:{_EXAMPLE}|describe|context)\b"
    r"|(?:before|around)\b.*\{ *(?:skip|pending)\b"
    rf"|(?:{_EXAMPLE}|{_GROUP})[ (].*, *(?::(?:skip|pending)\b|(?:skip|pending|if|unless): ))",
    skip_words="skip pending omit xit xspecify xexample xscenario xtest xdescribe xcontext if: unless:",
    condition=r".*(?: (?:if|unless):? (?!true|false)|skip_\w)",
    focus=rf"^[ \t]*(?:(?:RSpec\.)?f(?:it|describe|context|specify)[ (]['\"A-Z{{]|focus\b"
    rf"|(?:{_EXAMPLE}|{_GROUP})[ (].*, *(?::focus\b|focus: true))",
    check=r"\b(?:refute|flunk|raise)|\.wont_",
    file_suppression=r"^# *(?:rubocop: *(?:disable|todo)\b(?![\s\S]*rubocop: *enable)|typed: *ignore)",
    line_suppression=r"# *(?:rubocop: *(?:disable|todo)|:nocov:|standard:disable)",
)

PHP = Language(
    extensions="php",
    test_file=r"(Test|Cest|Spec)\.php$",
    # A doc comment that marks a test, or what it needs, is code.
    comment=rf"(?!/\*\*(?:[^*]|\*(?!/))*@(?:test|requires)\b)(?:{_SLASHES}|#(?!\[).*)",
    string=_QUOTED,
    long_string=r"""<<<['"]?(?P<fence>\w+)\b[\s\S]*?(?:\n[ \t]*(?P=fence)\b|\Z)"""
    r"""|'[^'\\]*(?:\\[\s\S][^'\\]*)*'(?=[,;)])""",
    test=r"(?:(?:#\[[\w\\]*Test\]|/\*\*(?:[^*]|\*(?!/))*@test\b)[\s\S]{0,3000}?\bfunction "
    r"""|(?:final )?(?:public )?(?:static )?function (?=test)|(?:it|test)\()(?P<name>\w+|'[^\n]*?'|"[^\n]*?")""",
    annotation=r"#\[|/\*\*",
    skip=r"\bmarkTest(?:Skipped|Incomplete)\(|\)->(?:skip\w*|todo)\(|#\[Requires|@requires\b",
    skip_words="skip incomplete todo requires",
    condition=r"#\[|@|\)->skip(?:\w|\((?![)'\"]))",
    focus=r"\)->only\(\)",
    file_suppression=r"^(?:<\?php )?(?://|/\*+|#) *(?:phpcs:(?:ignoreFile|disable(?![\s\S]*phpcs:enable))"
    r"|@codingStandardsIgnoreFile)",
    line_suppression=r"@phpstan-ignore|@psalm-suppress|phpcs:(?:ignore|disable)|@codeCoverageIgnore",
)

_BY_EXTENSION = {
    f".{extension}": language
    for language in (PYTHON, JAVASCRIPT, GO, RUST, JAVA_AND_KOTLIN, C_SHARP, RUBY, PHP)
    for extension in language.extensions.split()
}


def language_of(name: str) -> Language | None:
    return _BY_EXTENSION.get(os.path.splitext(name)[1])
