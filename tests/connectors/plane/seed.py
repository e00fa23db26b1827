"""An invented workspace for the stand-in, and its API v2."""

import re
import uuid

from tests.connectors.plane.routes import ID, PRIORITIES, Answer, Call
from tests.connectors.plane.standin import Plane

PEOPLE = {
    "marta": ("Marta", "Lima"),
    "tomas": ("Tomás", "Braga"),
    "tomas.r": ("Tomás", "Reis"),
    "ines": ("Inês", "Vale"),
    "gil": ("Gil", "Faro"),
    "olga": ("Olga", "Serra"),
}
STATES = {
    "Backlog": "backlog",
    "Todo": "unstarted",
    "In Progress": "started",
    "Done": "completed",
    "Cancelled": "cancelled",
    "In Review": "started",
}
_V1_NAMES = {"state_id": "state", "parent_id": "parent", "assignee_ids": "assignees", "label_ids": "labels"}


class Acme(Plane):
    """Projects ACME and OPS, without tasks. gil is a guest, and olga is only in OPS."""

    def __init__(self):
        super().__init__()
        self.ids = {}
        for name, (first, last) in PEOPLE.items():
            self.ids[name] = str(uuid.uuid4())
            names = {"display_name": name, "first_name": first, "last_name": last}
            self.users.append({"id": self.ids[name], **names, "email": f"{name}@acme.example"})
        self.guests = {self.ids["gil"]}
        self.ops = self.add_project("OPS", "Operations", [self.users[0], self.users[-1]], ["infra"])
        self.acme = self.add_project("ACME", "Storefront", self.users[:-1], ["bug", "frontend", "segurança"])
        for name, start, end in (
            ("Old", "2026-12-01", "2026-12-14"),
            ("Sprint 12", "2026-12-29", "2027-01-11"),
        ):
            self.ids[name] = self.add(self.acme, "cycles", name=name, start_date=start, end_date=end)["id"]
        self.ids["Search"] = self.add(self.acme, "modules", name="Search", status="planned")["id"]

    def add_project(self, identifier, name, members, labels):
        project = {"id": str(uuid.uuid4()), "identifier": identifier, "name": name, "archived_at": None}
        self.projects.insert(0, project)
        self.of(project, "members").extend(members)
        for place, (state, group) in enumerate(STATES.items()):
            made = self.add(project, "states", name=state, group=group, sequence=place, default=not place)
            self.ids[state] = self.ids[identifier, state] = made["id"]
        for label in labels:
            self.ids[label] = self.add(project, "labels", name=label)["id"]
        return project

    def task(self, name="A task", state="Todo", project=None, assignees=(), labels=(), **fields):
        project = project or self.acme
        named = {
            "assignees": [self.ids[each] for each in assignees],
            "labels": [self.ids[each] for each in labels],
        }
        state_id = self.ids[project["identifier"], state]
        return self.add_item(
            project, name=name, state=state_id, created_by=self.ids["marta"], **named, **fields
        )

    def fill(self, count):
        for n in range(count):
            self.task(
                f"{('Audit', 'Simplify', 'Translate')[n % 3]} the {('cart totals', 'invoice PDF')[n % 2]} of shop {n}",
                list(STATES)[n % 6],
                priority=PRIORITIES[n % 5],
                assignees=[["tomas"], ["ines", "marta"], []][n % 3],
                labels=[["bug"], [], ["bug", "frontend"], ["segurança"]][n % 4],
            )

    def change(self, item, by="ines", **fields):
        """As a person would in Plane, with a state and assignees by name."""
        project = next(project for project in self.projects if project["id"] == item["project"])
        if "state" in fields:
            fields["state"] = self.ids[project["identifier"], fields["state"]]
        if "assignees" in fields:
            fields["assignees"] = [self.ids[name] for name in fields["assignees"]]
        self.edit(item, self.ids[by], **fields)

    def block(self, item, blocker):
        self.relations.append((item["id"], "blocked_by", blocker["id"]))

    def shows(self, item):
        """A task's state and assignees, by name."""
        names = {value: name if isinstance(name, str) else name[1] for name, value in self.ids.items()}
        return names[item["state"]], [names[user] for user in item["assignees"]]

    def comments(self, item):
        return [comment["comment_html"] for comment in self.of(item, "comments")]

    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def serve_v2(self):
        self.v2 = self._v2

    def _v2(self, request):
        """Work items are kept; any other route answers with what it was sent."""
        try:
            call = Call(self, request)
        except Answer:
            return 401, {"type": "about:blank", "code": "unauthorized", "detail": "Invalid key."}
        route = re.fullmatch(
            rf"/api/v2/workspaces/acme/(?:projects/(\w+)/)?work-items/(?:({ID})/)?", request.path
        )
        if not route:
            return (204, None) if request.method == "DELETE" else (200, {"path": request.path})
        project = route[1] and call.project(route[1], "identifier")
        if request.method == "GET" and not route[2]:
            rows = [
                self._row(item)
                for each in ([project] if project else self.projects)
                for item in self.visible(each)
            ]
            rows = [
                row
                for row in rows
                if all(row.get(name, value) == value for name, value in request.query.items())
            ]
            start = int(request.query.get("offset", 0))
            end = start + int(request.query.get("per_page", 50))
            return 200, {
                "data": rows[start:end],
                "next": end if end < len(rows) else None,
                "total_count": len(rows),
            }
        call.body, call.query = {_V1_NAMES.get(name, name): value for name, value in call.body.items()}, {}
        try:
            status, item = call.item(project, route[2]) if route[2] else call.items(project)
        except Answer as answer:
            return answer.args[0], {
                "code": "conflict" if answer.args[0] == 409 else "invalid_request",
                "detail": "No.",
            }
        return status, item and self._row(item)

    def _row(self, item):
        identifier = next(
            project["identifier"] for project in self.projects if project["id"] == item["project"]
        )
        same = {name: item[name] for name in ("id", "name", "priority", "external_id", "external_source")}
        renamed = {new: item[old] for new, old in _V1_NAMES.items()}
        return {**same, **renamed, "identifier": f"{identifier}-{item['sequence_id']}", "cycle_id": None}
