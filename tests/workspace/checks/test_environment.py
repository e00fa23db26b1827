import pytest

from board_mcp.workspace.checkout.git import run_git
from board_mcp.workspace.checks.environment import check_environment
from tests.support.checks import check_in
from tests.support.repos import Repo


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [
        ("GOFLAGS", "-run=Nothing -mod=vendor -json -count=0 -tags=db -short", "-mod=vendor -tags=db"),
        ("GOFLAGS", "-count=1 -race -cover", "-count=1 -race -cover"),
        (
            "NODE_OPTIONS",
            '--max-old-space-size=99 --test-name-pattern="a b" --test-only',
            "--max-old-space-size=99",
        ),
        ("NODE_OPTIONS", "--test-skip-pattern a --require ./setup.js", "--require ./setup.js"),
        ("MOCHA_OPTIONS", "--dry-run --timeout 99 -g 'only this' --invert", "--timeout 99"),
        ("SPEC_OPTS", "--dry-run --tag fast --format progress -e adds", "--format progress"),
        ("TESTOPT", "-n/sum/ --seed 4 --exclude slow", "--seed 4"),
        ("RAKEOPT", "-n --trace", "--trace"),
        ("BUN_OPTIONS", "-t empty --smol", "--smol"),
        ("MAKEFLAGS", "ni -j4 --dry-run", "-j4"),
        ("MAVEN_OPTS", "-Xmx1g -DskipTests -Dmaven.test.failure.ignore=true -Dtest=One", "-Xmx1g"),
        ("DATABASE_URL", "-run=Nothing", "-run=Nothing"),
    ],
)
def test_what_selects_tests_is_taken_out_and_the_rest_is_kept(monkeypatch, name, value, kept):
    monkeypatch.setenv(name, value)
    assert check_environment("")[name].split() == kept.split()


def test_rakes_plainly_named_filters_are_taken_out_only_beside_a_rakefile(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST", "test/easy_test.rb")
    assert "TEST" in check_environment(str(tmp_path))
    (tmp_path / "Rakefile").touch()
    assert "TEST" not in check_environment(str(tmp_path))


def test_a_filter_that_go_has_saved_is_overridden(home, monkeypatch):
    monkeypatch.delenv("GOFLAGS", raising=False)
    monkeypatch.setenv("GOENV", str(home / "env"))
    (home / "env").write_text("GOFLAGS=-run=Nothing\n")
    assert check_environment("")["GOFLAGS"].isspace()


def test_inside_a_hook_neither_a_check_nor_our_own_git_reaches_the_hooks_repository(
    repo, tmp_path, monkeypatch
):
    other, head = Repo.with_tests(tmp_path / "other"), repo.git("rev-parse", "HEAD")
    with monkeypatch.context() as hook:
        for name, place in (
            ("GIT_DIR", ""),
            ("GIT_INDEX_FILE", "index"),
            ("GIT_OBJECT_DIRECTORY", "objects"),
        ):
            hook.setenv(name, str(repo.root / ".git" / place))
        scratch = (
            f"cd {tmp_path}; mkdir scratch; cd scratch; git init -q; git commit -q --allow-empty -m scratch"
        )
        assert check_in(repo, "sh", "-c", scratch).result["exitCode"] == 0
        objects = run_git(str(other), "rev-parse", "--git-path", "objects")
    assert objects == b".git/objects\n"
    assert repo.git("rev-parse", "HEAD") == head
