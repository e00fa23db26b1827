"""What each route of the stand-in's API v1 does."""

import html
import re
from datetime import date

ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
FORBIDDEN = 403, {"detail": "You do not have permission to perform this action."}
NO_ROUTE = 404, {"error": "Page not found."}
MISSING = 404, {"error": "The requested resource does not exist."}
BROKEN = 500, {"error": "Something went wrong please try again later"}
LIMITED = {"error_code": 5900, "error_message": "RATE_LIMIT_EXCEEDED"}
PRIORITIES = ["urgent", "high", "medium", "low", "none"]
RELATIONS = {
    "blocked_by": "blocking",
    "duplicate": "duplicate",
    "relates_to": "relates_to",
    "start_before": "start_after",
    "finish_before": "finish_after",
}
KNOWN_TAGS = (
    "p div span br hr a img pre code em strong s ul ol li blockquote table tbody tr td th h1 h2 h3 h4 h5 h6"
    " u label input"
)
BLANK_ITEM = {
    **dict.fromkeys(("start_date", "target_date", "parent", "archived_at", "external_source", "external_id")),
    **dict.fromkeys(("updated_by", "deleted_at")),
    "description_html": "<p></p>",
    "priority": "none",
    "is_draft": False,
    "assignees": [],
    "labels": [],
}


def key_of(name):
    return f"plane_api_secret_{name}"


class Answer(Exception):
    """Ends a request early."""


def _by_id(rows, wanted):
    return next((row for row in rows if row["id"] == wanted), None) or _end(*MISSING)


def _end(*reply):
    raise Answer(*reply)


def sanitised(markup):
    if not markup:
        _end(400, {"non_field_errors": ["Invalid HTML passed"]})
    depth = tops = 0
    for closing, name in re.findall(r"<(/?)([a-z][\w-]*)", markup):
        tops += depth == 0
        depth += 0 if name in ("br", "hr", "img", "input") else -1 if closing else 1
    markup = re.sub(
        r'<script>.*?</script>|<!--.*?-->| on\w+="[^"]*"| href="(?!https?:|mailto:|tel:)\w+:[^"]*"',
        "",
        markup,
    ).replace('checked="checked"', 'checked=""')

    def cleaned(part):
        if not part[1]:
            return html.escape(part[0])
        if part[1] not in KNOWN_TAGS.split() and not part[1].endswith("-component"):
            return ""
        return (
            part[0][:-1] + ' rel="noopener noreferrer">'
            if re.match(r"<a[ >](?!.*rel=)", part[0])
            else part[0]
        )

    markup = re.sub(r"</?([A-Za-z][\w-]*)[^<>]*>|<|&(?![\w#]+;)", cleaned, markup)
    return f"<span>{markup}</span>" if not tops else f"<div>{markup}</div>" if tops > 1 else markup


