import os
import shlex
import subprocess

import pytest

from board_mcp.cli.declare import load_command
from board_mcp.cli.help.guide import GROUPS, MEANINGS
from board_mcp.cli.options import COMMON_OPTIONS, help_for, read_arguments
from board_mcp.toolkit import manifest
from board_mcp.toolkit.settings import OPTIONS, take_options

EXAMPLES = {name: example for group in GROUPS.values() for name, example in group.items()}


def test_every_command_is_in_one_group():
    assert sorted(name for group in GROUPS.values() for name in group) == sorted(manifest.load("commands"))


def test_every_option_has_a_description():
    undescribed = {
        (name, option)
        for name in EXAMPLES
        for option, field in load_command(name).schema()["properties"].items()
        if not help_for({"description": field.get("description")}, MEANINGS.get(option, ""))
    }
    assert undescribed == set()


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"call"}))
def test_an_example_is_a_line_that_the_command_takes(name):
    declared = load_command(name)
    words = take_options(shlex.split(EXAMPLES[name].partition("-- ")[0]), {**OPTIONS, **COMMON_OPTIONS})[1]
    given = read_arguments(name, "", declared.schema(), declared.words, words)
    assert bool(given) == bool(words)


def test_the_help_fits_one_screen_and_leads_on(cli):
    assert len(cli("--help").splitlines()) <= 24
    assert cli("help") == cli("--help")
    assert "example: board-mcp add Fix the login" in cli("help", "add")
    assert "admin invite" in cli("help", "admin")
    assert "--read-only" in cli("help", "options")


@pytest.mark.parametrize(
    ("typed", "meant"), [("stadnup", "standup"), ("validation stauts", "validation status")]
)
def test_a_mistyped_command_suggests_the_nearest(cli, typed, meant):
    assert f"Did you mean {meant}?" in cli.refused("USAGE", *typed.split())["message"]


def test_bash_completes_commands_options_and_values(cli):
    script = cli("completion", "bash")

    def completed(*words):
        typed = f"COMP_WORDS=({shlex.join(['board-mcp', *words])}); COMP_CWORD={len(words)}"
        lines = f'{script}\n{typed}; _board_mcp; echo "${{COMPREPLY[@]}}"'
        return subprocess.run(
            ["bash"], input=lines, capture_output=True, text=True, check=True
        ).stdout.split()

    assert completed("stand") == ["standup"]
    assert completed("validation", "re") == ["reset"]
    assert completed("add", "--dep") == ["--depends-on"]
    assert completed("add", "Title", "--priority", "") == ["urgent", "high", "medium", "low"]
    assert completed("import", "") == []


def test_at_a_terminal_a_file_on_the_path_goes_by_its_name(cli, archive):
    cli("add", "One")
    cli("edit", "1", "--blocked", "No key")
    on_path = {"PATH": f"{archive.parent}:{os.environ['PATH']}", "NO_COLOR": "1"}
    assert "  board-mcp.pyz edit API-1" in cli.in_person("inbox", env=on_path)[1]
    assert str(archive) in cli.in_person("inbox")[1]
    assert str(archive) in cli("inbox", env=on_path)
