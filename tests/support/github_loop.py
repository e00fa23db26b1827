"""The stand-in's routes for what follows a push: reviews, comments, Actions' jobs, and `merge-async`."""

import itertools

from tests.support.github_api import Failure, R, Reply, route

_ids = itertools.count(1000)
LOG = """\
\ufeff{at} Current runner version: '2.325.0'
{at} ##[group]Run actions/checkout@v4
{at} ##[endgroup]
{at} Syncing repository
{at} ##[group]Run make check
{at} \x1b[36;1mmake check\x1b[0m
{at} env:
{at}   STAGE: private-stage-name
{at} ##[endgroup]
{lines}
{at} ##[error]Process completed with exit code 1.
{at} Post job cleanup.
{at} Cleaning up orphan processes
"""


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Loop:
    def fail_job(self, sha, output, name="tests", step="Check"):
        """A job of GitHub Actions. Its check run has no output, and an id of its own."""
        run, job, at = next(_ids), next(_ids), "2027-01-01T00:00:00.1234567Z"
        self.add_check(sha, "failure", name)
        self.check_runs[sha][-1]["html_url"] = f"https://github.com/{self.name}/actions/runs/{run}/job/{job}"
        steps = {"Set up job": "success", step: "failure", "Upload": "skipped"}
        steps = [{"name": name, "conclusion": end, "status": "completed"} for name, end in steps.items()]
        self.jobs[run] = [{"id": job, "name": name, "conclusion": "failure", "steps": steps}]
        lines = "\n".join(f"{at} {line}" for line in output.splitlines())
        self.logs[job] = LOG.format(at=at, lines=lines).encode()

    def review(self, number, login, state, body=""):
        review = self._written(number, login, body, state=state)
        self.reviews[number].append(review)
        asked = self.pulls[number].get("reviewers", [])
        self.pulls[number]["reviewers"] = [other for other in asked if other != login]
        return review

    def comment_on_line(self, number, login, body, path="app.py", line=1, **more):
        """GitHub makes a review for each that has none."""
        review = self.review(number, login, "COMMENTED")["id"]
        place = {"path": path, "line": line, "side": "RIGHT", "pull_request_review_id": review}
        self.line_comments[number].append(self._written(number, login, body, **place, **more))
        return self.line_comments[number][-1]

    def comment(self, number, login, body):
        self.comments[number].append(self._written(number, login, body))
        return self.comments[number][-1]

    def _written(self, number, login, body, **more):
        uid = next(_ids)
        self.pulls[number]["updated_at"] = f"2027-01-01T00:00:00.{uid:06}Z"
        url = f"https://github.com/{self.name}/pull/{number}#{uid}"
        return {
            "id": uid,
            "user": user(login),
            "body": body,
            "html_url": url,
            "author_association": "MEMBER",
            **more,
        }

    def verdicts(self, number):
        """Of those with write access, as the branch's protection counts them."""
        counted = [each for each in self.reviews[number] if each["state"] not in ("COMMENTED", "PENDING")]
        return {
            each["user"]["login"]: each["state"] for each in counted if each["user"]["login"] in self.writers
        }

    @route("GET", R + "/collaborators/{username}/permission")
    def get_permission(self, request, login):
        permission = "write" if login in self.writers else "read"
        return {"permission": permission, "role_name": permission, "user": None}

    @route("GET", R + "/issues/{issue_number}/comments")
    def list_comments(self, request, number):
        return self.comments[int(number)]

    @route("POST", R + "/issues/{issue_number}/comments", 201)
    def create_comment(self, request, number):
        return self.comment(int(number), "octocat", request.json()["body"])

    @route("GET", R + "/pulls/{pull_number}/comments")
    def list_review_comments(self, request, number):
        return self.line_comments[int(number)]

    @route("POST", R + "/pulls/{pull_number}/comments/{comment_id}/replies", 201)
    def create_reply(self, request, number, comment_id):
        first = next(
            (each for each in self.line_comments[int(number)] if each["id"] == int(comment_id)), None
        )
        if first is None:
            raise Failure(404, "Not Found")
        assert "in_reply_to_id" not in first, "replies to replies are not supported"
        body, place = request.json()["body"], (first["path"], first["line"])
        return self.comment_on_line(int(number), "octocat", body, *place, in_reply_to_id=first["id"])

    @route("GET", R + "/pulls/{pull_number}/reviews")
    def list_reviews(self, request, number):
        return self.reviews[int(number)]

    @route("POST", R + "/pulls/{pull_number}/reviews")
    def create_review(self, request, number):
        states = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
        fields = request.json()
        return self.review(int(number), "octocat", states[fields["event"]], fields.get("body", ""))

    @route("POST", R + "/pulls/{pull_number}/requested_reviewers", 201)
    def request_reviewers(self, request, number):
        self._pull(number)["reviewers"] = request.json()["reviewers"]
        return self._pull_row(number)

    @route("GET", R + "/actions/runs/{run_id}/jobs")
    def list_jobs(self, request, run):
        return {"jobs": self.jobs[int(run)]}

    @route("GET", R + "/actions/jobs/{job_id}/logs")
    def get_log(self, request, job):
        if int(job) not in self.logs:
            raise Failure(410, "Gone")
        raise Reply(302, None, {"Location": f"{self.storage.url}/{job}?sig=secret"})

    def serve_log(self, request):
        """From another origin, which refuses a token that is not its own."""
        if "Authorization" in request.headers:
            return 403, b"AuthenticationFailed"
        return 200, self.logs[int(request.path[1:])], {"Content-Type": "text/plain"}

    @route("PUT", R + "/pulls/{pull_number}/merge-async", 202)
    def request_merge(self, request, number):
        number, pull, wish = int(number), self._pull(number), request.json()
        if "merged" in pull:
            return 200, {"status": "merged", "details": {"message": "Already merged.", "sha": pull["merged"]}}
        if number in self.queue:
            return 200, {"status": "enqueued", "details": {"message": "Already in the merge queue."}}
        if pull["state"] != "open" or pull.get("draft"):
            return 400, {"status": "failed", "details": {"message": "Pull request is closed."}}
        if number in self.merge_requests:
            return 409, {"status": "pending", "details": self.merge_requests[number]}
        self.merge_requests[number] = {
            "message": "Merge request enqueued.",
            "uuid": f"u{number}",
            "merge_method": wish.get("merge_method", "default"),
            "merge_action": wish.get("merge_action", "default"),
            "expected_head_sha": wish["sha"],
        }
        return {"status": "pending", "details": self.merge_requests[number]}

    @route("GET", R + "/pulls/{pull_number}/merge-async/{uuid}")
    def get_merge_result(self, request, number, uuid):
        number = int(number)
        if self.pending_polls:
            self.pending_polls -= 1
            return {"status": "pending", "details": self.merge_requests[number]}
        if self.merge_requests.pop(number)["merge_action"] == "merge_queue":
            self.queue.append(number)
            return {"status": "enqueued", "details": {"message": "Pull request is in the merge queue."}}
        return {"status": "merged", "details": {"message": "Merged.", "sha": self._merge_with_stack(number)}}

    def _merge_with_stack(self, number):
        pull = self.pulls[number]
        for other_number, other in self.pulls.items():
            if pull.get("stack") and (other["head"], other["state"]) == (pull["base"], "open"):
                self._merge_with_stack(other_number)
                pull["base"] = other["base"]
        return self.merge(number)
