import pytest

from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.landing.reverting import plan_revert, revert


def landed(project, files, **fields):
    key, _ = project.done(files, **fields)
    project.land(key)
    return key


def take_out(agent, key, **options):
    with Call("cli"):
        return revert(plan_revert(agent.app.workspace(writing=True), key), "It breaks the export.", **options)


def test_a_card_is_taken_out_and_done_again_with_the_reason(project, agent, repo, cli):
    first = landed(project, {"one.txt": "1\n"})
    second = landed(project, {"two.txt": "2\n"}, title="Built on it", dependsOn=[first])

    status, screen = cli.in_person("revert", first, "--reason", "It breaks the export.", typing="yes\n")

    assert status == 0, screen
    assert f"{second}: Built on it" in screen.partition("if these checks pass")[0]
    assert not (repo.root / "one.txt").exists()
    briefing = agent("start_work", card=first, worktree=True)
    assert "It breaks the export." in briefing["sentBack"][0]["text"]
    (repo.root / briefing["worktree"] / "one.txt").write_text("1\n")
    project.finish(first)
    project.land(first)
    assert (repo.root / "one.txt").exists()
    assert project.landing(first)["state"] == "landed"


def test_it_can_be_cancelled_instead(project, agent):
    assert take_out(agent, landed(project, {"one.txt": "1\n"}), cancel=True)["column"] == "Cancelled"


def test_a_card_stays_landed_where_later_work_conflicts(project, agent):
    key = landed(project, {"notes.txt": project.notes(line_3="one")})
    landed(project, {"notes.txt": project.notes(line_3="two")})
    with pytest.raises(Refusal, match="notes"):
        take_out(agent, key)
    assert project.landing(key)["state"] == "landed"


def test_the_target_is_never_turned_red(project, agent, repo):
    repo.write("left", "x\n").commit()
    key, worktree = project.start()
    (worktree.root / "left").unlink()
    project.finish(key)
    project.land(key)
    tip = repo.write("right", "x\n").commit().git("rev-parse", "main")
    with pytest.raises(Refusal, match="fail without it"):
        take_out(agent, key)
    assert repo.git("rev-parse", "main") == tip


def test_of_a_persons_commit_only_the_cards_part_is_taken_out(project, agent, repo):
    key = project.done_in_place({"one.txt": "1\n"})
    repo.write("own.txt", "The person's.\n").commit()
    take_out(agent, key)
    assert not (repo.root / "one.txt").exists()
    assert (repo.root / "own.txt").exists()
