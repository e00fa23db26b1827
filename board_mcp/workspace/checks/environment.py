"""The checks get the caller's environment, less whatever selects tests, fakes a run or redirects git."""

from __future__ import annotations

import os
import re
import sys

from board_mcp.workspace.checkout.git import REDIRECTING
from board_mcp.workspace.checkout.worktrees import read_bytes

_DROPPED = {
    *REDIRECTING,
    *("PYTEST_ADDOPTS", "PYTHONOPTIMIZE", "TOXENV", "TOX_SKIP_ENV", "NOXSESSION"),
    *("NPM_CONFIG_SCRIPT_SHELL", "NPM_CONFIG_IGNORE_SCRIPTS", "NPM_CONFIG_WORKSPACE", "NPM_CONFIG_FILTER"),
    *("NODE_TEST_CONTEXT", "GTEST_FILTER", "TESTBRIDGE_TEST_ONLY", "VSTESTTESTCASEFILTER", "JUST_DRY_RUN"),
}
# Rake's test tasks take these for filters. Without a Rakefile, such plain names mean something else.
_DROPPED_FOR_RAKE = ("TEST", "SPEC", "DEFAULT_TEST", "DEFAULT_TEST_EXCLUDE", "FILTER", "N", "X", "A")
_DOTENV_LINE = r"""(?m)^(?:export )?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\S*))"""
_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"'])+"""


def _options(*, alone: str, with_value: str) -> str:
    option = rf"(?:{with_value})(?:=|\s+){_WORD}|(?:{alone})(?:=\S*)?"
    return rf"""(?<!\S)["']?(?:{option})["']?(?!\S)"""


_NODE = _options(alone="--test-only", with_value="--test-(?:name-pattern|skip-pattern|shard|rerun-failures)")
_MAKE_LETTERS = "[BdeknirRstqw]*"  # make hands its switches on as one word, such as `ni`
_MAKE = (
    r"(?<!\S)(?:--(?:dry-run|just-print|recon|ignore-errors|touch|question)"
    rf"|-?{_MAKE_LETTERS}[nitq]{_MAKE_LETTERS})(?!\S)"
)
_MAVEN = _options(
    alone=r"-D(?:skipTests|skipITs|maven\.test\.[\w.]+)|-fn|--fail-never", with_value="-D(?:test|groups)"
)
_MINITEST = _options(alone=r"-[nei]\S+", with_value="--(?:name|include|exclude)|-[nei]")
# Variables of which the rest is kept, and what is taken out of each
_TRIMMED = {
    "GOFLAGS": _options(
        alone=r"--?(?:test\.)?(?:run|skip|list|short|count(?==0)|n|c|json|exec|vet|overlay)",
        with_value="(?!)",
    ),
    "NODE_OPTIONS": _NODE,
    "NPM_CONFIG_NODE_OPTIONS": _NODE,
    "MOCHA_OPTIONS": _options(
        alone=r"--(?:dry-run|invert|pass-on-failing-test-suite|list-\w+|help|version)|-[ihV]",
        with_value="--(?:f?grep|ignore|exclude|spec)|-[gf]",
    ),
    "SPEC_OPTS": _options(
        alone=r"--(?:dry-run|only-failures|next-failure|help|version)|-[nhv]|-[eEtP]\S+",
        with_value="--(?:example(?:-matches)?|tag|(?:exclude-)?pattern|default-path|(?:failure|error)-exit-code)|-[eEtP]",
    ),
    **dict.fromkeys(("TESTOPTS", "TESTOPT", "TEST_OPTS", "TEST_OPT"), _MINITEST),
    "RAKEOPT": _options(alone="-n|--dry-run", with_value="(?!)"),
    "BUN_OPTIONS": _options(alone="--only|--pass-with-no-tests", with_value="--test-name-pattern|--grep|-t"),
    "MAKEFLAGS": _MAKE,
    "GNUMAKEFLAGS": _MAKE,
    "MAVEN_ARGS": _MAVEN,
    "MAVEN_OPTS": _MAVEN,
}


def check_environment(root: str) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name.upper() not in _DROPPED}
    if os.path.isfile(os.path.join(root, "Rakefile")):
        environment = {name: value for name, value in environment.items() if name not in _DROPPED_FOR_RAKE}
    if not environment.get("GOFLAGS") and (saved := _saved_go_flags()):
        environment["GOFLAGS"] = saved
    for name, value in environment.items():
        if name.upper() in _TRIMMED:
            # Spaces stay: with an empty GOFLAGS, go would use the saved one.
            environment[name] = re.sub(_TRIMMED[name.upper()], " ", value)
    return environment


def dotenv_variables(root: str) -> dict[str, str]:
    """What the checks may load for themselves, so that its secrets can be kept out of their log."""
    variables = {}
    for name in (".env", ".env.local", ".env.test", ".env.test.local"):
        if os.path.isfile(path := os.path.join(root, name)) and os.access(path, os.R_OK):
            for found in re.finditer(_DOTENV_LINE, os.fsdecode(read_bytes(path))):
                # Two files may give one variable different values
                variables[f"{name} {found[1]}"] = found[2] or found[3] or found[4] or ""
    return variables


def _saved_go_flags() -> str:
    """What `go env -w GOFLAGS=…` left."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    if sys.platform == "darwin":
        settings = os.path.expanduser("~/Library/Application Support")
    saved = re.search(rb"(?m)^GOFLAGS=(.*)", read_bytes(os.environ.get("GOENV") or f"{settings}/go/env"))
    return os.fsdecode(saved[1]) if saved else ""
