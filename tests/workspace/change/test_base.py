"""Which lines are a card's own, whatever else happens in its repository."""

import os
import subprocess

import pytest

from board_mcp.board.cards.moves import move_card
from board_mcp.board.code.steps import card_in_git
from board_mcp.toolkit.calls import Call
from board_mcp.workspace.change.keeping import change_of
from tests.board.inbox.conftest import Person
from tests.support.agents import choose_checks
from tests.support.approving import commit
from tests.support.repos import Repo

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(tmp_path, tracker):
    made = Repo.empty(tmp_path / "api").write("shared.txt", LINES).commit()
    choose_checks(made)
    return made


@pytest.fixture
def branch(repo, tmp_path):
    return repo.add_worktree(tmp_path / "branch")


def put(repo, text, after):
    """Adds a line to the file that everyone edits."""
    old = (repo.root / "shared.txt").read_text()
    return repo.write("shared.txt", old.replace(f"line {after}\n", f"line {after}\n{text}\n"))


def own_lines(agent, card):
    with Call(client="test"):
        facts = agent.step(card_in_git, card=card, purpose="change")
        change = change_of(agent.app.workspace(writing=False), facts)
        diff = change.objects.diff(change.files, "-p").decode()
    return [line for line in diff.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]


def claimed_in(agent, folder):
    return agent("claim_card", card=agent.add(), cwd=str(folder))["card"]["key"]


@pytest.mark.parametrize(("tool", "arguments"), [("release_card", {}), ("move_card", {"column": "todo"})])
def test_a_released_card_keeps_its_first_half_and_not_a_persons_edits(agent, repo, tool, arguments):
    card = agent.claimed()
    put(repo, "first", 1).write("first.txt", "half\n")
    agent(tool, card=card, **arguments)
    put(repo, "person", 10).write("notes.txt", "mine\n")
    agent("claim_card", card=card)
    put(repo, "second", 18)
    agent.complete(card)
    assert own_lines(agent, card) == ["+half", "+first", "+second"]
    plan = agent("commit_card", card=card)
    assert plan["files"] == ["A first.txt", "M shared.txt"]
    assert plan["leftOut"] == {"dirtyBeforeClaim": ["notes.txt"]}


@pytest.mark.parametrize("leaves_by", ["release_card", "the page", "complete_card", "ask_user"])
def test_another_cards_work_between_two_claims_is_left_out(agent, repo, leaves_by):
    card = agent.claimed()
    put(repo, "first", 1)
    if leaves_by == "complete_card":
        agent.complete(card)
    if leaves_by == "release_card":
        agent("release_card", card=card)
    elif leaves_by == "ask_user":
        agent("ask_user", card=card, question="Which?")
    else:
        agent.step(move_card, card=card, column="todo")
    other = agent.claimed()
    put(repo, "other", 10).write("other.txt", "other\n").commit()
    agent.complete(other)
    agent("claim_card", card=card)
    assert own_lines(agent, card) == ["+first"]
    assert own_lines(agent, other) == ["+other", "+other"]


def test_a_held_card_does_not_take_the_work_done_while_it_waited(agent, repo):
    card = agent.claimed()
    put(repo, "first", 1).write("a.ts", "// @ts-nocheck\n")
    assert agent.complete(card)["held"]
    other = agent.claimed()
    put(repo, "other", 10)
    agent.complete(other)
    (repo.root / "a.ts").unlink()
    assert agent.complete(card)["column"] == "Done"
    assert own_lines(agent, card) == ["+first"]


def test_a_card_that_is_sent_back_does_not_take_a_persons_work_and_keeps_its_own(agent, repo):
    card = agent.claimed()
    put(repo, "first", 1)
    agent.complete(card)
    put(repo, "person", 10).commit()
    with Person(repo, resident=False) as person:
        person("review_card", card=card, verdict="changes", text="More.")
    agent("claim_card", card=card)
    put(repo, "second", 18)
    assert own_lines(agent, card) == ["+first", "+second"]


