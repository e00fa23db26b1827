"""`python -m tests.crew.real_clients CLIENT BIN SCRATCH`: `run` with a real client against the scripted model.

BIN holds a private copy of the client, and SCRATCH is a new folder outside /tmp, which Codex's sandbox leaves
writable. The client gets a throw-away HOME and no other variables. `unshare -rn` also takes the network away.
"""

import json
import os
import sys
from pathlib import Path

import build
from tests.crew.conftest import processes_in
from tests.crew.scripted_model import ScriptedModel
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
    os.environ.clear()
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
        (scratch / folder).mkdir(parents=True)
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


def main(client, programs, scratch):
    build.make_archive(scratch / "board-mcp.pyz")
    with Loopback(ScriptedModel(scratch / "outside")) as model:
        isolate(scratch, programs, model.url)
        configured = (scratch / "home/.codex/config.toml").read_text()
        repo = Repo.with_tests(scratch / "api")
        cli = Terminal([sys.executable, scratch / "board-mcp.pyz"], repo)

        def run():
            options = ("--client", client, "--agents", "2", "--card-timeout", "60s")
            status, screen = cli.in_person("--json", "run", *options, typing="yes\n")
            print(screen)
            return status, json.loads(screen[screen.rindex("\n{") :])

        for title, *options in (["plain"], ["limit"], ["hang"], ["ask"], ["plain", "--depends-on", "1"]):
            cli("add", title, *options)
        status, summary = run()
        assert status == 3
        assert sorted(row["card"] for row in summary["landed"]) == ["API-1", "API-2", "API-3", "API-5"]
        assert client == "codex" or summary["denied"]["API-1"]  # it has no event for what its sandbox refused
        assert "outside" in cli("logs", "2", "--attempt", "1")  # it went on after the limit
        print([cli.json("show", card)["usage"] for card in "12"])
        cli("answer", "4", "Blue")
        assert run()[0] == 0
        cli("add", "stranger")
        assert "not signed in" in run()[1]["stopped"]
        assert ".gemini" not in repo.git("ls-files")
        assert list((scratch / "outside").iterdir()) == []
        assert processes_in(scratch) == []
        assert (scratch / "home/.codex/config.toml").read_text() == configured
        print("It held.")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]).resolve())
