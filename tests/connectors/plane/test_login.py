"""Signing in, from the built file."""

import json
import subprocess

import pytest

from board_mcp.connectors.plane.logins import base_url_of
from tests.connectors.plane.routes import key_of
from tests.connectors.plane.seed import Acme


@pytest.mark.parametrize(
    ("typed", "base_url"),
    [
        ("plane.acme.example", "https://plane.acme.example"),
        (" HTTP://Plane.Acme.example:8080/api/v1/ ", "http://plane.acme.example:8080"),
        ("https://acme.example/plane/", "https://acme.example/plane"),
        ("https://app.plane.so/acme/projects/", "https://api.plane.so"),
    ],
)
def test_addresses_as_people_type_them(typed, base_url):
    assert base_url_of(typed) == base_url


def test_login_is_checked_stored_privately_and_used(cli, state, start_server, repo):
    with Acme() as plane, Acme() as other:
        plane.task("First")

        def login(key, *options):
            words = [*cli.program, "plane", "login", "--base-url", plane.url, *options]
            return subprocess.run(words, input=f"{key}\n", cwd=repo, capture_output=True, text=True)

        assert "PLANE_KEY_REJECTED" in login("plane_api_wrong", "--slug", "acme").stderr
        assert "PLANE_WORKSPACE_NOT_FOUND" in login(key_of("marta"), "--slug", "nope").stderr
        assert not (state / "credentials.json").exists()
        done = login(key_of("marta"), "--workspace", "Acme", "--project", "storefront")
        assert "as marta" in done.stdout and key_of("marta") not in done.stdout + done.stderr
        assert (state / "credentials.json").stat().st_mode & 0o777 == 0o600

        assert start_server(repo, "--toolsets", "plane")("plane_get_issue", card="1")["title"] == "First"
        refused = cli.run("--json", "call", "plane_whoami", env={"PLANE_BASE_URL": other.url})
        assert json.loads(refused.stdout)["code"] == "PLANE_NOT_CONFIGURED" and other.requests == []

        cli("workspace", "link", "--plane", "ACME", "--yes")
        assert "First" in cli(
            "call", "get_next_task", env={"PLANE_BASE_URL": other.url, "PLANE_API_KEY": "x"}
        )
        assert other.requests == []
        cli("plane", "logout")
        assert key_of("marta") not in (state / "credentials.json").read_text()
        cli.refused("PLANE_NOT_CONFIGURED", "call", "my_work")
