import pytest

from board_mcp.workspace.inspection.dependencies import requirements_in
from tests.support.agents import REPORT, choose_checks

PYPROJECT = """\
[project]
keywords = ["cli"]
dependencies = [
    "Flask[async] >= 3, < 4",  # not "this"
    'tomli; python_version < "3.11"',
]
[project.optional-dependencies]
docs = ["sphinx"]
[dependency-groups]
dev = [{include-group = "docs"}, "pytest"]
[tool.poetry.group.lint.dependencies]
python = "^3.9"
ruff = "^0.5"
[tool.ruff]
select = ["E"]
"""
CARGO = (
    '[package]\nname = "a"\n[dependencies]\nserde.workspace = true\n[dev-dependencies.tokio]\nversion = "1"\n'
)
GO = (
    "require b.c/d v1.0.0\nrequire (\n\te.f/g v2.0.0\n\th.i/j v1.0.0 // indirect\n)\nexclude (\n\tk.l v1\n)\n"
)


@pytest.mark.parametrize(
    ("name", "text", "packages"),
    [
        ("pyproject.toml", PYPROJECT, "Flask pytest ruff sphinx tomli"),
        ("Cargo.toml", CARGO, "serde tokio"),
        ("go.mod", GO, "b.c/d e.f/g"),
        ("web/package.json", '{"devDependencies": {"@a/b": "1"}, "scripts": {"test": "x"}}', "@a/b"),
        ("package.json", "<<<<<<< ours", ""),
        ("Gemfile", "source 'x'\ngem 'rack', '~> 3'\n# gem 'old'\n", "rack"),
        ("requirements.txt", "-r base.txt\n# a\nsix==1.16\ngit+https://a.test/b\n", "six"),
    ],
)
def test_a_manifests_packages_are_read(name, text, packages):
    assert sorted(package for package, _ in requirements_in(name, text)) == packages.split()


@pytest.fixture
def card(agent, repo):
    repo.write("pyproject.toml", '[project]\ndependencies = ["six>=1"]\n')
    repo.write("uv.lock", 'requires-dist = [{ name = "six", specifier = ">=1" }]\n').commit()
    choose_checks(repo)
    return agent.claimed()


@pytest.mark.parametrize(("asked", "missing"), [('"six>=1", "My_Lib"', "My_Lib"), ('"six>=1.16"', "six")])
def test_a_stale_lock_file_is_refused(agent, repo, card, asked, missing):
    repo.write("pyproject.toml", f"[project]\ndependencies = [{asked}]\n")
    assert (
        f"asks for: {missing}."
        in agent.refused("LOCK_FILE_STALE", "complete_card", card=card, **REPORT)["message"]
    )


def test_a_new_dependency_is_noted_on_the_card(agent, repo, card):
    repo.write("pyproject.toml", '[project]\ndependencies = ["six>=1", "My_Lib"]\n')
    repo.write("uv.lock", 'requires-dist = [{ name = "my-lib" }, { name = "six", specifier = ">=1" }]\n')
    repo.write("example/pyproject.toml", '[project]\ndependencies = ["own"]\n')  # no member of the workspace
    agent.complete(card)
    assert (
        "It adds the dependency My_Lib. (pyproject.toml)" in agent("get_card", card=card)["unverifiedClaims"]
    )
