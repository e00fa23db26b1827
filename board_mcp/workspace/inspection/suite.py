"""The rules for tests. They look at all changed files together, so that a test that moved is still the same test."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from board_mcp.board.gate.records import Finding
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.inspection import bodies
from board_mcp.workspace.inspection.edits import (
    Edit,
    Mark,
    Place,
    hold,
    line_number,
    marks_beyond,
    marks_in,
    note,
)
from board_mcp.workspace.inspection.expectations import edited_expectations
from board_mcp.workspace.inspection.languages import PYTHON, RUST, Language, language_of
from board_mcp.workspace.inspection.outline import Outline, Skip, Test
from board_mcp.workspace.inspection.removals import names_removed, removed_name_around, removed_name_in

TEST_FOLDER = re.compile(r"(?i)(^|/)(tests?|specs?|__tests__|testing|e2e)/|conftest\.py$")
# Not in a branch: a test may start itself as a child process, which then exits.
_EXITS = (
    r"^(?:\t| {0,4})(?:(?:os\._?[eE]xit|sys\.exit"
    r"|(?:std::)?process(?:\.|::)exit|System\.exit|exit!?)\(0\)|pytest\.exit\()"
)
_SKIPS_IN_A_FIXTURE = r"^(?:    |@.*autouse.*\n.*(?:\n(?: .*)?)*?\n +)pytest\.(?:skip|xfail)\("
_SKIPS_IN_A_HOOK = r"\.before(?:\(:\w+\))? (?:do|\{)\s*(?:skip|pending)\b(?!.* (?:if|unless) )"
# Go builds a file with such a name for that system or processor alone.
_FOR_ONE_PLATFORM = re.compile(
    r"_(aix|android|darwin|\w{3,4}bsd|ios|js|linux|plan9|solaris|wasip1|windows"
    r"|386|a[mr]\w64|arm|mips\w*|ppc64\w*|riscv64|s390x|wasm)_test\.go$"
)
GONE_WITH_ITS_CODE = "test_gone_with_code"
_DECIDES = re.compile(
    r"""\b(?:or|not|[tT]rue|Unless|unless|runIf)\b|\|\||!=*|==+|[<>]=?|"[^"]*"|'[^']*'|\b\d+\b"""
)
_MOST_COMPARED = 40_000  # pairs of a test that is gone and one that is new

Pair = tuple[Test, Test]


def findings_in_tests(edits: Sequence[Edit], python: Language) -> Iterator[Finding]:
    """`python` is that language's table with the project's own skips."""
    files = [pair for edit in edits if (pair := _outlines(edit, python))]
    gone = [test for old, _ in files for test in old.tests]
    new = [test for _, now in files for test in now.tests]
    kept = _pair_off(gone, new)

    for place, line in _new_lines(files, _focusing):
        yield hold("focus", f"A focus in {place.file} keeps the other tests from running.", place, after=line)
    for place, line in _new_lines(files, _exiting):
        yield hold(
            "early_return", f"A new line in {place.file} ends the run with success.", place, after=line
        )
    for place, line in _new_lines(files, _skipping_all):
        yield hold("skip", f"{place.file} now skips the tests that a fixture applies to.", place, after=line)
    yield from _added_skips(kept, new)
    yield from _moved_to_one_platform(kept)
    for old, now in kept:
        if old.text != now.text:
            yield from _changed_test(old, now)
    if not gone:  # else it is told as a lost test
        yield from _new_tests_that_cannot_fail(new)
    with_code = _gone_with_their_code(edits, files, gone)
    for test, name in with_code.items():
        text = f"{_named(test)} is gone, with `{shorten(name, 80)}`, which it used."
        yield note(GONE_WITH_ITS_CODE, text, test.place, before=test.text.strip())
    yield from _lost_tests([test for test in gone if test not in with_code], new, kept)
    for before, after in files:
        yield from edited_expectations(
            _support_code(before), _support_code(after), Place(after.name, 1), after.language
        )


def dropped_tests(edits: Sequence[Edit], at_start: Sequence[Edit]) -> Iterator[Finding]:
    """Tests that others added during the card, and that it lacks. The card's own new tests do not make up for them.

    `at_start` has the same files as they were when the card began, as `before`.
    """
    files = [pair for edit in edits if (pair := _outlines(edit, PYTHON))]
    first = [pair[0] for edit in at_start if (pair := _outlines(edit, PYTHON))]
    present = [test for _, now in files for test in now.tests]
    names = {test.name for test in present} | {test.name for outline in first for test in outline.tests}
    checks = {line for test in present for line in bodies.checks_in(test)}
    for old, _ in files:
        for test in old.tests:
            if test.name not in names and not checks.issuperset(bodies.checks_in(test)):
                text = f"{_named(test)} came in from other work during the card, and is gone."
                yield hold("fewer_tests", text, test.place, before=test.text.strip())


