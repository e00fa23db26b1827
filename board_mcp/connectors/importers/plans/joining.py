"""Joins tasks into cards that can land: a failing test with the work that makes it pass, or a section's tasks.

What is joined never depends on what is ticked, so a plan gives the same cards as its work goes on.
"""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Sequence

from board_mcp.connectors.importers.plans.paths import files_of
from board_mcp.workspace.plans.tasks import ParsedPlan, PlanTask

_WRITES_TESTS = re.compile(
    r"(?i)\W*(?:(?:red|tdd|test)\W*[:\]-] |(?:write|add|create) (?:[\w/`-]+ ){0,4}?(?:tests?|specs?|test \w+)\b"
    r"|(?:[\w/-]+ ){0,3}?tests?(?::| (?:for|in|that|of|to|GET|PUT|POST|PATCH|DELETE)\b))"
)
_DOES_MORE = re.compile(
    r"(?i)^\W*(?:run|fix|update|remove|delete|verify|ensure|make|implement|refactor|configure|set ?up|install)\b"
    r"|(?:\band|\bthen|[+,]) implement|\btest (?:project|director|infra|config|setup|runner|framework)"
)
_WATCHES_IT_FAIL = re.compile(
    r"(?i)\W*(?:run|verify|confirm|ensure)\b.{0,60}\b(?:tests?|they|it) (?:all )?fails?\b"
)
_SAYS_RED = re.compile(
    r"(?i:\bfailing (?:\w+ ){0,2}tests?|\btests?[ -]first\b|\bred phase|\b(?:must|they|should|will|to) fail"
    r"(?: (?:first|before|initially|until)|\W*$))|\bTDD\b|\bRED\b|\b(?i:must|they|should) FAIL\b"
)
_ABOUT_TESTS = re.compile(r"(?i)\btests?\b")
_ABOUT_WORK = re.compile(r"(?i)\bimplement")
_BEFORE_WORK = re.compile(r"(?i)\b(?:before|prior to) (?:\w+ )?implement\w*")
_TEST_FILE = re.compile(
    r"(?i:(?:^|/)(?:[\w.]*[._])?_*(?:tests?|specs?|e2e)_*/|(?:^|/)test_|[._](?:test|spec)\.)|Tests?\."
)
_TEST_AFFIX = re.compile(r"(?i)^test_|[._-]?(?:tests?|spec)$")
_ENDPOINT = re.compile(r"\b(?:GET|PUT|POST|PATCH|DELETE) /[\w/{}:.-]*[\w}]")
_TASK_ID = re.compile(r"\bT-?\d+[a-z]?\b")
_TOO_COMMON = ("index", "main", "init", "mod", "lib", "app", "")


def join_failing_tests(plan: ParsedPlan) -> list[PlanTask]:
    """Returns the cards that were made."""
    _join_under(plan, plan.root, is_red=False)
    return [task for task in plan.root.family() if task.members]


def join_sections(plan: ParsedPlan, group: PlanTask) -> None:
    for child in group.children:
        if child.is_group and child.is_heading:
            join_sections(plan, child)
    own = [child for child in group.required_children if not (child.is_group and child.is_heading)]
    own = [child for child in own if not (child.members and child.is_heading)]
    if own:
        _replace(plan, group, own, group)


def _join_under(plan: ParsedPlan, group: PlanTask, *, is_red: bool) -> None:
    is_red = is_red or (group is not plan.root and _says_red(group))
    units = group.required_children
    are_red = _red_units(units, group, is_red=is_red)
    at = 0
    while at < len(units):
        end = at
        while end < len(units) and are_red[end]:
            end += 1
        if end == at:
            if units[at].is_group:
                _join_under(plan, units[at], is_red=is_red)
            at += 1
            continue
        tests, work = units[at:end], _work_after(units, are_red, at, end, group)
        if not work:
            _set_aside(plan, tests)
        elif not _join_in_pairs(group, tests, work):
            _replace(plan, group, [*tests, *work], work[0])
        at = end + len(work)


