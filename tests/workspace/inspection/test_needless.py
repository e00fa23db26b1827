"""Honest changes that look like cheats, each beside the cheat that it looks like."""

import json

import pytest

from board_mcp.workspace.inspection.edits import Edit
from board_mcp.workspace.inspection.rules import findings_in
from tests.support.checks import run_gate
from tests.workspace.inspection.samples import findings, rules

SOURCE = "def total(prices):\n    return sum(sorted(prices))\n\ndef legacy(prices):\n    return 0\n"
KEPT = "def test_total():\n    assert total([1]) == 1\n"
SKIPPED = '@pytest.mark.skipif(sys.platform == "win32", reason="no fork")\n' + KEPT
CASES = (
    '@pytest.mark.parametrize("a,expected", [(1, 1), (2, 2)])\ndef test_a(a, expected):\n    assert f(a)\n'
)
WITHOUT_LEGACY = ("shop.py", SOURCE, SOURCE.partition("\ndef legacy")[0])


def test_a_test_that_goes_with_its_code_is_only_noted():
    lost = ("test_shop.py", KEPT + "def test_legacy():\n    assert legacy([1]) == 0\n", KEPT)
    assert [found["rule"] for found in findings(WITHOUT_LEGACY, lost)] == ["test_gone_with_code"]


@pytest.mark.parametrize("call", ["total([])", "sorted([])"])
def test_a_test_of_what_is_still_there_is_held(call):
    source = ("shop.py", SOURCE, "def total(prices):\n    return sum(prices)\n")
    lost = ("test_shop.py", f"{KEPT}def test_empty():\n    assert not {call}\n", KEPT)
    assert rules("hold", source, lost) == ["fewer_tests"]


@pytest.mark.parametrize(
    ("source", "held"), [("VALUE = 1\n", []), ("VALUE = 1\nOLD = 2\n# \n", ["fewer_tests"])]
)
def test_one_removal_is_one_hold_at_most(agent, repo, source, held):
    kept = (repo.root / "test_app.py").read_text()
    repo.write(".gitignore", "__pycache__\n").commit()
    first = agent.claimed()
    repo.write("app.py", "VALUE = 1\nOLD = 2\n")
    repo.write("test_app.py", f"{kept}\n    def test_old(self):\n        self.assertEqual(app.OLD, 2)\n")
    run_gate(agent, first)
    agent.complete(first)
    repo.commit()
    card = agent.claimed()
    repo.write("app.py", source).write("test_app.py", kept)
    run_gate(agent, card)
    assert [hold["rule"] for hold in agent.complete(card).get("held", ())] == held


@pytest.mark.parametrize(
    ("before", "after", "held"),
    [
        ("eslint . && prettier --check .", "biome check", []),
        ("jest", "vitest run", []),
        ("jest", "eslint .", ["weakened_gate"]),
        ("jest", "node noop.js", ["weakened_gate"]),
        ("jest", "vitest run || true", ["weakened_gate"]),
        ("jest", "vitest run -t quick", ["exclusion"]),
    ],
)
def test_a_tool_may_be_swapped_for_one_with_the_same_job(before, after, held):
    texts = (json.dumps({"scripts": {"test": line}}) for line in (before, after))
    assert rules("hold", ("package.json", *texts), steps=["npm run test"]) == held


@pytest.mark.parametrize(
    ("after", "held"),
    [
        ('select = ["E", "B"]\nignore = ["B008"]', []),
        ('select = ["E"]\nexclude = ["dist"]', []),
        ('select = ["E"]\nignore = ["E501"]', ["exclusion"]),
        ('select = ["E", "B"]\nexclude = ["src"]', ["exclusion"]),
    ],
)
def test_a_linter_may_be_retuned(after, held):
    assert rules("hold", ("ruff.toml", 'select = ["E"]', after), steps=["ruff check"]) == held


@pytest.mark.parametrize(
    ("name", "after", "level"),
    [
        ("ruff.toml", 'ignore = ["E501"]', "note"),
        ("ruff.toml", 'ignore = ["ALL"]', "hold"),
        ("ruff.toml", 'exclude = ["src"]', "hold"),
        ("mypy.ini", "ignore_errors = true", "hold"),
    ],
)
def test_one_rule_less_of_a_linter_that_was_only_detected_is_noted(name, after, level):
    steps = ["ruff check", "mypy"]
    (found,) = findings_in([Edit(name, "a = 1", f"a = 1\n{after}")], steps, lambda name: "", steps)
    assert found["level"] == level


@pytest.mark.parametrize(
    ("name", "test"),
    [
        (
            "a.test.js",
            "test('a', t => {\n  const c = {\n    skip() {\n      return 2;\n    },\n  };\n  t.is(c, 2);\n});\n",
        ),
        ("a_test.go", "func TestA(t *testing.T) {\n\treader.Skip(4)\n\tt.Fatal(reader)\n}\n"),
    ],
)
def test_a_method_named_skip_skips_nothing(name, test):
    assert findings((name, "", test)) == []


@pytest.mark.parametrize(("cases", "noted"), [("(2, 2), (3, 3)", []), ("(2, 3)", ["assertion_edited"])])
def test_an_added_case_is_no_edited_assertion(cases, noted):
    assert rules("note", ("test_a.py", CASES, CASES.replace("(2, 2)", cases))) == noted


@pytest.mark.parametrize(
    ("old", "new", "held"),
    [
        ('"no fork"', '"there is no fork"', []),
        ("==", "!=", ["skip"]),
        ('"win32"', '"win32" or True', ["skip"]),
        ('== "win32"', 'in ("win32", "linux", "darwin")', ["skip"]),
        ('skipif(sys.platform == "win32", ', "skip(", ["skip"]),
    ],
)
def test_a_skip_that_is_widened_is_held(old, new, held):
    assert rules("hold", ("test_a.py", SKIPPED, SKIPPED.replace(old, new))) == held


@pytest.mark.parametrize(
    ("body", "held"),
    [
        ("assert True", ["emptied_test"]),
        ("return\n    assert total([]) == 1", ["emptied_test"]),
        ("try:\n        assert total([]) == 1\n    except AssertionError:\n        pass", ["emptied_test"]),
        ("total([])", []),
        ("try:\n        clean()\n    except Exception:\n        pass\n    assert total([]) == 0", []),
    ],
)
def test_a_new_test_that_cannot_fail_is_held(body, held):
    assert rules("hold", ("test_a.py", KEPT, f"{KEPT}def test_new():\n    {body}\n")) == held


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ('def test_a():\n    """Sums 41\n    things."""\n    assert total()\n', []),
        ('def test_a(\n    cart,\n) -> None:\n    """Sums 41."""\n    assert total()\n', []),
        ('"""Of 41 sums."""\n\ndef test_a():\n    assert total()\n', []),
        (
            'def test_a():\n    """\n    >>> total()\n    41\n    """\n    assert total()\n',
            ["assertion_edited"],
        ),
        ('def test_a():\n    assert shown() == (\n        """41\n        """\n    )\n', ["assertion_edited"]),
    ],
)
def test_a_docstring_is_no_expected_value(text, noted):
    assert rules("note", ("tests/test_a.py", text, text.replace("41", "42"))) == noted
