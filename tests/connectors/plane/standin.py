"""Plane's API on loopback. v1 is held to recordings (test_standin.py); v2 follows Plane's SDK and documentation."""

import json
import re
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta

from tests.connectors.plane.routes import BLANK_ITEM, BROKEN, FORBIDDEN, ID, LIMITED, NO_ROUTE, Answer, Call
from tests.support.loopback import Loopback

TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


class Plane(Loopback):
    def __init__(self):
        self.users, self.guests, self.projects = [], set(), []
        self.things = {}  # by (owner's id, kind)
        self.groups = {}  # the items of each cycle and module
        self.relations = []  # (item, stored type, other item)
        self.numbers = {}
        self.v2 = None  # answers API v2, where that is served
        self.items_route, self.has_relations, self.most_per_page = "work-items", True, 1000
        self._hooks = []
        self.former_members = set()  # as (project's id, user's id). Plane still lists them
        self.rate_limit, self._served = None, {}  # requests a minute, and their times by key
        self._clock = datetime.now(UTC)
        self._lock = threading.RLock()
        super().__init__(self._respond)

    def when(self, method, pattern, action, times=1):
        """Let `action(request, serve)` answer the next requests that match; `serve()` is Plane's own answer."""
        self._hooks.extend([(method, pattern, action)] * times)

    def fail(self, method, pattern, reply=BROKEN, times=1):
        self.when(method, pattern, lambda request, serve: reply, times)

    def lose_answer(self, method, pattern, times=1):
        self.when(method, pattern, lambda request, serve: serve() and None, times)

    def recover(self):
        self._hooks.clear()

    def of(self, owner, kind):
        return self.things.setdefault((owner["id"], kind), [])

    def now(self):
        self._clock = max(datetime.now(UTC), self._clock + timedelta(microseconds=1))
        return self._clock.strftime(TIME)

    def age(self, item, seconds):
        """As if a task's comments had been written that much earlier."""
        for row in self.of(item, "comments"):
            earlier = datetime.fromisoformat(row["created_at"]) - timedelta(seconds=seconds)
            row["created_at"] = earlier.strftime(TIME)

    def edit(self, item, by, **fields):
        """Any write to a task. `by` is a user's id."""
        if fields.get("state", item["state"]) != item["state"]:
            states = {"old_identifier": item["state"], "new_identifier": fields["state"]}
            self.add(item, "activities", field="state", actor=by, epoch=int(time.time()), **states)
        item.update(fields, updated_at=self.now(), updated_by=by)

    def add(self, owner, kind, **fields):
        now = self.now()
        self.of(owner, kind).append({"id": str(uuid.uuid4()), "created_at": now, "updated_at": now, **fields})
        return self.of(owner, kind)[-1]

    def add_item(self, project, **fields):
        number = self.numbers[project["id"]] = self.numbers.get(project["id"], 0) + 1
        state = next(state["id"] for state in self.of(project, "states") if state["default"])
        own = {"sequence_id": number, "project": project["id"], "state": state}
        return self.add(project, "items", **{**BLANK_ITEM, **own, **fields})

    def visible(self, project):
        return [
            item for item in self.of(project, "items") if not item["archived_at"] and not item["is_draft"]
        ]

    def _respond(self, request):
        def serve():
            with self._lock:
                try:
                    headers = self._count(request)
                    status, body, *more = json.loads(json.dumps(self._route(request)))
                    return status, body, {**headers, **(more[0] if more else {})}
                except Answer as answer:
                    return answer.args

        with self._lock:
            hook = next(
                (h for h in self._hooks if h[0] == request.method and re.search(h[1], request.path)), None
            )
            if hook:
                self._hooks.remove(hook)
        return hook[2](request, serve) if hook else serve()

    def _count(self, request):
        if self.rate_limit is None:
            return {}
        times = self._served.setdefault(request.headers.get("X-API-Key"), [])
        times[:] = [at for at in times if at > time.monotonic() - 60]
        if len(times) >= self.rate_limit:
            raise Answer(429, LIMITED, {"Retry-After": int(times[0] + 60 - time.monotonic())})
        times.append(time.monotonic())
        return {"X-RateLimit-Remaining": self.rate_limit - len(times)}

    def _route(self, request):
        path = request.path
        if not path.endswith("/"):
            return 301, None, {"Location": f"{path}/"}
        if path.startswith("/api/v2/"):
            return self.v2(request) if self.v2 else NO_ROUTE
        if "/work-items/" in path and self.items_route != "work-items":
            return NO_ROUTE
        project = rf"workspaces/(\w+)/projects/({ID})/"
        item = rf"{project}work-items/({ID})/"
        routes = {
            "users/me/": lambda call: (200, call.user),
            r"workspaces/(\w+)/projects/": Call.projects,
            r"workspaces/(\w+)/work-items/search/": Call.search,
            r"workspaces/(\w+)/work-items/([^/]+)/": Call.by_key,
            f"{project}(states|labels|members|cycles|modules)/": Call.lookup,
            f"{project}work-items/": Call.items,
            item: Call.item,
            f"{item}(comments|links|activities)/(?:({ID})/)?": Call.notes,
            f"{item}relations/" if self.has_relations else "$^": Call.relations,
            rf"{project}(cycle|module)s/({ID})/\3-issues/(?:({ID})/)?": Call.group,
        }
        for pattern, handler in routes.items():
            if found := re.fullmatch(f"/api/v1/{pattern}", path.replace("/issues/", "/work-items/")):
                call, parts = Call(self, request), list(found.groups())
                if parts and parts.pop(0) != "acme":
                    return FORBIDDEN
                return handler(
                    call, *(call.project(parts.pop(0)),) if pattern.startswith(project) else (), *parts
                )
        return NO_ROUTE
