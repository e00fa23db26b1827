"""A client's own configuration file. It is rewritten only where nothing else in it would be lost."""

from __future__ import annotations

import json
import os
import re
from abc import ABC, abstractmethod
from decimal import Decimal
from pathlib import Path

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import replace_file

_BOM = "\ufeff"
_QUOTED = r'"(?:[^"\\\n]|\\.)*"'


class ClientFile(ABC):
    def __init__(self, path: Path, section: str) -> None:
        self.path, self.section = path, section
        self.backup = f"{path}.board-mcp.bak"
        self.had_content = os.path.exists(path)
        self.entries: Json = {}
        self.fault = self._loss = self._saved = ""
        try:
            self._saved = path.read_bytes().decode() if self.had_content else ""
            self._read(self._saved.removeprefix(_BOM).replace("\r\n", "\n"))
        except UnicodeDecodeError:
            self.fault = "it is not UTF-8"
        except (OSError, ValueError, RecursionError) as error:
            self.fault = str(error)

    def obstacle(self, name: str) -> str:
        """Why the entry `name` cannot be changed here, if there is a reason."""
        is_locked = self.path.exists() and not (
            self.path.stat().st_mode & 0o200 and os.access(self.path, os.W_OK)
        )
        return self.fault or self._loss or ("it is read-only" if is_locked else "")

    def problem(self, name: str) -> str:
        """The obstacle, as a sentence."""
        if self.fault:
            return f"{self.path} cannot be read: {self.fault}"
        obstacle = self.obstacle(name)
        return obstacle and f"{self.path} cannot be rewritten without loss: {obstacle}"

    def back_up(self) -> None:
        """As it was first read, since two changes may be made to one file."""
        if self.had_content:
            replace_file(self.backup, self._saved.encode())

    def save(self, name: str, entry: Json | None) -> None:
        """Set the entry's fields, or remove it. A link, the mode, a BOM and the line ends stay."""
        if self.obstacle(name):
            raise Refusal("FILE_DAMAGED", self.problem(name))
        text = self._changed(name, entry).replace("\n", "\r\n" if "\r\n" in self._saved else "\n")
        target = self.path.resolve()
        mode = target.stat().st_mode if target.exists() else 0o600
        replace_file(
            str(target), (_BOM * self._saved.startswith(_BOM) + text).encode("utf-8", "backslashreplace")
        )
        target.chmod(mode)

    @abstractmethod
    def snippet(self, name: str, entry: Json) -> str: ...

    @abstractmethod
    def _read(self, text: str) -> None: ...

    @abstractmethod
    def _changed(self, name: str, entry: Json | None) -> str: ...


class JsonClientFile(ClientFile):
    def snippet(self, name: str, entry: Json) -> str:
        return json.dumps({self.section: {name: entry}}, indent=2, ensure_ascii=False)

    def _read(self, text: str) -> None:
        plain = text
        for extra, loss in (
            (r"//.*|/\*[\s\S]*?\*/", "it has comments"),
            (r",(?=\s*[]}])", "it has a trailing comma"),
        ):
            # Blanked out, so that a fault's line and column are still those of the file.
            cleaned = re.sub(
                f"({_QUOTED})|{extra}", lambda found: found[1] or re.sub(".", " ", found[0]), plain
            )
            self._loss, plain = self._loss or loss * (cleaned != plain), cleaned
        self.content = json.loads(
            (plain.strip() and plain) or "{}", object_pairs_hook=self._object, parse_float=self._number
        )
        entries = self.content.get(self.section) or {} if isinstance(self.content, dict) else None
        if not isinstance(entries, dict):
            raise ValueError(f'it is not a JSON object with an object under "{self.section}"')
        self.entries = entries
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent = indented[1] if indented else "  "

    def _object(self, pairs: list[tuple[str, object]]) -> Json:
        if len(content := dict(pairs)) < len(pairs):
            self._loss = "it has a key twice"
        return content

    def _number(self, spelled: str) -> float:
        if Decimal(repr(float(spelled))) != Decimal(spelled):
            self._loss = f"the number {spelled[:40]} would be rounded"
        return float(spelled)

    def _changed(self, name: str, entry: Json | None) -> str:
        return json.dumps(self._with(name, entry), indent=self._indent, ensure_ascii=False) + "\n"

    def _with(self, name: str, entry: Json | None) -> Json:
        entries = {**self.entries, name: entry and {**self.entries.get(name, {}), **entry}}
        if entry is None:
            del entries[name]
        return {**self.content, self.section: entries}


