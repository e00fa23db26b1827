"""What a folder's file system can be trusted with: whether its locks work, and whether other machines share it.

It is found out once in each process and never stored, since the same folder may be mounted otherwise tomorrow.
"""

from __future__ import annotations

import errno
import fcntl
import os
import struct
import sys
from contextlib import ExitStack, suppress
from typing import NamedTuple

from board_mcp.toolkit.errors import Refusal

_NETWORK_KINDS = (
    *(
        "nfs",
        "cifs",
        "smb",
        "afp",
        "afs",
        "webdav",
        "davfs",
        "9p",
        "ceph",
        "glusterfs",
        "lustre",
        "gpfs",
        "beegfs",
    ),
    *("ocfs2", "gfs2", "vboxsf", "virtiofs", "sshfs", "rclone", "s3fs", "gcsfuse", "juicefs"),
)
# With these, a lock holds on this machine alone.
_LOCAL_LOCK_OPTIONS = {
    "nolock",
    "nolocks",
    "locallocks",
    "nobrl",
    "local_lock=all",
    "local_lock=posix",
    "local_lock=flock",
}


class Mount(NamedTuple):
    point: str
    kind: str
    options: list[str]


class Disk(NamedTuple):
    network: str  # the kind of network file system; empty for a local one
    lock_fault: str  # empty where locks work


_known: dict[str, Disk] = {}


def disk_of(folder: str) -> Disk:
    """For a folder that does not exist yet, its nearest parent answers."""
    if folder not in _known:
        nearest = os.path.realpath(folder)
        while not os.path.isdir(nearest):
            nearest = os.path.dirname(nearest)
        _known[folder] = _examine(nearest)
    return _known[folder]


def require_locks(folder: str) -> None:
    if fault := disk_of(folder).lock_fault:
        raise Refusal(
            "LOCKS_UNAVAILABLE",
            f"File locks do not work in {folder} ({fault}), so processes would overwrite each other's changes."
            " Nothing was written. Move that folder to a local disk and name it in BOARD_MCP_HOME or --home.",
        )


def _examine(folder: str) -> Disk:
    mounts = [mount for mount in _mounts(folder) if f"{folder}/".startswith(mount.point.rstrip("/") + "/")]
    # A later one hides an earlier
    mount = max(reversed(mounts), key=lambda mount: len(mount.point), default=None)
    if mount is None or not mount.kind.removeprefix("fuse.").startswith(_NETWORK_KINDS):
        return Disk("", _try_locks(folder))
    if options := _LOCAL_LOCK_OPTIONS.intersection(mount.options):
        return Disk(mount.kind, f"{mount.kind} is mounted with {min(options)}")
    return Disk(mount.kind, _try_locks(folder))


def _mounts(folder: str) -> list[Mount]:
    """None where the folder's device already shows that it is local."""
    device = os.stat(folder).st_dev
    with suppress(OSError):
        if sys.platform != "darwin":
            if os.major(device):  # a block device
                return []
            with open("/proc/self/mounts", errors="surrogateescape") as table:
                return parse_linux_mounts(table.read())
        if device != os.stat("/Users").st_dev:
            with os.popen("/sbin/mount") as table:
                return parse_macos_mounts(table.read())
    return []


def parse_linux_mounts(table: str) -> list[Mount]:
    rows = (line.split(" ") for line in table.splitlines())
    return [Mount(row[1].replace("\\040", " "), row[2], row[3].split(",")) for row in rows]


def parse_macos_mounts(table: str) -> list[Mount]:
    """Lines such as `host:/home on /Volumes/home (nfs, nodev)`."""
    mounts = []
    for line in table.splitlines():
        point, _, facts = line.partition(" on ")[2].rpartition(" (")
        kind, *options = facts.rstrip(")").split(", ")
        mounts.append(Mount(point, kind, options))
    return mounts


def _try_locks(folder: str) -> str:
    """Locks a scratch file through one descriptor, which must keep a second descriptor out."""
    path = os.path.join(folder, f".locks-{os.urandom(6).hex()}")
    with ExitStack() as stack:
        try:
            first = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError:
            return ""  # nothing can be written here, and the write will say why
        stack.callback(os.unlink, path)
        stack.callback(os.close, first)
        second = os.open(path, os.O_RDWR)
        stack.callback(os.close, second)
        try:
            fcntl.flock(first, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(BlockingIOError):
                fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return "two holders got the same lock"
            fcntl.flock(first, fcntl.LOCK_UN)
            fcntl.lockf(first, fcntl.LOCK_EX | fcntl.LOCK_NB)  # SQLite's kind
        except OSError as error:
            return error.strerror or str(error)
        return "" if _sees_record_lock(second) else "a lock that was taken cannot be seen"


def _sees_record_lock(descriptor: int) -> bool:
    """Only Linux lets a process ask about its own record locks. True where it cannot be told."""
    command = getattr(fcntl, "F_OFD_GETLK", None) if sys.platform == "linux" else None
    if command is None:
        return True
    try:
        found = fcntl.fcntl(descriptor, command, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
    except OSError as error:
        return error.errno == errno.EINVAL
    return bool(struct.unpack_from("h", found)[0] != fcntl.F_UNLCK)
