"""Runs the official MCP conformance scenarios against both HTTP endpoints: python -m tests.conformance [FOLDER]

It needs Node 22 or later, and installs the suite into FOLDER (by default a temporary one) unless it is there.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from board_mcp.server.hosting import workspace_server
from board_mcp.toolkit.settings import Settings
from tests.support.repos import Repo
from tests.support.team import Browser, Team, running

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
BOTH_ERAS = [
    "tools-list",
    "resources-list",
    "prompts-list",
    "completion-complete",
    "dns-rebinding-protection",
]
SCENARIOS = {
    "2026-07-28": [
        *BOTH_ERAS,
        "server-stateless",
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "server-sse-multiple-streams",
    ],
    "2025-11-25": [*BOTH_ERAS, "server-initialize", "ping"],
    "2025-06-18": ["server-initialize", "tools-list"],
}
# These checks of server-stateless call tools that only the suite's own example server has.
NEED_FIXTURES = [
    "server-rejects-undeclared-capability",
    "missing-capability-http-400",
    "http-server-no-independent-requests-on-stream",
    "server-no-log-without-loglevel",
]


def send_key_for_the_suite(server, key):
    """The suite cannot be given a header to send."""
    application = server.application
    server.application = lambda environ, start: application({**environ, "HTTP_X_API_KEY": key}, start)


def failures(suite, baseline, name, url):
    for revision, scenarios in SCENARIOS.items():
        for scenario in scenarios:
            options = ["--url", f"{url}/mcp", "--spec-version", revision, "--scenario", scenario]
            command = [suite, "server", *options, "--expected-failures", baseline]
            done = subprocess.run(command, cwd=baseline.parent, capture_output=True, text=True)
            print(f"{'FAILED' if done.returncode else 'passed'}  {name}  {revision}  {scenario}", flush=True)
            if done.returncode:
                print(done.stdout, done.stderr)
                yield scenario


def main(scratch, tools):
    suite = tools / "node_modules/.bin/conformance"
    if not suite.exists():
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", tools, SUITE], check=True
        )
    os.environ["HOME"] = str(scratch)
    baseline = scratch / "baseline.yml"
    baseline.write_text("server:\n" + "".join(f"  - server-stateless:sep-2575-{c}\n" for c in NEED_FIXTURES))
    settings = Settings({"home": str(scratch / "state"), "workspace": str(Repo.empty(scratch / "api"))})
    local, token = workspace_server(settings, 0)
    with Team(scratch / "team") as team, running(local):
        key = team.add_user("ada")
        Browser(team.url, key)("create_board", name="Shop")
        send_key_for_the_suite(team.server, key)
        send_key_for_the_suite(local, token)
        return [
            *failures(suite, baseline, "serve", team.url),
            *failures(suite, baseline, "--http", local.url),
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(bool(main(Path(folder), Path(*sys.argv[1:2] or [folder]).resolve())))
