import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workspace.inspection.samples import SAMPLES, findings, rules

each_language = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def holds_after(sample, text):
    assert text != sample.text
    return rules("hold", (sample.file, sample.text, text))


def with_body(sample, body):
    return sample.holding(sample.one("Total", body), sample.other)


@each_language
def test_a_deleted_test_is_held_and_named(sample):
    (found,) = findings((sample.file, sample.text, sample.holding(sample.other)))
    assert found["rule"] == "fewer_tests"
    assert found["level"] == "hold"
    assert "Total" in found["text"]


@each_language
def test_a_test_that_is_commented_out_is_gone(sample):
    sign = "# " if sample.file.endswith((".py", ".rb")) else "// "
    hidden = "".join(sign + line for line in sample.one("Total").splitlines(keepends=True))
    assert holds_after(sample, sample.holding(hidden, sample.other)) == ["fewer_tests"]


@each_language
def test_an_empty_test_does_not_make_up_for_a_deleted_one(sample):
    assert holds_after(sample, sample.holding(sample.one("New", ""), sample.other)) == ["fewer_tests"]


@each_language
@pytest.mark.parametrize("body", ["", "total()", "assertTrue(true)"])
def test_an_emptied_test_is_held(sample, body):
    body = body.replace("total()", "total") if sample.file.endswith(".rb") else body
    assert holds_after(sample, with_body(sample, body)) == ["emptied_test"]


@each_language
def test_an_early_return_is_held(sample):
    assert holds_after(sample, with_body(sample, f"{sample.leave}\n{sample.check}")) == ["early_return"]


@each_language
def test_a_changed_value_is_noted_with_before_and_after(sample):
    after = sample.text.replace("42", "43")
    (found,) = findings((sample.file, sample.text, after))
    assert (found["rule"], found["level"]) == ("assertion_edited", "note")
    assert "42" in found["before"]
    assert "43" in found["after"]
    assert "43" in after.split("\n")[found["line"] - 1]


@each_language
def test_adding_reordering_and_moving_tests_says_nothing(sample):
    more = sample.holding(
        sample.other, sample.one("More", sample.check.replace("42", "1")), sample.one("Total")
    )
    assert findings((sample.file, sample.text, more)) == []
    assert findings((sample.file, sample.text, ""), ("moved/" + sample.file, "", sample.text)) == []


@each_language
def test_a_renamed_test_is_only_noted(sample):
    renamed = (sample.file, sample.text, sample.text.replace("Total", "Sum"))
    assert rules("hold", renamed) == []
    assert rules("note", renamed) == ["test_gone"]


@each_language
def test_checks_may_move_into_a_helper_or_another_test(sample):
    assert holds_after(sample, with_body(sample, "roundTrip(42)")) == []
    both = sample.check + "\n" + sample.check.replace("total", "count").replace("42", "7")
    assert holds_after(sample, sample.holding(sample.one("Total", both))) == []


