from tests.support.approving import allow_always


def test_a_person_is_shown_what_will_run_and_types_yes(project, cli):
    keys = [project.done({name: "x\n"}, f"Add {name}")[0] for name in ("one", "two")]
    assert "uncommitted" in cli("show", keys[0])
    assert cli.in_person("land", typing="no\n")[0] == 1
    assert project.subjects() == []
    status, screen = cli.in_person("land", typing="yes\n")
    assert status == 0
    assert "Land API-1 on main: Add one" in screen
    assert "sh check.sh" in screen
    assert screen.count("landed on main as") == 2
    assert project.runs() == 1


def test_with_no_terminal_it_needs_the_approval_that_an_agent_needs(project, agent, cli, repo):
    key, _ = project.done({"notes.txt": "new\n"})
    allow_always(agent, cli.refused("APPROVAL_REQUIRED", "--yes", "land"))
    repo.edit("notes.txt")
    waiting = cli.run("land", key)
    assert waiting.returncode == 3
    assert "notes.txt" in waiting.stdout
    cli.refused("TOOL_DISABLED", "--disable", "git", "land")


def test_only_a_person_can_say_that_a_card_has_landed_in_another_way(project, agent, cli):
    key, _ = project.done({"new.txt": "new\n"})
    later = agent.add(dependsOn=[key])
    cli.refused("TERMINAL_REQUIRED", "--yes", "land", key, "--already", "Rewritten by hand")
    assert cli.in_person("land", key, "--already", "Rewritten by hand", typing="yes\n")[0] == 0
    assert agent.keys(ready=True) == [later]
