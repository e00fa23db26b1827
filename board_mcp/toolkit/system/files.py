"""Private files that several processes share: locked, replaced atomically, and never repaired by guessing."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import BinaryIO

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.disks import require_locks
from board_mcp.toolkit.system.jsontext import parse

LOCK_WAIT_SECONDS = 30


def random_id(length: int = 16) -> str:
    return os.urandom(length // 2).hex()


def signature(path: str) -> tuple[int, ...] | None:
    """Changes whenever the file does; None if it is missing."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def real_path(path: str) -> str:
    """The one path of a file: without links and, on a disk that ignores case, spelled as the disk has it."""
    path = named = os.path.realpath(path)
    while named != "/" and os.path.basename(named) == os.path.basename(named).swapcase():
        named = os.path.dirname(named)
    folder, name = os.path.split(named)
    if not name or not _is_same_entry(named, os.path.join(folder, name.swapcase())):
        return path
    return _spelled(path, os.lstat(named).st_ino)


def _is_same_entry(first: str, second: str) -> bool:
    try:
        return os.path.samestat(os.lstat(second), os.lstat(first))
    except OSError:
        return False


@lru_cache(256)
def _spelled(path: str, inode: int) -> str:
    """`inode` keeps an answer from outliving its folder."""
    spelled = "/"
    for name in path.split("/")[1:]:
        typed = os.path.join(spelled, name)
        with suppress(OSError):
            present = os.listdir(spelled)
            if name not in present:
                name = next(
                    (one for one in present if _is_same_entry(typed, os.path.join(spelled, one))), name
                )
        spelled = os.path.join(spelled, name)
    return spelled


def open_private(path: str, flags: int = os.O_RDWR) -> int:
    """Open a file that only this user can read, making it and its folder if need be."""
    _make_private_folder(os.path.dirname(path))
    return os.open(path, flags | os.O_CREAT, 0o600)


def _make_private_folder(path: str) -> None:
    if not os.path.isdir(path):
        _make_private_folder(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


@contextmanager
def locked(path: str, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    """Hold the lock file at `path`. The kernel frees it if the process dies."""
    require_locks(os.path.dirname(path))
    descriptor = open_private(path)
    deadline = time.monotonic() + wait_seconds
    try:
        while not try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                raise Refusal("BUSY", f"Another process holds {path}. Try again when it has finished.")
            time.sleep(0.002)
        yield
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def replace_file(path: str, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Readers see the old content or the new, also after a crash."""
    draft = f"{path}.{random_id(8)}.tmp"
    try:
        with open(open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
            yield file
            file.flush()
            sync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    sync_folder(os.path.dirname(path))


def sync(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_folder(path: str) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        sync(folder)
    finally:
        os.close(folder)


class JsonFile:
    """A JSON object on disk. A change by one process is seen by the next read of any other."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._cached: tuple[object, Json] = (None, {})

    def read(self) -> Json:
        """The content, empty if the file is missing. Change it only through `edit`."""
        current = signature(self.path)
        if current != self._cached[0]:
            self._cached = (current, self._load())
        return self._cached[1]

    @contextmanager
    def edit(self) -> Iterator[Json]:
        with locked(self.path + ".lock"):
            content = self._load()
            before = json.dumps(content, indent=1)
            yield content
            after = json.dumps(content, indent=1)
            if after != before:
                replace_file(self.path, after.encode() + b"\n")

    def damaged(self, cause: str) -> Refusal:
        return Refusal("FILE_DAMAGED", f"{self.path} cannot be read: {cause}. Mend it or move it away.")

    def _load(self) -> Json:
        try:
            with open(self.path, encoding="utf-8-sig") as file:
                content = parse(file.read())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except ValueError as error:
            raise self.damaged(str(error)) from None
        if not isinstance(content, dict):
            raise self.damaged("it is not a JSON object")
        return content


def remove_older(parent: str, seconds: float) -> None:
    """Removes the folders in `parent` that have not changed for that long."""
    import shutil  # every call imports this module, and few remove anything

    with suppress(OSError), os.scandir(parent) as folders:
        for folder in folders:
            if folder.stat(follow_symlinks=False).st_mtime < time.time() - seconds:
                shutil.rmtree(folder.path, ignore_errors=True)
