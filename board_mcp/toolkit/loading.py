"""Runs the package from its unpacked build, which is only a cache of the archive.

Python reads a source file only when its compiled form is out of date. Whatever is read is held to the
archive's checksum, and a file that is wrong or missing is taken from the archive again. So a damaged build
mends itself, and a sound one is never searched for damage.
"""

from __future__ import annotations

import fcntl
import os
import sys
import time
import zipimport
import zlib
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_UNPACKING_SECONDS = 3600  # a folder that has no origin for longer was abandoned


class Build:
    """The finder of the package's modules."""

    def __init__(self, zipped: zipimport.zipimporter, folder: str) -> None:
        self.archive = os.path.abspath(zipped.archive)
        # Python has read the archive's directory already; zipfile would take a third of start-up to do so again.
        self.members = zipimport._zip_directory_cache[zipped.archive]  # type: ignore[attr-defined]
        self.descriptor = os.open(self.archive, os.O_RDONLY)  # stays this build when an update swaps the file
        self.folder = self.root = folder
        self.lock: int | None = None
        try:
            if not os.path.isdir(folder) and not sys.dont_write_bytecode:
                self._unpack()
            self.lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(self.lock, fcntl.LOCK_SH)  # tells other processes that this build is in use
        except OSError:
            self.root = self.archive

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = "site-packages/" + name.replace(".", "/")
        for member in (f"{stem}.py", f"{stem}/__init__.py"):
            if member in self.members:
                loader = Loader(name, f"{self.root}/{member}")
                loader.build = self
                return spec_from_file_location(name, loader.path, loader=loader)
        return None

    def read(self, member: str) -> bytes:
        _, _, size, _, offset, _, _, checksum = self.members[member]
        path = f"{self.root}/{member}"
        try:
            with open(path, "rb") as file:
                content = file.read()
            if zlib.crc32(content) == checksum:
                return content
        except OSError:
            pass
        try:  # after a header of 30 bytes and the name
            content = zlib.decompress(os.pread(self.descriptor, size, offset + 30 + len(member)), -15)
        except zlib.error as error:
            raise OSError(f"{self.archive} is damaged, or was overwritten while it ran ({error})") from None
        if os.path.isdir(self.root) and not sys.dont_write_bytecode:
            _put_back(path, content)
        return content

    def prune(self) -> None:
        """Remove every build that no process uses and whose archive is gone or has been replaced."""
        builds, own = os.path.split(self.folder)
        if build_of(self.archive) == own != build_of(f"{self.folder}/origin"):
            self._note_origin()
        if self.lock is not None:
            fcntl.flock(self.lock, fcntl.LOCK_UN)
        for name in os.listdir(builds):
            if name[0] != "." and build_of(f"{builds}/{name}/origin") != name:
                _remove_if_unused(builds, name)

    def _unpack(self) -> None:
        import zipfile
        from pathlib import Path

        from _bootstrap import extract_site_packages

        os.makedirs(Path(self.folder).parents[1], 0o700, exist_ok=True)
        with open(self.descriptor, "rb", closefd=False) as file, zipfile.ZipFile(file) as bundle:
            try:
                extract_site_packages(bundle, Path(self.folder))
            except (zipfile.BadZipFile, zlib.error) as error:
                sys.exit(f"board-mcp: {self.archive} is damaged ({error}). Copy it again.")
        self._note_origin()

    def _note_origin(self) -> None:
        draft = f"{self.folder}/origin.{os.urandom(4).hex()}"
        os.symlink(self.archive, draft)
        os.replace(draft, f"{self.folder}/origin")


class Loader(SourceFileLoader):
    build: Build

    def get_data(self, path: str) -> bytes:
        member = path.removeprefix(self.build.root + "/")
        return self.build.read(member) if member in self.build.members else super().get_data(path)

    def get_code(self, fullname: str) -> CodeType | None:
        try:
            return super().get_code(fullname)
        except (EOFError, ValueError, TypeError):  # the compiled form is damaged
            _put_back(cache_from_source(self.path), b"")  # Python compiles an empty one anew
            return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _put_back(path: str, content: bytes) -> None:
    draft = f"{path}.{os.urandom(4).hex()}"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(draft, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        pass  # the archive serves again next time


def build_in(start_of_archive: bytes) -> str:
    """`VERSION-HASH`, from the archive's second line; empty for any other file."""
    line = start_of_archive[:200].partition(b"\n# board-mcp ")[2]
    return line.partition(b"\n")[0].decode("ascii", "replace")


def build_of(archive: str) -> str:
    try:
        with open(archive, "rb", buffering=0) as file:
            return build_in(file.read(200))
    except OSError:
        return ""


def _remove_if_unused(builds: str, name: str) -> None:
    folder = f"{builds}/{name}"
    if not os.path.isdir(folder) or not (
        os.path.islink(f"{folder}/origin") or time.time() - os.stat(folder).st_mtime > _UNPACKING_SECONDS
    ):
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        import shutil  # slow, and seldom reached

        shutil.rmtree(folder)
        os.unlink(f"{builds}/.{name}_lock")
    except OSError:
        pass  # in use, or another process was quicker
    finally:
        os.close(descriptor)


def start(zipped: zipimport.zipimporter, folder: str, is_damaged: bool) -> int:
    """`is_damaged` says that this very module had to come from the archive."""
    build = Build(zipped, folder)
    del sys.path[0]
    sys.meta_path.insert(0, build)
    if is_damaged:
        __import__("board_mcp.toolkit.loading")

    from board_mcp.entry import main

    try:
        return main(build.archive)
    finally:
        try:
            if not sys.dont_write_bytecode:
                build.prune()
        except OSError:
            pass
