"""Removes whatever may be a secret, by the name beside it or by its shape. `scrubbing.py` removes less."""

from __future__ import annotations

import re
from functools import lru_cache

from board_mcp.toolkit.system.scrubbing import MASK, SURE_SHAPES, without_shapes

_SECRET_NAME = (
    r"passw(?:or)?d|passphrase|senha|secret|token|credential|authorization|cookie|csrf|xsrf|signature|bearer"
    r"|(?:api|access|private|signing|encryption|license|auth|account|app|master)[-_ ]?key|sess(?:ion)?[-_]?(?:id|key)"
    r"|credit[-_ ]?card|card[-_ ]?n(?:umber|o)|connection[-_]?string"
    r"|(?<![a-z])(?:pass|pwd?|auth|session|sid|sig|jwt|otp|pin|cvv|cvc|ssn|dsn)(?![a-z])"
)
_NAMED_SECRET = re.compile(_SECRET_NAME)
_QUOTED = r"""\\?"(?:\\[^"]|(?<![\\])\\"(?![,}\]])|[^"\\])*(?:\\?")?|'(?:\\.|[^'\\])*'?"""
_IS = r"""\\?["']?\]? {0,4}(?:=>|[:=]{1,3}|%3D) {0,4}(?:b(?=["']))?"""
_NAME_THEN = rf"(?i)((?:{_SECRET_NAME})[\w.-]{{0,40}}{_IS})"
_ASSIGNED = re.compile(rf"{_NAME_THEN}(?:{_QUOTED}|\[scrubbed]|(?:(?:bearer|basic|token|digest) )?[^\s&,)]+)")
_ASSIGNED_IN_CODE = re.compile(rf"{_NAME_THEN}(?:{_QUOTED})")  # `token = load()` gives nothing away
_SHAPES = [
    *SURE_SHAPES,
    ("bearer |basic ", r"(?i)\b(bearer |basic )(?=[a-z]{0,200}[._+/-])[\w.~+/=-]{8,}", rf"\1{MASK}"),
    ("cookie", r"(?i)(\bcookie: ).*", rf"\1{MASK}"),
    ("--[a-z]", rf"(--[a-z-]{{0,20}}(?:{_SECRET_NAME}) )[^\s-]\S*", rf"\1{MASK}"),
    ("[?&](?:key|code)=", r"(?i)([?&](?:key|code)=)[^\s&]+", rf"\1{MASK}"),
]
_CARD_NUMBER = re.compile(r"(?<![\w.-])[3-6]\d{3}(?:[ -]?\d){10,12}(?![\w-])")
_ANY_SIGN = re.compile("|".join([*(sign for sign, _, _ in _SHAPES), r"\d{4}"]))


def without_secrets(value: str, *, is_code: bool = False) -> str:
    lower = value.lower()
    if _ANY_SIGN.search(lower):
        value = _CARD_NUMBER.sub(_without_card, without_shapes(value, _SHAPES))
    if ("=" in value or ":" in value or "%3d" in lower) and _NAMED_SECRET.search(lower):
        value = (_ASSIGNED_IN_CODE if is_code else _ASSIGNED).sub(rf"\1{MASK}", value)
    return value


def _without_card(match: re.Match[str]) -> str:
    digits = [int(sign) for sign in reversed(match[0]) if sign.isdecimal()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return match[0] if luhn % 10 else MASK


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    return bool(_NAMED_SECRET.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))
