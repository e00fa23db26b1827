"""A private sshd on loopback, and an `ssh` that reads a private configuration."""

import getpass
import os
import shutil
import socket
import subprocess
import time

from tests.support.needs import require
from tests.support.postgres import free_port


def make_key(path):
    path.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


class Sshd:
    def __init__(self, folder):
        self.program = require(shutil.which("sshd", path="/usr/sbin:/usr/local/sbin"), "sshd")
        self.folder, self.port = folder, free_port()
        self.home, self.programs, self.client_folder = folder / "home", folder / "programs", folder / "client"
        for made in (self.home, self.programs, self.client_folder):
            made.mkdir(parents=True)
        self.key, self.host_key = make_key(folder / "key"), make_key(folder / "host")
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.host_key,
            "AuthorizedKeysFile": f"{self.key}.pub",
            "SetEnv": f"HOME={self.home} PATH={self.programs}:/usr/bin:/bin",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "no",
            "PermitUserRC": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "KexAlgorithms": "curve25519-sha256",
            "PermitOpen": f"127.0.0.1:{self.port}",
        }
        (folder / "sshd_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        # ssh finds ~/.ssh by the password file, not by HOME.
        self.configure("")
        _script(self.client_folder / "ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"')
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.start()

    def configure(self, text):
        private = f"UserKnownHostsFile {self.folder}/users_hosts\nIdentityAgent none\nIdentityFile none"
        (self.folder / "ssh_config").write_text(f"{text}\nHost *\n{private}\n")

    def stand_in(self, name, script='printf "<%s>" "$@"'):
        """A program on the host's PATH, by default one that shows its arguments."""
        _script(self.programs / name, script)

    def target(self, **fields):
        address = {
            "host": "127.0.0.1",
            "port": self.port,
            "user": getpass.getuser(),
            "keyPath": str(self.key),
        }
        return {"name": "web", **address, **fields}

    def public_key(self):
        return self.host_key.with_suffix(".pub").read_text()

    def start(self):
        with open(self.folder / "log", "a") as log:
            command = [self.program, "-D", "-e", "-f", self.folder / "sshd_config"]
            self._process = subprocess.Popen(command, stderr=log)
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            assert self._process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.01)

    def change_key(self):
        self.close()
        make_key(self.host_key)
        self.start()

    def close(self):
        self._process.terminate()
        self._process.wait()


def _script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
