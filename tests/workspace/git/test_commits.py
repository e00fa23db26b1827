import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from board_mcp.toolkit.calls import Call
from tests.support import needs
from tests.support.agents import REPORT, choose_checks, run_line
from tests.support.approving import allow_always, allow_once, approved, commit
from tests.support.repos import Repo


def committed(repo):
    return repo.git("show", "--format=", "--name-only", "--no-renames").splitlines()


def add_hook(repo, name, script):
    (repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").root / ".git/hooks" / name).chmod(0o755)


@pytest.mark.parametrize(
    ("mode", "told"), [(None, "Ask the user"), ("auto", "Commit now"), ("off", "Leave git alone")]
)
def test_the_mode_decides_what_is_said_after_a_completion(agent, repo, mode, told):
    if mode:
        agent("set_git_mode", mode=mode)
    choose_checks(agent.folder, ["true"])
    card = agent.claimed()
    repo.edit()
    agent.pass_checks(card)
    assert agent.complete(card)["git"].startswith(told)
    if mode == "off":
        for tool, arguments in (("commit_card", {}), ("start_work", {}), ("submit_work", REPORT)):
            agent.refused("GIT_MODE_OFF", tool, card=card, **arguments)
    else:
        agent.refused(
            "APPROVAL_REQUIRED", "commit_card", card=card, plan=agent("commit_card", card=card)["plan"]
        )


def test_a_plan_changes_nothing_and_its_commit_is_recorded(agent, repo, cli):
    card = agent.claimed("Raise the\nvalue")
    repo.edit().write("new.py", "")
    before = repo.git("rev-parse", "HEAD"), repo.git("status", "--short")
    plan = agent("commit_card", card=card)
    assert (plan["branch"], plan["files"]) == ("main", ["M app.py", "A new.py"])
    assert plan["message"] == "Raise the value\n\nCard: API-1"
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--short")) == before

    allow_once(agent, *plan["approvals"])
    sha = agent("commit_card", card=card, plan=plan["plan"])["commit"]
    assert sha == repo.git("rev-parse", "HEAD") and repo.git("status", "--short") == ""
    assert agent("get_card", card=card)["commits"] == [{"sha": sha, "subject": "Raise the value"}]
    assert sha[:12] in cli("show", card)
    agent.refused("PLAN_UNKNOWN", "commit_card", card=card, plan=plan["plan"])
    agent.refused("NOTHING_TO_COMMIT", "commit_card", card=card)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("diff", lambda repo: repo.edit()),
        ("diff", lambda repo: repo.write("more.py", "")),
        ("diff", lambda repo: (repo.root / "app.py").chmod(0o755)),
        ("branch", lambda repo: repo.git("switch", "-qc", "other")),
    ],
)
def test_an_approved_plan_is_void_once_its_diff_or_branch_changes(agent, repo, part, change):
    card = agent.claimed()
    repo.edit()
    plan = agent("commit_card", card=card)
    allow_once(agent, *plan["approvals"])
    change(repo)
    assert part in agent.refused("PLAN_CHANGED", "commit_card", card=card, plan=plan["plan"])["message"]
    agent.refused("APPROVAL_REQUIRED", "commit_card", card=card, plan=agent("commit_card", card=card)["plan"])
    assert repo.git("rev-list", "--count", "HEAD") == "1"


@pytest.mark.parametrize("is_done", [False, True])
def test_earlier_dirt_and_the_checks_outputs_are_left_out(agent, repo, is_done):
    repo.write("staged.txt", "mine").write("notes.txt", "mine").write("shared.txt", "mine").git(
        "add", "staged.txt"
    )
    choose_checks(agent.folder, ["touch", "coverage.xml"])
    card = agent.claimed()
    repo.edit().edit("shared.txt")
    run_line(agent("validate", card=card)["commands"][0], repo)  # the second run shows that it is output
    agent.pass_checks(card)
    if is_done:
        agent.complete(card)
    assert agent("commit_card", card=card)["leftOut"] == {"dirtyBeforeClaim": ["notes.txt", "staged.txt"]}
    commit(agent, card)
    assert committed(repo) == ["app.py", "shared.txt"]
    assert repo.git("status", "--short").splitlines() == ["A  staged.txt", "?? coverage.xml", "?? notes.txt"]
    if not is_done:
        assert "git" not in agent.complete(card)  # the receipt still holds


