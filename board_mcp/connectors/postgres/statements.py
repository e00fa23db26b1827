"""Reads SQL as far as the guards need: where statements end, and which words are not inside a string."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from board_mcp.toolkit.errors import Refusal, invalid

_LETTER = "A-Za-z_\u0080-\U0010ffff"
# As PostgreSQL reads them under standard_conforming_strings, which the console sets.
_ESCAPED = r"'(?:[^'\\]|\\.|'')*'"
_GAP = r"(?:[ \t\f\v]|--[^\n\r]*(?=[\n\r]))*[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*[\n\r])*"  # joins two parts of a string
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\n\r\f\v]+|--[^\n\r]*)|(?P<comment>/\*)|(?P<disguised>[uU]&")"""
    rf"""|(?P<string>[eE]{_ESCAPED}(?:{_GAP}{_ESCAPED})*|'[^']*')|"(?P<quoted>(?:[^"]|"")*)\""""
    rf"""|(?P<dollar>\$(?:[{_LETTER}][{_LETTER}0-9]*)?\$)|(?P<open>[eE]?'|")"""
    rf"""|(?P<word>[{_LETTER}][{_LETTER}0-9$]*)|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|.""",
    re.DOTALL,
)
_BEFORE_A_WRITE = ("(", ")", "analyze", "verbose")
_ALWAYS_TRUE = re.compile(r"(?:true|(\d+) = \1)(?:$| \)| returning| or )")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
# What works inside a read-only transaction, and is not undone by a rollback
_REFUSED_FUNCTIONS = {
    "controls the server or its sessions": r"pg_(?:(?:terminate|cancel)_backend|reload_conf|rotate_logfile\w*|promote"
    r"|switch_wal|create_restore_point|(?:start|stop)_backup|backup_(?:start|stop)|wal_replay_(?:pause|resume)"
    r"|log_backend_memory_contexts|log_standby_snapshot|stat_(?:statements_)?reset\w*|(?:try_)?advisory_\w+"
    r"|(?:create|copy|drop|sync)_\w*replication_slots?|replication_slot_advance|replication_origin_(?!status)\w+"
    r"|logical_(?:slot_get_\w+|emit_message)|truncate_visibility_map)|set_config|heap_force_\w+",
    "reaches the server's files": r"pg_(?:read_(?:binary_)?file\w*|ls_\w+|stat_file|logdir_ls"
    r"|file_(?:write|rename|unlink|sync))|lo_(?:import|export)",
    "opens another connection": r"dblink\w*|pg_background_\w+|http_(?:get|post|put|patch|delete|head)",
    "runs SQL that is hidden in a string": r"(?:query|cursor)_to_xml\w*|ts_(?:stat|rewrite)|crosstab\d?|connectby"
    r"|xpath_table",
}
_REFUSED = re.compile("|".join(f"({names})" for names in _REFUSED_FUNCTIONS.values()))


class Statement(NamedTuple):
    text: str
    words: list[str]  # keywords, names and signs. Strings are `'`, and a quoted name begins with `"`.

    @property
    def verb(self) -> str:
        return next((word for word in self.words if word != "("), "")


def _tokens(sql: str) -> Iterator[tuple[str, int, int]]:
    at = 0
    while match := _TOKEN.match(sql, at):
        kind, start, at = match.lastgroup, match.start(), match.end()
        if kind == "disguised":
            raise invalid("sql", 'must spell its names out, without U&"…"')
        if kind == "comment":
            at = _comment_end(sql, start)
        elif kind == "dollar" and (end := sql.find(match[0], at)) >= 0:
            at = end + len(match[0])
            yield "'", start, at
        elif kind in ("open", "dollar"):
            raise invalid("sql", f"has a quote at character {start + 1} that is never closed")
        elif kind != "space":
            yield (
                "'" if kind == "string" else f'"{match[kind]}' if kind == "quoted" else match[0].lower(),
                start,
                at,
            )


def _comment_end(sql: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise invalid("sql", f"has a comment at character {start + 1} that is never closed")


def read_statements(sql: str) -> list[Statement]:
    statements: list[Statement] = []
    words: list[str] = []
    first = last = depth = blocks = 0
    for word, start, end in [*_tokens(sql), ("", 0, 0)]:
        if not word or (word == ";" and depth <= 0 and not blocks):
            statements += [Statement(sql[first:last], words)] if words else []
            words, depth = [], 0
            continue
        _refuse_function(word.lstrip('"'))
        depth += (word == "(") - (word == ")")
        if blocks or (word == "atomic" and words[-1:] == ["begin"] and words[0] == "create"):
            blocks += (word in ("atomic", "case")) - (word == "end")
        first, last = first if words else start, end
        words.append(word)
    if not statements:
        raise invalid("sql", "holds no statement")
    return statements


def _refuse_function(name: str) -> None:
    # Wherever the name stands: `(pid).f` calls a function too.
    if match := _REFUSED.fullmatch(name):
        reason = list(_REFUSED_FUNCTIONS)[(match.lastindex or 1) - 1]
        raise Refusal("SQL_REFUSED", f"{name} {reason}, so the console never runs it.", field="sql")


def destructive_parts(statement: Statement) -> list[str]:
    words, verb = statement.words, statement.verb
    found = [f"{word.upper()} loses data for good" for word in ("drop", "truncate") if verb == word]
    if verb == "alter" and "drop" in words:
        found.append("ALTER with DROP")
    if verb in ("do", "call"):
        found.append(f"{verb.upper()} runs code whose effect cannot be seen here")
    if verb == "merge" and "delete" in words:
        found.append("MERGE with DELETE")
    return found + [f"{word.upper()} with no WHERE changes every row" for word in _unrestricted(statement)]


def _unrestricted(statement: Statement) -> list[str]:
    """`update` or `delete`, where one has no WHERE of its own that is not plainly always true."""
    words, may_nest = statement.words, statement.verb in ("with", "explain")
    levels, closed = [""], []  # for each open bracket, the write that still lacks a WHERE
    for at, word in enumerate(words):
        if word == "(":
            levels.append("")
        elif word == ")" and len(levels) > 1:
            closed.append(levels.pop())
        elif word in ("update", "delete") and (not at or (may_nest and words[at - 1] in _BEFORE_A_WRITE)):
            levels[-1] = word
        elif word == "where" and not _ALWAYS_TRUE.match(" ".join(words[at + 1 : at + 7])):
            levels[-1] = ""
    return sorted({*levels, *closed} - {""})