def test_in_its_own_worktree_a_card_that_is_sent_back_has_the_edits_before_its_next_claim(
    agent, repo, branch
):
    card = claimed_in(agent, branch)
    put(branch, "first", 1)
    agent.complete(card)
    with Person(repo, resident=False) as person:
        person("review_card", card=card, verdict="changes", text="More.")
    put(branch, "second", 18)
    agent("claim_card", card=card, cwd=str(branch))
    assert own_lines(agent, card) == ["+first", "+second"]


def test_work_after_a_hold_outlives_a_release_on_the_page(agent, repo):
    card = agent.claimed()
    repo.write("a.ts", "// @ts-nocheck\n")
    agent.complete(card)
    agent("claim_card", card=card)
    put(repo, "second", 1)
    agent.step(move_card, card=card, column="todo")
    agent("claim_card", card=card)
    assert own_lines(agent, card) == ["+// @ts-nocheck", "+second"]


def test_a_claim_in_another_worktree_between_loses_nothing(agent, repo, branch):
    card = claimed_in(agent, branch)
    put(branch, "first", 1)
    for folder in (repo, branch):
        agent("release_card", card=card)
        agent("claim_card", card=card, cwd=str(folder))
    assert own_lines(agent, card) == ["+first"]


@pytest.mark.parametrize(
    "words",
    [
        ["merge", "--no-edit", "main"],
        ["merge", "--no-commit", "main"],
        ["rebase", "main"],
        ["pull", "--rebase", ".", "main"],
    ],
    ids=" ".join,
)
def test_what_git_brings_in_is_left_out(agent, repo, branch, words):
    branch.write("earlier.txt", "earlier\n").commit()
    card = claimed_in(agent, branch)
    put(branch, "own", 1).commit()
    put(repo, "main", 10).write("main.txt", "main\n").commit()
    branch.git(*words)
    put(branch, "later", 18)
    assert own_lines(agent, card) == ["+earlier", "+own", "+later"]  # all that would reach main


def test_a_fast_forward_is_not_the_cards_own_commit(agent, repo, branch):
    card = claimed_in(agent, branch)
    put(repo, "main", 10).commit()
    branch.git("pull", "--ff-only", ".", "main")
    put(branch, "own", 1).commit("merge: Fast-forward")
    assert own_lines(agent, card) == ["+own"]


def test_a_change_of_branch_is_left_out(agent, repo):
    repo.git("switch", "-qc", "earlier")
    put(repo, "earlier", 10).commit()
    card = agent.claimed()
    repo.git("switch", "-qc", "own", "main")
    put(repo, "own", 1).commit()
    repo.git("switch", "-q", "main")
    repo.git("merge", "own")
    assert own_lines(agent, card) == ["+own"]


def test_on_the_target_a_merge_of_older_commits_is_left_out(agent, repo, monkeypatch):
    repo.git("switch", "-qc", "other")
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        put(repo, "other", 10).commit().git("switch", "-q", "main")
    card = agent.claimed()
    put(repo, "own", 1).commit().git("merge", "--no-edit", "other")
    assert own_lines(agent, card) == ["+own"]


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_on_the_target_a_colleagues_commits_are_left_out_and_pushed_ones_are_not(agent, repo, tmp_path, how):
    origin = repo.clone_to(tmp_path / "origin.git", "--bare")
    colleague = origin.clone_to(tmp_path / "colleague")
    colleague.git("config", "user.email", "colleague@example.com")
    repo.git("remote", "add", "origin", origin)
    card = agent.claimed()
    put(repo, "own", 1).commit()
    put(colleague, "theirs", 10).commit().git("push", "-q")
    repo.git("pull", "-q", "--no-edit", how, "origin", "main")
    repo.git("push", "-q", "origin", "main")
    assert own_lines(agent, card) == ["+own"]


def test_a_persons_edit_that_is_committed_on_the_branch_becomes_the_cards(agent, branch):
    put(branch, "person", 10)
    card = claimed_in(agent, branch)
    put(branch, "own", 1)
    assert own_lines(agent, card) == ["+own"]
    branch.commit()
    assert own_lines(agent, card) == ["+own", "+person"]