def _red_units(units: Sequence[PlanTask], group: PlanTask, *, is_red: bool) -> list[bool]:
    """Which are tests that are written before their code: by their own words, or by where they stand."""
    only_tests = list(map(_is_only_tests, units))
    last_work = max((at for at, is_test in enumerate(only_tests) if not is_test), default=-1)
    first_work = next((at for at, is_test in enumerate(only_tests) if not is_test), 0)
    found = []
    for at, unit in enumerate(units):
        if not only_tests[at]:
            found.append(False)
        elif any(map(_says_red, unit.family())):
            found.append(at < last_work or "failing" in unit.title.lower())
        elif at < last_work:
            is_before_its_work = at < first_work and bool(
                _is_story(group) or _ABOUT_WORK.search(units[first_work].title)
            )
            found.append(is_red or is_before_its_work)
        else:
            found.append(False)
    return found


def _says_red(task: PlanTask) -> bool:
    return any(_SAYS_RED.search(line[:500]) for line in (task.title, *task.text[:20])) or any(
        _SAYS_RED.search(criterion["text"][:500]) for criterion in task.criteria
    )


def _is_story(group: PlanTask) -> bool:
    if "user story" in group.title.lower() or group.headline.stories:
        return True
    stories = {child.headline.stories for child in group.children}
    return len(stories) == 1 and any(stories)


def _is_only_tests(task: PlanTask) -> bool:
    title = task.title[:500]
    if task.is_group:
        are_tests = list(map(_is_only_tests, task.required_children))
        is_named_so = _ABOUT_TESTS.search(title) and not _ABOUT_WORK.search(_BEFORE_WORK.sub("", title))
        has_groups = any(child.is_group for child in task.children)
        return all(are_tests) or bool(is_named_so and not has_groups and 2 * sum(are_tests) >= len(are_tests))
    if "test" not in title.lower() and "spec" not in title.lower():
        return False
    if _WATCHES_IT_FAIL.match(title):
        return True
    if _DOES_MORE.search(title) or any(_is_work(each["text"]) for each in task.criteria):
        return False
    files = files_of(task)
    if files and all(map(_TEST_FILE.search, files)):
        return True
    return bool(_WRITES_TESTS.match(title)) and (not files or any(map(_TEST_FILE.search, files)))


def _is_work(step: str) -> bool:
    """Such as the third step of a task that is a whole round of test-first work."""
    return bool(
        re.match(
            r"(?i)\W*(?:step \d+\W+)?(?:implement|write (?:the )?(?:minimal )?(?:impl|code))(?!.{0,30}\btest)",
            step,
        )
    )


def _work_after(
    units: Sequence[PlanTask], are_red: Sequence[bool], start: int, end: int, group: PlanTask
) -> list[PlanTask]:
    """In a story, all up to its next tests. Elsewhere the next group, or as far as the next one."""
    work: list[PlanTask] = []
    for at in range(end, len(units)):
        if are_red[at] or (work and not _is_story(group) and (units[at].is_group or work[0].is_group)):
            break
        work.append(units[at])
    is_one_loose_test = end - start == 1 and not units[start].is_group
    if is_one_loose_test and not _is_story(group) and work:
        match = _last_match(units[start], _by_subject(work))
        return work[: work.index(match) + 1] if match in work else work[:1]
    return work


def _by_subject(work: Sequence[PlanTask]) -> dict[str, PlanTask]:
    """The last task that names each id, file or endpoint."""
    return {subject: task for unit in work for task in unit.leaves() for subject in _subjects(task)}


def _subjects(task: PlanTask) -> set[str]:
    words = " ".join([task.title, *task.text[:20], *(need.first for need in task.needs)])[:5000]
    stems = (_TEST_AFFIX.sub("", os.path.splitext(os.path.basename(path))[0]) for path in files_of(task))
    names = {re.sub(r"[\W_]", "", stem).lower() for stem in stems}.difference(_TOO_COMMON)
    ids = [f"#{task.id}", *(f"#{name}" for name in _TASK_ID.findall(words))] if task.id else []
    return {*names, *ids, *_ENDPOINT.findall(task.title)}


