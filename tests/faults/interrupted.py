"""`interrupted.py FAULT POINT ARCHIVE …` runs the archive, and strikes at that one of its acts on the outside.

A run that ends before the point says how many there were, in the last line of its standard error.
"""

import atexit
import errno
import os
import runpy
import signal
import sqlite3
import sys
import threading

WRITES = {
    "execute",
    "executemany",
    "backup",
    "write",
    "writelines",
    "fsync",
    "mkdir",
    "rename",
    "replace",
    "link",
}
OTHER_ACTS = {"fork_exec", "posix_spawn", "posix_spawnp", "waitpid", "unlink", "flock", "close"}

fault, point = sys.argv[1], int(sys.argv[2])
acts = 0


def is_act(function, frame):
    owner = getattr(function, "__self__", None)
    if (
        isinstance(owner, (str, bytes))
        or owner in (sys.stdout, sys.stderr)
        or "importlib" in frame.f_code.co_filename
    ):
        return False
    if function.__name__ == "execute" and frame.f_locals.get("sql", "").lstrip().startswith(
        ("SELECT", "WITH")
    ):
        return False
    return function.__name__ in WRITES or fault == "kill"


def watch(frame, event, function):
    global acts
    if event == "c_call" and function.__name__ in WRITES | OTHER_ACTS and is_act(function, frame):
        acts += 1
        if acts == point:
            strike(function)


def strike(function):
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if isinstance(function.__self__, (sqlite3.Connection, sqlite3.Cursor)):
        raise sqlite3.OperationalError("database or disk is full")
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


atexit.register(lambda: acts < point and print(f"\n{acts}", file=sys.stderr))
del sys.argv[:3]
sys.setprofile(watch)
threading.setprofile(watch)
runpy.run_path(sys.argv[0], run_name="__main__")