def test_a_done_card_does_not_take_the_next_cards_files(agent, repo):
    first = agent.claimed()
    repo.edit()
    agent.pass_checks(first)
    agent.complete(first)
    agent.claimed()
    repo.write("later.py", "")
    plan = agent("commit_card", card=first)
    assert plan["files"] == ["M app.py"] and plan["leftOut"] == {"changedAfterCompletion": ["later.py"]}
    assert "changed since" in plan["warnings"][0]


def test_files_can_be_named_in_or_out_and_a_message_always_cites_the_card(agent, repo):
    repo.write("docs/old.md", "mine")
    card = agent.claimed()
    repo.edit().write("debug.log", "")
    agent.refused("INVALID_ARGUMENT", "commit_card", card=card, include=["typo"])
    commit(agent, card, include=["./docs/"], exclude=["*.log"], message="--amend\n\n# Follows API-12")
    assert committed(repo) == ["app.py", "docs/old.md"]
    assert repo.git("log", "-1", "--format=%B") == "--amend\n\n# Follows API-12\n\nCard: API-1"


def test_every_kind_of_change_is_committed_as_it_is_on_disk(agent, repo):
    repo.write("folder/inner.txt", "x").write("file", "x").write("gone", "x").write("hidden", "x").commit()
    repo.git("update-index", "--assume-unchanged", "hidden")
    card = agent.claimed()
    shutil.rmtree(repo.root / "folder")
    (repo.root / "file").unlink()
    repo.git("rm", "-q", "gone")
    for name in ("folder", "file/inner.txt", "hidden", "--all", "*", ":(top)x", "é\n ", os.fsdecode(b"\xff")):
        repo.write(name, "new")
    (repo.root / "link").symlink_to("app.py")
    (repo.root / "app.py").chmod(0o755)
    assert "changedByHooks" not in commit(agent, card)
    assert repo.git("status", "--short") == "" and repo.git("show", "HEAD:hidden") == "new"


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_the_first_commit_of_a_repository(start_agent, tmp_path, object_format):
    repo = Repo.empty(tmp_path / "new", f"--object-format={object_format}")
    agent = start_agent(repo)
    card = approved(agent, "start_work", card=agent.add())["card"]["key"]
    repo.write("a.txt", "a")
    assert "changedByHooks" not in commit(agent, card)
    assert committed(repo) == ["a.txt"] and repo.git("status", "--short") == ""


def test_hooks_may_refuse_or_rewrite_the_commit(agent, repo):
    card = agent.claimed()
    repo.edit().write("new.py", "")
    add_hook(repo, "pre-commit", "git diff --cached --name-only -- '*.py'; exit 1")
    plan = agent("commit_card", card=card)
    allow_once(agent, *plan["approvals"])
    assert "new.py" in agent.refused("GIT_FAILED", "commit_card", card=card, plan=plan["plan"])["message"]
    assert repo.git("diff", "--cached") == ""

    add_hook(repo, "pre-commit", "echo '# tidy' >>app.py; git add app.py")
    add_hook(repo, "commit-msg", 'echo "Hooked: yes" >>"$1"')
    assert commit(agent, card)["changedByHooks"] == ["app.py"]
    assert "Hooked: yes" in repo.git("log", "-1") and repo.git("status", "--short") == ""


def test_a_commit_whose_last_hook_was_stopped_is_still_recorded(agent, repo):
    card = agent.claimed()
    repo.edit()
    add_hook(repo, "post-commit", "touch .git/hooked; sleep 120")
    plan = agent("commit_card", card=card)
    allow_once(agent, *plan["approvals"])
    call = Call()

    def execute():
        with call:
            agent.app.toolbox.call("commit_card", {"card": card, "plan": plan["plan"]})

    with ThreadPoolExecutor() as pool:
        running = pool.submit(execute)
        while not (repo.root / ".git/hooked").exists() and not running.done():
            time.sleep(0.01)
        call.cancel()
    assert agent("get_card", card=card)["commits"][0]["sha"] == repo.git("rev-parse", "HEAD")
    assert repo.git("status", "--short") == ""


def test_a_commit_that_outlives_its_server_leaves_no_index_that_would_undo_it(agent, start_server, repo):
    server = start_server(repo, "--toolsets", "full")
    card = server.claimed()
    repo.edit().edit('new "é\t.py')
    add_hook(repo, "pre-commit", f"kill -9 {server.process.pid}")
    plan = server("commit_card", card=card)
    allow_once(agent, *plan["approvals"])
    with pytest.raises(EOFError):
        server("commit_card", card=card, plan=plan["plan"])
    deadline = time.monotonic() + 30
    while repo.git("--no-optional-locks", "status", "--short") and time.monotonic() < deadline:
        time.sleep(0.01)
    assert repo.git("status", "--short") == "" and card in repo.git("log", "-1")