_STRING = r'"""(?:[^\\]|\\[\s\S])*?"{3,5}|' + rf"'''[\s\S]*?'{{3,5}}|{_QUOTED}|'[^'\n]*'"
_TOKEN = re.compile(rf"""{_STRING}|#.*|[^\s"'#=.,\[\]{{}}]+|[^ \t]""")


class TomlClientFile(ClientFile):
    """Python 3.9 has no TOML reader and none has a writer, so statements are told apart and changed as text."""

    def snippet(self, name: str, entry: Json) -> str:
        return "\n".join(
            [f"[{self.section}.{name}]", *(_assignment(key, value) for key, value in entry.items())]
        )

    def obstacle(self, name: str) -> str:
        is_inline = any(keys in ([self.section], [self.section, name]) for keys in self._assigned)
        return "it lists its servers in an inline table" if is_inline else super().obstacle(name)

    def _read(self, text: str) -> None:
        self._text = text
        self._statements: list[tuple[list[str], int, int]] = []  # each one's whole key, start and end
        self._assigned: list[list[str]] = []
        table: list[str] = []
        words: list[str] = []
        depth = start = end = 0
        for token in _TOKEN.finditer(text + "\n"):
            word = token[0]
            if word[0] not in "#\n":
                start, end = start if words else token.start(), token.end()
                depth += (word in "[{") - (word in "]}")
                words.append(word)
            elif word == "\n" and words and not depth:
                if any(word in ('"', "'") or not (word[0] in "\"'" or word.isascii()) for word in words):
                    break
                if words[0] == "[":
                    keys = table = _names(words)
                elif "=" in words[1:-1]:
                    keys = table + _names(words[: words.index("=")])
                    self._assigned.append(keys)
                else:
                    break
                self._statements.append((keys, start, end))
                if keys[:1] == [self.section] and keys[1:]:
                    entry = self.entries.setdefault(keys[1], {})
                    values = (
                        [_unquoted(word) for word in words[words.index("=") :] if word[0] in "\"'"]
                        if "=" in words
                        else []
                    )
                    entry.update({keys[2]: values} if keys[2:] else {})
                words = []
        if words:
            raise ValueError(f"line {text.count(chr(10), 0, start) + 1} is not TOML")

    def _changed(self, name: str, entry: Json | None) -> str:
        text = self._text
        if entry and name not in self.entries:
            return f"{text.rstrip()}\n\n{self.snippet(name, entry)}\n".lstrip("\n")
        own = [statement for statement in self._statements if statement[0][:2] == [self.section, name]]
        missing = [key for key in entry or () if all(keys[2:] != [key] for keys, _, _ in own)]
        for keys, start, end in reversed(own):
            key = ".".join(keys[2:])
            if entry is None:
                text = text[:start] + text[end:].removeprefix("\n")
            elif key in entry:
                prefix = text[start:end].partition("=")[0].rpartition(key)[0].rstrip("\"'")
                written = [key, *missing] if key == "command" else [key]
                text = (
                    text[:start] + "\n".join(prefix + _assignment(k, entry[k]) for k in written) + text[end:]
                )
        return text.rstrip("\n") + "\n" if text.strip() else ""


def _assignment(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")


def _names(words: list[str]) -> list[str]:
    return [_unquoted(word) for word in words if word not in "[.]"]


def _unquoted(word: str) -> str:
    quotes = 3 if word[:3] in ('"""', "'''") else int(word[0] in "\"'")
    inner = word[quotes : len(word) - quotes].removeprefix("\n")
    return inner.encode("latin-1", "backslashreplace").decode("unicode_escape") if word[0] == '"' else inner


def settings_in(path: str) -> Json:
    """All of a client's JSON file. Empty if it is missing or damaged, which the client reports itself."""
    file = JsonClientFile(Path(path), "")
    return {} if file.fault else file.content
