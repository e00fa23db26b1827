"""A new project to work in, on the stand-in or on a real Plane, with what people do to it.

With TEST_PLANE_URL and TEST_PLANE_KEYS set, each test that takes `world` also runs against that Plane. The keys file
is JSON: {"marta": {"id", "fastKey", "session"}, "tomas": …, "ines": …}, for members of the workspace acme, of which
marta is an admin. A session is the cookie of Plane's web app. The keys must have no rate limit. Each test makes and
deletes projects, so use a throw-away instance.
"""

import json
import os
import uuid
from pathlib import Path

from board_mcp.toolkit.system.http import HttpClient
from tests.connectors.plane.routes import key_of
from tests.connectors.plane.seed import Acme

REAL_URL, REAL_KEYS = os.environ.get("TEST_PLANE_URL"), os.environ.get("TEST_PLANE_KEYS")
USERS = ("marta", "tomas", "ines")


class World:
    """marta is the person, and acts through API v1 where that can do it."""

    def __init__(self, url, keys, ids):
        self.url, self.keys, self.ids = url, keys, ids
        self._http = HttpClient(url)
        self.project = self.new_project()
        self.prefix = self.project["identifier"]

    def api(self, method, path, body=None, project=None):
        path = f"/api/v1/workspaces/acme/projects/{(project or self.project)['id']}/{path}"
        response = self._http.request(method, path, json=body, headers={"X-API-Key": self.keys["marta"]})
        assert response.status < 300, response.body
        return response.json()

    def states(self, project=None):
        return {
            state["name"]: state["id"] for state in self.api("GET", "states/", project=project)["results"]
        }

    def _body(self, fields, project):
        if "state" in fields:
            fields["state"] = self.states(project)[fields["state"]]
        if "assignees" in fields:
            fields["assignees"] = [self.ids[name] for name in fields["assignees"]]
        return fields

    def task(self, state="Todo", project=None, **fields):
        item = self.api(
            "POST", "work-items/", self._body({"name": "A task", "state": state, **fields}, project), project
        )
        return {**item, "key": f"{(project or self.project)['identifier']}-{item['sequence_id']}"}

    def change(self, task, **fields):
        project = {"id": task["project"]}
        self.api("PATCH", f"work-items/{task['id']}/", self._body(fields, project), project)

    def read(self, task):
        return self.api("GET", f"work-items/{task['id']}/")

    def shows(self, task):
        """Its state and assignees, by name."""
        item = self.read(task)
        [state] = [name for name, state_id in self.states().items() if state_id == item["state"]]
        return state, sorted(name for name in USERS if self.ids[name] in item["assignees"])

    def comments(self, task):
        """Oldest first."""
        return [
            row["comment_html"] for row in self.api("GET", f"work-items/{task['id']}/comments/")["results"]
        ][::-1]

    def say(self, task, text):
        self.api("POST", f"work-items/{task['id']}/comments/", {"comment_html": f"<p>{text}</p>"})

    def block(self, task, blocker):
        self.api(
            "POST",
            f"work-items/{task['id']}/relations/",
            {"relation_type": "blocked_by", "issues": [blocker["id"]]},
        )

    def close(self):
        self._http.close()


class StandIn(World):
    def __init__(self):
        self.plane = Acme()
        super().__init__(self.plane.url, {name: key_of(name) for name in USERS}, self.plane.ids)

    def new_project(self):
        """With Plane's own five states."""
        members = [user for user in self.plane.users if user["display_name"] in USERS]
        project = self.plane.add_project(f"P{len(self.plane.projects)}", "New", members, [])
        self.plane.of(project, "states").pop()
        return dict(project)

    def _stored(self, kind, wanted, project=None):
        return next(row for row in self.plane.of(project or self.project, kind) if row["id"] == wanted)

    def edit_in_browser(self, task, **fields):
        self.plane.edit(
            self._stored("items", task["id"], {"id": task["project"]}), self.ids["marta"], **fields
        )

    def adopt(self, parent, child):
        """API v1 takes no parent from another project, but Plane's pages do."""
        self.edit_in_browser(child, parent=parent["id"])

    def archive(self, task):
        self.edit_in_browser(task, archived_at="2027-01-02")

    def delete(self, kind, wanted):
        self.plane.of(self.project, kind).remove(self._stored(kind, wanted))

    def remove_member(self, name):
        self.plane.former_members.add((self.project["id"], self.ids[name]))

    def rename(self, identifier):
        next(row for row in self.plane.projects if row["id"] == self.project["id"])["identifier"] = identifier

    def close(self):
        super().close()
        self.plane.__exit__()


class Real(World):
    def __init__(self):
        self._accounts, self._made = json.loads(Path(REAL_KEYS).read_text()), []
        keys, ids = ({name: self._accounts[name][part] for name in USERS} for part in ("fastKey", "id"))
        super().__init__(REAL_URL, keys, ids)

    def _web(self, method, path, body=None):
        cookie = {"Cookie": f"session-id={self._accounts['marta']['session']}"}
        response = self._http.request(
            method, f"/api/workspaces/acme/projects/{path}", json=body, headers=cookie
        )
        assert response.status < 300, response.body
        return response.json()

    def new_project(self):
        identifier = "T" + uuid.uuid4().hex[:7].upper()
        project = self._web("POST", "", {"name": identifier, "identifier": identifier})
        self._made.append(project["id"])
        members = [{"member_id": self.ids[name], "role": 15} for name in USERS[1:]]
        self._web("POST", f"{project['id']}/members/", {"members": members})
        return project

    def edit_in_browser(self, task, **fields):
        self._web("PATCH", f"{task['project']}/issues/{task['id']}/", fields)

    def adopt(self, parent, child):
        self._web(
            "POST", f"{parent['project']}/issues/{parent['id']}/sub-issues/", {"sub_issue_ids": [child["id"]]}
        )

    def archive(self, task):
        self._web("POST", f"{task['project']}/issues/{task['id']}/archive/")

    def delete(self, kind, wanted):
        self.api("DELETE", f"{kind.replace('items', 'work-items')}/{wanted}/")

    def remove_member(self, name):
        members = f"{self.project['id']}/members/"
        [row] = [row for row in self._web("GET", members) if row["member"] == self.ids[name]]
        self._web("DELETE", f"{members}{row['id']}/")

    def rename(self, identifier):
        self._web("PATCH", f"{self.project['id']}/", {"identifier": identifier})

    def close(self):
        for project_id in self._made:
            self._web("DELETE", f"{project_id}/")
        super().close()


WORLDS = [StandIn, Real] if REAL_URL and REAL_KEYS else [StandIn]