class Call:
    def __init__(self, plane, request):
        self.plane, self.method, self.query = plane, request.method, request.query
        key = request.headers.get("X-API-Key") or _end(
            401, {"detail": "Authentication credentials were not provided."}
        )
        self.user = next((user for user in plane.users if key == key_of(user["display_name"])), None)
        if self.user is None:
            _end(403, {"detail": "Given API token is not valid"})
        self.body = (
            request.json() if request.headers.get("Content-Type") == "application/json" else None
        ) or {}

    def is_member(self, project):
        return self.user in self.plane.of(project, "members")

    def project(self, wanted, field="id"):
        found = next((project for project in self.plane.projects if project[field] == wanted), None)
        return found if found and self.is_member(found) else _end(*FORBIDDEN)

    def allow(self, *methods):
        if self.method not in ("GET", *methods):
            _end(405, {"detail": f'Method "{self.method}" not allowed.'})

    def trimmed(self, row):
        wanted = self.query.get("fields")
        return {name: value for name, value in row.items() if not wanted or name in wanted.split(",")}

    def page(self, rows):
        size = int(self.query.get("per_page", self.plane.most_per_page))
        if size > self.plane.most_per_page:
            return 400, {"detail": f"Invalid per_page value. Cannot exceed {self.plane.most_per_page}."}
        cursor = re.fullmatch(r"\d+:(\d+):[01]", self.query.get("cursor", "0:0:0"))
        if not cursor or not size:
            return (400, {"detail": "Invalid cursor parameter."}) if size else BROKEN
        number = int(cursor[1])
        return 200, {
            "results": [self.trimmed(row) for row in rows[number * size : (number + 1) * size]],
            "total_count": len(rows),
            "next_cursor": f"{size}:{number + 1}:0",
            "next_page_results": (number + 1) * size < len(rows),
        }

    def projects(self):
        rows = [{**project, "is_member": self.is_member(project)} for project in self.plane.projects]
        return self.page(sorted(rows, key=lambda row: not row["is_member"]))

    def lookup(self, project, kind):
        rows = self.plane.of(project, kind)
        if self.method == "POST":
            for row in rows:
                if row["name"] == self.body["name"]:
                    taken = f"{kind[:-1].title()} with the same name already exists in the project"
                    return 409, {"error": taken, "id": row["id"]}
            return 201, self.plane.add(project, kind, **self.body)
        if self.query.get("cycle_view") == "current":
            return 200, [row for row in rows if row["start_date"] < "2027-01-02T" < row["end_date"]]
        return (200, rows) if kind == "members" else self.page(rows)

    def search(self):
        text, only = self.query.get("search", "").lower(), self.query.get("project_id")
        readable = [
            (project, item)
            for project in self.plane.projects
            if text and self.is_member(project) and only in (None, project["id"])
            for item in self.plane.visible(project)
        ]
        found = [
            {
                "name": item["name"],
                "id": item["id"],
                "sequence_id": item["sequence_id"],
                "project_id": project["id"],
            }
            | {"project__identifier": project["identifier"]}
            for project, item in sorted(readable, key=lambda pair: pair[1]["created_at"], reverse=True)
            if text in item["name"].lower()
            or text in project["identifier"].lower()
            or str(item["sequence_id"]) in re.findall(r"\b\d+\b", text)
        ]
        return 200, {"issues": found[: int(self.query.get("limit", 10))]}

    def by_key(self, key):
        identifier, _, number = key.rpartition("-")
        project = self.project(identifier, "identifier")
        if self.method != "GET" or not number.isdigit():
            return BROKEN if self.method == "GET" else FORBIDDEN
        found = [item for item in self.plane.visible(project) if item["sequence_id"] == int(number)]
        return (200, self.trimmed(found[0])) if found else MISSING

    def items(self, project):
        if self.method == "POST":
            if "name" not in self.body:
                return 400, {"name": ["This field is required."]}
            fields = self.written(project)
            self.refuse_taken_id(self.plane.of(project, "items"), "Issue")
            return 201, self.plane.add_item(project, created_by=self.user["id"], **fields)
        rows, order = self.plane.visible(project), self.query.get("order_by", "-created_at")
        if "external_source" in self.query:
            found = [row for row in rows if row["external_id"] == self.query["external_id"]]
            return (200, found[0]) if found else MISSING
        if order.lstrip("-") not in rows[0] if rows else False:
            return BROKEN
        return self.page(sorted(rows, key=lambda row: row[order.lstrip("-")], reverse=order[0] == "-"))

    def item(self, project, item_id):
        self.allow("PATCH", "DELETE")
        item = _by_id(self.plane.visible(project), item_id)
        if self.method == "GET":
            return 200, self.trimmed(item)
        if self.method == "DELETE":
            if self.user["id"] != item["created_by"]:
                return 403, {"error": "Only admin or creator can delete the work item"}
            self.plane.of(project, "items").remove(item)
            return 204, None
        self.refuse_taken_id(
            [row for row in self.plane.of(project, "items") if row is not item], "Issue", item_id
        )
        self.plane.edit(item, self.user["id"], **self.written(project))
        return 200, item

    def refuse_taken_id(self, rows, noun, own_id=None):
        pair = [self.body.get(name) for name in ("external_id", "external_source")]
        for row in rows:
            if all(pair) and pair == [row.get("external_id"), row.get("external_source")]:
                message = f"{noun} with the same external id and external source already exists"
                _end(409, {"error": message, "id": own_id or row["id"]})

    def written(self, project):
        """The fields that a write sets. Unknown keys, guests, outsiders and foreign labels vanish."""
        if self.user["id"] in self.plane.guests:
            _end(*FORBIDDEN)
        fields = {name: value for name, value in self.body.items() if name in (*BLANK_ITEM, "name", "state")}

        def check(field, is_valid, problem, place=None):
            if field in fields and not is_valid(fields[field]):
                _end(400, {place or field: problem if isinstance(problem, dict) else [problem]})

        def ids(kind):
            return [row["id"] for row in self.plane.of(project, kind)]

        check("name", lambda name: len(name) < 256, "Ensure this field has no more than 255 characters.")
        check("priority", PRIORITIES.__contains__, f'"{fields.get("priority")}" is not a valid choice.')
        check("state", re.compile(ID).match, f"“{fields.get('state')}” is not a valid UUID.")
        states = [state["id"] for each in self.plane.projects for state in self.plane.of(each, "states")]
        check("state", states.__contains__, f'Invalid pk "{fields.get("state")}" - object does not exist.')
        check(
            "state",
            ids("states").__contains__,
            "State is not valid please pass a valid state_id",
            "non_field_errors",
        )
        foreign = "Parent is not valid issue_id please pass a valid issue_id"
        check("parent", [None, *ids("items")].__contains__, foreign, "non_field_errors")
        for field in ("assignees", "labels", "description_html"):
            check(field, lambda value: value is not None, "This field may not be null.")
        for user in fields.get("assignees", ()):
            check(
                "assignees",
                lambda _, user=user: re.match(ID, user),
                {"0": [f"“{user}” is not a valid UUID."]},
            )
        known = [label["id"] for each in self.plane.projects for label in self.plane.of(each, "labels")]
        for label in set(fields.get("labels", ())) - set(known):
            _end(400, {"labels": {"0": [f'Invalid pk "{label}" - object does not exist.']}})
        wrong = "Date has wrong format. Use one of these formats instead: YYYY-MM-DD."
        for field in ("start_date", "target_date"):
            check(field, lambda day: day is None or (day[4] == "-" and date.fromisoformat(day)), wrong)
        if (fields.get("start_date") or "") > (fields.get("target_date") or "9999"):
            _end(400, {"non_field_errors": ["Start date cannot exceed target date"]})
        for field, allowed in (
            ("assignees", {user for user in ids("members") if self.may_be_assigned(project, user)}),
            ("labels", ids("labels")),
        ):
            if field in fields:
                fields[field] = [each for each in fields[field] if each in allowed]
        if "description_html" in fields:
            fields["description_html"] = sanitised(fields["description_html"])
        return fields

    def may_be_assigned(self, project, user):
        return user not in self.plane.guests and (project["id"], user) not in self.plane.former_members

    def notes(self, project, item_id, kind, note_id):
        rows = self.plane.of({"id": item_id}, kind)
        if self.method == "GET":
            if self.query.get("expand") == "issue":  # which also gives a task that is archived
                item = [item for item in self.plane.of(project, "items") if item["id"] == item_id]
                rows = [{**row, "issue": item[0]} for row in rows if item]
            return self.page(rows if kind == "activities" else rows[::-1])
        if self.method == "DELETE":
            rows.remove(_by_id(rows, note_id))
            return 204, None
        if self.method == "PATCH":
            _by_id(rows, note_id).update(self.body)
            return 200, _by_id(rows, note_id)
        if item_id not in [item["id"] for item in self.plane.of(project, "items")]:
            return 400, {"error": "The payload is not valid"}
        everywhere = [row for item in self.plane.of(project, "items") for row in self.plane.of(item, kind)]
        self.refuse_taken_id(everywhere, "Work item comment")
        blank = {"comment_html": "<p></p>", "external_id": None, "external_source": None}
        fields = {name: self.body.get(name, value) for name, value in blank.items()}
        return 201, self.plane.add({"id": item_id}, kind, actor=self.user["id"], **fields)

    def relations(self, project, item_id):
        self.allow("POST")
        items = {item["id"]: item for each in self.plane.projects for item in self.plane.of(each, "items")}
        if self.method == "GET":
            found = {kind: [] for pair in RELATIONS.items() for kind in pair}
            for first, kind, second in self.plane.relations:
                for this, name, other in ((first, kind, second), (second, RELATIONS[kind], first)):
                    if this == item_id and other in items:
                        found[name].append({"project_id": items[other]["project"], "issue_id": other})
            return 200, found
        asked, [other] = self.body["relation_type"], self.body["issues"]
        kind = asked if asked in RELATIONS else {back: forth for forth, back in RELATIONS.items()}.get(asked)
        if kind is None:
            return 400, {"relation_type": [f'"{asked}" is not a valid choice.']}
        row = (item_id, kind, other) if kind == asked else (other, kind, item_id)
        if row[::2] not in [known[::2] for known in self.plane.relations]:
            self.plane.relations.append(row)
        return 201, [{"id": other, "relation_type": kind}] if row in self.plane.relations else []

    def group(self, project, kind, group_id, item_id):
        group, members = (
            _by_id(self.plane.of(project, f"{kind}s"), group_id),
            self.plane.groups.setdefault(group_id, []),
        )
        if item_id and item_id not in members:
            return MISSING
        if self.method == "DELETE":
            members.remove(item_id)
            return 204, None
        if self.method == "GET":
            rows = [item for item in self.plane.visible(project) if item["id"] in members]
            return (200, {"issue": item_id}) if item_id else self.page(rows)
        if not self.body["issues"]:
            return 400, {"error": "Work items are required", "code": "MISSING_WORK_ITEMS"}
        if kind == "cycle" and group["end_date"] < "2027-01-02":
            ended = "The Cycle has already been completed so no new issues can be added"
            return 400, {"code": "CYCLE_COMPLETED", "message": ended}
        for other in self.plane.of(project, "cycles") if kind == "cycle" else [group]:
            held = self.plane.groups.setdefault(other["id"], [])
            held[:] = [each for each in held if each not in self.body["issues"]]
        members[:0] = self.body["issues"]
        return 200, [{"issue": each} for each in members]