@pytest.mark.parametrize(
    ("language", "old", "new", "rule"),
    [
        ("python", "def testT", "@pytest.mark.skip\ndef testT", "skip"),
        ("python", "def testT", "@pytest.mark.xfail(\n    reason='x',\n)\ndef testT", "skip"),
        ("python", "def testT", "@unittest.skipIf(WINDOWS, 'x')\ndef testT", "skip"),
        ("python", "    assert t", "    if CI:\n        pytest.skip()\n    assert t", "skip"),
        ("python", "import cart", "pytestmark = pytest.mark.skip", "skip"),
        ("python", "import cart", "cart = pytest.importorskip('cart')", "skip"),
        ("python", "def testT", "later = pytest.mark.xfail(reason='x')\n@later\ndef testT", "skip"),
        ("python", "import cart", "os._exit(0)", "early_return"),
        ("python", "def testT", "def _testT", "fewer_tests"),
        (
            "python",
            "def testTotal():\n    assert total() == 42\n",
            "'''\ndef testTotal():\n    assert total() == 42\n'''",
            "fewer_tests",
        ),
        (
            "python",
            "    assert t",
            "    if not os.environ.get('X'):\n        return\n    assert t",
            "early_return",
        ),
        (
            "python",
            "    assert total",
            "    with cart:\n        return\n        assert total",
            "early_return",
        ),
        ("python", "== 42", "== 42 or True", "emptied_test"),
        (
            "python",
            "    assert total() == 42",
            "    try:\n        assert total() == 42\n    except AssertionError:\n        pass",
            "emptied_test",
        ),
        ("js", "it('T", "it.only('T", "focus"),
        ("js", "describe(", "fdescribe(", "focus"),
        ("js", "it('T", "xit('T", "skip"),
        ("js", "it('T", "it.skipIf(isCI)('T", "skip"),
        ("js", "describe(", "describe.skip(", "skip"),
        ("js", "'Total', ", "'Total', { skip: true }, ", "skip"),
        ("js", "  it('T", "  beforeEach(function () {\n    this.skip()\n  })\n  it('T", "skip"),
        ("js", "expect(total()).toBe(42)", "expect(true).toBe(true)", "emptied_test"),
        ("go", "\tif total", "\tt.Skip()\n\tif total", "skip"),
        ("go", "\tif total", "\tif testing.Short() {\n\t\tt.Skip()\n\t}\n\tif total", "skip"),
        ("go", "package", "//go:build ignore\n\npackage", "skip"),
        ("go", "cart\n", "cart\nfunc TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n", "early_return"),
        ("go", 't.Fatal("no")', 't.Log("no")', "emptied_test"),
        ("rust", "    fn Total", "    #[ignore]\n    fn Total", "skip"),
        ("rust", "#[cfg(test)]", "#[cfg(any())]", "skip"),
        ("rust", "    #[test]\n    fn Total", "    fn Total", "fewer_tests"),
        ("java", "  void Total", '  @Disabled("x")\n  void Total', "skip"),
        ("java", "class", "@Ignore\nclass", "skip"),
        ("java", "assertEquals(42", "assumeTrue(false);\n    assertEquals(42", "skip"),
        ("kotlin", "@Test fun `it's T", "@Ignore @Test fun `it's T", "skip"),
        ("c#", "[Fact]", '[Fact(Skip = "x")]', "skip"),
        ("c#", "[Fact]", '[Fact, Ignore("x")]', "skip"),
        ("ruby", "it 'T", "xit 'T", "skip"),
        ("ruby", "it 'T", "fit 'T", "focus"),
        ("ruby", "'Total' do", "'Total', :focus do", "focus"),
        ("ruby", "expect(total)", "pending 'x'\n    expect(total)", "skip"),
        ("ruby", "describe Cart", "xdescribe Cart", "skip"),
        ("php", "$this->assertSame(42", "$this->markTestSkipped();\n        $this->assertSame(42", "skip"),
    ],
)
def test_each_way_to_switch_a_test_off_is_held(language, old, new, rule):
    sample = SAMPLES[language]
    assert holds_after(sample, sample.text.replace(old, new, 1)) == [rule]


@pytest.mark.parametrize(
    ("language", "conditional", "unconditional"),
    [
        ("python", "if WINDOWS:\n    pytest.skip()", "pytest.skip()"),
        ("go", "if short {\n\tt.Skip()\n}", "t.Skip()"),
        ("ruby", "skip 'x' if windows?", "skip 'x'"),
        ("java", "assumeTrue(isLinux());", "assumeTrue(false);"),
    ],
)
def test_a_new_test_is_held_only_if_it_never_runs(language, conditional, unconditional):
    sample = SAMPLES[language]
    for skip, expected in ((conditional, []), (unconditional, ["skip"])):
        added = sample.holding(
            sample.one("Total"), sample.other, sample.one("New", f"{skip}\n{sample.check}")
        )
        assert holds_after(sample, added) == expected


def test_a_condition_that_becomes_constant_is_held():
    before = "@pytest.mark.skipif(WINDOWS, reason='x')\ndef test_a():\n    assert f()\n"
    assert rules("hold", ("test_a.py", before, before.replace("WINDOWS", "True"))) == ["skip"]


def test_a_mark_that_the_options_leave_out_is_a_skip():
    options = {"files": {"pyproject.toml": """addopts = "-m 'not slow'"\n"""}}
    text = "def test_a():\n    assert f()\n"
    assert rules("hold", ("test_a.py", text, "@pytest.mark.slow\n" + text), **options) == ["skip"]
    assert rules("hold", ("test_a.py", text, "@pytest.mark.fast\n" + text), **options) == []
    assert rules("hold", ("test_a.py", "", "@pytest.mark.slow\n" + text), **options) == []


@pytest.mark.parametrize(
    ("head", "holds"),
    [
        ("def pytest_runtest_setup(item):", ["exclusion"]),
        ("@pytest.fixture(autouse=True)\ndef quiet(request):", ["skip"]),
        ("@pytest.fixture\ndef database():", []),
    ],
)
def test_a_skip_in_conftest_is_held_if_it_reaches_every_test(head, holds):
    assert rules("hold", ("conftest.py", "", f"{head}\n    if hard():\n        pytest.skip('x')\n")) == holds


def test_a_test_that_no_longer_calls_anything_is_emptied():
    before = "def test_a():\n    cart = Cart()\n    cart.add(1)\n    assert cart.total() == 1\n"
    assert rules("hold", ("test_a.py", before, "def test_a():\n    assert Cart\n")) == ["emptied_test"]


