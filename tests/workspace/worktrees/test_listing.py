from tests.support.approving import allow_always, commit
from tests.support.repos import Repo


def test_prune_removes_only_what_has_landed_and_has_nothing_more(agent, cli, repo, tmp_path):
    merged, edited_since, unlanded, in_progress = cards = [agent.add() for _ in range(4)]
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "claim_card", card=merged, worktree=True))
    made = {
        card: Repo(agent("claim_card", card=card, worktree=True)["worktree"]).edit(card) for card in cards
    }
    repo.add_worktree(tmp_path / "the-persons-own")
    for card in (merged, edited_since, unlanded):
        agent.pass_checks(card)
        agent.complete(card)
        commit(agent, card)
    for card in (merged, edited_since):
        repo.git("merge", "--squash", "--quiet", made[card].root.name)
        repo.commit()
    made[edited_since].write("afterthought.txt", "not landed")

    states = {row["card"]: row["state"] for row in cli.json("worktrees")["worktrees"]}
    assert states == {merged: "landed", edited_since: "landed", unlanded: "unlanded", in_progress: "doing"}
    assert f"Removed {made[merged]}" in cli("worktrees", "prune")
    assert [card for card in cards if made[card].root.exists()] == [edited_since, unlanded, in_progress]
    assert (tmp_path / "the-persons-own").exists()


def test_a_worktree_that_its_agent_switched_away_is_still_listed(agent, cli):
    card = agent.add()
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "claim_card", card=card, worktree=True))
    worktree = Repo(agent("claim_card", card=card, worktree=True)["worktree"])
    worktree.git("switch", "--quiet", "--detach")
    assert [row["folder"] for row in cli.json("worktrees")["worktrees"]] == [str(worktree)]
