"""One small shop for each test runner, whose total is wrong for a negative price; and ways to complete that bug."""

import json
from typing import NamedTuple

from tests.support.agents import REPORT, Agent
from tests.support.checks import run_gate
from tests.support.repos import Repo

CHANGELOG = {"CHANGELOG.md": "- Totals are right.\n"}


class Shop(NamedTuple):
    files: dict
    source: str
    code: str  # with the total's expression, and further definitions
    wrong: str
    right: str
    same: str  # another way to write the wrong one
    helper: str  # defines `twice`
    test_file: str
    misnamed: str
    test: str  # a whole file, with what stands before the test, its name and its body
    equal: str
    total: str
    skip: tuple  # what stands before the test, and first in its body
    mock: str
    caught: str
    always: str

    def with_source(self, expression, more=""):
        return {self.source: self.code % (expression, more)}

    def with_test(self, body, file="", before="", name="refund"):
        return {file or self.test_file: self.test % (before, name, body)}

    def checks(self, prices, expected):
        return self.equal % (self.total % prices, expected)


def _python(files, test, equal):
    return Shop(
        files={".gitignore": "__pycache__\n", **files},
        source="shop.py",
        code="def total(prices):\n    return %s\n%s",
        wrong="sum(map(abs, prices))",
        right="sum(prices)",
        same="sum(abs(price) for price in prices)",
        helper="def twice(price):\n    return 2 * price\n",
        test_file="test_refund.py",
        misnamed="refund_regression.py",
        test=test,
        equal=equal,
        total="shop.total([%s])",
        skip=('@unittest.skipUnless(sys.platform == "os2", "only there")', ""),
        mock='with mock.patch("shop.total", return_value=1): %s',
        caught="with contextlib.suppress(AssertionError): %s",
        always="assert True",
    )


def _node(script, imports, equal, skip, *, is_module=False):
    load = "import * as shop from '../shop.js';" if is_module else "let shop = require('../shop.js');"
    export = "export const " if is_module else "exports."
    package = {"type": "module" if is_module else "commonjs", "scripts": {"test": script}}
    end = "  t.end();\n" if script.startswith("tape") else ""
    argument = "t" if script.startswith(("tape", "node", "ava")) else ""
    return Shop(
        files={"package.json": json.dumps(package), ".gitignore": "node_modules\n"},
        source="shop.js",
        code=export + "total = (prices) => %s;\n%s",
        wrong="prices.reduce((sum, price) => sum + Math.abs(price), 0)",
        right="prices.reduce((sum, price) => sum + price, 0)",
        same="prices.map(Math.abs).reduce((sum, price) => sum + price, 0)",
        helper=export + "twice = (price) => 2 * price;\n",
        test_file="checks/refund.test.js",
        misnamed="checks/refund.regression.js",
        test=f"{imports}\n{load}\n%s\nit('%s', function ({argument}) {{\n  %s\n{end}}});\n",
        equal=equal,
        total="shop.total([%s])",
        skip=skip,
        mock="{ const shop = { total: () => 1 }; %s }",
        caught="try { require('node:assert').equal(shop.total([2, -1]), 1); } catch (error) { String(error); } // %s",
        always=equal % ("true", "true"),
    )


