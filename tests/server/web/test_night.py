"""What the page shows of landings, runs and agents is true now."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from board_mcp.board.crew.attempts import BLOCKED_BY_RUN, begin_attempt, record_attempt
from board_mcp.board.crew.summaries import keep_run_summary
from tests.board.monitor.conftest import Reporter
from tests.board.monitor.events import error
from tests.crew.conftest import runs  # noqa: F401
from tests.server.web.reading import (
    answer,
    click,
    expect_keys,
    fill,
    go_to,
    item,
    notice,
    open_menu,
    question,
    sign_in,
)
from tests.support.landing import Project
from tests.support.team import PASSWORD

# What Claude Code 2.1.358 printed, but for its first line, with tests/crew/scripted_model.py as its model.
STREAM = Path(__file__).with_name("claude-code.jsonl")
REPLAY = f"""
head -n 3 '{STREAM}'
until [ -f "$0" ]; do sleep 0.05; done
tail -n +4 '{STREAM}'
sleep 60
"""


def outcome(page):
    return page.locator("main > .banner")


def test_a_landing_shows_its_progress_its_conflict_and_later_edits(
    agent, repo, tmp_path, open_board, local_only
):
    project = Project(agent, tmp_path)
    conflicting, _ = project.done({"notes.txt": "mine\n"})
    edited, worktree = project.done({"a.txt": "a\n"})
    good, _ = project.done({"b.txt": "b\n"})
    by_hand, merged = project.done({"c.txt": "c\n"})
    repo.write("notes.txt", "theirs\n").commit()
    worktree.write("a.txt", "edited later\n")
    page = open_board("page=inbox")

    click(item(page, f"Landing {conflicting}"), "Land")
    answer(page, "Land")
    expect(outcome(page)).to_contain_text(f"{conflicting} did not land. It conflicts with main")
    page.reload()
    click(outcome(page), "Dismiss")

    click(item(page, f"Landing {edited}"), "Land")
    expect(question(page)).to_contain_text("Changed: a.txt.")
    answer(page, "Send it back")
    assert "a.txt" in agent("get_card", card=edited)["sentBack"][0]["text"]

    project.during_the_next_run(f"until [ -f {tmp_path}/go ]; do sleep 0.02; done")
    click(item(page, f"Landing {good}"), "Land")
    answer(page, "Land")
    expect(outcome(page)).to_contain_text("check.sh")
    (tmp_path / "go").touch()
    expect(outcome(page)).to_contain_text(f"{good}: It has landed on main")

    merged.commit("By hand")
    repo.git("merge", "--no-edit", merged.git("branch", "--show-current"))
    expect(item(page, f"Landing {by_hand}")).to_have_count(0)


def test_the_last_run_has_proof_notes_and_cost_with_retry_and_revert(
    agent, repo, tmp_path, tracker, open_board
):
    project = Project(agent, tmp_path)
    landed, _ = project.done({"a.txt": "a\n"})
    project.land(landed)
    failed = agent("update_card", card=agent.add(), blocked=f"{BLOCKED_BY_RUN}3 attempts.")["key"]
    row = {"verified": "tested", "proof": "proven", "notes": ["Not tried on macOS"], "costUsd": 1.5}
    summary = {
        "landed": [{"card": landed, **row}],
        "failed": [{"card": failed, "text": "No luck"}],
        "seconds": 60,
    }
    agent.step(keep_run_summary, clone="here", summary=json.dumps(summary))
    page = open_board()
    go_to(page, "Last run")
    for text in ("Proven", "Not tried on macOS", "$1.50", "Landed"):
        expect(item(page, landed)).to_contain_text(text)
    click(item(page, failed), "Retry")
    expect(item(page, failed)).to_contain_text("Now in Todo")

    page.get_by_role("link", name="See the changes").click()
    page.get_by_label("What should change", exact=True).fill("Again")
    click(page, "Ask for changes")
    expect(question(page)).to_contain_text(f"{landed} has landed already")
    answer(page, "Cancel")
    expect(page.get_by_label("What should change", exact=True)).to_have_value("Again")
    page.go_back()
    if tracker:
        expect(item(page, landed)).to_contain_text(f"revert {landed}")
        return
    click(page, "Revert")
    answer(page, "Revert", reason="It is wrong")
    expect(outcome(page)).to_contain_text("It is reverted by")
    expect(item(page, landed)).not_to_contain_text("Landed")
    assert not (repo.root / "a.txt").exists()


def test_agents_follows_a_real_clients_stream(agent, runs, tmp_path, open_board):  # noqa: F811
    earlier = agent.add(column="backlog")
    agent.step(begin_attempt, card=earlier, client="sh", most=1)
    spent = {"inputTokens": 1_000_000, "outputTokens": 0, "microdollars": 4_000_000}
    agent.step(record_attempt, card=earlier, number=1, spent=spent, outcome="failed")
    runs.agree(command=["sh", "-c", REPLAY, tmp_path / "go"])
    key = agent.add()
    process = runs.start()
    page = open_board("page=agents")
    row = page.locator(f'article[data-key="{key}"]')
    expect(row.get_by_label("Its latest words")).to_have_text("I will look at the files first.")
    expect(row.locator(".name")).to_have_text(re.compile(r"sh-\w{4}"))
    expect(row).to_contain_text("working: Bash")
    expect(row).to_contain_text("About $0.40")
    (tmp_path / "go").touch()
    expect(row).to_contain_text("$0.80")
    expect(page.locator(".box", has_text="last 7 days")).to_contain_text("$4.80")
    expect(page.locator(".tally.of-agents")).to_have_text("1")

    process.kill()
    if not agent.app.workspace(writing=False).tracker.is_shared:  # a server waits for five minutes of silence
        expect(row.locator(".holder")).to_contain_text("died")
        expect(row).to_contain_text("cut off when its run ended")
        expect(page.locator(".tally")).to_have_count(0)


def test_an_alert_is_made_in_plain_words_edited_and_shown_in_the_sidebar(agent, tracker, open_board):
    agent.add()
    page = open_board()
    application = Reporter(agent("monitor_setup", url=page.url.partition("/?")[0])["dsn"])
    agent("monitor_create_alert", name="Watch", kind="new_error")
    application.send(error(ago=3 * 86400))
    expect(page.locator(".tally.of-monitor")).to_have_text("1")
    go_to(page, "Monitor")
    click(page, "New alert")
    expect(question(page).get_by_label("More errors than")).to_have_count(0)
    answer(page, "Create", name="Flood", kind="rate", threshold="10")
    click(page, "Change Flood")
    answer(page, "Save", threshold="20")
    expect(page.get_by_role("row", name="Flood")).to_contain_text("More than 20 errors within 5 minutes")
    page.get_by_role("link", name="1 unresolved error from before this period").click()
    click(page, "Make a card")
    expect(page.get_by_role("table").get_by_role("link", name="API-2")).to_be_visible()
    agent("move_card", card="API-2", column="cancelled", reason="Not now")
    assert "E-1" in json.dumps(agent("triage_inbox"))


def test_a_changed_role_and_account_are_told_and_a_removed_members_cards_found(team, new_page):
    team.add_user("owner", password=PASSWORD)
    for name in ("ada", "bob"):
        team.add_user(name)
    owner = team.browser("owner")
    owner("create_board", name="API")
    for name in ("ada", "bob"):
        owner("create_card", title="A card", assignee=name)
    owner("remove_member", user="bob")
    page = sign_in(new_page(), team, "ada")
    page.get_by_label("Assignee").select_option(label="bob (removed)")
    expect_keys(page, "API-2")
    owner("set_member_role", user="ada", role="viewer")
    expect(notice(page)).to_contain_text("You are a viewer now")
    expect(page.locator(".banner")).to_contain_text("you can only read")

    other = page.context.new_page()
    other.goto(team.url)
    other.wait_for_selector("main")
    open_menu(other)
    click(other, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    fill(other, "Sign in", name="owner", password=PASSWORD)
    expect(page.locator("nav footer bdi")).to_have_text("owner")
