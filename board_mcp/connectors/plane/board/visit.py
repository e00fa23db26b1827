"""One board operation on a Plane project: read Plane into the mirror, apply the board's rule, write back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from board_mcp.board.mirror import blocked_before
from board_mcp.board.tracker import perform_on
from board_mcp.connectors.plane import items
from board_mcp.connectors.plane.board import claims
from board_mcp.connectors.plane.board.mirror import Mirror, card_id
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import Project, Projects, role_of
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

MOST_EXAMINED = 25  # tasks whose blockers one call reads; a key has 60 requests a minute
MOST_RECHECKED = 5


class Visit:
    def __init__(
        self,
        machine_id: str,
        projects: Projects,
        project: Project,
        mirror: Mirror,
        operation: Operation,
        arguments: Mapping[str, Any],
    ) -> None:
        self.machine_id, self.projects, self.project, self.mirror = machine_id, projects, project, mirror
        self.operation, self.arguments = operation, dict(arguments)
        self.me: str = project.plane.me()["id"]
        self.tasks: dict[str, Task] = {}  # the whole project by id, once it is read
        self.relations: dict[str, dict[str, list[Json]] | None] = {}  # of the tasks examined, by id
        if "card" in arguments:
            home, self.number = items.parse_key(projects, arguments["card"], "card", project.id)
            if home.id != project.id:
                message = f"This workspace is linked to {project.identifier}, not to {home.identifier}."
                elsewhere = next_call("plane_get_issue", card=arguments["card"])
                raise Refusal("CARD_NOT_FOUND", message, field="card", next=elsewhere)
            self.arguments["card"] = str(self.number)

    def apply(self, *, rehearsal: bool = False) -> Any:
        with self.mirror.board(rehearsal=rehearsal) as board:
            return perform_on(board, self.operation, self.arguments)

    def read_project(self) -> None:
        tasks, _ = items.scan(self.project)
        self.tasks = {task.item["id"]: task for task in tasks}
        self.mirror.copy(tasks, whole=True)

    def read_task(self) -> tuple[Task, list[Json]]:
        """With its comments. A claim that another machine has taken over ends here."""
        known_id = self.project.plane.task_ids.get((self.project.id, self.number))
        stub = (
            Task(self.project, {"id": known_id}) if known_id else items.read_task(self.project, self.number)
        )
        # Comments first: a rival writes the state before its claim, so one that is missed here is in our round.
        comments = stub.comments()
        task = items.read_task(self.project, self.number)
        self.mirror.copy([task])
        if claims.hold_in(comments).machine not in (None, self.machine_id) and task.group == "started":
            self.mirror.drop_claim(task)
        return task, comments

    def by_key(self, key: str) -> Task:
        return self.tasks[self.project.plane.task_ids[self.project.id, int(key.rpartition("-")[2])]]

    def examine(self, task: Task | None) -> None:
        """Read the blockers of a task and of its ancestors."""
        while task and task.item["id"] not in self.relations:
            relations = self.relations[task.item["id"]] = task.relations()
            own: list[Task] = []
            foreign: list[Task | None] = []
            for relation in (relations or {}).get("blocked_by", ()):
                if relation["issue_id"] in self.tasks:
                    own.append(self.tasks[relation["issue_id"]])
                elif relation["project_id"] != self.project.id:
                    home = self.projects.by_id("project", relation["project_id"]) or {"is_member": False}
                    other = items.related_task(self.projects, relation)
                    # One that is archived or deleted blocks nothing.
                    foreign += [other] if other or not home.get("is_member", True) else []
            self.mirror.set_blockers(task, own, foreign)
            task = self.tasks.get(task.item["parent"])

    def dependents(self, task: Task) -> list[Task]:
        blocked = (self.relations[task.item["id"]] or {}).get("blocking", ())
        return [
            self.tasks[relation["issue_id"]] for relation in blocked if relation["issue_id"] in self.tasks
        ]

    def settle(self, keys_of: Callable[[Json], list[str]]) -> Json | None:
        """Rehearse until the tasks that the answer offers have had their blockers read. None past the limit."""
        has_rechecked = False
        while len(self.relations) < MOST_EXAMINED:
            answer: Json = self.apply(rehearsal=True)
            offered = list(map(self.by_key, keys_of(answer)))
            unread = [task for task in offered if task.item["id"] not in self.relations]
            if not unread and not has_rechecked:
                unread, has_rechecked = self._waiting_before(offered[-1:]), True
            if not unread:
                return answer
            for task in unread:
                self.examine(task)
        return None

    def _waiting_before(self, offered: list[Task]) -> list[Task]:
        """Some that an earlier call found blocked: a relation may be gone, or another project's task done."""
        with self.mirror.board() as board:
            keys = blocked_before(board, card_id(offered[0]) if offered else None)
        return [task for task in map(self.by_key, keys) if task.item["id"] not in self.relations][
            :MOST_RECHECKED
        ]

    def state_for(self, role: str) -> str:
        found = [state["id"] for state in self.project.all("state") if role_of(state) == role]
        if not found:
            raise Refusal(
                "STATE_NOT_FOUND", f"{self.project.identifier} has no state for {role}. Add one in Plane."
            )
        return str(found[0])

    def overlay(self, task: Task, comments: list[Json], most: int) -> Json:
        """The fields of a card that Plane tells better than the mirror."""
        said = [comment for comment in comments if not claims.is_claim(comment)]
        return {
            "priority": task.item["priority"],
            "assignee": ", ".join(task.names("member", "assignees")),
            "labels": task.names("label", "labels"),
            "comments": [task.comment_view(comment) for comment in said[-most:]],
            "commentCount": len(said) or None,
            "dependents": [
                {"key": other.key, "title": other.item["name"]} for other in self.dependents(task)[:20]
            ],
            "dependentCount": len(self.dependents(task)) or None,
            "createdBy": task.item.get("created_by") and self.project.name("member", task.item["created_by"]),
        }
