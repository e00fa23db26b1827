"""Runs one command on a host: with keys only, with capped output, and so that it can be stopped."""

from __future__ import annotations

import os
import re
import selectors
import shlex
import time
from contextlib import suppress

from board_mcp.connectors.contexts import person_command
from board_mcp.connectors.ssh.hostkeys import MISMATCH, pin_option
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import open_private
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.processes import Child

KNOWN_HOSTS = "known_hosts"
_CONNECTING_SECONDS, _STOPPING_SECONDS = 20, 3
_MOST_PREAMBLE = 4000
_OPTIONS = (
    *("BatchMode=yes", "PreferredAuthentications=publickey", "ConnectTimeout=10", "ServerAliveInterval=15"),
    *(
        "RequestTTY=no",
        "RemoteCommand=none",
        "ClearAllForwardings=yes",
        "UpdateHostKeys=no",
        "LogLevel=ERROR",
    ),
    # Each of these would let a connection skip the check of the host's key.
    *("ControlPath=none", "NoHostAuthenticationForLocalhost=no", "VerifyHostKeyDNS=no"),
)
_STARTED, _STOPPED = b"board-mcp-started\n", "board-mcp-stopped\n"
# The command comes as a line on stdin, so the login shell's quoting never meets it, and no local process list shows it.
# When stdin ends, by a time-out, a cancel or a lost connection, a watcher ends the command's process group.
_REMOTE = (
    "IFS= read -r line || exit 255; exec 3<&0; echo board-mcp-started >&2;"
    ' (read x <&3; trap "" TERM PIPE; kill -TERM 0; sleep 1; echo board-mcp-stopped >&2; kill -KILL 0) >/dev/null &'
    ' watcher=$!; {shell} -c "$(printf %b "$line")" </dev/null 3<&-; code=$?; kill $watcher; exit $code'
)
# A sign in what ssh says, the code, the message, and the command by which a person settles it
_FAILURES = (
    (MISMATCH, "HOST_KEY_MISMATCH", "did not show its pinned key", "trust-host"),
    ("IDENTIFICATION HAS CHANGED", "HOST_KEY_CHANGED", "showed another key than before", "trust-host"),
    (
        "Host key verification failed",
        "HOST_KEY_UNKNOWN",
        "or its jump host is unknown; connect once with ssh",
        "",
    ),
    ("Permission denied", "SSH_AUTH_FAILED", "accepted no key. Set keyPath, or add the key to ssh-agent", ""),
    ("", "UNREACHABLE", "cannot be reached", ""),
)


class Capped:
    """The beginning and the end of a stream."""

    def __init__(self, head: int, tail: int) -> None:
        self._head_size, self._tail_size = head, tail
        self._head = self._tail = b""
        self._size = 0

    def add(self, chunk: bytes) -> None:
        room = self._head_size - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-self._tail_size :]
        self._size += len(chunk)

    def text(self) -> str:
        """It fits also as JSON, where a character may take six bytes."""
        head, tail = self._head, self._tail
        while len(to_bytes((head + tail).decode(errors="replace"))) > self._head_size + self._tail_size + 2:
            head, tail = head[: len(head) * 9 // 10], tail[len(tail) // 10 + 1 :]
        if self._size > len(head) + len(tail):
            tail = tail[tail.find(b"\n", 0, len(tail) // 2) + 1 :]  # half a line may be half a secret
            head += f"\n[… {self._size - len(head) - len(tail):,} bytes cut …]\n".encode()
        return (head + tail).decode(errors="replace")


class _Session(Child):
    def __init__(self, words: list[str], seconds: float, output: Capped, errors: Capped) -> None:
        environment = {**os.environ, "SSH_ASKPASS_REQUIRE": "never"}  # BatchMode does not reach a jump host
        super().__init__(words, env=environment, feed=b"", seconds=seconds + 2 * _CONNECTING_SECONDS)
        self._allowed, self._deadline = seconds, time.monotonic() + _CONNECTING_SECONDS
        self.output, self.errors = output, errors
        self.preamble = b""  # what ssh and the host said before the command began
        self.has_started = self.ran_out = False

    def follow(self, line: bytes) -> int | None:
        """The exit status, or None if ssh had to be killed."""
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), line)
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, self.output.add)
            selector.register(process.stderr, selectors.EVENT_READ, self._add_errors)
            while selector.get_map() and not self._timed_out:
                if time.monotonic() >= self._deadline:
                    if self.ran_out or not self.has_started:
                        self._time_out()
                    self.ran_out, self._deadline = True, time.monotonic() + _STOPPING_SECONDS
                    process.stdin.close()
                ready = selector.select(0.1)
                if not ready and process.poll() is not None:
                    break  # a proxy command may still hold the pipes
                for key, _ in ready:
                    if chunk := os.read(key.fd, 65536):
                        key.data(chunk)
                    else:
                        selector.unregister(key.fileobj)
        status = process.wait()
        self._call.stop_if_cancelled()
        return None if self._timed_out else status

    def _add_errors(self, chunk: bytes) -> None:
        if not self.has_started:
            before, started, chunk = (self.preamble + chunk).partition(_STARTED)
            self.preamble, self.has_started = before[-_MOST_PREAMBLE:], bool(started)
            self._deadline = time.monotonic() + self._allowed if started else self._deadline
        self.errors.add(chunk)