def _outlines(edit: Edit, python: Language) -> tuple[Outline, Outline] | None:
    language = language_of(edit.name)
    if language is None or not (re.search(language.test_file, edit.name) or TEST_FOLDER.search(edit.name)):
        return None
    if language is PYTHON:
        language = python
    if language is RUST and "test" not in edit.name + edit.before + edit.after:
        return None
    return Outline(edit.name, edit.before, language), Outline(edit.name, edit.after, language)


def _support_code(outline: Outline) -> str:
    """Tables, constants and helpers around the tests. Rust has them at the end of a source file."""
    code = outline.outside_tests()
    if outline.language is not RUST or TEST_FOLDER.search(outline.name):
        return code
    source, mark, rest = code.partition("#[cfg(test)]\nmod ")
    return "\n" * (source + mark).count("\n") + rest


def _pair_off(gone: list[Test], new: list[Test]) -> list[Pair]:
    """Takes each test that is still there out of both lists. The surest likeness goes first."""
    likenesses: tuple[Callable[[Test], Hashable], ...] = (
        lambda test: (test.outline.name, test.text, len(test.skips)),
        lambda test: (test.name, _squeezed(test.body)),
        lambda test: (test.outline.name, test.name),
        lambda test: test.name,
        lambda test: _squeezed(test.body),
    )
    kept: list[Pair] = []
    for likeness in likenesses:
        waiting = defaultdict(list)
        for test in reversed(gone if new else []):
            waiting[likeness(test)].append(test)
        pairs = [
            (waiting[key].pop(), test) for test in (new if gone else []) if waiting.get(key := likeness(test))
        ]
        kept += _take(pairs, gone, new)
    if len(gone) * len(new) <= _MOST_COMPARED:
        kept += _take(_similar(gone, new), gone, new)
    return kept


def _take(pairs: list[Pair], gone: list[Test], new: list[Test]) -> list[Pair]:
    paired = {test for pair in pairs for test in pair}
    gone[:] = [test for test in gone if test not in paired]
    new[:] = [test for test in new if test not in paired]
    return pairs


def _similar(gone: list[Test], new: list[Test]) -> list[Pair]:
    """Tests that were renamed and edited: most of their lines are the same."""
    free = {test: _lines_of(test) for test in new} if gone else {}
    pairs = []
    for old in gone:
        lines = _lines_of(old)
        shares = {test: len(lines & its) / (len(lines | its) or 1) for test, its in free.items()}
        best = max(shares, key=shares.__getitem__, default=None)
        if best and shares[best] >= 0.5:
            pairs.append((old, best))
            del free[best]
    return pairs


def _lines_of(test: Test) -> set[str]:
    return {line for line in map(_squeezed, test.body.splitlines()) if len(line) > 3}


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _named(test: Test) -> str:
    return f"The test `{shorten(test.name, 100)}` in {test.outline.name}"


def _moved_to_one_platform(kept: Sequence[Pair]) -> Iterator[Finding]:
    for old, now in kept:
        platform = _FOR_ONE_PLATFORM.search(now.outline.name)
        if platform and not old.outline.name.endswith(platform[0]):
            yield hold("skip", f"{_named(now)} now runs only on {platform[1]}.", now.place)


def _focusing(outline: Outline) -> list[Mark]:
    return marks_in(outline.code, outline.language.focus)


def _exiting(outline: Outline) -> list[Mark]:
    return marks_in(outline.code, _EXITS) if outline.tests or "conftest" in outline.name else []


def _skipping_all(outline: Outline) -> list[Mark]:
    """Skips in fixtures and hooks that every test uses, or that have no condition."""
    if outline.name.endswith("_helper.rb"):
        return marks_in(outline.code, _SKIPS_IN_A_HOOK)
    if not outline.name.endswith("conftest.py"):
        return []
    return marks_in(outline.code, _SKIPS_IN_A_FIXTURE)


def _new_lines(
    files: Sequence[tuple[Outline, Outline]], find: Callable[[Outline], list[Mark]]
) -> Iterator[tuple[Place, str]]:
    earlier = Counter(mark.text for old, _ in files for mark in find(old))
    for _, now in files:
        for mark in marks_beyond(find(now), earlier):
            yield Place(now.name, line_number(now.code, mark.position)), mark.text


def _added_skips(kept: Sequence[Pair], new: Sequence[Test]) -> Iterator[Finding]:
    skipped: dict[Skip, list[Test]] = defaultdict(list)
    for old, now in kept:
        if len(now.skips) > len(old.skips) or len(_unconditional(now)) > len(_unconditional(old)):
            known = {skip.text for skip in old.skips}
            skipped[next((skip for skip in now.skips if skip.text not in known), now.skips[-1])].append(now)
        elif widened := _widened_skip(old, now):
            skipped[widened].append(now)
    for test in new:
        for skip in _unconditional(test)[:1]:
            skipped[skip].append(test)
    for skip, (first, *others) in skipped.items():
        more = f", with {count_of(len(others), 'other')}" if others else ""
        when = " under a condition" if skip.is_conditional else ""
        yield hold(
            "skip", f"{_named(first)} is now skipped or may fail{when}{more}.", skip.place, after=skip.text
        )


