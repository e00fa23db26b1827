"""A person accepts a card or asks for changes; another agent reads it, and can only ask or approve."""

import os
import shutil

import pytest

from board_mcp.board.cards.card import find_card
from board_mcp.board.inbox.files import get_review_diff
from board_mcp.board.inbox.reviews import accept_card, get_review
from board_mcp.board.inbox.sending_back import send_back
from board_mcp.toolkit.declare import Effect, Operation
from board_mcp.toolkit.errors import Refusal
from tests.board.inbox.conftest import SKIP, complete_with, held_card
from tests.support.agents import REPORT


def refusal_of(someone, step, **arguments):
    with pytest.raises(Refusal) as refused:
        someone.step(step, **arguments)
    return refused.value.code


def test_accepting_completes_the_card_on_its_receipt_and_names_who_did(agent, person, repo):
    card = held_card(agent, repo)
    dependent = agent.add(dependsOn=[card])
    agent("update_card", card=card, unverifiedClaims=[])
    assert person.step(accept_card, card=card)["unblocked"][0]["key"] == dependent
    view = agent("get_card", card=card)
    completion = view["completion"]
    assert completion["ground"] == "receipt"
    assert completion["by"] == f"{completion['acceptedBy']} ({agent.label})"
    assert completion["held"] == [SKIP]
    assert view["unverifiedClaims"] == [
        f"Accepted by {completion['acceptedBy']}: A test is skipped. (app.py:2)"
    ]
    assert agent("get_verification_report")["acceptedWithHolds"]["total"] == 1
    assert agent("standup")["finished"]["cards"][0]["noted"] == view["unverifiedClaims"]


def test_only_what_was_seen_and_still_stands_is_accepted(agent, person, repo):
    card = held_card(agent, repo)
    seen = person.step(get_review, card=card)["seen"]
    repo.edit()
    complete_with(agent, card, SKIP)
    assert refusal_of(person, accept_card, card=card, seen=seen) == "REVIEW_CHANGED"
    person("update_card", card=card, criteria=["One more"])
    assert refusal_of(person, accept_card, card=card) == "CRITERIA_UNMET"
    agent("update_card", card=card, criteria=[])
    assert refusal_of(person, accept_card, card=card) == "REVIEW_CHANGED"
    agent("claim_card", card=card)
    assert refusal_of(person, accept_card, card=card) == "NOT_IN_REVIEW"


@pytest.mark.parametrize("stage", ["doing", "review", "done"])
def test_a_card_that_was_sent_back_goes_to_its_author_and_opens_with_the_reason(
    agent, person, start_agent, repo, stage
):
    card = agent.claimed()
    repo.edit()
    if stage != "doing":
        complete_with(agent, card, *([SKIP] if stage == "review" else []))
    agent.add(priority="urgent")
    comments = [{"file": "app.py", "line": 2, "text": "Not here"}]
    assert (
        person("review_card", card=card, verdict="changes", text="Keep the test", comments=comments)["column"]
        == "Doing"
    )
    start_agent(repo).refused("CARD_TAKEN", "claim_card", card=card)
    briefing = agent("get_next_task")
    assert briefing["card"]["key"] == card
    assert next(iter(briefing)) == "sentBack"
    assert [(note["text"], note["comments"]) for note in briefing["sentBack"]] == [
        ("Keep the test", comments)
    ]
    repo.edit()
    assert agent.complete(card)["changedFileCount"] == 1
    assert "sentBack" not in agent("get_card", card=card)


def test_a_live_holder_cannot_complete_past_a_request_for_changes(agent, start_agent, repo):
    card = agent.claimed()
    repo.edit()
    start_agent(repo)("review_card", card=card, verdict="changes", text="Rename it")
    assert (
        agent.refused("COMMENT_UNREAD", "complete_card", card=card, **REPORT)["unread"][0]["text"]
        == "Rename it"
    )


def test_after_a_restart_its_author_gets_a_done_card_back_in_its_worktree(
    agent, person, start_agent, repo, tmp_path
):
    worktree = repo.add_worktree(tmp_path / "own")
    card = agent("claim_card", card=agent.add(), cwd=str(worktree))["card"]["key"]
    worktree.edit()
    agent.complete(card)
    agent.close()
    person("review_card", card=card, verdict="changes", text="Once more")
    briefing = start_agent(repo)("get_next_task")
    assert (briefing["worktree"], briefing["sentBack"][0]["text"]) == (str(worktree), "Once more")


def test_the_reason_for_reopening_opens_the_briefing(agent):
    card = agent.add()
    agent.force_done(card)
    agent("move_card", card=card, column="todo", reason="It broke again")
    assert agent("get_next_task")["sentBack"][0]["text"] == "It broke again"


