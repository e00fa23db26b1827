"""Replacing this program's file. Until the one rename that does it, a failure changes nothing."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Effect, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.probe import handshake
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.files import locked, random_id, replace_file
from board_mcp.toolkit.system.jsontext import parse
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.install import releases
from board_mcp.workspace.install.releases import LatestRelease
from board_mcp.workspace.machine import Machine


class UpdateStatus(LatestRelease, total=False):
    version: str
    configured: bool
    updateAvailable: bool
    updated: bool
    previous: str
    message: str
    next: str


@tool(toolset="updates", effect=Effect.READ, open_world=True)
def check_update(machine: Machine) -> UpdateStatus:
    """Look for a newer board-mcp at the user's release source."""
    source = releases.source_of(machine)
    if not source:
        return {"version": manifest.version(), "configured": False, **_advice(_not_configured())}
    seen = releases.check(machine, source)
    answer = cast(
        UpdateStatus,
        {
            "version": manifest.version(),
            **seen,
            "updateAvailable": releases.is_newer(seen["latest"]),
        },
    )
    if answer["updateAvailable"]:
        answer.update(
            {"next": manifest.next_call("prepare_update")} if installation.archive else _advice(_no_file())
        )
    return answer


@tool(toolset="updates", effect=Effect.GUARDED, open_world=True)
def prepare_update(machine: Machine) -> UpdateStatus:
    """Verify and install the newer board-mcp. It runs from the next start.

    Running servers go on with their own version, and the old file is kept for `update --rollback`.
    """
    archive, source = own_file(), releases.source_of(machine)
    if not source:
        raise _not_configured()
    current_call().report_step("Fetching the release")
    release = releases.fetch(source)
    checksum = hashlib.sha256(release).hexdigest()
    # As sha256sum, shasum --tag or PowerShell write it; the last in UTF-16.
    published = re.findall(
        rb"\b[0-9a-f]{64}\b", releases.fetch(f"{source}.sha256").replace(b"\0", b"").lower()
    )
    if checksum.encode() not in published:
        raise Refusal(
            "CHECKSUM_MISMATCH", "The release does not match its .sha256 file. Nothing was changed."
        )
    version = releases.version_in(release)
    seen = releases.remember(machine, source, version)
    with _updating(machine):
        # Another process may have updated the file since this one started.
        installed = releases.version_in(archive.read_bytes())
        if not releases.is_newer(version, installed):
            return cast(UpdateStatus, {"version": installed, **seen, "updated": False})
        return _swap(machine, archive, release)


def roll_back(machine: Machine) -> UpdateStatus:
    archive = own_file()
    with _updating(machine):
        kept = _kept_copy(machine, archive, archive.read_bytes())
        if not kept.exists():
            raise Refusal("NO_PREVIOUS_VERSION", f"No earlier version of {archive} is kept.")
        return _swap(machine, archive, kept.read_bytes(), going_back=True)


def own_file() -> Path:
    if not installation.archive:
        raise _no_file()
    return Path(installation.archive).resolve()


def _no_file() -> Refusal:
    project = Path(installation.PACKAGE_FOLDER).parent
    if (project / ".git").exists():
        how, words = "runs from a clone; update it with git", ["git", "-C", str(project), "pull"]
    else:
        how = "was installed with pip; update it with pip"
        words = [sys.executable, "-m", "pip", "install", "--upgrade", _installed_from(project)]
    return Refusal("NOT_SELF_UPDATING", f"This board-mcp {how}.", next=shlex.join(words))


def _installed_from(site_packages: Path) -> str:
    """A bare name would fetch whatever an index has under it, so it is given only if that is where it came from."""
    for record in site_packages.glob("board_mcp-*.dist-info/direct_url.json"):
        origin = parse(record.read_text(encoding="utf-8"))
        if "archive_info" in origin:
            return "NEW_WHEEL_OR_ARCHIVE"
        return str(f"{origin['vcs_info']['vcs']}+{origin['url']}" if "vcs_info" in origin else origin["url"])
    return "board-mcp"


def _not_configured() -> Refusal:
    if not installation.archive:
        return _no_file()
    return Refusal(
        "UPDATES_NOT_CONFIGURED",
        "No release source is set, so nothing was contacted. The user can name an address or a folder.",
        next=installation.command_line("update", "--source", "ADDRESS_OR_FOLDER"),
    )


def _advice(refusal: Refusal) -> UpdateStatus:
    return {"message": refusal.message, "next": refusal.details["next"]}


@contextmanager
def _updating(machine: Machine) -> Iterator[None]:
    try:
        with locked(os.path.join(machine.settings.home, "previous", ".lock")):
            yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Refusal("UPDATE_FAILED", f"The file was not replaced: {error.strerror}{where}.") from None


def _kept_copy(machine: Machine, archive: Path, successor: bytes) -> Path:
    """Named after what replaced it, so the one rename also decides what a rollback finds."""
    place, content = (hashlib.sha256(part).hexdigest()[:16] for part in (bytes(archive), successor))
    return Path(machine.settings.home, "previous", place, f"{content}.pyz")


def _swap(machine: Machine, archive: Path, release: bytes, *, going_back: bool = False) -> UpdateStatus:
    version, old = releases.version_in(release), archive.read_bytes()
    staged = archive.with_name(f".{archive.name}.{random_id(8)}")
    home = ["--home", machine.settings.home]
    try:
        replace_file(str(staged), release)
        staged.chmod(archive.stat().st_mode)
        current_call().report_step(f"Trying {version}")
        started, _ = handshake([sys.executable, str(staged), *home])  # which also unpacks it
        if started != version:
            raise Refusal("RELEASE_INVALID", f"The file is marked {version}, but starts as {started}.")
        if going_back:
            _refuse_if_store_is_too_new([sys.executable, str(staged), *home])
        kept = _kept_copy(machine, archive, release)
        replace_file(str(kept), old)
        staged.replace(archive)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{version} was not installed. {refusal.message}") from None
    finally:
        staged.unlink(missing_ok=True)
    with suppress(Refusal, OSError):
        for older in set(kept.parent.iterdir()) - {kept}:
            older.unlink()
        # So that the unpacked build learns its file's new place, and is not pruned.
        handshake([sys.executable, str(archive), *home])
    return {
        "version": version,
        "previous": releases.version_in(old),
        "updated": True,
        "message": "Restart your clients to use it. Running servers go on as they are.",
    }


def _refuse_if_store_is_too_new(program: list[str]) -> None:
    with Child([*program, "--json", "call", "list_boards"], cwd="/") as older:
        if b'"STORE_TOO_NEW"' in older.finish().output:
            raise Refusal(
                "STORE_TOO_NEW",
                "It cannot read boards.db, which a newer version has migrated. To give up all changes since"
                " then, stop your clients and put the latest boards.db.format-N.backup in its place first.",
            )
