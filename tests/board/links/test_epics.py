def nested_plan(agent):
    plan = agent.add("Plan", type="epic")
    phase = agent.add("Phase", type="epic", parent=plan)
    agent.add("Elsewhere", priority="urgent")
    return plan, agent.add("Task", parent=phase)


def test_an_epic_covers_all_that_is_under_it(agent):
    plan, task = nested_plan(agent)
    agent("log_decision", decision="Use cents", card=task, confidence="reviewed")
    assert agent.keys(epic=plan, type="task") == [task]
    assert agent("get_plan", epic=plan)["total"] == 1
    assert len(agent("list_decisions", epic=plan)["decisions"]) == 1
    assert agent("get_next_task", epic=plan)["card"]["key"] == task


def test_a_plan_leaves_out_what_other_dependencies_imply(agent):
    first, aside = agent.add(), agent.add()
    second = agent.add(dependsOn=[first])
    third = agent.add(dependsOn=[second])
    agent.add(dependsOn=[first, second, third, aside])
    assert agent("get_plan")["waves"][-1]["cards"][0]["after"] == [third, aside]


def test_a_due_date_in_the_year_27_is_refused(agent):
    assert (
        agent.refused("INVALID_ARGUMENT", "create_card", title="A card", due="0027-03-01")["field"] == "due"
    )