@pytest.mark.embedded_only
def test_an_accepted_hold_is_asked_again_only_after_a_request_for_changes(agent, person, repo):
    def conflict(board: "Board", card):  # noqa: F821
        send_back(board, find_card(board, card), "It conflicts with main.")

    card = held_card(agent, repo)
    person.step(accept_card, card=card)
    agent.app.workspace(writing=True).tracker.perform(
        Operation(conflict, Effect.WRITE, None, {}, {}), {"card": card}
    )
    agent("get_next_task")
    assert complete_with(agent, card, {**SKIP, "line": 9})["column"] == "Done"
    person("review_card", card=card, verdict="changes", text="No skip after all")
    agent("get_next_task")
    assert complete_with(agent, card, SKIP)["held"] == [SKIP]


def test_an_agent_reviews_only_others_cards_and_clears_no_hold(agent, person, start_agent, repo):
    card = held_card(agent, repo)
    agent.refused("OWN_CARD", "review_card", card=card, verdict="approve")
    assert (
        agent("review_card", card=card, verdict="approve", text="Fine", agent="reviewer")["column"]
        == "Review"
    )
    agent.close()
    restarted = start_agent(repo)
    restarted.refused("OWN_CARD", "review_card", card=card, verdict="changes", text="Mine")
    read = restarted("review_card", card=card)
    assert read["completion"]["held"] == [SKIP]
    assert read["approvals"][0]["text"] == "Fine"
    assert read["files"] == ["app.py: modified, +1 -0"]
    assert read["worktree"] == str(repo)


def test_a_card_moved_to_review_is_accepted_on_its_receipt_if_it_has_one(agent, person, repo):
    unchecked = agent.claimed()
    repo.edit()
    agent("move_card", card=unchecked, column="review")
    assert person.step(get_review, card=unchecked)["files"][0]["path"] == "app.py"
    assert person.step(accept_card, card=unchecked)["verified"] == "override"
    checked = agent.claimed(validationCommands=["true"])
    repo.edit()
    agent.pass_checks(checked)
    agent("move_card", card=checked, column="review")
    assert person.step(accept_card, card=checked)["verified"] == "reviewed"


def test_the_diff_is_of_the_completed_content_after_the_worktree_has_gone(agent, person, repo, tmp_path):
    repo.write("old name.txt", "a\nb\nc\nd\n").write("link", "text\n").write("run", "x\n").write(
        "gone", "x\n"
    ).commit()
    worktree = repo.add_worktree(tmp_path / "own")
    card = agent("claim_card", card=agent.add(criteria=["Fast"]), cwd=str(worktree))["card"]["key"]
    agent("update_card", card=card, criteria=[])
    (worktree.root / "old name.txt").rename(worktree.root / "né w.txt")
    for name in ("link", "gone"):
        (worktree.root / name).unlink()
    os.symlink("app.py", worktree.root / "link")
    (worktree.root / "run").chmod(0o755)
    worktree.write("app.py", "VALUE = 2\ndiff --git a b\n").write("picture", "\0\1").write(
        ".gitattributes", "* -diff\n"
    )
    assert "held" in agent.complete(card)
    shutil.rmtree(worktree.root)

    def diff():
        return agent("get_card", card=card, diffPage=1)["diff"]

    while_held = diff()
    assert [line for line in while_held.splitlines() if line.startswith("===")] == [
        "=== .gitattributes: added, +1 -0",
        "=== app.py: modified, +2 -1",
        "=== gone: deleted, +0 -1",
        "=== link: modified, +1 -1",
        "=== né w.txt: renamed from old name.txt",
        "=== picture: added (Binary)",
        "=== run: modified (Only its mode changed, from 100644 to 100755)",
    ]
    assert "-VALUE = 1\n+VALUE = 2\n+diff --git a b\n" in while_held
    person.step(accept_card, card=card)
    assert diff() == while_held


def test_a_long_diff_comes_in_pages_with_the_held_file_first(agent, repo):
    card = agent.claimed()
    repo.write("a.txt", "".join(f'"line" {number}\n' for number in range(3000))).edit()
    complete_with(agent, card, SKIP)
    first = agent("get_card", card=card, diffPage=1)
    pages = [first, *(agent("get_card", card=card, diffPage=n) for n in range(2, first["diffPages"] + 1))]
    assert len(pages) > 1
    assert first["changedFiles"] == ["app.py", "a.txt"]
    assert "".join(page["diff"] for page in pages).count('+"line"') == 3000
    agent.refused("INVALID_ARGUMENT", "get_card", card=card, diffPage=len(pages) + 1)


@pytest.mark.embedded_only
def test_the_page_gets_the_patches(agent, person, repo):
    card = held_card(agent, repo)
    (file,) = person.step(get_review, card=card)["files"]
    assert (file["path"], file["held"], file["added"]) == ("app.py", 1, 1)
    assert (
        person.step(get_review_diff, card=card)["files"][0]["patch"] == "@@ -1 +1,2 @@\n VALUE = 1\n+# edited"
    )
