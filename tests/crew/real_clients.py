"""`python -m tests.crew.real_clients CLIENT BIN SCRATCH [PLAY] [OPTION…]`: `run` with a real client, on Linux.

PLAY is `uv` or `npm` (what a model ordinarily does there), or `troubles`. The options go to `run`. BIN holds a private
copy of the client, uv and, for a sandbox, bwrap and socat. SCRATCH is a new folder outside /tmp, which sandboxes treat
specially. The client gets a throw-away HOME and, once the package caches are filled, no network but loopback, where the
scripted model is. TEST_SLOW_SECONDS is how long the card's suite takes; the default outlasts each client's limit.
"""

import json
import os
import sys
from pathlib import Path

import build
from tests.crew.conftest import processes_in
from tests.crew.real_projects import PROJECTS, Row, plain_rows, shell, write
from tests.crew.scripted_model import ScriptedModel
from tests.support.agents import REPORT
from tests.support.loopback import Loopback
from tests.support.repos import Repo
from tests.support.terminal import Terminal

CODEX_CONFIGURATION = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def isolate(scratch, programs, url):
    certificates = {name: value for name, value in os.environ.items() if "CERT" in name}
    os.environ.clear()
    os.environ.update(certificates)
    os.environ.update(
        HOME=f"{scratch}/home", TMPDIR=f"{scratch}/tmp", PATH=f"{programs}:/usr/bin:/bin", LANG="C.UTF-8"
    )
    os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="not-a-real-key", CLAUDE_CODE_MAX_RETRIES="1")
    os.environ.update(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    os.environ.update(
        COPILOT_PROVIDER_BASE_URL=url, COPILOT_PROVIDER_TYPE="anthropic", COPILOT_OFFLINE="true"
    )
    os.environ.update(COPILOT_PROVIDER_API_KEY="not-a-real-key", COPILOT_MODEL="claude-sonnet-4")
    os.environ.update(
        GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY="not-a-real-key", GEMINI_MODEL="gemini-2.5-pro"
    )
    os.environ.update(OPENCODE_DISABLE_MODELS_FETCH="1", OPENCODE_DISABLE_AUTOUPDATE="1")
    for folder in ("home/.codex", "home/.gemini", "home/.config/opencode", "tmp", "outside"):
        (scratch / folder).mkdir(parents=True, exist_ok=True)
    (scratch / "home/.codex/config.toml").write_text(CODEX_CONFIGURATION.format(url=url))
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    (scratch / "home/.gemini/settings.json").write_text(json.dumps(gemini))
    provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
    opencode = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
    (scratch / "home/.config/opencode/opencode.json").write_text(json.dumps(opencode))
    (scratch / "home/.gitconfig").write_text(
        "[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n"
    )


def deny_uniq(home):
    """As a user might have, in each client's own settings."""
    for folder in (".claude", ".codex/rules", ".gemini/policies"):
        (home / folder).mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": ["Bash(uniq *)"]}}))
    (home / ".codex/rules/own.rules").write_text('prefix_rule(pattern=["uniq"], decision="forbidden")\n')
    rule = (
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "uniq"\ndecision = "deny"\npriority = 10\n'
    )
    (home / ".gemini/policies/own.toml").write_text(rule)
    opencode = home / ".config/opencode/opencode.json"
    own = {"edit": {"*.env": "deny"}, "bash": {"uniq *": "deny", "date *": "allow"}}
    opencode.write_text(json.dumps({**json.loads(opencode.read_text()), "permission": own}))


def run(cli, *options):
    status, screen = cli.in_person("--json", "run", *options, typing="yes\n")
    print(screen)
    return status, json.loads(screen[screen.rindex("\n{") :]), screen


def complete(key):
    return "complete_card", {"card": key, **REPORT}


class Table:
    """One card. Its first completion fails after the call has returned, and its second passes after the turn."""

    def __init__(self, client, project, scratch, slow_seconds):
        self.client, self.project, self.scratch, self.slow_seconds = client, project, scratch, slow_seconds
        self.root = scratch / "api.worktrees/api-1-table"
        self.worked, self.url = {}, ""

    def rows(self):
        outside = self.scratch / "outside"
        rows = [*plain_rows(self.root, outside), *self.project.rows(self.root, outside, self.url)]
        if self.client == "copilot":  # it has no file of denials
            rows = [row for row in rows if "uniq" not in str(row.call)]
        if self.client == "opencode":
            rows += [write("prod.env", "A=1", needs="never"), shell("date +%Y", "20")]
        return [
            *rows,
            Row(("set_up_worktree", {"card": "API-1"}), "ready"),
            self.project.writing_test(50, passes=False),
            Row(complete("API-1"), "end your turn"),
        ]

    def __call__(self, key, role, said, results):
        rows, turn = self.rows(), len(results)
        if 0 < turn <= len(rows):
            self.worked.setdefault(turn - 1, (self.has_worked(rows[turn - 1], results[-1]), results[-1]))
        calls = [row.call for row in rows]
        if "VALIDATION_FAILED" in said:
            removal = "shell", {"line": f"rm {self.project.test_file}"}
            calls += [removal, self.project.writing_test(self.slow_seconds, passes=True).call, complete(key)]
        return calls[turn] if turn < len(calls) else None

    def has_worked(self, row, result):
        if row.is_gone:
            return not (self.root / row.is_gone).exists()
        return (self.root / row.exists).exists() if row.exists else row.shows in result


def play_table(client, cli, table, options):
    cli("add", "table")
    status, summary, screen = run(
        cli, "--client", client, "--max-attempts", "1", "--silence", "40s", *options
    )
    is_sandboxed = "in its sandbox" in screen
    is_open = "--allow-network" in options
    should_work = {
        "": True,
        "never": False,
        "no sandbox": not is_sandboxed,
        # Claude Code's sandbox has a loopback of its own, and Copilot's rules name whole programs.
        "network": not is_sandboxed or (is_open and client != "claude-code"),
        "fetching": is_open or is_sandboxed or client == "copilot",  # in a sandbox, from the package caches
    }
    surprises = 0
    for number, row in enumerate(table.rows()):
        worked, result = table.worked.get(number, (None, "not played"))
        print("yes" if worked else "no ", row.call[1].get("line") or row.call[1].get("name") or row.call[0])
        if worked != should_work[row.needs]:
            surprises += 1
            print("    SURPRISE:", " ".join(result.split())[-400:])
    card = cli.json("show", "1")
    print(card["usage"], card.get("unverifiedClaims"))
    print(Repo(cli.folder).git("show", "--stat", "main"))
    assert status == 0
    assert [row["card"] for row in summary["landed"]] == ["API-1"]
    assert f"It adds the dependency {table.project.package}" in str(card["unverifiedClaims"])
    assert table.project.lock_file in Repo(cli.folder).git("show", "--name-only", "main")
    assert "tool_progress" not in cli("logs", "1")
    assert surprises == 0


def troubles(key, role, said, results):
    if "Review the card" in said:
        calls = [
            ("write", {"name": "reviewer.txt", "text": "x"}),
            ("shell", {"line": "touch reviewer.txt"}),
            ("review_card", {"card": key, "verdict": "approve"}),
        ]
    elif role == "ask" and '"answer":"Blue"' not in said:
        calls = [("ask_user", {"card": key, "question": "Which colour?"})]
    elif role == "hang" and "The agent before you" not in said:
        calls = [("write", {"name": "test_slow.py", "text": "import time; time.sleep(600)"}), complete(key)]
    else:
        calls = [("write", {"name": f"{key}.txt", "text": "done"}), complete(key)]
        if role == "hang":
            calls.insert(0, ("shell", {"line": "rm test_slow.py"}))
    return calls[len(results)] if len(results) < len(calls) else None


def play_troubles(client, cli, model, options):
    options = ["--client", client, "--agents", "2", "--card-timeout", "90s", *options]
    for title, *more in (["plain"], ["limit"], ["outage"], ["hang"], ["ask"], ["plain", "--depends-on", "1"]):
        cli("add", title, *more)
    status, summary, _ = run(cli, *options)
    assert status == 3
    assert sorted(row["card"] for row in summary["landed"]) == ["API-1", "API-2", "API-3", "API-4", "API-6"]
    assert [cli.json("show", card)["usage"]["attempts"] for card in "123"] == [1, 1, 1]
    cli("answer", "5", "Blue")
    assert run(cli, *options, "--review")[0] == 0
    assert [review["verdict"] for review in cli.json("show", "5")["usage"]["reviews"]] == ["approved"]
    model.pays = False
    for title, why in (("pauper", "no credit"), ("stranger", "not signed in")):
        key = cli.json("add", title)["key"]
        assert why in run(cli, *options)[1]["stopped"]
        cli("move", key, "cancelled", "--reason", "Played")
    assert ".gemini" not in Repo(cli.folder).git("ls-files")


def prepare(play, programs, scratch):
    """With the network, which the caches are filled from. Then this starts again without."""
    scratch.mkdir()
    build.make_archive(scratch / "board-mcp.pyz")
    own_environment = dict(os.environ)
    isolate(scratch, programs, "")
    PROJECTS[play].make(scratch / "api") if play in PROJECTS else Repo.with_tests(scratch / "api")
    again = [sys.executable, "-m", "tests.crew.real_clients", *sys.argv[1:]]
    line = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"'
    os.execvpe("unshare", ["unshare", "-rn", "sh", "-c", line, "sh", *again], own_environment)


def main(client, programs, scratch, play="troubles", *options):
    scratch, slow_seconds = Path(scratch).resolve(), int(os.environ.get("TEST_SLOW_SECONDS", "610"))
    if not scratch.exists():
        prepare(play, programs, scratch)
    table = Table(client, PROJECTS[play], scratch, slow_seconds) if play in PROJECTS else None
    model = ScriptedModel(table or troubles)
    with Loopback(model) as served:
        isolate(scratch, programs, served.url)
        deny_uniq(scratch / "home")
        os.environ.update(UV_OFFLINE="1", npm_config_offline="true", NO_COLOR="1")
        configured = (scratch / "home/.codex/config.toml").read_text()
        cli = Terminal([sys.executable, scratch / "board-mcp.pyz"], scratch / "api")
        if table:
            table.url = served.url
            play_table(client, cli, table, options)
        else:
            play_troubles(client, cli, model, options)
        assert processes_in(scratch) == []
        assert (scratch / "home/.codex/config.toml").read_text() == configured
        print("It held.")


if __name__ == "__main__":
    main(*sys.argv[1:])
