"""Runs the package from its unpacked build, which is only a cache of the archive.

Python reads a source file only when its compiled form is out of date. Whatever is read is held to the
archive's checksum, and a file that is wrong or missing is taken from the archive again. So a damaged build
mends itself, and a sound one is never searched for damage.
"""

from __future__ import annotations

import fcntl
import io
import json
import os
import sys
import time
import zlib
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from zipfile import ZipFile
    from zipimport import zipimporter

# The package is one member of the archive: that compresses far better, and Python reads the list of all
# members at every start.
PACKED = "site-packages/board_mcp.zip"
_UNPACKING_SECONDS = 3600  # a folder that has no origin for longer was abandoned


class Build:
    """The finder of the package's modules. Without a `folder`, it reads all of them from the archive."""

    def __init__(self, zipped: zipimporter, folder: str | None) -> None:
        self.archive = os.path.abspath(zipped.archive)
        self.checksums: dict[str, int] = json.loads(zipped.get_data("checksums.json"))
        self.folder, self.root = folder, f"{self.archive}/{PACKED}"
        # Stays this build when an update swaps the file.
        self._descriptor = os.open(self.archive, os.O_RDONLY)
        self._packed: ZipFile | None = None
        self._lock: int | None = None
        if folder:
            try:
                if not os.path.isdir(folder) and not sys.dont_write_bytecode:
                    self._unpack(folder)
                self._lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                fcntl.flock(self._lock, fcntl.LOCK_SH)  # tells other processes that this build is in use
                self.root = f"{folder}/site-packages"
            except OSError:
                pass
        sys.meta_path.insert(0, self)

    def __enter__(self) -> Build:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, OSError):
            sys.exit(f"board-mcp: {error}")
        try:
            if self.folder and not sys.dont_write_bytecode:
                self._prune(self.folder)
        except OSError:
            pass  # the next process to end tries again

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for member in (f"{stem}.py", f"{stem}/__init__.py"):
            if member in self.checksums:
                loader = Loader(name, f"{self.root}/{member}")
                loader.build = self
                return spec_from_file_location(name, loader.path, loader=loader)
        return None

    def read(self, member: str) -> bytes:
        path = f"{self.root}/{member}"
        try:
            with open(path, "rb") as file:
                content = file.read()
            if zlib.crc32(content) == self.checksums[member]:
                return content
        except OSError:
            pass
        content = self._package().read(member)
        if self.folder and os.path.isdir(self.folder) and not sys.dont_write_bytecode:
            _put_back(path, content)
        return content

    def _prune(self, folder: str) -> None:
        """Remove every build that no process uses and whose archive is gone or has been replaced."""
        builds, own = os.path.split(folder)
        if build_of(self.archive) == own != build_of(f"{folder}/origin"):
            self._note_origin(folder)
        if self._lock is not None:
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        for name in os.listdir(builds):
            if name[0] != "." and build_of(f"{builds}/{name}/origin") != name:
                _remove_if_unused(builds, name)

    def _archive(self) -> ZipFile:
        from zipfile import ZipFile  # a third of a start's time, which a sound build does not spend

        return ZipFile(io.BytesIO(os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)))

    def _package(self) -> ZipFile:
        import zipfile

        try:
            package = self._packed or zipfile.ZipFile(io.BytesIO(self._archive().read(PACKED)))
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise OSError(f"{self.archive} is damaged ({error}). Copy it again.") from None
        if not self._packed and {file.filename: file.CRC for file in package.filelist} != self.checksums:
            raise OSError(f"{self.archive} was overwritten while it ran. Start it again.")
        self._packed = package
        return package

    def _unpack(self, folder: str) -> None:
        from contextlib import suppress
        from pathlib import Path

        from _bootstrap import extract_site_packages

        os.makedirs(Path(folder).parents[1], 0o700, exist_ok=True)
        package = self._package()
        extract_site_packages(self._archive(), Path(folder))
        self._note_origin(folder)
        with suppress(FileNotFoundError, FileExistsError):  # another first start is at it too
            os.unlink(f"{folder}/{PACKED}")
            package.extractall(f"{folder}/site-packages")

    def _note_origin(self, folder: str) -> None:
        draft = f"{folder}/origin.{os.urandom(4).hex()}"
        os.symlink(self.archive, draft)
        os.replace(draft, f"{folder}/origin")


class Loader(SourceFileLoader):
    build: Build

    def get_data(self, path: str) -> bytes:
        member = path.removeprefix(self.build.root + "/")
        return self.build.read(member) if member in self.build.checksums else super().get_data(path)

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
