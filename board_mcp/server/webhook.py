"""GitHub's signed news of a pull request, which reaches its card as that of `github_sync_repo` does."""

from __future__ import annotations

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl

from board_mcp.board.access import open_board
from board_mcp.board.code.pull_news import record_pull_news
from board_mcp.board.code.pull_requests import boards_with, boards_working_in, settle_pull_request
from board_mcp.board.transaction import Account, Board
from board_mcp.mcp.messages import object_at
from board_mcp.server import credentials, members, pull_events
from board_mcp.server.requests import json_object
from board_mcp.server.routing import HttpReply, Request, json_response, route
from board_mcp.server.service import Service
from board_mcp.store.database import Database
from board_mcp.toolkit import manifest
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.declare import OPERATIONS, Json
from board_mcp.toolkit.errors import Refusal, invalid

MOST_BYTES = 2 * 1024 * 1024


def signature(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


@route("POST", "/webhooks/github/{org}", foreign=True, team_only=True)
def github_webhook(request: Request) -> HttpReply:
    service, body = request.service, request.body(MOST_BYTES)
    with service.store.transaction(write=False) as db:
        query = "SELECT w.org_id, w.secret FROM github_webhooks w JOIN organizations o ON o.id = w.org_id"
        hook = db.row(f"{query} WHERE o.uid = ?", request.params["org"])
    if not hook or not credentials.same(
        signature(hook["secret"], body), request.header("X-Hub-Signature-256")
    ):
        raise Refusal("BAD_SIGNATURE", "The signature does not fit this webhook's secret.")
    if request.header("Content-Type").startswith("application/x-www-form-urlencoded"):  # GitHub's default
        body = dict(parse_qsl(body.decode(errors="replace"))).get("payload", "").encode()
    event, kind, cards = json_object(body), request.header("X-GitHub-Event"), []
    if kind == "pull_request" and event.get("action") in ("closed", "reopened"):
        news = _news(event)
        with service.store.transaction(write=True) as db:
            identity = news["number"], news.get("repositoryId", 0), news["repository"], news["head"]
            for board in _boards(service, db, hook["org_id"], boards_with(db, *identity)):
                cards += OPERATIONS[settle_pull_request].invoke(board, news)["cards"]
    elif kind in pull_events.EVENTS:
        repository = object_at(event, "repository")
        with service.store.transaction(write=True) as db, _refusing_other_shapes(kind):
            ids = boards_working_in(db, hook["org_id"], repository["full_name"], repository["id"])
            for board in _boards(service, db, hook["org_id"], ids):
                for news in pull_events.news_in(board, kind, event):
                    news.update(
                        repository=repository["full_name"], repositoryId=repository["id"], isWhole=False
                    )
                    checked = check_arguments(manifest.load("steps")["record_pull_news"]["input"], news)
                    cards += OPERATIONS[record_pull_news].invoke(board, checked)["cards"]
    # GitHub shows this answer to the repository's administrators, who need not be members.
    return json_response(
        {"ok": True, "cards": [{name: card[name] for name in ("key", "outcome")} for card in cards]}
    )


def _boards(service: Service, db: Database, org_id: int, ids: list[int]) -> Iterator[Board]:
    ours = "SELECT uid FROM boards WHERE id IN ({among}) AND org_id = ? AND state = 'active' ORDER BY id"
    for (uid,) in db.rows_among(ours, ids, org_id):
        owner = service.caller(db, members.first_owner(db, org_id), client="github")
        account = Account(db, owner._replace(agent="GitHub webhook"), {}, writing=True)
        yield open_board(account, {"board": uid})


@contextmanager
def _refusing_other_shapes(kind: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise invalid("payload", f"is not a {kind} event as GitHub sends it ({error!r})") from None


def _news(event: Json) -> Json:
    pull = object_at(event, "pull_request")
    news = {
        "repository": object_at(event, "repository").get("full_name"),
        "repositoryId": object_at(event, "repository").get("id"),
        "base": object_at(pull, "base").get("ref"),
        "updatedAt": pull.get("updated_at"),
        "number": event.get("number"),
        "state": "merged" if pull.get("merged") is True else pull.get("state"),
        "head": object_at(pull, "head").get("sha"),
        "mergeCommit": pull.get("merge_commit_sha"),
    }
    given = {name: value for name, value in news.items() if value is not None}
    return check_arguments(manifest.load("steps")["settle_pull_request"]["input"], given)
