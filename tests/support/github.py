"""A stand-in for GitHub on loopback, over a real bare repository. Both sides' bodies meet the OpenAPI description."""

import hashlib
import json
import subprocess
import threading
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlencode

from tests.support import openapi
from tests.support.github_api import ROUTES, Failure, R, Reply, route
from tests.support.github_loop import Loop, user
from tests.support.loopback import Loopback
from tests.support.repos import Repo

TOKEN = "ghp_standInToken"
WHEN = "2027-01-01T00:00:00Z"


class StandIn(Loop):
    def __init__(self, folder, name="Acme/api"):
        self.name, self.remote = name, Repo.empty(folder, "--bare")
        self.pulls, self.deployments, self.faults = {}, [], []
        self.check_runs, self.statuses, self.reviews = defaultdict(list), defaultdict(list), defaultdict(list)
        self.settings, self.rules, self.workflow_runs, self.queue = {}, [], [], []
        self.former_names, self.stars = [], 0
        self.has_checks_api = True  # not for a fine-grained token
        self.script = {}  # (method, end of the path): a function of the usual answer, used once
        self.comments, self.line_comments, self.jobs, self.logs = defaultdict(list), defaultdict(list), {}, {}
        self.writers = {"octocat", "ada", "bob"}
        self.merge_requests, self.pending_polls = {}, 0
        self.protection = None  # or what main asks for: "review", "up to date"
        self.spent = 0  # of the hourly limit
        self.lock = threading.RLock()
        self.server = Loopback(self._respond)

    @cached_property
    def storage(self):
        return Loopback(self.serve_log)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.server.__exit__()
        if "storage" in vars(self):
            self.storage.__exit__()

    def adopt(self, repo):
        """Become its origin, under GitHub's address."""
        address = f"https://github.com/{self.name}.git"
        repo.git("config", "--global", f"url.{self.remote}.insteadOf", address)
        repo.git("remote", "add", "origin", address)
        repo.git("push", "--quiet", "origin", "main")

    def tip(self, branch):
        if (loose := Path(self.remote, "refs/heads", branch)).is_file():
            return loose.read_text().strip()
        return self.remote.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def add_check(self, sha, conclusion="success", name="tests", suite=1):
        run = {"name": name, "status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        run.update(id=len(self.check_runs[sha]) + 1, head_sha=sha, check_suite={"id": suite})
        self.check_runs[sha].append(run)

    def add_workflow_run(self, conclusion, workflow=1, suite=1):
        run = {"id": suite, "name": "CI", "status": "completed", "conclusion": conclusion, "html_url": ""}
        self.workflow_runs.append(
            {**run, "workflow_id": workflow, "event": "pull_request", "check_suite_id": suite}
        )

    def rename(self, name):
        self.former_names.append(self.name.lower())
        self.name = name

    def add_status(self, sha, state, context="ci"):
        self.statuses[sha].append({"context": context, "state": state})

    def open(self, head, **fields):
        number = len(self.pulls) + 1
        self.pulls[number] = {"title": head, "head": head, "base": "main", "state": "open", **fields}
        return number

    def merge(self, number):
        """As a squash on the web page would."""
        pull, git = self.pulls[number], self.remote.git
        head = self.tip(pull["head"])
        merged = git("commit-tree", self._merged_tree(pull), "-p", pull["base"], "-m", pull["title"])
        git("update-ref", f"refs/heads/{pull['base']}", merged)
        pull.update(state="closed", sha=head, merged=merged)
        return merged

    def _merged_tree(self, pull):
        """Empty if it conflicts."""
        merge = ["git", "merge-tree", "--write-tree", pull["base"], pull["head"]]
        done = subprocess.run(merge, cwd=self.remote, capture_output=True, text=True)
        return "" if done.returncode else done.stdout.strip()

    def _merge_state(self, number):
        """GitHub works it out in the background, once it is asked after a push to either branch."""
        pull = self.pulls[number]
        if self.protection is None or pull["state"] != "open":
            return pull.get("mergeable_state", "clean")
        tips = base, head = self.tip(pull["base"]), self.tip(pull["head"])
        if pull.get("worked_out") != tips:
            is_behind = self.remote.git("merge-base", *tips) != base
            pull.update(worked_out=tips, is_behind=is_behind, conflicts=not self._merged_tree(pull))
            return "unknown"
        if pull["conflicts"]:
            return "dirty"
        if pull["is_behind"] and "up to date" in self.protection:
            return "behind"
        is_green = {run["conclusion"] for run in self.check_runs[head]} == {"success"}
        is_approved = set(self.verdicts(number).values()) == {"APPROVED"} or "review" not in self.protection
        return "clean" if is_green and is_approved else "blocked"

    def _base_sha(self, pull):
        """The target's tip when the pull request was last pushed to."""
        return pull.setdefault("bases", {}).setdefault(self.tip(pull["head"]), self.tip(pull["base"]))

    def sent(self, method):
        return [request for request in self.server.requests if request.method == method]

    def _respond(self, request):
        key = next(
            (key for key in self.script if key[0] == request.method and request.path.endswith(key[1])), None
        )
        try:
            return self.script.pop(key)(lambda: self._counted(request)) if key else self._counted(request)
        except Exception as fault:
            self.faults.append(repr(fault)[:2000])
            return 500, {"message": "The stand-in failed"}

    def _counted(self, request):
        with self.lock:
            status, body, headers = (*self._answer(request), {})[:3]
            if request.method == "GET" and status == 200:
                tag = f'W/"{hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()}"'
                if request.headers.get("If-None-Match") == tag:
                    return 304, None, {"ETag": tag}
                headers = {**headers, "ETag": tag}
            self.spent += 1
            return status, body, headers

    def _answer(self, request):
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28" and request.headers["User-Agent"]
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if request.path == "/graphql":
            assert "markPullRequestReadyForReview" in request.json()["query"]
            self._pull(request.json()["variables"]["id"].removeprefix("PR_"))["draft"] = False
            return 200, {"data": {}}
        for former in self.former_names:
            if request.path.lower().startswith(f"/repos/{former}"):
                moved = f"/repos/{self.name}{request.path[len(former) + 7 :]}?{urlencode(request.query)}"
                return 301 if request.method == "GET" else 307, {"message": "Moved"}, {"Location": moved}
        for method, template, pattern, status, handler in ROUTES:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                parts = list(map(unquote, found.groups()))
                if template.startswith(R) and "/".join(parts[:2]).lower() != self.name.lower():
                    return Failure(404, "Not Found").reply
                endpoint = openapi.endpoint(method, template)
                endpoint.check_request(request.query, request.json())
                try:
                    body = handler(self, request, *parts[2:])
                except Reply as early:
                    return early.reply
                if isinstance(body, tuple):
                    status, body = body
                body, headers = self._paged(request, body)
                return status, endpoint.answer(status, body), headers
        raise LookupError(f"{request.method} {request.path}")

    def _paged(self, request, body):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        inside = next(
            (name for name in ("check_runs", "statuses", "workflow_runs", "jobs") if name in body), None
        )
        rows = body[inside] if inside else body
        if not isinstance(rows, list):
            return body, {}
        some = rows[(page - 1) * size : page * size]
        following = f"{self.server.url}{request.path}?{urlencode({**request.query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(rows) else {}
        return ({**body, inside: some, "total_count": len(rows)} if inside else some), headers

    def _repository(self):
        return {
            "id": 42,
            "full_name": self.name,
            "default_branch": "main",
            "stargazers_count": self.stars,
            "owner": {"login": self.name.partition("/")[0]},
        }

    def _pull(self, number):
        if int(number) not in self.pulls:
            raise Failure(404, "Not Found")
        return self.pulls[int(number)]

    def _pull_row(self, number):
        pull = self._pull(number)
        return {
            "number": int(number),
            "node_id": f"PR_{number}",
            "html_url": f"https://github.com/{self.name}/pull/{number}",
            "title": pull["title"],
            "body": pull.get("body"),
            "state": pull["state"],
            "draft": pull.get("draft", False),
            "user": {"login": "octocat"},
            "updated_at": pull.get("updated_at", WHEN),
            "requested_reviewers": list(map(user, pull.get("reviewers", ()))),
            "stack": pull.get("stack"),
            "merged_at": WHEN if "merged" in pull else None,
            "merge_commit_sha": pull.get("merged"),
            "head": {"ref": pull["head"], "sha": pull.get("sha") or self.tip(pull["head"])},
            "base": {"ref": pull["base"], "sha": self._base_sha(pull), "repo": self._repository()},
        }

    def _commits(self, *revisions):
        lines = self.remote.git("log", "--format=%H %s", *revisions).splitlines()
        author = {"name": "Test", "date": WHEN}
        return [
            {"sha": line[:40], "author": None, "commit": {"message": line[41:], "author": author}}
            for line in lines
        ]

    def _range(self, number):
        pull = self._pull(number)
        return pull["base"], pull.get("sha") or pull["head"]

    @route("GET", "/user/repos")
    @route("GET", "/orgs/{org}/repos")
    def list_repositories(self, request):
        return [self._repository()]

    @route("GET", R)
    def get_repository(self, request):
        return {**self._repository(), **self.settings}

    @route("GET", R + "/rules/branches/{branch}")
    def list_rules(self, request, branch):
        return self.rules

    @route("GET", R + "/actions/runs")
    def list_workflow_runs(self, request):
        return {"workflow_runs": self.workflow_runs}

    @route("GET", R + "/branches")
    def list_branches(self, request):
        lines = self.remote.git(
            "for-each-ref", "--format=%(objectname) %(refname:short)", "refs/heads"
        ).splitlines()
        return [
            {"name": line[41:], "commit": {"sha": line[:40]}, "protected": line[41:] == "main"}
            for line in lines
        ]

    @route("GET", R + "/commits")
    def list_commits(self, request):
        if not self.tip("main"):
            raise Failure(409, "Git Repository is empty.")
        return self._commits(request.query.get("sha", "main"), "--", request.query.get("path", "."))

    @route("GET", R + "/git/commits/{commit_sha}")
    def get_commit(self, request, sha):
        return {"sha": sha, "tree": {"sha": self.remote.git("rev-parse", f"{sha}^{{tree}}")}}

    @route("GET", R + "/git/ref/{ref}")
    def get_ref(self, request, ref):
        if not self.tip("main"):
            raise Failure(409, "Git Repository is empty.")
        if not (sha := self.tip(ref.removeprefix("heads/"))):
            raise Failure(404, "Not Found")
        return {"ref": f"refs/{ref}", "object": {"sha": sha}}

    @route("POST", R + "/git/refs", 201)
    def create_ref(self, request):
        ref, sha = request.json()["ref"], request.json()["sha"]
        if self.tip(ref.removeprefix("refs/heads/")):
            raise Failure(422, "Reference already exists")
        self.remote.git("update-ref", ref, sha)
        return {"ref": ref, "object": {"sha": sha}}

    @route("GET", R + "/commits/{ref}/check-runs")
    def list_check_runs(self, request, sha):
        if not self.has_checks_api:
            raise Failure(403, "Resource not accessible by personal access token")
        return {"check_runs": [{"html_url": None, "conclusion": None, **run} for run in self.check_runs[sha]]}

    @route("GET", R + "/commits/{ref}/status")
    def get_status(self, request, sha):
        return {
            "state": "pending",
            "statuses": [
                {"description": None, "target_url": None, **status} for status in self.statuses[sha]
            ],
        }

    @route("GET", R + "/deployments")
    def list_deployments(self, request):
        rows = [
            {
                "id": at,
                "environment": name,
                "ref": "main",
                "sha": self.tip("main"),
                "created_at": WHEN,
                "creator": None,
            }
            for at, (name, _) in enumerate(self.deployments)
        ]
        return [row for row in rows[::-1] if request.query.get("environment") in (None, row["environment"])]

    @route("GET", R + "/deployments/{deployment_id}/statuses")
    def list_deployment_statuses(self, request, at):
        return [
            {"id": place, "state": state, "created_at": WHEN}
            for place, state in enumerate(self.deployments[int(at)][1])
        ][::-1]

    @route("GET", R + "/pulls")
    def list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head")
        owner = self.name.partition("/")[0]
        return [
            self._pull_row(number)
            for number, pull in reversed(self.pulls.items())
            if state in ("all", pull["state"]) and head in (None, f"{owner}:{pull['head']}")
        ]

    @route("POST", R + "/pulls", 201)
    def create_pull(self, request):
        fields = request.json()
        head, failed = fields.pop("head").rpartition(":")[2], "Validation Failed"
        if not self.tip(head):
            raise Failure(422, failed, {"resource": "PullRequest", "field": "head", "code": "invalid"})
        if any((pull["head"], pull["state"]) == (head, "open") for pull in self.pulls.values()):
            raise Failure(
                422, failed, {"code": "custom", "message": f"A pull request already exists for {head}."}
            )
        if not self._commits(f"{fields['base']}..{head}"):
            raise Failure(422, failed, {"code": "custom", "message": f"No commits between main and {head}"})
        return self.get_pull(request, self.open(head, **fields))

    @route("GET", R + "/pulls/{pull_number}")
    def get_pull(self, request, number):
        pull, state = self._pull(number), self._merge_state(int(number))
        return {
            **self._pull_row(number),
            "mergeable": pull.get("mergeable", {"unknown": None, "dirty": False}.get(state, True)),
            "mergeable_state": state,
            "labels": [],
            "commits": 0,
            "additions": 0,
            "deletions": 0,
            "changed_files": 0,
            "comments": len(self.comments[int(number)]),
            "review_comments": len(self.line_comments[int(number)]),
        }

    @route("PATCH", R + "/pulls/{pull_number}")
    def update_pull(self, request, number):
        self._pull(number).update(request.json())
        return self.get_pull(request, number)

    @route("GET", R + "/pulls/{pull_number}/files")
    def list_files(self, request, number):
        span = "...".join(self._range(number))
        rows = (line.split("\t") for line in self.remote.git("diff", "--numstat", span).splitlines())
        return [
            {
                "filename": name,
                "status": "modified",
                "additions": int(added),
                "deletions": int(deleted),
                "patch": subprocess.check_output(
                    ["git", "diff", span, "--", name], cwd=self.remote, text=True
                ),
            }
            for added, deleted, name in rows
        ]

    @route("GET", R + "/pulls/{pull_number}/commits")
    def list_pull_commits(self, request, number):
        return self._commits("..".join(self._range(number)))

    @route("PUT", R + "/pulls/{pull_number}/merge")
    def merge_pull(self, request, number):
        if request.json()["sha"] != self.tip(self._pull(number)["head"]):
            raise Failure(409, "Head branch was modified. Review and try the merge again.")
        if self.settings.get("allow_merge_commit") is False and request.json()["merge_method"] == "merge":
            raise Failure(405, "Merge commits are not allowed on this repository.")
        if self._pull(number).get("stack"):
            raise Failure(405, "Stacked pull requests must be merged with the asynchronous API.")
        if self.protection is not None and self._merge_state(int(number)) != "clean":
            raise Failure(405, "Pull Request is not mergeable")
        return {"sha": self.merge(int(number)), "merged": True, "message": "Pull Request successfully merged"}
