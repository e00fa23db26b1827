"""What people write on a pull request: whose words count, and posting the agent's answers."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from board_mcp.board.code.pull_news import DueAnswer, answers_to_post, record_answers
from board_mcp.board.code.pull_status import LONGEST_REMARK, ReviewerVerdict
from board_mcp.board.code.remarks import Remark
from board_mcp.connectors.github.api import GitHub, is_passing
from board_mcp.connectors.github.views import login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

_ACCESS_KEPT_SECONDS = 600
_ANSWER_MARK = "<!-- board-mcp answers {} -->"
_IS_AN_ANSWER = re.compile(r"<!-- board-mcp answers \S+ -->\s*\Z")
# GitHub shows no one what stands in an HTML comment, so a person who reads the comment there has not read this.
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_VERDICTS: dict[str, Literal["approved", "changes", "none"]] = {
    "approved": "approved",
    "changes_requested": "changes",
    "dismissed": "none",
}
_access: dict[tuple[str, str], tuple[float, bool]] = {}


def named_bots(workspace: Workspace) -> set[str]:
    """Read in the main checkout, so that no card chooses whom it obeys."""
    main = main_workspace(workspace) if workspace.checkout.common_dir else workspace
    names = main.config.get("reviewBots") or []
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        file = main.machine.file(os.path.join(main.checkout.root, CONFIG_FILE))
        raise file.damaged('"reviewBots" takes a list of names, such as ["coderabbitai[bot]"]')
    return set(map(_bot_name, names))


def _bot_name(name: str) -> str:
    return name.strip().lower().removeprefix("@").removesuffix("[bot]")


def is_bot(user: Json) -> bool:
    return user.get("type") == "Bot" or str(user.get("login", "")).endswith("[bot]")


def is_trusted(github: GitHub, user: Json | None, bots: set[str]) -> bool:
    """A comment's `author_association` does not tell: a member or a collaborator may have only read access."""
    if not user:
        return False
    if is_bot(user):
        return _bot_name(user["login"]) in bots
    name = f"{github.origin}/{github.repo}", user["login"]
    if name not in _access or time.monotonic() - _access[name][0] > _ACCESS_KEPT_SECONDS:
        _access[name] = time.monotonic(), _may_write(github, user["login"])
    return _access[name][1]


def _may_write(github: GitHub, name: str) -> bool:
    try:
        return github.get(f"collaborators/{name}/permission")["permission"] in ("admin", "write")
    except Refusal as refusal:
        if is_passing(refusal):
            raise
        return False


def verdict_of(review: Json) -> ReviewerVerdict | None:
    """None for a mere comment, which takes no verdict back. A bot's is no person's review."""
    state = str(review["state"]).lower()
    if state not in _VERDICTS or not review["user"] or is_bot(review["user"]):
        return None
    return {"by": review["user"]["login"], "verdict": _VERDICTS[state]}


def remark_of(kind: str, written: Json, *, trusted: bool) -> Remark | None:
    """`kind` is review, line or talk. None for what says nothing, and for an agent's own answer."""
    body, state = written.get("body") or "", str(written.get("state", "")).lower()
    text = _HIDDEN.sub("", body).replace("\0", "").strip()
    if state == "changes_requested" and trusted:
        text = text or "Changes were requested."
    if not text or _IS_AN_ANSWER.search(body) or state in ("pending", "approved", "dismissed"):
        return None
    remark: Remark = {
        "uid": f"{kind}:{written['id']}",
        "by": login(written["user"]) or "ghost",
        "text": shorten(scrub(text), LONGEST_REMARK),
        "url": written["html_url"],
        "isTrusted": trusted,
        "asksForChange": kind == "line" or state == "changes_requested",
    }
    if kind == "line":
        remark["file"], remark["thread"] = written["path"], written.get("in_reply_to_id") or written["id"]
        if line := written.get("line") or written.get("original_line"):
            remark["line"] = line
        if written.get("side") == "LEFT":
            remark["side"] = "old"
    return remark


def post_answers(github: GitHub, card: str, pull: Json) -> None:
    """Each once, also after a crash or a lost answer: its mark is looked for first."""
    tracker, number = github.workspace.tracker, pull["number"]
    due = tracker.run(answers_to_post, card=card, pull_number=number)
    if not due:
        return
    posted = "\n".join(_written_by_its_author(github, pull))
    _ask_to_look_again(github, pull, due)
    threads: dict[str, list[DueAnswer]] = {}
    for each in due:
        threads.setdefault(str(each["remark"].get("thread") or each["remark"]["uid"]), []).append(each)
    for answers in threads.values():
        mark = _ANSWER_MARK.format(answers[-1]["remark"]["uid"])
        if mark not in posted:
            _post(github, number, answers, mark)
        tracker.run(record_answers, card=card, numbers=[each["number"] for each in answers])


def _written_by_its_author(github: GitHub, pull: Json) -> Iterator[str]:
    for path in (f"pulls/{pull['number']}/comments", f"issues/{pull['number']}/comments"):
        for comment in github.every(path):
            if login(comment["user"]) == login(pull["user"]):
                yield comment.get("body") or ""


def _post(github: GitHub, number: int, answers: list[DueAnswer], mark: str) -> None:
    remark = answers[0]["remark"]
    text = "\n\n".join(dict.fromkeys(each["answer"] for each in answers))
    github.audit("github_answer", number=number, to=remark["uid"])
    if "thread" in remark:
        try:
            path = f"pulls/{number}/comments/{remark['thread']}/replies"
            github.write("POST", path, {"body": f"{text}\n\n{mark}"})
            return
        except Refusal as refusal:
            if refusal.code not in ("GITHUB_NOT_FOUND", "GITHUB_REFUSED"):  # its thread was deleted
                raise
    github.write("POST", f"issues/{number}/comments", {"body": f"On {remark['url']}\n\n{text}\n\n{mark}"})


def _ask_to_look_again(github: GitHub, pull: Json, answered: list[DueAnswer]) -> None:
    """A request for changes stands until its reviewer looks again, and GitHub does not ask them by itself."""
    remarks = [each["remark"] for each in answered]
    names = {
        remark["by"] for remark in remarks if remark["uid"].startswith("review:") and remark["isTrusted"]
    }
    people = sorted(name for name in names - {login(pull["user"])} if name and not name.endswith("[bot]"))
    if people:
        with suppress(Refusal):  # the answer notifies them anyway
            github.write("POST", f"pulls/{pull['number']}/requested_reviewers", {"reviewers": people})
