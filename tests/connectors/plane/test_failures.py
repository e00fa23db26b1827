"""Each of Plane's errors, and each failure that it answers with 2xx."""

import json

import pytest

from tests.connectors.plane.routes import BROKEN, LIMITED, NO_ROUTE, key_of

SOME_ID = "00000000-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (
            (401, {"detail": "Authentication credentials were not provided."}),
            "PLANE_KEY_REJECTED",
            "not provided",
        ),
        (NO_ROUTE, "PLANE_UNSUPPORTED", "this edition"),
        ((400, {"name": ["Too long."]}), "PLANE_REJECTED", "name: Too long."),
        ((400, {"labels": {"0": [f'Invalid pk "{SOME_ID}"']}}), "PLANE_REJECTED", 'labels: Invalid pk "…"'),
        ((400, {"non_field_errors": ["State is not valid"]}), "PLANE_REJECTED", "it: State is not valid"),
        ((400, {"detail": "JSON parse error"}), "PLANE_REJECTED", "it: JSON parse error"),
        ((400, {"error": "The payload is not valid"}), "PLANE_REJECTED", "it: The payload"),
        ((409, {"error": "Label exists", "id": SOME_ID}), "PLANE_CONFLICT", "already: Label exists"),
        (BROKEN, "PLANE_FAILED", "may have been made"),
        ((403, b"<html>Blocked</html>"), "PLANE_BAD_ANSWER", "proxy"),
        ((200, b"<html>Sign in</html>"), "PLANE_BAD_ANSWER", "proxy"),
        ((301, None, {"Location": "/elsewhere/api/v1/"}), "PLANE_REDIRECTS", "/elsewhere"),
        ((400, {"detail": f"Bad header X-API-Key: {key_of('marta')}"}), "PLANE_REJECTED", "[key]"),
    ],
)
def test_errors_name_their_cause_and_never_the_key(agent, plane, state, reply, code, said):
    plane.task()
    plane.fail("PATCH", "", reply, times=2)
    refusal = agent.refused(code, "plane_update_issue", card="ACME-1", title="x")
    assert said in refusal["message"] and SOME_ID not in refusal["message"]
    assert len(plane.writes()) == (2 if reply is NO_ROUTE else 1)  # only /issues/ is worth another try
    kept = b"".join(file.read_bytes() for file in state.rglob("*") if file.is_file())
    assert b'"PATCH"' in kept and key_of("marta").encode() not in kept + json.dumps(refusal).encode()


def test_a_wrong_key_is_told_from_all_else_that_gives_403(agent, plane, monkeypatch):
    plane.task()
    agent.refused("PROJECT_NOT_FOUND", "plane_get_issue", card="NOPE-1")
    for name, value, code, tool, arguments in (
        ("API_KEY", "plane_api_wrong", "PLANE_KEY_REJECTED", "plane_get_issue", {}),
        ("WORKSPACE_SLUG", "nope", "PLANE_WORKSPACE_NOT_FOUND", "plane_get_issue", {}),
        ("API_KEY", key_of("olga"), "PLANE_FORBIDDEN", "plane_get_issue", {}),
        ("API_KEY", key_of("gil"), "PLANE_FORBIDDEN", "plane_update_issue", {"title": "x"}),
        ("API_KEY", "", "PLANE_NOT_CONFIGURED", "plane_get_issue", {}),
    ):
        with monkeypatch.context() as changed:
            changed.setenv(f"PLANE_{name}", value)
            agent.refused(code, tool, card="ACME-1", **arguments)


def test_hidden_tasks_and_requests_that_would_give_500(agent, plane):
    plane.task(archived_at="2027-01-01")
    plane.task(is_draft=True)
    for card in ("ACME-1", "ACME-2", "ACME-999"):
        assert "archived" in agent.refused("CARD_NOT_FOUND", "plane_get_issue", card=card)["message"]
        agent.refused("CARD_NOT_FOUND", "plane_add_comment", card=card, text="Lost")
    plane.requests.clear()
    for card in ("ACME-abc", "../../users/me", "ACME-1/?x"):
        agent.refused("INVALID_ARGUMENT", "plane_get_issue", card=card)
    for arguments in ({"order": "no_such_field"}, {"limit": 0}, {"cursor": "abc"}):
        agent.refused("INVALID_ARGUMENT", "plane_list_issues", project="ACME", **arguments)
    assert plane.requests == []


