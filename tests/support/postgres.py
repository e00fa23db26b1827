"""A private PostgreSQL server on loopback."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from board_mcp.store.libpq import PgConnection, PostgresError, parse_conninfo

PASSWORD = "sesame-7Qx"
# PostgreSQL refuses to run as root.
_AS_USER = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}


def find_programs():
    """The folder that holds initdb and postgres, or None."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, durable=False):
        self.programs = find_programs()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        self.port = free_port()
        self._durable = durable
        self._numbers = count(1)
        (self.folder / "password").write_text(PASSWORD)
        if _AS_USER:
            shutil.chown(self.folder, "nobody")
        options = "-D data -U admin --pwfile password -A password -E UTF8 --locale C --no-sync"
        command = [self.programs / "initdb", *options.split()]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **_AS_USER)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://admin:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, url=None):
        return closing(PgConnection(parse_conninfo(url or self.url())))

    def new_database(self):
        name = f"test{next(self._numbers)}"
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        settings = [
            f"--port={self.port}",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            f"--fsync={'on' if self._durable else 'off'}",
        ]
        with open(self.folder / "log", "a") as log:
            command = [self.programs / "postgres", "-D", "data", *settings]
            self._process = subprocess.Popen(command, cwd=self.folder, stderr=log, **_AS_USER)
        while True:
            try:
                with self.connect():
                    return
            except PostgresError:
                assert self._process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.03)

    def stop(self, how=signal.SIGINT):
        self._process.send_signal(how)
        self._process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)
