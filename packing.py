"""Makes the built file small with nothing but deflate, since not every Python has bz2 or lzma. For build.py."""

from __future__ import annotations

import ast
import io
import json
import tokenize
import zipfile
from functools import cache
from pathlib import Path

FIXED_TIME = (2020, 1, 1, 0, 0, 0)  # so that the same source gives the same bytes
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def slimmed(name: str, content: bytes) -> bytes:
    """Without what only a reader needs. Tools' descriptions are in the manifest."""
    if name.endswith(".json"):
        return json.dumps(json.loads(content), separators=(",", ":"), ensure_ascii=False).encode()
    return _bare_source(content.decode()).encode() if name.endswith(".py") else content


def _bare_source(source: str) -> str:
    """With no comments or docstrings, and indented by tabs. Lines keep their numbers, for tracebacks."""
    lines = source.split("\n")
    indented = set()
    line_is_new = True
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        row, column = token.start
        if token.type == tokenize.COMMENT:
            lines[row - 1] = lines[row - 1][:column].rstrip()
        elif line_is_new and token.string.strip():  # so never a line inside a text
            indented.add(row - 1)
        line_is_new = token.type in (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT)
    for number in indented:
        code = lines[number].lstrip(" ")
        lines[number] = "\t" * ((len(lines[number]) - len(code)) // 4) + code
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) and len(node.body) > 1:
            for number in range(node.body[0].lineno - 1, node.body[0].end_lineno or 0):
                lines[number] = ""
    return "\n".join(lines)


class _Deflater:
    """libdeflate in the place of zlib's compressor: the same format, 4% smaller."""

    content = b""

    def compress(self, content: bytes) -> bytes:
        self.content += content
        return b""

    def flush(self) -> bytes:
        import deflate

        return bytes(deflate.deflate_compress(self.content, 12))


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED, prefix: bytes = b"") -> bytes:
    """Reproducibly, and with files of one kind together, which compresses best."""
    content = io.BytesIO()
    content.write(prefix)
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(members, key=lambda name: (Path(name).suffix, name)):
            member = zipfile.ZipInfo(name, FIXED_TIME)
            member.external_attr, member.compress_type = 0o100644 << 16, method
            with archive.open(member, "w") as file:
                if method == zipfile.ZIP_DEFLATED:
                    file._compressor = _Deflater()  # type: ignore[attr-defined]
                file.write(members[name])
    return content.getvalue()
