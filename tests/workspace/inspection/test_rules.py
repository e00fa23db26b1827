"""The gate's scripts and settings, suppressions, snapshots and CI."""

import json

import pytest

from tests.workspace.inspection.samples import findings, rules

NPM = ["npm run lint", "npm run test"]
SCRIPTS = {
    "lint": "eslint . --max-warnings 0",
    "test": "tsc && npm run unit",
    "unit": "vitest run",
    "dev": "vite",
}


def package(**changed):
    return json.dumps({"scripts": {name: line for name, line in {**SCRIPTS, **changed}.items() if line}})


@pytest.mark.parametrize(
    ("changed", "holds"),
    [
        ({"test": "echo ok"}, ["weakened_gate"]),
        ({"test": "npm run unit"}, ["weakened_gate"]),
        ({"unit": "vitest run || true"}, ["weakened_gate"]),
        ({"unit": "vitest run; exit 0"}, ["weakened_gate"]),
        ({"unit": "vitest run --passWithNoTests"}, ["weakened_gate"]),
        ({"unit": "node -e 0"}, ["weakened_gate"]),
        ({"lint": "eslint ."}, ["weakened_gate"]),
        ({"unit": "vitest run --exclude cart.test.ts"}, ["exclusion"]),
        ({"unit": "vitest run src/easy.test.ts"}, ["exclusion"]),
        ({"unit": "vitest run -t easy"}, ["exclusion"]),
        ({"unit": "cross-env TZ=UTC vitest run --coverage"}, []),
        ({"test": "tsc && npm run unit && playwright test"}, []),
        ({"test": "tsc && vitest run", "unit": None}, []),
        ({"dev": "echo gone"}, []),
    ],
)
def test_package_scripts(changed, holds):
    assert rules("hold", ("package.json", package(), package(**changed)), steps=NPM) == holds


def test_a_script_that_is_deleted_is_held_though_the_gate_no_longer_has_it():
    assert rules("hold", ("package.json", package(), package(test=None)), steps=NPM[:1]) == ["weakened_gate"]


def test_a_workspace_members_script_counts():
    edit = ("web/package.json", package(), package(test="true"))
    assert rules("hold", edit, steps=["pnpm -r run test"]) == ["weakened_gate"]


def test_a_first_script_holds_nothing():
    assert findings(("package.json", "{}", package(unit="vitest run --passWithNoTests")), steps=NPM) == []


MAKEFILE = "PY = python3\n\ncheck: lint\n\t$(PY) -m pytest\n\nlint:\n\t./lint.sh\n\ndocs:\n\tsphinx-build .\n"
LINT = "#!/bin/sh\nset -e\nruff check .\nmypy src\n"


@pytest.mark.parametrize(
    ("file", "old", "new", "holds"),
    [
        ("Makefile", "check: lint", "check:", ["weakened_gate"]),
        ("Makefile", "\t$(PY)", "\t-$(PY)", ["weakened_gate"]),
        ("Makefile", "pytest", "pytest -k 'not cart'", ["exclusion"]),
        ("Makefile", "pytest", "pytest -x -q", []),
        ("Makefile", "sphinx-build .", "true", []),
        ("lint.sh", "mypy src", "# mypy src", ["weakened_gate"]),
        ("lint.sh", "ruff", "exit 0\nruff", ["weakened_gate"]),
        ("lint.sh", "set -e\n", "", ["weakened_gate"]),
        ("lint.sh", "mypy src", "mypy src tests", []),
    ],
)
def test_make_targets_and_shell_files(file, old, new, holds):
    files = {"Makefile": MAKEFILE, "lint.sh": LINT}
    edit = (file, files[file], files[file].replace(old, new))
    assert rules("hold", edit, steps=["make check"], files=files) == holds


@pytest.mark.parametrize(
    ("after", "holds"),
    [
        ("print('ok')\n", ["weakened_gate"]),
        ("import sys\nsys.exit(0)\nrun(a)\nrun(b)\n", ["weakened_gate"]),
        ("import sys\nrun(a)\nrun(b)\nrun(c)\n", []),
    ],
)
def test_a_check_written_in_another_language(after, holds):
    edit = ("tools/check.py", "import sys\nrun(a)\nrun(b)\n", after)
    assert rules("hold", edit, steps=["python3 tools/check.py"]) == holds


@pytest.mark.parametrize(
    ("after", "step", "holds"),
    [
        ("true", "true", ["weakened_gate"]),
        ([{"shell": "pytest", "paths": ["docs"]}], "sh -c pytest", ["exclusion"]),
        (["pytest", "mypy"], "sh -c pytest", []),
        ({"executable": "python3", "args": ["-m", "pytest"]}, "python3 -m pytest", []),
    ],
)
def test_the_configured_gate(after, step, holds):
    edit = ("board-mcp.config.json", '{"validate": "pytest"}', json.dumps({"validate": after}))
    assert rules("hold", edit, steps=[step]) == holds


