"""Reads a command line by a schema: `--depends-on A --depends-on B` becomes `{"dependsOn": ["A", "B"]}`."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from board_mcp.cli.help.guide import MEANINGS, example_of
from board_mcp.toolkit.arguments import check_arguments, items_in
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import excerpt, nearest

_LONG_TEXT = 1000
_MOST_PIPED_BYTES = 8 * 2**20  # above the limit of every text
COMMON_OPTIONS: dict[str, tuple[str | None, str]] = {
    "board": ("NAME", "act on another board"),
    "json": (None, "answer in JSON"),
    "yes": (None, "confirm without asking"),
    "non-interactive": (None, "the same as --yes"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal("USAGE", message, usage=self.format_usage().strip())


def option_name(argument: str) -> str:
    return "--" + re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), argument)


def help_for(field: Json, meaning: str = "") -> str:
    parts = [field.get("description") or meaning, ", ".join(map(str, field.get("enum", ())))]
    if "default" in field:
        parts.append(f"default {field['default']}")
    return "; ".join(filter(None, parts))


def read_arguments(
    name: str, summary: str, schema: Json, positional: Sequence[str], words: list[str], trailing: str = ""
) -> Json:
    fields: Json = schema["properties"]
    parser = Parser(
        prog=f"board-mcp {name}",
        description=summary.replace("%", "%%"),
        epilog=None if name.startswith("call ") else f"example: {example_of(name)}",
        allow_abbrev=False,
    )
    by_option: Json = {}
    for word in positional:
        parser.add_argument(
            word.rstrip("?*"),
            nargs=word[-1] if word[-1] in "?*" else None,
            default=[],  # without one, argparse names `*` among the required
            help=help_for(fields[word.rstrip("?*")], MEANINGS.get(word.rstrip("?*"), "")),
        )
    for argument, field in fields.items():
        if argument not in [word.rstrip("?*") for word in positional]:
            kind = "optional" if "alone" in field else field.get("type", "json")
            by_option.update(
                dict.fromkeys(
                    (option_name(argument), f"--{argument}"),
                    (option_name(argument), kind, field.get("alone")),
                )
            )
            parser.add_argument(
                option_name(argument),
                dest=argument,
                action="append" if kind == "array" else "store",
                nargs="?" if kind in ("boolean", "optional") else None,
                metavar={
                    "boolean": "false",
                    "string": "TEXT",
                    "array": "ITEM",
                    "object": "JSON",
                    "optional": "TEXT",
                }.get(kind, "N"),
                help=help_for(field, MEANINGS.get(argument, "")).replace("%", "%%"),
            )
    # Options first, so that positional words may stand anywhere among them.
    options, others = _separated(parser, by_option, words)
    if others and not positional:
        advice = f"; a {trailing} goes after `--`" if trailing else ""
        parser.error(f"it takes only options, not {excerpt(others[0])}{advice}")
    given = vars(parser.parse_args([*options, *(["--", *others] if others else [])]))
    values = {
        argument: _joined(fields[argument], value)
        for argument, value in given.items()
        if value not in (None, [])
    }
    return check_arguments(schema, {**values, **_piped(parser, fields, values)})


def _piped(parser: Parser, fields: Json, values: Json) -> Json:
    """`-` in place of a long text stands for standard input."""
    names = [name for name, value in values.items() if value == "-" and _is_long_text(name, fields[name])]
    if len(names) > 1:
        parser.error(f"only one of {' and '.join(names)} can be read from standard input")
    if not names:
        return {}
    piped = sys.stdin.buffer.read(_MOST_PIPED_BYTES).decode("utf-8-sig", "surrogateescape")
    if not piped.strip():
        raise invalid(names[0], 'is to be read from standard input, which is empty; "" clears it')
    return {names[0]: piped.replace("\r\n", "\n").rstrip("\n")}


def _is_long_text(name: str, field: Json) -> bool:
    is_path = name in ("cwd", "path", "file")
    return field.get("type") == "string" and field.get("maxLength", 0) >= _LONG_TEXT and not is_path


def _separated(parser: Parser, by_option: Json, words: list[str]) -> tuple[list[str], list[str]]:
    """Each option as `--name=value`, so that a value may begin with a dash; and the other words."""
    options: list[str] = []
    others: list[str] = []
    remaining = words[::-1]
    while remaining:
        word = remaining.pop()
        typed, equals, value = word.partition("=")
        if word == "--":
            return options, others + remaining[::-1]
        if word in ("-h", "--help"):
            options.append(word)
        elif typed in by_option:
            option, kind, alone = by_option[typed]
            if not equals and kind == "boolean":
                value = remaining.pop() if remaining[-1:] in (["true"], ["false"]) else "true"
            elif not equals and alone and (not remaining or remaining[-1].startswith("-")):
                value = alone
            elif not equals:
                value = remaining.pop() if remaining else parser.error(f"{option} needs a value")
            options.append(f"{option}={value}")
        elif re.fullmatch(r"--[\w-]+", typed):
            advice = f"; did you mean {by_option[nearest(typed, by_option)[0]][0]}?" if by_option else ""
            parser.error(f"unknown option {typed}{advice}")
        else:
            others.append(word)
    return options, others


def _joined(field: Json, value: object) -> object:
    if not isinstance(value, list):
        return value
    if field.get("type") != "array":
        return " ".join(value)
    return [item for typed in filter(None, value) for item in items_in(field["items"], typed)]
