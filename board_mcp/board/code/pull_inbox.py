"""The inbox's items about pull requests: how one stands, and the comments that wait for a person."""

from __future__ import annotations

from board_mcp.board.cards.card import Card, find_card, load_card
from board_mcp.board.claims.claim import RUN_LABEL, claim_on
from board_mcp.board.code.pull_requests import NOT_OPENED_YET, open_pull_of, open_submission
from board_mcp.board.code.pull_status import is_for_its_agent, standing_of, why_not_returned
from board_mcp.board.code.remarks import KeptRemark, remarks_on
from board_mcp.board.inbox.items import Found, Item, ShownRemark, item
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN, CardRef
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.system.text import count_of, shorten

OUTSIDE_COMMENTS = "OUTSIDE_COMMENTS"
_MOST_SHOWN = 5


def pull_request_item(board: Board, card: Card, since: int) -> Item | None:
    """For a card in review. None if it was not handed in for a pull request."""
    submission, pull = open_submission(board, card), open_pull_of(board, card)
    if submission and submission.record["pullRequest"] == NOT_OPENED_YET:
        text = "It is handed in, and not pushed yet. The next `run --submit` in its repository does that."
        return item("review", card, since, text, "run", "--submit")
    if pull is None:
        return None
    standing, claim = standing_of(board, pull), claim_on(board, card)
    naming = "--number", str(pull["number"]), "--repo", pull["repository"]
    text, command = standing.text, ["call", "github_sync_repo"]
    if standing.status == "ready":
        command = ["call", "github_merge_pr", *naming]
    elif standing.status in ("waiting for review", "draft"):
        command = ["call", "github_get_pr_detail", *naming]
    elif standing.status in ("conflicting", "behind", "unvalidated") and claim and claim.agent == RUN_LABEL:
        command = ["run", "--submit"]
    elif standing.status == "unvalidated":
        command = ["review", card.key, "--changes", "Pull its branch, validate, and submit it again."]
    elif is_for_its_agent(pull, standing) and (why := why_not_returned(pull, standing)):
        text, command = f"{text} {why}", ["review", card.key, "--changes", shorten(standing.text, 300)]
    if pull["problem"]:
        text += f" {shorten(pull['problem'], 600)}"
    listed = item("review", card, since, text, *command, name=f"{since}:{standing.status}")
    listed["state"] = standing.status
    return listed


def outside_comments(board: Board, limit: int) -> Found:
    """One item for a card, for as long as its pull request is open."""
    rows = board.db.rows(
        "SELECT r.card_id, r.pull_number, MIN(r.at) FROM pull_remarks r CROSS JOIN cards c"
        f" WHERE r.board_id = ? AND r.state = 'unvetted' AND c.id = r.card_id AND c.closed + 0 = {OPEN}"
        " AND EXISTS (SELECT 1 FROM pull_requests p"
        " WHERE p.card_id = r.card_id AND p.number + 0 = r.pull_number AND p.state = 'open')"
        " GROUP BY r.card_id, r.pull_number ORDER BY 3, 1",
        board.id,
    )
    listed = (_outside_comments(board, load_card(board, row[0]), row[1], row[2]) for row in rows[:limit])
    return Found(len(rows), listed)


def _outside_comments(board: Board, card: Card, pull_number: int, since: int) -> Item:
    waiting = remarks_on(board, card, pull_number, "unvetted")
    authors = shorten(", ".join(dict.fromkeys(kept.remark["by"] for kept in waiting)), 200)
    text = (
        f"Its pull request has {count_of(len(waiting), 'comment')} by {authors}, not known to have write access."
        " No agent is told until you pass that on."
    )
    listed = item("review", card, since, text, "vet", card.key, name=f"comments:{waiting[-1].number}")
    listed["cause"] = OUTSIDE_COMMENTS
    listed["remarks"] = [_shown(board, kept) for kept in waiting[:_MOST_SHOWN]]
    if pull := open_pull_of(board, card):
        listed["pullRequest"] = pull["url"]
    return listed


def _shown(board: Board, kept: KeptRemark) -> ShownRemark:
    """Agents can read the inbox too, so what a stranger chose goes only to a person."""
    remark = kept.remark
    shown: ShownRemark = {"number": kept.number, "by": remark["by"], "url": remark["url"]}
    if board.is_person:
        shown.update({"text": remark["text"], "file": remark.get("file"), "line": remark.get("line")})
    return shown


@step(effect=Effect.READ, only="person")
def unvetted_remarks(board: Board, card: CardRef) -> list[ShownRemark]:
    target = find_card(board, card)
    pull = open_pull_of(board, target)
    if pull is None:
        return []
    return [_shown(board, kept) for kept in remarks_on(board, target, pull["number"], "unvetted")]
