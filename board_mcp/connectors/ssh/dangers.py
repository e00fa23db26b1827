"""Spots commands that are catastrophic when run by mistake. It is a seat belt: a shell can hide anything."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

_MOST_DEPTH = 4
_SHELLS = r"(?:ba|da|z|k|a|c|tc|fi)?sh"
# Programs that run some of their arguments, and the shell's words that may stand before a command
_RUNNER = re.compile(
    rf"{_SHELLS}|sudo|doas|su|runuser|env|nohup|time|timeout|nice|ionice|setsid|stdbuf|command|builtin|exec|eval|xargs"
    r"|find|busybox|watch|ssh|chroot|flock|parallel|docker|podman|kubectl|systemd-run|trap|if|then|else|elif|while"
    r"|until|do|[{!]|\w+=.*|\d*[<>].*"
)
_READER = re.compile("z?e?grep|last|journalctl|echo|cat|ls|man|which")  # whose arguments are never run
_TOKEN = re.compile(r"""[;&|()`\n]|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|()`])+""", re.DOTALL)
_DISK = r"/dev/(?:[shv]d|xvd|nvme|mmcblk|md|dm-|disk|mapper/)"
_INTERPRETER = rf"(?:{_SHELLS}|(?:python[\d.]*|perl|ruby|node|php)(?! +(?:-[mcenp]|[\w./])))"
_IN_TEXT = {
    "a download piped to a shell": re.compile(
        rf"\b(?:curl|wget|fetch)\b[^;\n]*(?<!\|)\|&?\s*(?:\S*(?:sudo|doas|env) [^|;\n]{{0,80}}?)?"
        rf"(?:\S*/)?\b{_INTERPRETER}(?![\w.-])"
        rf"|(?:\b{_SHELLS}|\beval|\bsource|(?<!\S)\.) [^;|\n]{{0,40}}(?:[$<]\(|`)\s*(?:\S*/)?(?:curl|wget|fetch)\b"
    ),
    "a fork bomb": re.compile(r"(?<![\w:.])([\w:.]{1,40}) *(?:\( *\) *[{(]?|\{)\s*\1 *[|&] *\1(?!\w)"),
    "writing over a disk": re.compile(rf"(?:> *|\bof=){_DISK}"),
}


def _has(pattern: str) -> Callable[[list[str]], bool]:
    return lambda words: any(re.fullmatch(pattern, word) for word in words)


# The program, a test of its arguments, and what it then does
_RULES: tuple[tuple[str, Callable[[list[str]], bool], str], ...] = (
    # Without a terminal, rm asks nothing, so -r alone is as final as -rf.
    ("rm", _has(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*"), "a recursive rm"),
    ("find", lambda words: "-delete" in words and "/" in words, "deleting from / downwards"),
    ("git", lambda w: "push" in w and _has(r"-[a-z]*f[a-z]*|--(?:force.*|mirror)|\+.+")(w), "a force-push"),
    (r"mkfs(?:\..+)?|mke2fs|mkswap|wipefs|blkdiscard", lambda words: True, "formatting a disk"),
    ("shred|tee", _has(f"{_DISK}.*"), "writing over a disk"),
    ("chmod|chown", lambda words: "/" in words or "/*" in words, "changing the rights of /"),
    ("shutdown|reboot|poweroff|halt", lambda words: True, "shutting the host down"),
    ("systemctl", _has("reboot|poweroff|halt|kexec|rescue|emergency"), "shutting the host down"),
    ("init|telinit", _has("[06]"), "shutting the host down"),
)


def dangers_in(line: str) -> list[str]:
    line = re.sub(r"\$\{IFS}|\$IFS\b", " ", line.replace("\\\n", ""))
    line = re.sub(r"[<>]&[\d-]|&(?=>)", " ", line)  # these end no command
    found = [danger for danger, pattern in _IN_TEXT.items() if pattern.search(_unquoted(line))]
    for program, arguments in _commands(line, _MOST_DEPTH):
        found += [danger for name, test, danger in _RULES if re.fullmatch(name, program) and test(arguments)]
    return list(dict.fromkeys(found))


def _unquoted(text: str) -> str:
    return re.sub(r"""\$?['"]|\\""", "", text)


def _commands(line: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Each program that the line may run, with its arguments."""
    segments: list[list[str]] = [[]]
    for token in _TOKEN.findall(line):
        if token in ";&|()`\n":
            segments.append([])
        else:
            segments[-1].append(token)
    has_runner = False
    for words in ([_unquoted(token) for token in segment] for segment in segments if segment):
        programs = [word.rpartition("/")[2] for word in words]
        is_runner = bool(_RUNNER.fullmatch(programs[0]) or _RUNNER.fullmatch(words[0]))
        has_runner |= is_runner
        for at, program in enumerate(programs if is_runner else programs[:1]):
            yield program, words[at + 1 : at + 200]
            if _READER.fullmatch(program):
                break
    for token in (token for segment in segments for token in segment if depth):
        if (token[0] != "'" and re.search(r"\$\(|`", token)) or (has_runner and re.search(r"\s", token)):
            yield from _commands(re.sub(r"""^[^'"]*['"]|['"]$""", "", token), depth - 1)
