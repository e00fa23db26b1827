"""Under `--submit`, the run carries each pull request to its merge: it pushes, watches, updates and merges.

Like the supervisor, it reads what to do from the board on every turn (board/code/pull_duties.py). Each job runs in a
thread of its own, and only the loop's thread starts one or hears how it ended.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.edits import update_card
from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.code.landing_steps import cards_to_land
from board_mcp.board.code.pull_duties import SubmittedCard, note_pull_problem, submitted_by_runs
from board_mcp.board.code.pull_news import answers_to_post, record_answers
from board_mcp.board.crew.outlook import keys_within
from board_mcp.connectors.github.api import GitHub, is_passing
from board_mcp.connectors.github.comments import post_answers
from board_mcp.connectors.github.merging import github_merge_pr
from board_mcp.connectors.github.syncing import github_sync_repo
from board_mcp.crew.processes import reap
from board_mcp.crew.pulls.submissions import Submission
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.gate.privacy import local_name_remover
from board_mcp.workspace.landing.clearing.cleanup import prune
from board_mcp.workspace.workspace import Workspace

_SOONEST_SYNC, _LATEST_SYNC, _SECONDS_FOR_EACH = (
    10,
    60,
    1.2,
)  # so that a watch sends about 200 requests a minute
SETTLING_SECONDS = 1.0  # for GitHub to take in a push or a merge
_OFFLINE = ("Could not resolve", "Failed to connect", "timed out", "Connection re", "returned error: 5")
_CI_AWAITED_FOR = clock.HOUR  # by a run that merges and does not watch
_FIRST_CHECK_AWAITED_FOR = 3 * clock.MINUTE
_MOST_FAILURES = 3
_LONGEST_OUTAGE = 3600  # seconds, for a run that does not watch
_SYNC = ""  # the name of the job that is no one card's
# What no card could get past.
_STOPS_THE_RUN = (
    *("GITHUB_AUTH_FAILED", "GITHUB_TOKEN_REQUIRED", "GITHUB_FORBIDDEN", "REMOTE_REQUIRED"),
    *("COMMIT_IMPOSSIBLE", "APPROVAL_DENIED", "FILE_DAMAGED"),
)
# The board has moved on, or will: the next turn sees how.
_OVERTAKEN = (
    *("CARD_TAKEN", "CARD_DONE", "CARD_NOT_FOUND", "CLAIM_REQUIRED", "NOT_IN_REVIEW", "PUSH_REJECTED"),
    "GIT_BUSY",
)
_OF_THE_BOARD = ("BUSY", "SERVER_UNAVAILABLE", "STORE_UNAVAILABLE")


class PullNews(NamedTuple):
    card: str
    text: str
    colour: str = ""
    merged_as: str | None = None


class PullRequests:
    def __init__(
        self,
        terms: Terms,
        open_seat: Callable[[], AbstractContextManager[Workspace]],
        wake: Callable[[], None],
        *,
        watches: bool,
    ) -> None:
        self.jobs: dict[str, Call] = {}
        self.fault = ""  # why no card can be pushed
        self._terms, self._main, self._open_seat = terms, terms.main, open_seat
        self._wake, self._watches = wake, watches
        self._ended: SimpleQueue[tuple[str, list[PullNews] | Exception]] = SimpleQueue()
        self._news: list[PullNews] = []
        self._merging = ""  # a card; its merge changes how the others stand
        self._last_trouble = ""
        self._statuses: dict[str, str] = {}
        self._not_before: dict[str, float] = {}  # by job
        self._awaiting_approval: set[str] = set()
        self._failures: Counter[str] = Counter()  # in a row, by job
        self._failing_since = self._limited_until = 0.0
        self._is_sync_owed = True  # something was pushed or merged since the last one began

    def take_news(self) -> list[PullNews]:
        news, self._news = self._news, []
        return news

    def cards(self) -> list[SubmittedCard]:
        cards = self._main.tracker.run(submitted_by_runs, site=self._terms.site())
        if self._terms.scope and cards:
            keys = [card["key"] for card in cards[:200]]
            within = self._main.tracker.run(keys_within, scope=self._terms.scope, cards=keys)
            cards = [card for card in cards if card["key"] in within]
        return cards

    def has_work(self) -> bool:
        cards = self.cards()
        return bool(self._due(cards)) or any(map(self._is_awaited, cards))

    def turn(self, at_work: Collection[str]) -> bool:
        """Start what is due. Returns whether more is to be expected."""
        if self.fault:
            return False
        cards = self.cards()
        for card in cards:
            if card["status"] and card["status"] != self._statuses.get(card["key"], "waiting for CI"):
                self._statuses[card["key"]] = card["status"]
                if card["status"] != "waiting for CI":
                    self._tell(PullNews(card["key"], f"#{card['number']}: {card['summary']}"))
        due = [card for card in self._due(cards) if card["key"] not in at_work]
        for card in due:
            has_room = len(self.jobs.keys() - {_SYNC}) < self._terms.limits.agents
            is_up_to_date = card["duty"] == "push" or not (
                self._is_sync_owed or self._merging or _SYNC in self.jobs
            )
            has_begun = has_room and is_up_to_date and self._begin(card["key"], partial(self._see_to, card))
            if has_begun and card["duty"] == "merge":
                self._merging = card["key"]
        is_due = any(card["key"] not in self._awaiting_approval for card in due)
        is_expecting = bool(is_due or self.jobs or self._is_sync_owed or any(map(self._is_awaited, cards)))
        if not self._merging and self._begin(_SYNC, self._sync):
            self._is_sync_owed = False
        return is_expecting

    def _due(self, cards: list[SubmittedCard]) -> list[SubmittedCard]:
        """Each merge puts the others behind again, so with `--merge` only the next in line is brought up to date."""
        due = [card for card in cards if card["duty"] not in ("wait", "merge")]
        if not self._terms.merges:
            return due
        ready = [card for card in cards if card["duty"] == "merge"]
        behind = [card for card in due if card["status"] == "behind" and card["isApproved"]]
        is_one_ahead = ready or any(card["isApproved"] and _is_in_ci(card) for card in cards)
        waiting = behind
        if not is_one_ahead and not self.jobs.keys() - {_SYNC}:
            waiting = behind[1:]
        return [*ready[:1], *(card for card in due if card not in waiting)]

    def _is_awaited(self, card: SubmittedCard) -> bool:
        return self._terms.merges and _is_in_ci(card)

    def _begin(self, name: str, job: Callable[[], list[PullNews]]) -> bool:
        if name in self.jobs or time.monotonic() < self._not_before.get(name, 0):
            return False
        call = self.jobs[name] = Call(RUN_LABEL)

        def carry_out() -> None:
            try:
                with call:
                    self._ended.put((name, job()))
            except Exception as error:
                self._ended.put((name, error))
            self._wake()

        threading.Thread(target=carry_out, daemon=True).start()
        return True

    def hear(self) -> None:
        while not self._ended.empty():
            name, outcome = self._ended.get()
            del self.jobs[name]
            if name == self._merging:
                self._merging = ""
            self._awaiting_approval.discard(name)
            if isinstance(outcome, Exception):
                self._failed(name, outcome)
                continue
            for news in outcome:
                self._tell(news)
            del self._failures[name]
            if name != _SYNC or not self._failures:
                self._failing_since = 0.0
            if name != _SYNC or self._is_sync_owed:
                self._sync_soon()

    def _sync_soon(self) -> None:
        self._is_sync_owed = True
        if not self._failures[_SYNC] and time.monotonic() > self._limited_until:
            self._not_before[_SYNC] = min(self._not_before.get(_SYNC, 0), time.monotonic() + SETTLING_SECONDS)

    def _tell(self, news: PullNews) -> None:
        """What stops every card is said once."""
        if news.card or news.text != self._last_trouble:
            self._news.append(news)
        if not news.card:
            self._last_trouble = news.text

    def _failed(self, name: str, error: Exception) -> None:
        refusal = from_os_error(error) if isinstance(error, OSError) else error
        if not isinstance(refusal, Refusal):
            self.fault = repr(refusal)
            return
        if refusal.code == "CANCELLED":
            return
        self._failures[name] += 1
        now, count = time.monotonic(), self._failures[name]
        wait = refusal.details.get("retryAfterSeconds") or min(SETTLING_SECONDS * 2 ** min(count, 10), 300)
        self._not_before[name] = now + wait
        is_git = refusal.code == "GIT_FAILED"
        is_offline = is_git and any(sign in refusal.message for sign in _OFFLINE)
        if refusal.code == "APPROVAL_REQUIRED":  # it is in the inbox
            self._awaiting_approval.add(name)
            self._not_before[name] = now + _SOONEST_SYNC
        elif refusal.code in _OVERTAKEN and name != _SYNC and count <= _MOST_FAILURES:
            return
        elif is_passing(refusal) or is_offline or refusal.code in _OF_THE_BOARD:
            self._tell(PullNews(_SYNC, f"Pull requests wait. {refusal.message}", "yellow"))
            self._is_sync_owed = self._is_sync_owed or name == _SYNC
            self._failing_since = self._failing_since or now
            if not self._watches and now - self._failing_since > _LONGEST_OUTAGE:
                self.fault = refusal.message
        elif refusal.code in _STOPS_THE_RUN or name == _SYNC or (is_git and "fatal:" in refusal.message):
            if not is_git or count >= _MOST_FAILURES:
                self.fault = refusal.message
        else:
            self._leave_to_a_person(name, refusal)

    def _leave_to_a_person(self, key: str, refusal: Refusal) -> None:
        why = scrub(refusal.message)
        if self._main.tracker.is_shared:
            why = local_name_remover(self._main.checkout.root)(why)
        self._tell(PullNews(key, f"was not pushed. {why}", "red"))
        del self._failures[key]
        reason = (
            f"It was not pushed. {shorten(why, 1200)} Clear this mark for the run to try again; to give it to an"
            " agent, also ask for changes with `review`."
        )
        self._main.tracker.run(update_card, card=key, blocked=reason)

    def _see_to(self, card: SubmittedCard) -> list[PullNews]:
        main, key = self._main.at(self._main.checkout.root), card["key"]
        if card["duty"] == "merge":
            return self._merge(main, card)
        if card["duty"] == "answer":
            return _answer(main, card)
        with self._open_seat() as seat:
            reap(seat.machine)  # the agent of a run that was killed may be in this very worktree
            return [PullNews(key, *Submission(self._terms, seat, card).carry_out())]

    def _merge(self, main: Workspace, card: SubmittedCard) -> list[PullNews]:
        key, number = card["key"], card["number"]
        try:
            answer = github_merge_pr(main, number, sha=card["head"], repo=card["repository"])
        except Refusal as refusal:
            if is_passing(refusal) or refusal.code == "GITHUB_AUTH_FAILED":
                raise
            problem = f"The run could not merge it. {refusal.message}"
        else:
            if answer["merged"]:
                return _moved(main, [*answer.get("cards", ())])
            if answer.get("pending"):
                return []
            problem = "The run has put it in the merge queue."
        main.tracker.run(note_pull_problem, card=key, head=card["head"], problem=shorten(problem, 2000))
        return [PullNews(key, f"#{number}: {problem}", "yellow")]

    def _sync(self) -> list[PullNews]:
        main = self._main.at(self._main.checkout.root)
        synced = github_sync_repo(main)
        usual = min(max(synced["stillOpen"] * _SECONDS_FOR_EACH, _SOONEST_SYNC), _LATEST_SYNC)
        self._limited_until = time.monotonic() + (synced["retryAfterSeconds"] or 0)
        self._not_before[_SYNC] = max(time.monotonic() + usual, self._limited_until)
        return _news_of_sync(main, synced)


def _answer(main: Workspace, card: SubmittedCard) -> list[PullNews]:
    """Those that could not be posted with the push. A locked conversation must not keep the card from its merge."""
    github, key, number = GitHub(main, card["repository"]), card["key"], card["number"]
    try:
        post_answers(github, key, github.get(f"pulls/{number}"))
    except Refusal as refusal:
        if is_passing(refusal) or refusal.code == "GITHUB_AUTH_FAILED":
            raise
        left = main.tracker.run(answers_to_post, card=key, pull_number=number)
        main.tracker.run(record_answers, card=key, numbers=[each["number"] for each in left])
        return [PullNews(key, f"#{number}: its answers could not be posted. {refusal.message}", "yellow")]
    return []


def _is_in_ci(card: SubmittedCard) -> bool:
    patience = _CI_AWAITED_FOR if card["hasChecks"] else _FIRST_CHECK_AWAITED_FOR
    return card["status"] == "waiting for CI" and clock.now() - card["since"] < patience


def sync_at_the_start(main: Workspace) -> list[PullNews]:
    """Trouble with GitHub that may pass stops no run."""
    try:
        github = GitHub(main)
        if not github.own:
            raise Refusal("REMOTE_REQUIRED", f"This repository has no remote named origin on {github.host}.")
        github.get("")
        return _news_of_sync(main, github_sync_repo(main))
    except Refusal as refusal:
        if not is_passing(refusal):
            raise
        return [PullNews("", f"Pull requests were not synced. {refusal.message}", "yellow")]


def _news_of_sync(main: Workspace, synced: Json) -> list[PullNews]:
    news = _moved(main, synced["cards"])
    if problems := synced["unreadable"]:
        news.append(PullNews("", f"Pull requests were not synced. {' '.join(problems)}", "yellow"))
    return news


def _moved(main: Workspace, cards: list[Json]) -> list[PullNews]:
    news = []
    for card in cards:
        key, number = card["key"], card["pullRequest"]
        if card["outcome"] == "done":
            commit = (card.get("landing", {}).get("commit") or "")[:12]
            news.append(PullNews(key, f"#{number} was merged as {commit}", "green", commit))
            _clear_away(main, key)
        else:
            news.append(PullNews(key, f"#{number}: it is in {card['column']}. {card['reason']}", "yellow"))
    return news


def _clear_away(main: Workspace, key: str) -> None:
    """The worktree and the local branch of a card that a run has worked on. Whatever has more than was merged stays."""
    with suppress(Refusal):
        if main.tracker.run(get_card, card=key, fields=["usage"]).get("usage"):
            prune(main, main.tracker.run(cards_to_land, cards=[key])[0])