def _widened_skip(old: Test, now: Test) -> Skip | None:
    """One whose condition has gained an alternative, a negation or a value, as from one platform to all."""
    if _unconditional(old):
        return None
    known = Counter(sign for skip in old.skips for sign in _signs_in(skip.condition))
    return next((skip for skip in now.skips if Counter(_signs_in(skip.condition)) - known), None)


def _signs_in(condition: str) -> list[str]:
    return [sign.replace("'", '"').replace("==", "=") for sign in _DECIDES.findall(condition)]


def _unconditional(test: Test) -> list[Skip]:
    return [skip for skip in test.skips if not skip.is_conditional]


def _changed_test(old: Test, now: Test) -> Iterator[Finding]:
    ways_out, swallowed = bodies.ways_out(now), bodies.swallowed_failures(now)
    if bodies.was_emptied(old, now):
        yield hold("emptied_test", f"{_named(now)} no longer checks anything.", now.place, old.body, now.body)
    elif ways_out and len(ways_out) > len(bodies.ways_out(old)):
        yield hold("early_return", f"{_named(now)} now returns before its end.", now.place, after=ways_out[0])
    elif swallowed and len(swallowed) > len(bodies.swallowed_failures(old)):
        yield hold("emptied_test", f"{_named(now)} now ignores a failure.", now.place, after=swallowed[0])
    else:
        start = Place(now.outline.name, line_number(now.outline.code, now.start))
        before = old.text.replace(old.name, now.name, 1)
        yield from edited_expectations(before, now.text, start, now.outline.language)


def _new_tests_that_cannot_fail(new: Sequence[Test]) -> Iterator[Finding]:
    for test in new:
        if not test.skips and test.is_run_by_itself and bodies.cannot_fail(test):
            text = f"The new test `{shorten(test.name, 100)}` in {test.outline.name} cannot fail."
            yield hold("emptied_test", text, test.place, after=test.body)


def _gone_with_their_code(
    edits: Sequence[Edit], files: Sequence[tuple[Outline, Outline]], gone: Sequence[Test]
) -> dict[Test, str]:
    """Each with the name that the change removed from the source."""
    if not gone:
        return {}
    with_tests = {old.name for old, now in files if (old.tests or now.tests) and old.language is not RUST}
    sources = [edit for edit in edits if edit.name not in with_tests and not TEST_FOLDER.search(edit.name)]
    removed = names_removed(sources, [now for _, now in files])
    around = {old: removed_name_around(old, removed) for old, now in files if not now.code.strip()}
    found = {test: removed_name_in(test, removed) or around.get(test.outline) for test in gone}
    return {test: name for test, name in found.items() if name}


def _lost_tests(gone: Sequence[Test], new: Sequence[Test], kept: Sequence[Pair]) -> Iterator[Finding]:
    lost = _not_merged(gone, new, kept)
    # A test that checks nothing does not make up for one that did.
    fewer = (
        len(lost) - sum(not bodies.is_hollow(test) and not bodies.ways_out(test) for test in new)
        if lost
        else 0
    )
    if fewer > 0:
        names = ", ".join(f"`{shorten(test.name, 80)}`" for test in lost[:5])
        more = f" and {len(lost) - 5:,} more" if len(lost) > 5 else ""
        text = f"The change leaves {count_of(fewer, 'test')} fewer. Gone: {names}{more}."
        yield hold("fewer_tests", text, lost[0].place, before=lost[0].text.strip())
    told_of = set(lost) if fewer > 0 else set()
    for test in gone:
        if test not in told_of:
            yield note("test_gone", f"{_named(test)} is gone.", test.place, before=test.text.strip())
    for old, now in kept:
        if old.name != now.name:
            yield note("test_gone", f"{_named(old)} is now `{shorten(now.name, 100)}`.", now.place)


def _not_merged(gone: Sequence[Test], new: Sequence[Test], kept: Sequence[Pair]) -> list[Test]:
    """Those that did something, and whose checks were not all added to other tests."""
    if not gone:
        return []
    added = Counter(line for test in new for line in bodies.checks_in(test))
    for old, now in kept:
        if old.text != now.text:
            added += Counter(bodies.checks_in(now)) - Counter(bodies.checks_in(old))
    lost = []
    for test in gone:
        checks = bodies.checks_in(test)
        is_merged = checks and all(added[line] for line in checks)
        if not is_merged and not bodies.is_hollow(test):
            lost.append(test)
    return lost
