"""Recognising a repository again, and telling which project it is a clone of.

Nothing is written into a repository, and its history proves nothing, since projects made from one
template share theirs. So a clone is known by its inode and by the time of a file that `git init` writes
once; and clones are one project when they have the same origin.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.files import JsonFile, random_id, signature
from board_mcp.workspace.checkout.worktrees import Checkout, is_too_broad, read_bytes

_REMOTE = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:]+):(?!//))(.*)", re.IGNORECASE
)


class Clone(NamedTuple):
    id: str
    project: str
    name: str


def identify(checkout: Checkout, file: JsonFile, *, remember: bool) -> Clone:
    """`remember` is for writes: a read leaves no trace, so its answer for a new clone is provisional."""
    seen = _observe(checkout)
    records = file.read().get("clones", {})
    clone_id, record = _recognise(file.read(), checkout, seen)
    if remember and records.get(clone_id) != record:
        with file.edit() as content:
            content.setdefault("machine", random_id())
            clone_id, record = _recognise(content, checkout, seen)
            content.setdefault("clones", {})[clone_id] = record
            if record["project"] in content.get("awaited", {}).values():
                content["awaited"] = {
                    name: project
                    for name, project in content["awaited"].items()
                    if project != record["project"]
                }
    return Clone(clone_id, record["project"], record["name"])


def _recognise(content: Json, checkout: Checkout, seen: Json) -> tuple[str, Json]:
    """After a restore, a board whose clone is gone or unknown awaits the next new clone of its name."""
    records, awaited = content.get("clones", {}), content.get("awaited", {})
    clone_id, record = _settle(records, checkout, seen)
    if clone_id not in records and seen["name"] in awaited:
        known = {*awaited.values(), *(other["project"] for other in records.values())}
        if record["project"] not in known:
            record = {**record, "project": awaited[seen["name"]]}
    return clone_id, record


def _observe(checkout: Checkout) -> Json:
    path = checkout.common_dir or checkout.root
    seen = {"path": path, "name": checkout.project_name()}
    return {**seen, **_marks(path), "origin": origin_of(path)} if checkout.common_dir else seen


def _marks(common_dir: str) -> Json:
    status = os.stat(common_dir)
    written_once = signature(os.path.join(common_dir, "description"))
    birth = written_once[1] if written_once else os.stat(os.path.join(common_dir, "objects")).st_ino
    return {"device": status.st_dev, "inode": status.st_ino, "birth": birth}


def _settle(records: Mapping[str, Json], checkout: Checkout, seen: Json) -> tuple[str, Json]:
    if checkout.common_dir is None:
        return _settle_folder(records, seen)
    for clone_id, record in records.items():
        became_repository = "birth" not in record and record["path"] == checkout.root
        if became_repository or _is_same_clone(record, seen):
            stays = record.get("origin") == seen["origin"] or not _has_parted(
                records, clone_id, seen["origin"]
            )
            return clone_id, {
                **seen,
                "project": record["project"] if stays else _project_of(records, seen["origin"]),
            }
    return random_id(12), {**seen, "project": _project_of(records, seen["origin"])}


def _settle_folder(records: Mapping[str, Json], seen: Json) -> tuple[str, Json]:
    """A plain folder belongs to the nearest known one at or above it."""
    above = [
        (clone_id, record)
        for clone_id, record in records.items()
        if "birth" not in record
        and (
            record["path"] == seen["path"]
            or (seen["path"].startswith(record["path"] + "/") and not is_too_broad(record["path"]))
        )
    ]
    return max(
        above,
        key=lambda pair: len(pair[1]["path"]),
        default=(random_id(12), {**seen, "project": random_id()}),
    )


def _is_same_clone(record: Json, seen: Json) -> bool:
    if record.get("birth") != seen["birth"]:
        return False
    if record["inode"] == seen["inode"] or record["path"] == seen["path"]:
        return True
    # `cp -a` keeps the time too; a move to another disk differs in that the original is gone.
    return not _exists(record) and (record["device"] != seen["device"] or record["name"] == seen["name"])


def _exists(record: Json) -> bool:
    return os.path.isdir(record["path"] + "/objects") and _marks(record["path"])["birth"] == record.get(
        "birth"
    )


def _has_parted(records: Mapping[str, Json], clone_id: str, origin: str) -> bool:
    """A clone whose origin changed keeps the project, unless an older clone of it goes another way."""
    older = list(records.values())[: list(records).index(clone_id)]
    project = records[clone_id]["project"]
    return any(
        other["project"] == project and _exists(other) and origin_of(other["path"]) != origin
        for other in older
    )


def _project_of(records: Mapping[str, Json], origin: str) -> str:
    if not origin:
        return random_id()
    for record in records.values():
        if (origin_of(record["path"]) if _exists(record) else record.get("origin")) == origin:
            return str(record["project"])
    import hashlib  # only a new clone needs it, and every call imports this module

    # Derived from the origin, so that a store taken to another machine finds its repositories there.
    project = hashlib.sha256(origin.encode()).hexdigest()[:16]
    return random_id() if any(record["project"] == project for record in records.values()) else project


def origin_of(common_dir: str) -> str:
    return _origin_in(common_dir, signature(os.path.join(common_dir, "config")))


@lru_cache(maxsize=256)
def _origin_in(common_dir: str, config_signature: object) -> str:
    if b'"origin"' not in read_bytes(common_dir, "config"):
        return ""
    from board_mcp.workspace.checkout.git import ask_git, text_of  # subprocess is slow to import

    url = ask_git("/", "config", "--file", os.path.join(common_dir, "config"), "--get", "remote.origin.url")
    return normal_origin(text_of(url or b"").strip(), os.path.dirname(common_dir))


def normal_origin(url: str, folder: str) -> str:
    """One spelling for all ways to reach a remote, without the credentials that a URL may hold."""
    if remote := _REMOTE.fullmatch(url):
        url = f"{remote[1] or remote[2]}/{remote[3].strip('/')}".lower()
    elif url:
        url = os.path.realpath(os.path.join(folder, url.removeprefix("file://")))
    return url.removesuffix(".git").rstrip("/")