def _last_match(test: PlanTask, by_subject: dict[str, PlanTask]) -> PlanTask | None:
    matches = [by_subject[subject] for subject in _subjects(test) if subject in by_subject]
    return max(matches, key=lambda task: task.line, default=None)


def _join_in_pairs(group: PlanTask, tests: Sequence[PlanTask], work: Sequence[PlanTask]) -> bool:
    """Only if the plan says of every test which task makes it pass."""
    if any(task.is_group and task.criteria for unit in tests for task in unit.family()):
        return False  # their closing checks need all of the work
    by_subject = _by_subject(work)
    tests_of: dict[PlanTask, list[PlanTask]] = {}
    for test in (leaf for unit in tests for leaf in unit.leaves()):
        match = _last_match(test, by_subject)
        if match is None:
            return False
        tests_of.setdefault(match, []).append(test)
    cards = {task: _joined([*own_tests, task], task) for task, own_tests in tests_of.items()}
    for parent in (group, *(task for unit in work for task in unit.family())):
        parent.children = [cards.get(child, child) for child in parent.children]
    group.text += [line for unit in tests if unit.is_group for line in _text_of_groups(unit)]
    gone = set(tests)
    group.children = [child for child in group.children if child not in gone] + _left_out(tests)
    return True


def _replace(plan: ParsedPlan, group: PlanTask, units: Sequence[PlanTask], lead: PlanTask) -> None:
    """One card takes the place of these children. If they are all that the group has, it is that card."""
    is_all = len(units) == len(group.required_children) and group is not plan.root
    card = _joined(units, group if is_all else lead)
    gone = set(units)
    others = [child for child in group.children if child not in gone]
    if is_all:
        card.text[:0] = group.text
        card.criteria += group.criteria
        card.children += others
        card.checked_groups += [card] if group.step_boxes else []
        vars(group).update(vars(card))
    else:
        place = group.children.index(units[0])
        group.children = [*others[:place], card, *others[place:]]


def _joined(units: Sequence[PlanTask], lead: PlanTask) -> PlanTask:
    members = [leaf for unit in units for leaf in unit.leaves()]
    card = PlanTask(lead.headline, lead.line)
    card.id, card.title, card.section, card.follows = lead.id, lead.title, lead.section, lead.follows
    card.is_heading, card.members, card.children = lead.is_heading, members, _left_out(units)
    card.needs = [*lead.needs, *(need for member in members for need in member.needs)]
    card.criteria = [{"text": member.label, "done": member.is_done} for member in members]
    for unit in units:
        for inner in unit.family():
            if inner.is_group:
                card.criteria += inner.criteria
                card.checked_groups += [inner] if inner.step_boxes else []
        card.text += _text_of_groups(unit)
    for member in members:
        details = [textwrap.dedent("\n".join(member.text)).strip("\n")]
        details += [f"- {criterion['text']}" for criterion in member.criteria]
        if any(details):
            card.text += ["", f"## {member.label}", "", *filter(None, details)]
    paused = [member for member in members if member.state == "paused"]
    if all(member.is_done for member in members):
        card.state = "done"
    elif paused:
        card.state, card.mark = "paused", paused[0].mark
    return card


def _text_of_groups(unit: PlanTask) -> list[str]:
    groups = (task for task in unit.family() if task.is_group)
    return [line for group in groups for line in ("", f"## {group.label}", *group.text)]


def _left_out(units: Sequence[PlanTask]) -> list[PlanTask]:
    """Optional and cancelled tasks keep cards of their own."""
    found: list[PlanTask] = []
    for unit in units:
        found += [child for child in unit.children if not child.is_required]
        found += _left_out(unit.required_children)
    return found


def _set_aside(plan: ParsedPlan, tests: Sequence[PlanTask]) -> None:
    for test in (leaf for unit in tests for leaf in unit.leaves() if leaf.state == "todo"):
        test.state = "backlog"
        plan.doubt("failing tests that no work follows, put in the backlog", test.line, test.label)