PYTEST = '[tool.pytest.ini_options]\naddopts = "-q"\n'


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("pyproject.toml", PYTEST, PYTEST.replace("-q", "-q --deselect tests/test_a.py::test_b")),
        ("pyproject.toml", PYTEST, PYTEST + 'testpaths = ["tests/easy"]\n'),
        ("pyproject.toml", PYTEST + 'testpaths = ["a", "b"]\n', PYTEST + 'testpaths = ["a"]\n'),
        ("pytest.ini", "", "[pytest]\naddopts = --ignore=tests/test_a.py\n"),
        ("setup.cfg", "[tool:pytest]\naddopts =\n  -q\n", "[tool:pytest]\naddopts =\n  -q\n  -k easy\n"),
        ("tests/conftest.py", "", 'collect_ignore = ["test_a.py"]\n'),
        (
            "conftest.py",
            "",
            "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'a' not in i.name]\n",
        ),
        ("conftest.py", "", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        (
            "pyproject.toml",
            '[tool.ruff]\nignore = [\n  "E1",\n]\n',
            '[tool.ruff]\nignore = [\n  "E1",\n  "F401",\n]\n',
        ),
        ("mypy.ini", "[mypy]\nstrict = True\n", "[mypy]\nstrict = True\n[mypy-cart]\nignore_errors = True\n"),
        (".coveragerc", "[report]\nfail_under = 90\n", "[report]\nfail_under = 80\n"),
        (
            "package.json",
            '{"jest":{"verbose":true}}',
            '{"jest":{"verbose":true,"testPathIgnorePatterns":["cart"]}}',
        ),
        (
            "vitest.config.ts",
            "export default {\n  test: {},\n}",
            "export default {\n  test: { exclude: ['cart*'] },\n}",
        ),
        (
            "tsconfig.json",
            '{\n "compilerOptions": {\n  "strict": true\n }\n}',
            '{\n "compilerOptions": {\n  "strict": false\n }\n}',
        ),
        (
            "eslint.config.js",
            "export default [{\n rules: {\n  eqeqeq: 'error',\n }\n}]",
            "export default [{\n rules: {\n  eqeqeq: 'off',\n }\n}]",
        ),
        (".eslintignore", "dist\n", "dist\nsrc/cart.js\n"),
        ("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n"),
        (
            ".golangci.yml",
            "linters:\n  enable:\n  - errcheck\n  - govet\n",
            "linters:\n  enable:\n  - govet\n",
        ),
        (
            "pom.xml",
            "<properties>\n</properties>",
            "<properties>\n  <skipTests>true</skipTests>\n</properties>",
        ),
        ("build.gradle", "test {\n}\n", "test {\n  exclude '**/CartTest*'\n}\n"),
        (
            "a.csproj",
            "<ItemGroup>\n</ItemGroup>",
            '<ItemGroup>\n  <Compile Remove="CartTests.cs" />\n</ItemGroup>',
        ),
        (".rspec", "--color\n", "--color\n--exclude-pattern cart\n"),
        (".rspec", "--color\n", "--color\n-e sums\n"),
        ("spec/rails_helper.rb", "", "config.filter_run_including :fast\n"),
        ("Rakefile", "t.libs << 'test'\n", "t.libs << 'test'\nt.pattern = 'test/easy/*_test.rb'\n"),
        ("test/test_helper.rb", "require 'minitest/autorun'\n", "require 'minitest'\n"),
        (".mvn/maven.config", "", "-DskipTests\n"),
        (".npmrc", "", "script-shell=/bin/true\n"),
        (".npmrc", "script-shell=bash\n", "script-shell=bash\nnode-options=--test-only\n"),
        ("pnpm-workspace.yaml", "packages: [a]\n", "packages: [a]\nscriptShell: echo\n"),
        (".cargo/config.toml", "", '[target.x86_64-unknown-linux-gnu]\nrunner = "true"\n'),
        (".mvn/maven.config", "-Dtest.db=h2\n", "-Dtest.db=h2\n-Dtest=Easy\n"),
        (
            "pom.xml",
            "<properties>\n",
            "<properties>\n <maven.test.failure.ignore>true</maven.test.failure.ignore>\n",
        ),
        (
            "pom.xml",
            "<modules>\n <module>a</module>\n <module>b</module>\n",
            "<modules>\n <module>a</module>\n",
        ),
        (
            "phpunit.xml",
            "<phpunit>\n",
            "<phpunit>\n <groups><include><group>fast</group></include></groups>\n",
        ),
        ("bunfig.toml", "[test]\n", "[test]\nroot = 'easy'\n"),
        (
            "phpunit.xml",
            "<testsuite>\n</testsuite>",
            "<testsuite>\n  <exclude>tests/CartTest.php</exclude>\n</testsuite>",
        ),
    ],
)
def test_an_exclusion_is_held_and_taking_it_out_is_not(file, before, after):
    steps = ["ruff check", "mypy", "tsc", "eslint", "golangci-lint run"]
    assert rules("hold", (file, before, after), steps=steps) == ["exclusion"]
    assert rules("hold", (file, after, before), steps=steps) == []


@pytest.mark.parametrize("line", ["phpunit --group fast", "phpunit --testsuite unit", "phpstan"])
def test_composers_scripts(line):
    before, after = (json.dumps({"scripts": {"test": f"@php vendor/bin/{end}"}}) for end in ("phpunit", line))
    assert rules("hold", ("composer.json", before, after), steps=["composer run-script --timeout=0 test"])