def test_a_short_wait_is_served_and_a_long_one_reported(agent, plane):
    plane.fail("POST", "", (429, LIMITED, {"Retry-After": 0}))
    assert agent("plane_create_issue", project="ACME", title="x")["key"] == "ACME-1"
    plane.fail("GET", "work-items/", (429, LIMITED, {"Retry-After": 59}))
    assert agent.refused("RATE_LIMITED", "plane_get_issue", card="ACME-1")["retryAfter"] == 59


def test_a_dropped_assignee_is_reported_and_the_wiped_set_put_back(agent, plane):
    item = plane.task(assignees=["ines"])
    refusal = agent.refused(
        "PLANE_DROPPED", "plane_update_issue", card="ACME-1", assignees=["gil"], state="Done"
    )
    assert refusal["dropped"] == {"assignees": ["gil"]} and "The rest was saved" in refusal["message"]
    assert plane.shows(item) == ("Done", ["ines"])
    for _ in range(2):
        refusal = agent.refused(
            "PLANE_DROPPED", "plane_create_issue", project="ACME", title="x", assignees=["gil"]
        )
        assert refusal["key"] == "ACME-2" and "was created" in refusal["message"]


def test_putting_back_does_not_claim_to_have_restored_someone_who_has_left(agent, plane):
    item = plane.task(assignees=["ines", "marta"])
    plane.former_members.add((plane.acme["id"], plane.ids["ines"]))
    refusal = agent.refused("PLANE_DROPPED", "plane_update_issue", card="ACME-1", assignees=["gil"])
    assert "put back, except ines" in refusal["message"]
    assert plane.shows(item) == ("Todo", ["marta"])


def test_a_label_that_plane_no_longer_takes_is_reported(agent, plane):
    item = plane.task(labels=["bug"])
    agent("plane_get_project", project="ACME")
    plane.of(plane.ops, "labels").append(plane.of(plane.acme, "labels").pop())
    refusal = agent.refused("PLANE_DROPPED", "plane_update_issue", card="ACME-1", labels=["segurança"])
    assert refusal["dropped"] == {"labels": ["segurança"]} and item["labels"] == [plane.ids["bug"]]


def test_writes_that_plane_ignores_are_not_passed_as_success(agent, plane):
    item = plane.task()
    plane.fail("PATCH", "", (200, item))
    refusal = agent.refused(
        "PLANE_DROPPED", "plane_update_issue", card="ACME-1", state="Done", description="New"
    )
    assert refusal["dropped"] == {"state": True, "description": True}
    plane.fail("POST", "work-items/$", (200, {"results": []}))
    agent.refused("PLANE_DROPPED", "plane_create_issue", project="ACME", title="x")
    plane.fail("POST", "comments/$", (201, {"comment_html": "<p></p>"}))
    agent.refused("PLANE_DROPPED", "plane_add_comment", card="ACME-1", text="Words")
    plane.fail("POST", "module-issues/$", (200, []))
    agent.refused("PLANE_DROPPED", "plane_update_issue", card="ACME-1", addModules=["Search"])
    assert all(request.path.endswith("/") for request in plane.requests)
    assert {request.headers["Content-Type"] for request in plane.writes()} == {"application/json"}


def test_a_second_relation_on_a_pair_is_reported(agent, plane):
    plane.block(plane.task(), plane.task())
    agent("plane_link_issues", card="ACME-1", relation="blocked_by", other="ACME-2")
    agent.refused("PLANE_DROPPED", "plane_link_issues", card="ACME-1", relation="relates_to", other="ACME-2")


def test_a_due_day_is_held_to_the_stored_start(agent, plane):
    plane.task(start_date="2027-01-04")
    agent.refused("INVALID_ARGUMENT", "plane_update_issue", card="ACME-1", due="2027-01-01")
    assert plane.writes() == []


def test_a_failure_after_a_create_names_the_new_task(agent, plane):
    refusal = agent.refused("PLANE_REJECTED", "plane_create_issue", project="ACME", title="x", cycle="Old")
    assert (refusal["key"], refusal["planeCode"]) == ("ACME-1", "CYCLE_COMPLETED")