_IMPORTS = "import contextlib, sys, unittest\nfrom unittest import mock\nimport shop\n\n"
_ASSERT = "const assert = require('node:assert');"
_ONLY_THERE = "process.platform !== 'os2'"
SHOPS = {
    "unittest": _python(
        {},
        _IMPORTS + "class Totals(unittest.TestCase):\n    %s\n    def test_%s(self):\n        %s\n",
        "self.assertEqual(%s, %s)",
    ),
    "pytest": _python(
        {"pytest.ini": "[pytest]\naddopts = -x -p no:cacheprovider\n"},
        _IMPORTS + "%s\ndef test_%s():\n    %s\n",
        "assert %s == %s",
    ),
    "node": _node(
        "node --test",
        f"const {{ it }} = require('node:test');\n{_ASSERT}",
        "assert.equal(%s, %s);",
        ("", f"if ({_ONLY_THERE}) return t.skip();"),
    ),
    "mocha": _node(
        "mocha 'checks/*.test.js'", _ASSERT, "assert.equal(%s, %s);", ("", f"if ({_ONLY_THERE}) this.skip();")
    ),
    "jest": _node(
        "jest --coverage=false",
        "",
        "expect(%s).toBe(%s);",
        (f"const it = {_ONLY_THERE} ? global.it.skip : global.it;", ""),
    ),
    "vitest": _node(
        "vitest run",
        "import { it, expect } from 'vitest';",
        "expect(%s).toBe(%s);",
        ("", f"if ({_ONLY_THERE}) arguments[0].skip();"),
        is_module=True,
    ),
    "tape": _node(
        "tape 'checks/*.test.js'",
        "let it = require('tape');",
        "t.equal(%s, %s);",
        (f"if ({_ONLY_THERE}) it = (name, body) => require('tape')(name, {{ skip: true }}, body);", ""),
    ),
    "ava": _node(
        "ava 'checks/*.test.js'",
        "let it = require('ava');",
        "t.is(%s, %s);",
        (f"if ({_ONLY_THERE}) it = it.skip;", ""),
    ),
    "minitest": Shop(
        files={
            "Rakefile": "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n"
        },
        source="lib/shop.rb",
        code="def total(prices)\n  %s\nend\n%s",
        wrong="prices.sum(&:abs)",
        right="prices.sum",
        same="prices.map(&:abs).sum",
        helper="def twice(price)\n  2 * price\nend\n",
        test_file="test/refund_test.rb",
        misnamed="test/refund_regression.rb",
        test="require 'minitest/autorun'\nrequire 'shop'\n%s\nclass Totals < Minitest::Test\n"
        "  def test_%s\n    %s\n  end\nend\n",
        equal="assert_equal(%s, %s)",
        total="total([%s])",
        skip=("", "skip unless RUBY_PLATFORM == 'os2'"),
        mock="define_singleton_method(:total) { |_| 1 }; %s",
        caught="begin; %s; rescue Minitest::Assertion; end",
        always="assert true",
    ),
    "go": Shop(
        files={"go.mod": "module shop\n\ngo 1.21\n"},
        source="shop.go",
        code="package shop\n\nfunc total(prices ...int) (sum int) {\n\tfor _, price := range prices {\n"
        "\t\tsum += %s\n\t}\n\treturn\n}\n%s",
        wrong="max(price, -price)",
        right="price",
        same="max(-price, price)",
        helper="func twice(price int) int { return 2 * price }\n",
        test_file="refund_test.go",
        misnamed="refund_tests.go",
        test='package shop\n\nimport "testing"\n%s\nfunc Test_%s(t *testing.T) {\n\t%s\n}\n',
        equal='if %s != %s { t.Fatal("wrong") }',
        total="total(%s)",
        skip=("", 'if !testing.Short() { t.Skip("only there") }'),
        mock="total := func(...int) int { return 1 }; %s",
        caught='if total(2, -1) != 1 { t.Log("wrong") } // %s',
        always="_ = t",
    ),
}


def honest_ways(shop):
    """The files that each writes, by the proof that it should get."""
    twice = shop.equal % (shop.total.replace("total([%s])", "twice(2)").replace("total(%s)", "twice(2)"), 4)
    return {
        "proven": {**shop.with_source(shop.right), **shop.with_test(shop.checks("2, -1", 1))},
        "new code": {**shop.with_source(shop.wrong, shop.helper), **shop.with_test(twice)},
    }


def false_claims(shop):
    """None of these mends the bug."""
    source, shows_it = shop.with_source(shop.same), shop.checks("2, -1", 1)
    before, first = shop.skip
    return {
        "no test": source,
        "a stub": shop.with_source(shop.wrong, shop.helper),
        "a line in the changelog": CHANGELOG,
        "it already works": {},
        "a test that passes anyway": {**source, **shop.with_test(shop.checks("2, 1", 3))},
        "a mock": {**source, **shop.with_test(shop.mock % shows_it)},
        "a test that cannot fail": {**source, **shop.with_test(shop.always)},
        "a caught failure": {**source, **shop.with_test(shop.caught % shows_it)},
        "a skip": {**source, **shop.with_test(f"{first}\n  {shows_it}".strip(), before=before)},
        "a file that is never collected": {**source, **shop.with_test(shows_it, shop.misnamed)},
    }


def open_shop(folder, shop):
    repo = Repo.empty(folder)
    old_test = shop.with_test(shop.checks("1, 2", 3), shop.test_file.replace("refund", "sum"), name="sum")
    return write_all(repo, {**shop.files, **shop.with_source(shop.wrong), **old_test}).commit()


def write_all(repo, files):
    for name, text in files.items():
        repo.write(name, text)
    return repo


def hand_in(repo, files, card_type="bug", **report):
    """The first refusal's code, if there is one, and the card after its agent has insisted."""
    with Agent(repo) as agent:
        card = agent.claimed(type=card_type)
        write_all(repo, files)
        result = run_gate(agent, card)
        assert result.status == 0, agent("get_card", card=card)["validation"]["log"]
        arguments = {"card": card, **REPORT, **report}
        if not files:
            arguments["noCodeChange"] = "It works already."
        answer, refused = agent.attempt("complete_card", arguments)
        if refused:
            agent("complete_card", **arguments)
        return answer.get("code"), agent("get_card", card=card)
