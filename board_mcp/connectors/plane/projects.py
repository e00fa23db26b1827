"""A project, and the translation between its names and Plane's ids."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from board_mcp.board.columns.roles import role_from_name
from board_mcp.board.names import MOST_CANDIDATES, choose, matching
from board_mcp.connectors.plane.client import Plane, connect
from board_mcp.connectors.plane.logins import find_login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import excerpt, fold
from board_mcp.workspace.machine import PLANE, Machine
from board_mcp.workspace.workspace import Workspace

ROLE_OF_GROUP = {
    "backlog": "backlog",
    "unstarted": "todo",
    "started": "doing",
    "completed": "done",
    "cancelled": "cancelled",
}
CLOSED_GROUPS = ("completed", "cancelled")
LOOKUP_AGE = 5 * clock.MINUTE
Result = TypeVar("Result")


def full_name(member: Json) -> str:
    return f"{member.get('first_name') or ''} {member.get('last_name') or ''}".strip()


def _dated(row: Json) -> tuple[str, ...]:
    return row["name"], row["id"], f"{row['name']} ({row.get('start_date') or row.get('created_at')})"


# Each thing's usual name comes first, and last a name that tells it from others with the same.
_NAMES: dict[str, Callable[[Json], Sequence[str]]] = {
    "project": lambda row: (row["identifier"], row["name"], row["id"], row["identifier"]),
    "state": lambda row: (row["name"], row["id"], row["name"]),
    "label": lambda row: (row["name"], row["id"], row["name"]),
    "member": lambda row: (
        *(row["display_name"], full_name(row), row.get("first_name", ""), row["id"]),
        row.get("email") or row["display_name"],
    ),
    "cycle": _dated,
    "module": _dated,
}


class Lookups:
    """For one call: what is not in the cache is looked for once more in Plane."""

    def __init__(self, plane: Plane, path: str, most_age: int) -> None:
        self.plane = plane
        self.path = path
        self.most_age = most_age
        self._began = clock.now()
        self._by_id: dict[str, dict[str, Json]] = {}
        self._shown: dict[str, str] = {}

    def all(self, kind: str, *, fresh: bool = False) -> list[Json]:
        if fresh or kind not in self._by_id:
            since = self._began if fresh else self._began - self.most_age
            rows = self.plane.cached_rows(f"{self.path}{kind}s/", since)
            rows.sort(key=lambda row: row.get("sequence", 0))
            self._by_id[kind] = {row["id"]: row for row in rows}
        return list(self._by_id[kind].values())

    def by_id(self, kind: str, wanted: str) -> Json | None:
        if kind not in self._by_id:
            self.all(kind)
        if wanted not in self._by_id[kind] and wanted not in self.plane.strangers:
            self.all(kind, fresh=True)
            self.plane.strangers.update({wanted} - set(self._by_id[kind]))
        return self._by_id[kind].get(wanted)

    def name(self, kind: str, wanted: str) -> str:
        """A name that `find` leads back from."""
        if wanted not in self._shown:
            row = self.by_id(kind, wanted)
            names = _NAMES[kind](row) if row else [f"(former {kind})"]
            is_shared = len(matching(names[0], self.all(kind), _NAMES[kind])) > 1
            self._shown[wanted] = names[-1 if is_shared else 0]
        return self._shown[wanted]

    def named(self, kind: str, wanted: str) -> list[Json]:
        return matching(wanted, self.all(kind), _NAMES[kind]) or matching(
            wanted, self.all(kind, fresh=True), _NAMES[kind]
        )

    def find(self, kind: str, wanted: str, field: str) -> Json:
        return self._only(kind, wanted, field, self.named(kind, wanted))

    def _only(self, kind: str, wanted: str, field: str, found: list[Json]) -> Json:
        if len(found) > 1:
            names = [self.name(kind, row["id"]) for row in found[:MOST_CANDIDATES]]
            message = f"{excerpt(wanted)} fits more than one {kind}. Give one of the candidates."
            raise Refusal(f"{kind.upper()}_AMBIGUOUS", message, field=field, candidates=names)
        return found[0] if found else choose(kind, field, wanted, self.all(kind), _NAMES[kind])


class PlaneProject(Lookups):
    def __init__(self, plane: Plane, row: Json, most_age: int) -> None:
        super().__init__(plane, f"{plane.root}projects/{row['id']}/", most_age)
        self.row = row
        self.id: str = row["id"]
        self.identifier: str = row["identifier"]

    def find(self, kind: str, wanted: str, field: str) -> Json:
        """Also `me`, the `current` cycle, and a state by its group or a common name for that."""
        word = fold(wanted)
        if kind == "member":
            return self.plane.me() if word == "me" else super().find(kind, wanted.lstrip("@"), field)
        if (kind, word) == ("cycle", "current"):
            current = self.plane.rows(f"{self.path}cycles/", cycle_view="current")
            if not current:
                raise Refusal("CYCLE_NOT_FOUND", f"{self.identifier} has no cycle under way.", field=field)
            return self._only(kind, wanted, field, current)
        found = self.named(kind, wanted)
        if kind == "state" and not found and len(word.split()) == 1:
            role = None if word in ROLE_OF_GROUP else role_from_name(word)
            found = [state for state in self.all(kind) if word == state["group"] or role == role_of(state)]
        return self._only(kind, wanted, field, found)

    def group(self, item: Json) -> str:
        state = self.by_id("state", item["state"]) if item.get("state") else None
        return str(state["group"]) if state else "backlog"

    def key(self, item: Json) -> str:
        return f"{self.identifier}-{item['sequence_id']}"


def role_of(state: Json) -> str:
    role = ROLE_OF_GROUP.get(state["group"], "backlog")
    return "review" if role == "doing" and role_from_name(state["name"]) == "review" else role


class Projects(Lookups):
    """The workspace's projects, as one call sees them."""

    def __init__(self, plane: Plane, default: str = "", most_age: int = LOOKUP_AGE) -> None:
        super().__init__(plane, plane.root, most_age)
        self.default = default or plane.login.project
        self._opened: dict[str, PlaneProject] = {}

    def all(self, kind: str, *, fresh: bool = False) -> list[Json]:
        try:
            return super().all(kind, fresh=fresh)
        except Refusal as refusal:
            if refusal.code != "PLANE_FORBIDDEN":
                raise
            slug = self.plane.login.workspace
            message = f"The key is valid, but Plane has no workspace {slug} that its owner belongs to."
            raise Refusal("PLANE_WORKSPACE_NOT_FOUND", message) from None

    def readable(self) -> list[PlaneProject]:
        return [self._open(row) for row in self.all("project") if _is_readable(row)]

    def chosen(self, wanted: str, field: str = "project") -> PlaneProject:
        """The one named, or the default, or the only one."""
        if not (wanted or self.default):
            known = self.readable()
            if len(known) == 1:
                return known[0]
            names = [project.identifier for project in known[:MOST_CANDIDATES]]
            raise Refusal("PROJECT_REQUIRED", "Say which `project`.", field="project", candidates=names)
        wanted = wanted or self.default
        row = self._identified(wanted.strip().upper()) or self.find("project", wanted, field)
        if not row.get("is_member", True):
            self.all("project", fresh=True)
            row = self.by_id("project", row["id"]) or row
        if not row.get("is_member", True):
            message = f"The key's owner is not a member of {row['identifier']}. Join it in Plane first."
            raise Refusal("PLANE_FORBIDDEN", message, field=field)
        return self._open(row)

    def _identified(self, identifier: str) -> Json | None:
        """A key's prefix means the identifier, even if another project has that as its name; or a former one."""
        known = self.plane.cache.note("identifiers") or {}
        present = {row["identifier"]: row["id"] for row in self.all("project")}
        if not present.items() <= known.items():
            self.plane.cache.set_note("identifiers", {**known, **present})
        project_id = present.get(identifier) or known.get(identifier)
        return self.by_id("project", project_id) if project_id else None

    def with_id(self, project_id: str) -> PlaneProject | None:
        row = self.by_id("project", project_id)
        return self._open(row) if row and _is_readable(row) else None

    def _open(self, row: Json) -> PlaneProject:
        return self._opened.setdefault(row["id"], PlaneProject(self.plane, row, self.most_age))


def _is_readable(row: Json) -> bool:
    return bool(row.get("is_member", True)) and not row.get("archived_at")


def open_plane(machine: Machine) -> Projects:
    """A folder that is linked to Plane has that workspace, and that project as its default."""
    link = Workspace(machine, writing=False).link if machine.links() else None
    server = link["server"] if link else ""
    login = find_login(machine, server if server.startswith(PLANE) else PLANE)
    return Projects(
        connect(machine.settings.home, login), link["boardId"] if link and server == login.server else ""
    )


def on_plane(machine: Machine, action: Callable[[Projects], Result]) -> Result:
    """Run a tool's work, and once more if it failed on a project, state or label that has changed in Plane."""
    return open_plane(machine).plane.again_if_out_of_date(lambda: action(open_plane(machine)))