def _destination(host: Json) -> list[str]:
    words = ["-l", host["user"]] if host.get("user") else []
    words += ["-p", str(host["port"])] if host.get("port") else []
    words += (
        ["-o", "IdentitiesOnly=yes", "-i", os.path.expanduser(host["keyPath"])] if host.get("keyPath") else []
    )
    return [*words, "--", host["host"]]


def _configuration(host: Json) -> dict[str, str]:
    """What the user's own configuration makes of this host."""
    with Child(["ssh", "-G", *_destination(host)]) as child:
        lines = os.fsdecode(child.finish().output).splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def _command(home: str, host: Json, shell: str) -> list[str]:
    configured, ours = _configuration(host), os.path.join(home, KNOWN_HOSTS)
    os.close(open_private(ours))
    quoted = '"' + re.sub(r'(["\\])', r"\\\1", ours).replace("%", "%%") + '"'
    users = configured.get("userknownhostsfile", "none")
    is_strict = configured.get("stricthostkeychecking") == "true"
    options = [
        *_OPTIONS,
        f"StrictHostKeyChecking={'yes' if is_strict else 'accept-new'}",
        f"UserKnownHostsFile={quoted} {'' if users == 'none' else users}",  # a new key goes into the first
        *([pin_option(host["pinnedHostKey"])] if host["pinnedHostKey"] else []),
    ]
    remote = f"sh -c {shlex.quote(_REMOTE.format(shell=shell))}"
    return ["ssh", *(word for option in options for word in ("-o", option)), *_destination(host), remote]


def run(home: str, host: Json, command: str, seconds: float, output: Capped, shell: str = "sh") -> Json:
    line = command.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"
    session = _Session(_command(home, host, shell), seconds, output, Capped(800, 1600))
    with session:
        status = session.follow(line)
    if not session.has_started:
        raise _failure(host, session.preamble.decode(errors="replace"))
    errors = session.errors.text()
    shown = {"stdout": output.text(), "stderr": errors.replace(_STOPPED, "")}
    if session.ran_out:
        # The channel closes only when nothing holds the command's output any more.
        stopped = _STOPPED in errors and status is not None
        outcome = "was stopped" if stopped else "could not be stopped for certain, and may still be running"
        raise Refusal(
            "TIMED_OUT", f"After {seconds:g} seconds the remote command {outcome}.", stopped=stopped, **shown
        )
    return {"exitCode": status, **shown}


def _failure(host: Json, said: str) -> Refusal:
    _, code, problem, verb = next(failure for failure in _FAILURES if failure[0] in said)
    lines = [line.strip() for line in said.splitlines() if line.strip() and not line.startswith("@")]
    details = [line for line in lines if "SHA256:" in line or "Offending" in line] if verb else lines[-3:]
    return Refusal(
        code,
        f"{host['name']} {problem}. Nothing was run.",
        ssh=" ".join(details).replace(MISMATCH, "It showed"),
        next=verb and person_command(verb, host["context"], host["name"]),
    )


def forget_key(home: str, host: Json) -> None:
    configured, ours = _configuration(host), os.path.join(home, KNOWN_HOSTS)
    name, port = configured.get("hostname", host["host"]), configured.get("port", "22")
    known_as = configured.get("hostkeyalias", f"[{name}]:{port}" if port != "22" else str(name))
    os.close(open_private(ours))
    with Child(["ssh-keygen", "-R", known_as, "-f", ours]) as child:
        child.finish()
