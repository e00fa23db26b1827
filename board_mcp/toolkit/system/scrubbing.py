"""The scrubber for all that is captured from a process or sent to another system.

It removes what is surely a secret and leaves a test's output readable: `test_token.py::test_a`, `# pass: 3` and
`token = load()` stay. (Production errors hold strangers' data, so `secrets.py` also removes what only may be one.)
Scrub a text before cutting it, since half a secret is no longer recognised.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

MASK = "[scrubbed]"

Value = TypeVar("Value")

_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}|gl(?:pat|rt|dt|ptt)-[\w.-]{16,}|[sr]k_(?:live|test)_\w{16,}"
    r"|whsec_\w{16,}|xox[a-z]-[\w-]{16,}|xapp-\d-[\w-]{16,}|AIza[\w-]{16,}|ya29\.[\w.-]{20,}|A[KS]IA[A-Z0-9]{16}"
    r"|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{20,}|hf_[A-Za-z0-9]{34}|dckr_pat_[\w-]{16,}|do[opr]_v1_[0-9a-f]{64}"
    r"|SG\.[\w-]{20,}\.[\w-]{20,}|sntry[su]_[\w+/=]{20,}|lin_api_\w{20,}|plane_api_\w{20,}|bm[a-z]_[0-9a-f]{48}"
    r"|hooks\.slack\.com/[\w/-]+|discord(?:app)?\.com/api/webhooks/[\w/-]+"
    # These two beginnings also occur inside words. A colour code, which ends in `m`, may stand before them.
    r"|(?:(?<![\w-])|(?<=\dm))(?:sk-[\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]+)"
)
_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret|signing|encryption|account)[-_]?key"
    # Words that are ordinary in code, and name a secret at the end of a variable's name
    r"|(?-i:(?<=[A-Z\d]_)(?:PASS|PWD|KEY|KEY_BASE))|(?<=;)pwd|(?<=[?&])sig|(?<=-)signature)"
)
_NAME_SIGN = "pass|secret|token|key|pwd|sig"
# `$NAME`, `${{ secrets.X }}`, `<placeholder>` and `***` give nothing away
_NO_PLACEHOLDER = r"(?![$<{*]|\[scrubbed])"

# A cheap sign, in lower case, that a pattern may be there; the pattern; and what takes its place
Shape = tuple[str, str, str]
SURE_SHAPES: list[Shape] = [
    (
        "private key",
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----|\Z)",
        MASK,
    ),
    # In http://host:3000/@vite/client, what follows the colon is a port
    ("://", r"(://[^\s:/]{0,200}:)(?!\d{1,5}/|\$\{?[A-Z_]+}?@)[^\s\"]{1,300}@", rf"\1{MASK}@"),
    ("://", r"(://)[\w-]{20,300}@", rf"\1{MASK}@"),
    ("bearer |basic ", r"(?i)\b(bearer |basic )(?=[\w.~+/-]{0,200}[\d=])[\w.~+/=-]{8,}", rf"\1{MASK}"),
    ("cookie: ", r"(?i)(\bcookie: )[\w.-]{1,100}=[^'\n]*", rf"\1{MASK}"),
    ("password", r"(?i)(password )e?'(?:[^'\n]|'')*'?", rf"\1{MASK}"),
    (
        "mysql|sshpass|curl",
        r"((?:\bmysql\w* [^|;&\n]{0,200}?(?<= )-p|sshpass -p ?|(?: -u ?| --user )[^\s:]{1,100}:))"
        r"(?:'[^'\n]*'(?!\S)|\"[^\"\n]*\"(?!\S)|[^\s'\"]+)",
        rf"\1{MASK}",
    ),
    (r"[_-]\S{16}|eyj|a[ks]ia|aiza|hooks|sg\.|ya29", _TOKENS, MASK),
]
_NAMED_SHAPES: list[Shape] = [
    # password = "…", "api_key": "…", --token '…'
    (
        _NAME_SIGN,
        rf"""(?i)((?:{_NAME}\\?["']?]? {{0,4}}(?:=>|:=|[:=]) {{0,4}}b?|--[a-z-]{{0,30}}{_NAME} )(\\?["']))"""
        rf"""{_NO_PLACEHOLDER}(?:(?!\2)[^\n]){{4,2000}}(?=\2)""",
        rf"\1{MASK}",
    ),
    # PGPASSWORD=…, ?token=…, --password …; but not `token=token`, `token=self.token` or `token=load()`
    (
        _NAME_SIGN,
        rf"(?i)({_NAME}=|--[a-z-]{{0,30}}{_NAME} (?!-)){_NO_PLACEHOLDER}"
        rf"(?![=\"'\\]|[a-z_.]{{1,80}}[(\[]|(?:none|null|true|false|[a-z_.]{{0,40}}{_NAME})(?![^\s,)]))"
        r"""[^\s&,)"'`]{4,}""",
        rf"\1{MASK}",
    ),
    # `password: hunter2`; but not `password: str` or `unexpected token: identifier`
    (
        _NAME_SIGN,
        rf"""(?i)({_NAME}(?:: | = )|authorization["']?: ["']?token )"""
        r"""(?=[a-z_+/-]{0,200}\d)[\w+/=!@#%^~-]{6,}(?![^\s,;"'])""",
        rf"\1{MASK}",
    ),
]

_SECRET_VARIABLE = re.compile(
    r"(?i)(?:passw(?:or)?d|passphrase|secret|token|credentials?|apikey|_(?:key|pass|pwd|pat|dsn|auth))"
    r"(?:_(?:\d+|base|base64|b64|json|value))?$|\b(?:secret|token|password)_"
)
_URL_PASSWORD = re.compile(r"://[^\s:/]*:([^\s$]\S*)@")
_QUOTE_IN_QUOTES = "'\"'\"'"  # as shlex.join writes an apostrophe
_SHORTEST_VALUE = 6
# Defaults of local services, which are no secret and are words that a log needs
_ORDINARY = {"postgres", "password", "secret", "example", "testing", "changeme", "default", "disabled"}


def scrub(text: str, environment: Mapping[str, str] | None = None) -> str:
    """`text` without tokens, passwords in URLs and commands, or the values of secret-looking variables.

    The variables are this process's, and also `environment` where a child was given more.
    """
    return _scrub(text, _secret_values(environment))


def scrub_all(value: Value, environment: Mapping[str, str] | None = None) -> Value:
    """A copy of a JSON value in which every text is scrubbed."""
    secrets = _secret_values(environment)

    def copy(part: Any) -> Any:
        if isinstance(part, str):
            return _scrub(part, secrets)
        if isinstance(part, dict):
            return {name: copy(item) for name, item in part.items()}
        if isinstance(part, (list, tuple)):
            return [copy(item) for item in part]
        return part

    scrubbed: Value = copy(value)
    return scrubbed


def has_token(text: str) -> bool:
    """Whether it has a service's access token. A JSON web token, or a name that begins `sk-`, is too often harmless."""
    found = (match[0] for match in re.finditer(_TOKENS, text))
    return any(_looks_random(token) and not token.startswith("eyJ") for token in found)


def _looks_random(token: str) -> bool:
    return bool(re.search(r"\d", token) and re.search("[A-Z]", token)) and "EXAMPLE" not in token


def without_shapes(text: str, shapes: list[Shape]) -> str:
    """A pattern is compiled only when its sign is first seen, since most texts need none."""
    lower = text.lower()
    for sign, pattern, replacement in shapes:
        if re.search(sign, lower):
            text = re.sub(pattern, replacement, text)
    return text


def _scrub(text: str, secrets: list[str]) -> str:
    if _QUOTE_IN_QUOTES in text:  # it would hide where a quoted secret begins
        plain = text.replace(_QUOTE_IN_QUOTES, "'")
        scrubbed = _scrub_as_written(plain, secrets)
        if scrubbed != plain:
            return scrubbed
    return _scrub_as_written(text, secrets)


def _scrub_as_written(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return without_shapes(text, SURE_SHAPES + _NAMED_SHAPES)


def _secret_values(environment: Mapping[str, str] | None) -> list[str]:
    """The longest first, so that a value which holds another goes whole."""
    values: set[str] = set()
    for name, value in [*os.environ.items(), *(environment or {}).items()]:
        if _SECRET_VARIABLE.search(name) and not _is_path(value):
            values.add(value.strip())
            if "\n" in value:  # a key that is printed with `\\n`, indented or in part
                values.update(re.findall(r"[\w+/=-]{16,}", value))
        if "://" in value:
            values.update(_URL_PASSWORD.findall(value))
    telling = [value for value in values if len(value) >= _SHORTEST_VALUE and value.lower() not in _ORDINARY]
    return sorted((value for value in telling if value not in MASK), key=len, reverse=True)


def _is_path(value: str) -> bool:
    """As in SSH_KEY=/home/me/.ssh/id, which says where a secret is."""
    return value.startswith("/") and os.path.exists(value)