def test_a_reopened_card_keeps_the_files_of_its_first_attempt(agent, repo):
    card = agent.claimed()
    for name in ("first.py", "second.py"):
        agent("move_card", card=card, column="todo")
        agent("claim_card", card=card)
        repo.edit(name)
        agent.pass_checks(card)
        agent.complete(card)
    assert agent("commit_card", card=card)["files"] == ["A first.py", "A second.py"]


def test_the_person_who_approves_sees_that_the_code_is_not_what_was_validated(agent, repo, cli):
    card = agent.claimed()
    repo.edit()
    agent.pass_checks(card)
    agent.complete(card)
    repo.edit("later.py")
    (request,) = agent("commit_card", card=card)["approvals"]
    assert "not exactly what was validated" in cli("approvals", "show", request["id"])


def test_a_locked_index_is_waited_for_and_a_stale_lock_stops_the_commit(agent, repo, monkeypatch):
    card = agent.claimed()
    repo.edit()
    add_hook(repo, "post-commit", "touch .git/index.lock; (sleep 0.3; rm .git/index.lock) >/dev/null 2>&1 &")
    commit(agent, card)
    assert repo.git("status", "--short") == ""

    monkeypatch.setattr("board_mcp.workspace.git.index.LOCK_WAIT_SECONDS", 0)
    repo.edit().write(".git/index.lock", "")
    plan = agent("commit_card", card=card)
    allow_once(agent, *plan["approvals"])
    agent.refused("GIT_BUSY", "commit_card", card=card, plan=plan["plan"])
    assert repo.git("rev-list", "--count", "HEAD") == "2"


def test_commits_are_signed_as_the_user_has_set(agent, repo, tmp_path):
    needs.require(shutil.which("ssh-keygen"), "ssh-keygen")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for name, value in {
        "gpg.format": "ssh",
        "user.signingkey": tmp_path / "key",
        "commit.gpgsign": "true",
    }.items():
        repo.git("config", name, value)
    card = agent.claimed()
    repo.edit()
    commit(agent, card)
    assert "SSH SIGNATURE" in repo.git("cat-file", "commit", "HEAD")


def test_nested_repositories_are_steps_and_none_starts_until_all_are_approved(agent, repo, tmp_path):
    repo.git("submodule", "add", "--quiet", Repo.with_tests(tmp_path / "library").root, "library")
    library, loose = Repo(repo.commit().root / "library"), Repo.with_tests(repo.root / "loose")
    library.write("mine.txt", "dirty before")
    card = agent.claimed()
    for each in (repo, library, loose):
        each.write("app.py", f"# {each}")
    plan = agent("commit_card", card=card)
    assert plan["files"] == ["M app.py", "M library"]
    assert {step["path"]: step["files"] for step in plan["nested"]} == {
        "library": ["M app.py"],
        "loose": ["M app.py"],
    }
    allow_once(agent, *plan["approvals"][:2])
    agent.refused("APPROVAL_REQUIRED", "commit_card", card=card, plan=plan["plan"])
    assert library.git("rev-list", "--count", "HEAD") == "1"

    allow_once(agent, plan["approvals"][2])
    assert "changedByHooks" not in agent("commit_card", card=card, plan=plan["plan"])
    assert repo.git("rev-parse", "HEAD:library") == library.git("rev-parse", "HEAD")
    assert committed(library) == committed(loose) == ["app.py"]
    assert len(agent("get_card", card=card)["commits"]) == 3


def test_a_standing_allowance_covers_commits_on_cards_own_branches_alone(agent, repo):
    repo.git("switch", "-qc", "feature/API-1_first")
    card = agent.claimed()
    repo.edit()
    allow_always(agent, *agent("commit_card", card=card)["approvals"])
    later = agent.claimed()
    repo.edit()
    for branch, is_covered in (("api-2-second", True), ("api-1", False), ("api-22", False), ("main", False)):
        repo.git("switch", "-qC", branch)
        assert ("approvals" not in agent("commit_card", card=later)) == is_covered


def test_only_a_cards_holder_commits_and_never_during_a_merge(agent, start_agent, repo):
    agent.refused("CLAIM_REQUIRED", "commit_card", card=agent.add())
    repo.git("switch", "-qc", "side")
    repo.edit().commit().git("switch", "-q", "main")
    card = agent.claimed()
    start_agent(repo).refused("CARD_TAKEN", "commit_card", card=card)
    repo.git("merge", "--no-ff", "--no-commit", "side")
    agent.refused("GIT_BUSY", "commit_card", card=card)
