"""Brotli, which Python's SDK uses where it can, by the system's own decoder."""

from __future__ import annotations

import ctypes
from contextlib import suppress
from functools import cache

from board_mcp.board.monitor.reports import REFUSALS
from board_mcp.toolkit.errors import Refusal

LIBRARIES = (
    "libbrotlidec.so.1",
    "libbrotlidec.1.dylib",
    "/opt/homebrew/lib/libbrotlidec.1.dylib",
    "/usr/local/lib/libbrotlidec.1.dylib",
)
_FINISHED, _NEEDS_ROOM = 1, 3
_CHUNK = 65536


@cache
def _decoder() -> ctypes.CDLL | None:
    for name in LIBRARIES:
        with suppress(OSError):
            library = ctypes.CDLL(name)
            library.BrotliDecoderCreateInstance.restype = ctypes.c_void_p
            return library
    return None


def decompress(compressed: bytes, most: int) -> bytes:
    library = _decoder()
    if library is None:
        raise Refusal("UNSUPPORTED_ENCODING", REFUSALS["brotli"], reason="brotli")
    state = ctypes.c_void_p(library.BrotliDecoderCreateInstance(None, None, None))
    unread, source = ctypes.c_size_t(len(compressed)), ctypes.c_char_p(compressed)
    chunk, output, outcome = ctypes.create_string_buffer(_CHUNK), bytearray(), _NEEDS_ROOM
    try:
        while outcome == _NEEDS_ROOM and len(output) <= most:
            room, target = ctypes.c_size_t(_CHUNK), ctypes.c_void_p(ctypes.addressof(chunk))
            pointers = map(ctypes.byref, (unread, source, room, target))
            outcome = library.BrotliDecoderDecompressStream(state, *pointers, None)
            output += ctypes.string_at(chunk, _CHUNK - room.value)
    finally:
        library.BrotliDecoderDestroyInstance(state)
    if len(output) > most:
        raise Refusal("TOO_LARGE", f"A body may inflate to {most:,} bytes.")
    if outcome != _FINISHED:
        raise Refusal("INVALID_ENVELOPE", "The body is not valid brotli.")
    return bytes(output)