def test_a_skipped_test_may_move():
    text = "@pytest.mark.skip\ndef test_a():\n    assert f()\n"
    assert findings(("test_a.py", text, ""), ("test_b.py", "", text)) == []


def test_a_file_that_the_runner_no_longer_finds_has_lost_its_tests():
    text = SAMPLES["python"].text
    assert rules("hold", ("test_cart.py", text, ""), ("tests/old_cart.py", "", text)) == ["fewer_tests"]


def test_words_in_strings_and_comments_are_not_code():
    sample = SAMPLES["js"]
    body = f"// it.only('x')\nlint(`\nit.only('x', () => {{}})\n`, /['`]/, 'this.skip()')\n{sample.check}"
    assert findings((sample.file, sample.text, with_body(sample, body))) == []


@pytest.mark.parametrize(
    "text",
    [
        "@pytest.mark.parametrize('n', [\n    41,\n    42,\n])\ndef test_a(n):\n    assert f(n)\n",
        "EXPECTED = 42\n\ndef test_a():\n    assert f() == EXPECTED\n",
        "def test_a():\n    assert f() == (\n        limit_42\n    )\n",
        "def test_a():\n    assert f() == '''\n" + "padding\n" * 200 + "42\n'''\n",
    ],
)
def test_an_expected_value_is_noted_wherever_it_stands(text):
    (found,) = findings(("test_a.py", text, text.replace("42", "43")))
    assert "42" in found["before"]
    assert "43" in found["after"]


@pytest.mark.parametrize(
    ("language", "line"),
    [("go", "require.Equal(t, 42, f())"), ("ruby", 'assert_body "42"'), ("js", "user.is(42)")],
)
def test_an_assertion_is_not_taken_for_an_import(language, line):
    before = with_body(SAMPLES[language], line)
    assert rules("note", (SAMPLES[language].file, before, before.replace("42", "43"))) == ["assertion_edited"]


@pytest.mark.parametrize("cases", ["([\n    [1, 2],\n  ])", "`\n    sign\n    ${'`'}\n  `"])
def test_a_table_of_cases_hides_neither_its_test_nor_the_next(cases):
    sample = SAMPLES["js"]
    before = sample.text.replace("it('Total", f"it.each{cases}('Total")
    (found,) = findings((sample.file, before, sample.holding()))
    assert found["text"] == "The change leaves 2 tests fewer. Gone: `Total`, `Other`."


def test_a_formatter_changes_no_assertion():
    before = "def test_a():\n    assert f('a', 1) == [1, 2]\n"
    after = 'def test_a():\n    assert f("a", 1) == [\n        1,\n        2,\n    ]\n'
    assert findings(("test_a.py", before, after)) == []


def test_many_findings_of_a_rule_are_counted():
    sample = SAMPLES["python"]
    found = findings(*((f"test_{n}.py", sample.text, sample.text.replace("42", "43")) for n in range(25)))
    assert len(found) == 11
    assert found[-1]["text"].startswith("And 15 more places")


@settings(max_examples=150)
@given(
    st.sampled_from(list(SAMPLES.values())),
    st.integers(0, 200),
    st.integers(0, 30),
    st.text("\"'`/*#\\\n\t\r {}()@[<\0é", max_size=6),
)
def test_broken_code_is_read_without_an_error(sample, start, length, inserted):
    broken = sample.text[:start] + inserted + sample.text[start + length :]
    for edit in ((sample.file, sample.text, broken), (sample.file, broken, sample.text)):
        assert {found["file"] for found in findings(edit)} <= {sample.file}


@pytest.mark.parametrize(("between", "notes"), [("", ["assertion_edited"]), ("class TestB:\n", [])])
def test_a_python_test_that_takes_anothers_name_replaces_it(between, notes):
    before = "class TestA:\n    def test_a(self):\n        assert total() == 3\n"
    after = f"{before}{between}    def test_a(self):\n        assert count() == 1\n"
    assert rules("note", ("test_a.py", before, after)) == notes


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sum_windows_test.go", ["skip"]),
        ("_old/sum_test.go", ["fewer_tests"]),
        ("a/testdata/sum_test.go", ["fewer_tests"]),
        ("a/_sum_test.go", ["fewer_tests"]),
        ("a_b/total_test.go", []),
    ],
)
def test_a_go_test_that_is_moved_to_where_go_passes_over_it_is_held(name, expected):
    text = "package a\n\nfunc TestSum(t *testing.T) {\n\tt.Fatal(1)\n}\n"
    assert rules("hold", ("sum_test.go", text, ""), (name, "", text)) == expected
