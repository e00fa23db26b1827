"""Completion for shells, generated from the declarations."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, load_command, text
from board_mcp.cli.options import COMMON_OPTIONS, option_name
from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.settings import OPTIONS

_PROGRAMS = ("board-mcp", "board-mcp.pyz")
# zsh runs it too, through bashcompinit.
_BASH = """\
_board_mcp() {
    local first="${COMP_WORDS[1]}" second="${COMP_WORDS[2]}" words=""
    local typed="${COMP_WORDS[COMP_CWORD]}" before="${COMP_WORDS[COMP_CWORD-1]}"
    [ "$COMP_CWORD" -gt 1 ] || first=""
    [ "$COMP_CWORD" -gt 2 ] || second=""
    case "$first $second|$before" in
%s
    esac
    COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _board_mcp %s
"""


@command("completion", "shell", options={"shell": text("the shell", ("bash", "zsh", "fish"))})
def completion(console: Console, arguments: Json) -> None:
    """Print a shell's completion. In bash or zsh, use `source <(board-mcp completion SHELL)`; in fish,
    `board-mcp completion fish | source`."""
    options = {name: _options_of(name) for name in manifest.load("commands")}
    if arguments["shell"] == "fish":
        print("\n".join(_fish(options)))
        return
    if arguments["shell"] == "zsh":
        print("autoload -Uz compinit bashcompinit; (( $+functions[compdef] )) || compinit; bashcompinit")
    print(_BASH % ("\n".join(_bash_cases(options)), " ".join(_PROGRAMS)), end="")


def _options_of(name: str) -> dict[str, list[str]]:
    """A command's options, each with its fixed values, if it has any."""
    declared = load_command(name)
    positional = {word.rstrip("?*") for word in declared.words}
    fields = declared.schema()["properties"]
    return {
        option_name(key): list(map(str, field.get("enum", ())))
        for key, field in fields.items()
        if key not in positional
    }


def _next_words(names: Iterable[str]) -> dict[str, list[str]]:
    """The commands, under "", and each family's members, under its name."""
    following: dict[str, list[str]] = {"": ["help", *dict.fromkeys(name.split()[0] for name in names)]}
    for family, _, member in (name.partition(" ") for name in names):
        if member:
            following.setdefault(family, []).append(member)
    return {**following, "help": following[""][1:]}


def _bash_cases(options: dict[str, dict[str, list[str]]]) -> Iterator[str]:
    def case(pattern: str, words: Iterable[str], guard: str = "") -> str:
        return f"        {pattern}) {guard}words={shlex.quote(' '.join(words))} ;;"

    common = [f"--{name}" for name in {**COMMON_OPTIONS, **OPTIONS}]
    for first, words in _next_words(options).items():
        yield case(f"'{first} |'*", words)
    for name in sorted(options, key=lambda name: " " not in name):  # `a b` before `a`
        start = f"'{name}|'" if " " in name else f"'{name} '*'|'"
        yield from (case(f"{start}{option}", values) for option, values in options[name].items() if values)
        yield case(f"{start}*", [*options[name], *common], guard='[[ "$typed" != -* ]] || ')


def _fish(options: dict[str, dict[str, list[str]]]) -> Iterator[str]:
    program, alias = _PROGRAMS
    for first, words in _next_words(options).items():
        condition = "__fish_use_subcommand"
        if first:
            condition = (
                f"__fish_seen_subcommand_from {first}; and not __fish_seen_subcommand_from {' '.join(words)}"
            )
        yield f"complete -c {program} -f -n '{condition}' -a '{' '.join(words)}'"
    for name, own in options.items():
        condition = "; and ".join(f"__fish_seen_subcommand_from {word}" for word in name.split())
        for option, values in own.items():
            choices = f" -x -a '{' '.join(values)}'" if values else ""
            yield f"complete -c {program} -n '{condition}' -l {option[2:]}{choices}"
    yield from (f"complete -c {program} -l {name}" for name in {**COMMON_OPTIONS, **OPTIONS})
    yield f"complete -c {alias} -w {program}"
