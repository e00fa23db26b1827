"""The landing queue.

**The promise.** The target only ever moves to a commit on which the checks have just passed in a clean checkout,
and only from the commit that this one was built on.

**One lander.** A call adds its cards to the queue's file and waits for a lock on the repository. Whoever holds the
lock lands all that waits, so the others' cards may be settled before they get it. If the lander dies, the kernel
frees the lock and the next one goes on.

**A round** takes the oldest card and all that wait for the same target, and stacks them on its tip, a commit each:

    tip ── c1 ── c2 ── c3 ── c4

| What it finds                             | What follows                                                        |
|-------------------------------------------|---------------------------------------------------------------------|
| the top is green                          | all land, on that one run                                           |
| the top is red                            | halving finds the first red commit; those below it land, its card   |
|                                           | is sent back, and those above it go into the next round             |
| c1 is red, and so is the tip by itself    | no card is blamed; each is tried alone, in case it mends the tip    |
| a card conflicts, or a hook refuses it    | it is sent back; under `run`, one at a time for the same files      |
| a card conflicts only above other cards   | it goes into the next round, when their fate is known               |
| it would overwrite someone's edit         | that card waits                                                     |
| the target has moved meanwhile            | the round begins again                                              |

A check is red only if it fails twice. So n cards take one run, and with one bad card among them at most log2(n) + 4.

**Crashes.** Nothing outside our own checkout changes until a stack is green. Then, in this order: the move is written
down, the remote and the target are moved, the board is told, the worktrees are cleared away, and the entries leave the
queue. The next lander finishes a move that was written down if the target has it, and forgets it if not. Every step
can be repeated: a card that is in the target already adds no commit, and is recorded as landed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from board_mcp.board.code.landings import TARGET_RED
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.audit import audit
from board_mcp.workspace import approvals
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.changes import log_of
from board_mcp.workspace.gate.conditions.known_failures import forget_those_that_pass
from board_mcp.workspace.git.hooks import HookRefusal
from board_mcp.workspace.landing.checking import IF_GREEN_ELSEWHERE, Checker, Trial, Unapproved, Verdict
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.landing.clearing.cleanup import LandedBranch, clear_away, keep_heads
from board_mcp.workspace.landing.entries import Entry, Move, QueueFile, key_of_entry, news_of
from board_mcp.workspace.landing.examining import built_on_unlanded
from board_mcp.workspace.landing.merging.three_way import Conflict
from board_mcp.workspace.landing.sending_back import Cause, send_back
from board_mcp.workspace.landing.target import TargetBranch
from board_mcp.workspace.workspace import Workspace

MOST_IN_A_ROUND = 64
_MOST_RESTARTS = 10  # in a row, on a target that keeps moving
_NOT_COMBINED = ("COMMIT_REFUSED", "MERGE_REFUSED")


class Stacked(NamedTuple):
    entry: Entry
    commit: str  # has this card and those below it


class Lander:
    """Call `drain` only while holding the lock."""

    def __init__(self, main: Workspace, say: Callable[[str], None]) -> None:
        self._main, self._say = main, say
        self._queue = QueueFile(main)
        self._checkout = LandingCheckout(main)
        self._checker = Checker(self._checkout, say)
        self._waiting: set[str] = set()  # entries that cannot go on until something has landed
        self._alone: set[str] = set()  # entries that get a round of their own
        self._settling: dict[str, str] = {}  # the card that was sent back for a conflict in each file
        self._restarts = 0

    def drain(self) -> None:
        """Later entries join its rounds, but do not keep it: their callers are waiting for the lock."""
        self._recover()
        own = {entry["id"] for entry in self._queue.entries()}
        while batch := self._next_batch(own):
            own.update(entry["id"] for entry in batch if entry["redAt"])
            try:
                self._round(batch)
            except Unapproved as found:
                self._ask_again(batch, found.lines)
            except Refusal as refusal:
                if self._queue.move():  # the target may have moved, so nothing is said of these cards
                    raise
                self._wait(batch, refusal)
            own |= self._waiting

    def _next_batch(self, own: set[str]) -> list[Entry]:
        root = self._main.checkout.root
        entries = [entry for entry in self._queue.entries() if entry["id"] not in self._waiting]
        red = {entry["route"]["target"] for entry in entries if entry["redAt"]}
        tips = {target: branches.commit_of(root, f"refs/heads/{target}") for target in red}
        entries = [e for e in entries if not e["redAt"] or e["redAt"] != tips[e["route"]["target"]]]
        if not any(entry["id"] in own for entry in entries):
            return []
        way = entries[0]["route"]["target"], entries[0]["route"]["push"]
        batch = [entry for entry in entries if (entry["route"]["target"], entry["route"]["push"]) == way]
        return batch[:1] if batch[0]["id"] in self._alone else batch[:MOST_IN_A_ROUND]

    def _round(self, batch: list[Entry]) -> None:
        if self._drop_withdrawn(batch):
            return
        self._checker.approved = {line for entry in batch for line in entry["approved"]}
        target = TargetBranch(self._main.checkout, batch[0]["route"])
        target.refuse_if_busy()
        base = self._checkout.go_to_tip_of(target)
        self._checker.warm_up()
        stack = self._stack(base, batch)
        if not stack or self._hold_back_overwriting(target, base, stack):
            return
        verdict = self._verdict(base, stack)
        if verdict.failure:
            self._split(target, base, stack, verdict)
        else:
            self._advance(target, stack, verdict)

    def _stack(self, base: str, batch: Sequence[Entry]) -> list[Stacked]:
        """The checkout is at `base`."""
        stack: list[Stacked] = []
        for entry in batch:
            if not self._has_its_foundation(entry, stack):
                continue
            self._say(f"Combining {entry['key']} with {entry['route']['target']}")
            obstacle = self._put_on_top(entry)
            if obstacle is None:
                stack.append(Stacked(entry, self._checkout.head))
            elif stack:
                continue  # the next round tells whether those below were the cause
            elif isinstance(obstacle, Conflict):
                self._give_conflict(entry, base, obstacle)
            elif isinstance(obstacle, HookRefusal) and not entry["isCallersMessage"]:
                self._send_back(entry, base, obstacle)
            else:
                self._turn_away([entry], obstacle)
        return stack

    def _has_its_foundation(self, entry: Entry, stack: Sequence[Stacked]) -> bool:
        """Whether the done cards below it on its branch have landed, or are below it here."""
        below = {stacked.entry["id"] for stacked in stack}
        queued, outcomes = {other["id"] for other in self._queue.entries()}, self._queue.outcomes()
        for needed in entry["builtOn"]:
            if needed not in below and (needed in queued or "refusal" in outcomes.get(needed, ())):
                if not stack:
                    self._turn_away([entry], built_on_unlanded(entry["key"], key_of_entry(needed)))
                return False
        return True

    def _put_on_top(self, entry: Entry) -> Conflict | Refusal | None:
        """Returns what kept it out."""
        try:
            return self._checkout.add(entry)
        except Refusal as refusal:
            if refusal.code not in _NOT_COMBINED:
                raise
            return refusal

    def _hold_back_overwriting(self, target: TargetBranch, base: str, stack: Sequence[Stacked]) -> bool:
        """Whether any card has to wait. Asked before the checks, which would run in vain."""
        if not target.local:
            return False
        log = log_of(
            self._main.checkout.root, "--first-parent", "-m", stack[-1].commit, f"^{target.local}", "--"
        )
        files = dict(log or ())
        completed = _completed_in(stack)
        last = {name: pair for changes in files.values() for name, pair in changes.items()}
        in_the_way = set(target.edits_in_the_way(last, completed))
        if not in_the_way:
            return False
        culprits = [entry for entry, commit in stack if in_the_way & files.get(commit, {}).keys()]
        refusal = target.refusal_over(in_the_way)
        self._wait(culprits or [entry for entry, _ in stack], refusal)
        return True

    def _verdict(self, base: str, stack: Sequence[Stacked], seen: Verdict | None = None) -> Verdict:
        own_checks = list(dict.fromkeys(line for entry, _ in stack for line in entry["cardChecks"]))
        own_tests = [name for entry, _ in stack for name in entry["ownTests"]]
        return self._checker.verdict(Trial(stack[-1].commit, base, "", own_checks, own_tests, seen))

    def _split(self, target: TargetBranch, base: str, stack: list[Stacked], red: Verdict) -> None:
        green, green_count, red_count = Verdict([]), 0, len(stack)
        while red_count - green_count > 1:
            middle = (green_count + red_count) // 2
            verdict = self._verdict(base, stack[:middle], red)
            if verdict.failure:
                red, red_count = verdict, middle
            else:
                green, green_count = verdict, middle
        culprit = stack[green_count]
        if green_count:
            if self._advance(target, stack[:green_count], green):
                self._send_back(culprit.entry, stack[green_count - 1].commit, red)
            return
        alone = self._checker.verdict(Trial(base, base, culprit.commit, seen=red))
        if alone.failure:
            self._look_for_a_mend(target, base, [entry for entry, _ in stack], alone)
        else:
            self._send_back(culprit.entry, base, red)

    def _look_for_a_mend(self, target: TargetBranch, base: str, batch: list[Entry], alone: Verdict) -> None:
        """The first card has been tried alone."""
        for entry in batch[1:]:
            self._checkout.go_to(base)
            if self._put_on_top(entry):
                continue  # it went on top of the others, so it is only built on one of them
            stack = [Stacked(entry, self._checkout.head)]
            if not (verdict := self._verdict(base, stack, alone)).failure:
                self._advance(target, stack, verdict)
                return
        log = "" if alone.failing else alone.log[-500:]
        message = (
            f"{target.name} is red by itself, at {base[:12]}. {alone.failure} {IF_GREEN_ELSEWHERE} {log}"
        )
        self._wait(batch, Refusal(TARGET_RED, message.strip()), red_at=target.local)

    def _advance(self, target: TargetBranch, stack: Sequence[Stacked], green: Verdict) -> bool:
        """Whether they landed. If not, the next round takes those that are left."""
        entries, tip = [entry for entry, _ in stack], stack[-1].commit
        if self._drop_withdrawn(entries):
            return False
        keys = [entry["key"] for entry in entries]
        self._say(f"Landing {', '.join(keys)} on {target.name}")
        home, folder = self._main.machine.settings.home, self._main.checkout.root
        audit(
            home, "git_land", cards=keys, folder=folder, **entries[0]["route"], was=target.local, commit=tip
        )
        move: Move = {"commits": {entry["id"]: commit for entry, commit in stack}, "checks": green.checks}
        self._queue.note(move=move)
        warnings = []
        try:
            target.push(tip)
            target.move(tip, f"land {' '.join(keys)}", _completed_in(stack))
        except Refusal as refusal:
            now = TargetBranch(self._main.checkout, entries[0]["route"], fetch=False)
            if not now.has(tip):
                self._queue.note(move=None)
                self._restart_or_raise(target, stack, refusal)
                return False
            if now.local != tip:
                warnings = [f"It is on origin, but your own {target.name} is behind. {refusal.message}"]
        self._finish(entries, move, warnings)
        return True

    def _restart_or_raise(self, target: TargetBranch, stack: Sequence[Stacked], refusal: Refusal) -> None:
        self._restarts += 1
        if target.has_moved() and self._restarts <= _MOST_RESTARTS:
            return
        fresh = TargetBranch(self._main.checkout, stack[0].entry["route"], fetch=False)
        if not self._hold_back_overwriting(fresh, fresh.local, stack):
            raise refusal

    def _recover(self) -> None:
        move = self._queue.move()
        if move is None:
            return
        entries = [entry for entry in self._queue.entries() if entry["id"] in move["commits"]]
        tip = list(move["commits"].values())[-1]
        target = TargetBranch(self._main.checkout, entries[0]["route"]) if entries else None
        if target is None or not target.has(tip):
            self._queue.note(move=None)
            return
        warnings = []
        if target.local != tip and branches.is_ancestor(self._main.checkout.root, target.local, tip):
            try:  # the crash came between the push and the move
                target.move(tip, "land", _completed_in([Stacked(entry, tip) for entry in entries]))
            except Refusal as refusal:
                warnings = [f"It is on origin, but your own {target.name} is behind. {refusal.message}"]
        self._finish(entries, move, warnings)

    def _finish(self, entries: Sequence[Entry], move: Move, warnings: list[str]) -> None:
        main = self._main
        outcomes = self._queue.report_move(entries, move)
        forget_those_that_pass(main, move["checks"])
        keep_heads(main, {entry["key"]: entry["tip"] for entry in entries})
        tips = branches.tips_of_refs(main.checkout.root, "refs/heads")
        for entry in entries:
            outcome = outcomes[entry["id"]]
            outcome["warnings"] = list(warnings)
            if not entry["ownBranch"] or "landing" not in outcome:  # the second: it has just been reopened
                continue
            try:
                tip = tips.get(f"refs/heads/{entry['branch']}", "")
                landed = LandedBranch(
                    entry["key"],
                    entry["branch"],
                    entry["ownBranch"],
                    entry["worktree"],
                    entry["route"]["target"],
                )
                outcome["removed"], outcome["kept"] = clear_away(main, landed, tip, entry["tip"])
            except Refusal as refusal:
                if refusal.code == "DISK_FULL":  # the next lander finishes this
                    raise
                outcome["warnings"].append(refusal.message)
        self._queue.note_green(list(move["commits"].values())[-1], move["checks"])
        self._queue.settle(outcomes, leave=True, move=None)
        self._waiting.clear()
        self._restarts = 0

    def _give_conflict(self, entry: Entry, tip: str, conflict: Conflict) -> None:
        """Two agents that settled the same files at once would conflict again. A run lands the second later."""
        ahead = next((self._settling[name] for name in conflict.files if name in self._settling), None)
        if ahead and entry["consent"] == "run":
            outcomes = self._queue.report([entry], {entry["id"]: news_of(entry, "unlanded")})
            outcomes[entry["id"]]["behind"] = ahead
            self._queue.settle(outcomes, leave=True)
            return
        self._settling.update(dict.fromkeys(conflict.files, entry["key"]))
        self._send_back(entry, tip, conflict)

    def _send_back(self, entry: Entry, tip: str, cause: Cause) -> None:
        refusal = send_back(self._main, self._queue, entry, tip, cause)
        self._queue.settle({entry["id"]: {"refusal": refusal.answer()}}, leave=True)

    def _drop_withdrawn(self, batch: Sequence[Entry]) -> bool:
        """Whether there were any: cards that were reopened or landed by hand, or whose leave was taken back."""
        if overtaken := self._queue.overtaken(batch):
            self._queue.settle(overtaken, leave=True)
            return True
        denied = [entry for entry in batch if entry["consent"] != "person"]
        if denied and approvals.rules(self._main, "denials", "git_land"):
            self._turn_away(
                denied, Refusal("APPROVAL_DENIED", "The user has denied git_land in this repository.")
            )
            return True
        return False

    def _ask_again(self, batch: Sequence[Entry], lines: list[str]) -> None:
        target = batch[0]["route"]["target"]
        if len(batch) > 1:  # one by one, so that only the card that calls for them waits
            self._alone.update(entry["id"] for entry in batch)
            return
        self._queue.note_needed(target, lines)
        message = (
            f"Together with {target}, the code calls for commands that were not approved: {'; '.join(lines)}."
        )
        self._turn_away(batch, Refusal("CHECKS_CHANGED", f"{message} Land it again, to be asked about them."))

    def _turn_away(self, entries: Sequence[Entry], refusal: Refusal) -> None:
        """They stay done, and leave the queue."""
        entries = self._queue.still_queued(entries)
        outcomes = self._queue.report_problem(entries, "unlanded", refusal)
        for entry in entries:
            again = next_call("land_card", card=entry["key"])
            outcomes[entry["id"]]["refusal"] = {**refusal.answer(), "next": again}
        self._queue.settle(outcomes, leave=True)

    def _wait(self, entries: Sequence[Entry], refusal: Refusal, red_at: str = "") -> None:
        """They stay in the queue, and are tried again when something has landed or someone asks."""
        entries = self._queue.still_queued(entries)
        self._waiting.update(entry["id"] for entry in entries)
        self._queue.settle(self._queue.report_problem(entries, "queued", refusal), leave=False, red_at=red_at)


def _completed_in(stack: Sequence[Stacked]) -> dict[str, str]:
    return {name: entry for stacked in stack for name, entry in stacked.entry["completed"].items()}
