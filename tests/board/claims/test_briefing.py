import json


def test_the_briefing_has_all_that_a_new_agent_needs(agent, repo):
    agent("set_project_context", text="Money is in cents.")
    parent = agent.add("Checkout", description="The whole flow")
    first = agent.claimed("Schema")
    card = agent.add(
        "Coupon field",
        parent=parent,
        dependsOn=[first],
        criteria=["accepts codes"],
        validationCommands=["true"],
    )
    later = agent.add("Docs", dependsOn=[card])
    repo.edit()
    agent.pass_checks(first)
    agent.complete(first, report="Added the table.", unverifiedClaims=["Indexes suffice"])
    agent("add_comment", card=card, text="Mind the spaces")
    agent("log_decision", decision="Codes are upper case", confidence="unverified", card=parent)

    briefing = agent("get_next_task")
    assert briefing["card"]["criteria"] == [{"text": "accepts codes", "done": False}]
    assert briefing["parent"] == {"key": parent, "title": "Checkout", "description": "The whole flow"}
    assert briefing["prerequisites"] == [
        {
            "key": first,
            "title": "Schema",
            "state": "done",
            "verified": "tested",
            "proof": "no test",
            "report": "Added the table.",
            "unverifiedClaims": ["Indexes suffice"],
            "changedFiles": ["app.py"],
            "branch": "main",
            "inThisWorktree": True,
        }
    ]
    assert briefing["dependents"] == [{"key": later, "title": "Docs"}]
    assert (briefing["comments"][0]["text"], briefing["context"]) == ("Mind the spaces", "Money is in cents.")
    assert briefing["decisions"][0]["decision"] == "Codes are upper case"
    assert briefing["warnings"] == ["Decision D1 is unverified: check it before relying on it."]
    assert "python3 -m unittest discover; true" in briefing["toComplete"]


def test_the_briefing_tells_whether_a_prerequisites_code_has_arrived(agent, repo, tmp_path):
    side = repo.add_worktree(tmp_path / "side")
    first = agent("claim_card", card=agent.add(), cwd=str(side))["card"]["key"]
    second = agent.add(dependsOn=[first])
    side.edit()
    agent.pass_checks(first)
    agent.complete(first)

    def briefing():
        return agent("claim_card", card=second, cwd=str(repo))

    assert briefing()["prerequisites"][0]["inThisWorktree"] is False
    assert "the branch side" in briefing()["warnings"][0]
    side.commit()
    repo.git("merge", "side")
    assert briefing()["prerequisites"][0]["inThisWorktree"] is True
    repo.edit().commit()
    assert briefing()["prerequisites"][0]["inThisWorktree"] is True


def test_a_briefing_stays_under_10_kb_and_names_what_was_cut(agent):
    agent("set_project_context", text="c" * 10_000)
    key = agent.add(description="d" * 10_000, criteria=["must"] * 20)
    for _ in range(8):
        agent("add_comment", card=key, text="n" * 10_000)
    briefing = agent("get_next_task")
    assert len(json.dumps(briefing, separators=(",", ":"))) <= 10_000
    assert {"card.description", "context"} <= set(briefing["cut"]) and "get_card" in briefing["more"]
    assert len(briefing["card"]["criteria"]) == 20 and "validate" in briefing["toComplete"]


def test_project_context_always_has_both_keys(agent):
    assert agent("get_project_context") == {"hasContext": False, "text": ""}
    agent("set_project_context", text="Rules")
    assert agent("get_project_context") == {"hasContext": True, "text": "Rules"}
    assert agent("board_status")["hasContext"] is True


def test_a_superseded_decision_is_kept_but_leaves_the_briefing(agent):
    agent.refused("INVALID_ARGUMENT", "log_decision", decision="No confidence")
    old = agent("log_decision", decision="Use floats", confidence="reviewed")["id"]
    new = agent("log_decision", decision="Use cents", confidence="measured", supersedes=old)["id"]
    agent.refused("DECISION_SUPERSEDED", "log_decision", decision="x", confidence="tested", supersedes=old)
    agent.refused("DECISION_NOT_FOUND", "log_decision", decision="x", confidence="tested", supersedes="D9")
    assert [(d["id"], d.get("supersededBy")) for d in agent("list_decisions")["decisions"]] == [
        (new, None),
        (old, new),
    ]
    agent.add()
    assert [decision["id"] for decision in agent("get_next_task")["decisions"]] == [new]


def test_decisions_are_filtered(agent):
    epic = agent.add(type="epic")
    child = agent.add(parent=epic)
    agent("log_decision", decision="Sessão em Redis", confidence="tested", card=child, source="person")
    agent("log_decision", decision="Other", confidence="tested")
    for filters in ({"q": "sessao redis"}, {"source": "person"}, {"card": child}, {"epic": epic}):
        assert [decision["id"] for decision in agent("list_decisions", **filters)["decisions"]] == ["D1"]
    first = agent("list_decisions", limit=1)
    assert agent("list_decisions", cursor=first["nextCursor"])["decisions"][0]["id"] == "D1"


def test_the_briefing_has_what_the_plan_says_above_the_parent(agent):
    plan = agent.add("Plan", type="epic", description="Each task needs a test.")
    phase = agent.add("Phase", type="epic", parent=agent.add("Says nothing", type="epic", parent=plan))
    briefing = agent("claim_card", card=agent.add(parent=phase))
    assert briefing["partOf"] == [{"key": plan, "title": "Plan", "description": "Each task needs a test."}]