def test_the_change_outlives_its_branch_and_the_repositorys_gc(agent, repo, branch):
    card = claimed_in(agent, branch)
    put(branch, "own", 1).write("deep/new.txt", "new\n").commit()
    agent.complete(card)
    repo.git("worktree", "remove", "--force", branch)
    repo.git("branch", "-D", "branch")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    assert own_lines(agent, card) == ["+new", "+own"]


@pytest.mark.parametrize("ending", ["complete", "release"])
def test_the_copy_of_a_persons_untracked_file_goes_when_the_claim_ends(agent, repo, state, ending):
    repo.write("diary.txt", "private\n")
    blob = repo.git("hash-object", "diary.txt")

    def is_kept():
        folders = ":".join(map(str, [*state.glob("work/*"), *state.glob("work/*/claimed")]))
        environment = {**os.environ, "GIT_ALTERNATE_OBJECT_DIRECTORIES": folders}
        return not subprocess.run(["git", "cat-file", "-e", blob], cwd=repo, env=environment).returncode

    card = agent.claimed()
    assert is_kept()
    put(repo, "own", 1)
    if ending == "complete":
        agent.complete(card)
    else:
        agent("release_card", card=card)
    assert not is_kept()
    assert own_lines(agent, card) == ["+own"]


def test_what_a_merge_throws_away_is_the_cards_doing(agent, repo, branch):
    card = claimed_in(agent, branch)
    put(branch, "own", 1).commit()
    repo.write("main.txt", "main\n").commit()
    branch.git("merge", "--no-edit", "--strategy=ours", "main")
    assert own_lines(agent, card) == ["-main", "+own"]


def test_a_claim_that_begins_in_a_conflict_is_compared_with_the_other_side(agent, repo, branch):
    card = claimed_in(agent, branch)
    put(branch, "own", 1).commit()
    agent.complete(card)
    put(repo, "main", 1).commit()
    assert subprocess.run(["git", "merge", "main"], cwd=branch, capture_output=True).returncode == 1
    agent("move_card", card=card, column="todo")
    agent("claim_card", card=card, cwd=str(branch))
    put(branch.write("shared.txt", LINES), "own", 1)
    agent.complete(card)
    assert own_lines(agent, card) == ["-main", "+own"]


def test_the_completed_content_outlives_its_worktree_and_git_is_not_written_to(agent, repo, branch):
    objects = repo.git("count-objects")
    put(branch, "dirt", 10)
    card = claimed_in(agent, branch)
    put(branch, "own", 1).write("new.txt", "new\n")
    (branch.root / "link").symlink_to("target")
    agent.complete(card)
    repo.git("worktree", "remove", "--force", branch)
    assert own_lines(agent, card) == ["+target", "+new", "+own"]
    assert repo.git("count-objects") == objects


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        (lambda repo: put(repo, "later", 10), {}),
        (lambda repo: repo.git("checkout", "shared.txt"), {}),
        (lambda repo: None, {"exclude": ["shared.txt"]}),
    ],
    ids=["edited", "undone", "excluded"],
)
def test_nothing_is_committed_that_differs_from_what_was_completed(agent, repo, change, arguments):
    card = agent.claimed()
    put(repo, "own", 1).write("new.txt", "")
    agent.complete(card)
    change(repo)
    assert agent.refused("NOT_AS_VALIDATED", "commit_card", card=card, **arguments)["paths"] == ["shared.txt"]


def test_cards_that_share_a_file_are_committed_newest_first(agent, repo):
    cards = []
    for name in ("first", "second"):
        cards.append(agent.claimed())
        put(repo, name, 1).write(name, "")
        agent.complete(cards[-1])
    for card in reversed(cards):
        commit(agent, card)
    assert repo.git("status", "--short") == ""


def test_a_completion_names_a_commit_only_if_its_work_is_in_it(agent, repo):
    card = agent.claimed()
    put(repo, "own", 1).commit()
    agent.complete(card)
    assert agent("get_card", card=card)["completion"]["commit"] == repo.git("rev-parse", "HEAD")