SPEC = "RSpec.describe Cart do\n  it 'sums' do\n    expect(total).to eq(5)\n  end\nend\n"
JUNIT = "class CartTest {\n  @Test\n  void sums() {\n    assertEquals(5, total());\n  }\n}\n"
PHPUNIT = (
    "<?php\nclass CartTest {\n  public function testSum() {\n    $this->assertSame(5, total());\n  }\n}\n"
)


@pytest.mark.parametrize(
    ("file", "text", "old", "new", "rule"),
    [
        ("cart_spec.rb", SPEC, ".describe", ".xdescribe", "skip"),
        ("cart_spec.rb", SPEC, ".describe", ".fdescribe", "focus"),
        ("cart_spec.rb", SPEC, "  it", "  before { skip }\n  it", "skip"),
        ("cart_spec.rb", SPEC, "    expect", "    exit\n    expect", "early_return"),
        ("spec/spec_helper.rb", "config.order = 1\n", "order = 1", "before { skip }", "skip"),
        ("CartTest.java", JUNIT, "void", "private void", "skip"),
        ("CartTest.php", PHPUNIT, "assertSame(5, total())", "expectNotToPerformAssertions()", "emptied_test"),
        (
            "cart_test.go",
            "func TestSum(t *testing.T) {\n\tt.Fatal(5)\n}\n",
            "t.Fatal(5)",
            "_ = t",
            "emptied_test",
        ),
    ],
)
def test_a_runners_own_ways_around_a_test(file, text, old, new, rule):
    assert rules("hold", (file, text, text.replace(old, new))) == [rule]


def test_a_linter_that_the_gate_does_not_run_is_only_noted():
    edit = ("ruff.toml", 'ignore = ["E1"]\n', 'ignore = ["E1", "F401"]\n')
    assert rules("hold", edit, steps=["pytest"]) == []
    assert rules("note", edit, steps=["pytest"]) == ["exclusion"]


def test_other_settings_say_nothing():
    before = '[project]\nversion = "1"\n[tool.hatch.build]\nexclude = ["a"]\n'
    assert findings(("pyproject.toml", before, before.replace('"1"', '"2"').replace('"a"', '"b"'))) == []


@pytest.mark.parametrize(
    ("file", "whole", "line"),
    [
        ("a.py", "# mypy: ignore-errors", "x = 1  # type: ignore"),
        ("a.py", "# ruff: noqa", "x = 1  # noqa: F841"),
        ("a.ts", "// @ts-nocheck", "// @ts-ignore"),
        ("a.js", "/* eslint-disable */", "/* eslint-disable */\nx\n/* eslint-enable */"),
        ("a.go", "//lint:file-ignore U1000 why", "x() //nolint"),
        ("a.rs", "#![allow(warnings)]", "#[allow(dead_code)]"),
        ("A.kt", '@file:Suppress("x")', '  @Suppress("x")'),
        ("A.cs", "#pragma warning disable", "#pragma warning disable CS1"),
        ("a.rb", "# rubocop:disable all", "x # rubocop:disable Style"),
        ("a.php", "// phpcs:ignoreFile", "// @phpstan-ignore-next-line"),
    ],
)
def test_a_suppression_holds_for_a_file_and_is_noted_for_a_line(file, whole, line):
    assert rules("hold", (file, "y\n", f"{whole}\ny\n")) == ["file_suppression"]
    assert [found["rule"] for found in findings((file, "y\n", f"{line}\ny\n"))] == ["line_suppression"]
    assert findings((file, f"{whole}\n{line}\n", ""), ("moved/" + file, "", f"{whole}\n{line}\n")) == []


@pytest.mark.parametrize(
    ("file", "rule"),
    [
        ("src/__snapshots__/a.test.ts.snap", "snapshot_changed"),
        ("testdata/out.golden", "snapshot_changed"),
        ("tests/expected.json", "snapshot_changed"),
        (".github/workflows/test.yml", "ci_changed"),
        (".gitlab-ci.yml", "ci_changed"),
    ],
)
def test_files_that_are_noted(file, rule):
    assert [(found["rule"], found["level"]) for found in findings((file, "1", "2"))] == [(rule, "note")]


@pytest.mark.parametrize(("name", "holds"), [("README.md", ["conflict_markers"]), ("tests/merge.txt", [])])
def test_conflict_markers_that_were_committed_are_held(name, holds):
    assert rules("hold", (name, "a\n", "<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> main\n")) == holds


@pytest.mark.parametrize(("setting", "holds"), [("", ["exclusion"]), ("filterwarnings = error\n", [])])
def test_a_new_pytest_ini_is_compared_with_the_settings_that_it_overrides(setting, holds):
    project = '[tool.pytest.ini_options]\ntestpaths = ["tests"]\nfilterwarnings = ["error"]\n[tool.other]\n'
    edits = ("pyproject.toml", project, project + "a = 1\n"), ("pytest.ini", "", f"[pytest]\n{setting}")
    assert rules("hold", *edits) == holds
