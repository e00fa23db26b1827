"""An invented board with a month of history. `python -m tests.server.web.showcase` draws docs/board.png from it."""

import os
import random
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from board_mcp.board.gate.steps import override_gate
from board_mcp.toolkit.system import clock
from board_mcp.workspace.presence import Presence
from tests.support.agents import Agent
from tests.support.browser import chromium, local_board
from tests.support.needs import ROOT
from tests.support.repos import Repo

EARLIER = [
    *("Set up the database migrations", "List products by category", "Keep the cart in the session"),
    *("Sign in with an e-mail link", "Resize product pictures", "Paginate the order history"),
    *(
        "Log slow queries",
        "Send the order confirmation",
        "Search products by name",
        "Cache the category tree",
    ),
    *("Validate postal codes", "Add the health check"),
]
RETRY = """A provider that is slow to answer sends the same `payment.succeeded` again, and we **charge twice**.

1. Pay for an order
2. Replay the webhook within a second

```python
if not Event.objects.filter(id=event.id).exists():  # two requests both pass this
    charge(order)
```
"""
# ref, title, type, priority, labels, points, parent, what it depends on
PLAN = [
    ("pay", "Checkout and payments", "epic", "high", [], None, None, []),
    ("promo", "Coupons", "epic", "medium", [], None, None, []),
    ("cents", "Store every price in cents", "chore", "medium", ["db"], 3, "pay", []),
    ("round", "Totals are off by a cent with three tax rates", "bug", "high", ["tax"], 2, "pay", []),
    ("model", "Coupon model and admin form", "feature", "medium", ["db"], 3, "promo", []),
    ("keys", "Rotate the sandbox keys", "chore", "medium", [], 1, None, []),
    ("retry", "A retried webhook charges twice", "bug", "urgent", ["payments"], 3, "pay", []),
    ("apply", "Apply a coupon at checkout", "feature", "high", ["api"], 5, "promo", ["model"]),
    ("pdf", "Invoices as PDF", "feature", "medium", [], 5, "pay", []),
    ("limit", "Rate-limit the sign-in link", "task", "medium", ["security"], 2, None, []),
    ("refund", "Refund part of an order", "feature", "high", ["payments"], 5, "pay", ["retry"]),
    ("uses", "Limit a coupon's uses per customer", "task", "medium", ["api"], 2, "promo", ["apply"]),
    ("stock", "Reserve stock while paying", "feature", "medium", ["db"], 8, "pay", []),
    ("wallet", "Pay with a phone wallet", "feature", "medium", ["payments"], 5, "pay", []),
    ("credit", "Credit notes for refunds", "task", "low", ["tax"], 3, "pay", ["refund", "pdf"]),
    ("fraud", "Compare two fraud checks", "research", "low", ["security"], None, None, []),
    ("report", "Report revenue by coupon", "feature", "medium", [], 3, "promo", ["uses", "credit"]),
    ("gift", "Gift cards", "feature", "low", [], 8, None, ["apply"]),
]
CRITERIA = {
    "round": ["Tax is rounded once, on the total", "The three-rate order comes to 41.97"],
    "retry": ["An event is applied once", "A replay answers 200", "Two at once do not race"],
    "apply": [
        "A valid code lowers the total",
        "An expired code is refused",
        "Codes ignore case",
        "Shipping is not discounted",
    ],
    "limit": ["Five links an hour for one address", "The sixth answers 429"],
    "refund": ["Never more than was paid", "Stock is given back"],
}


def days_ago(days):
    return mock.patch.object(clock, "now", return_value=clock.now() - int(days * clock.DAY))


def finish(agent, key, label, method, days, took=0.1, **more):
    with days_ago(days + took):
        criteria = agent("claim_card", card=key, agent=label)["card"].get("criteria", [])
    agent.folder.edit()
    agent.pass_checks(key)
    verification = {"method": method, "evidence": "`test_app.py:8`"}
    with days_ago(days):
        agent.complete(key, verification=verification, tick=list(range(1, len(criteria) + 1)), **more)
    agent.folder.commit()


def _earlier_sprint(agent):
    chance = random.Random(4)
    with days_ago(29):
        agent("create_sprint", name="Catalogue")
        keys = [agent.add(title, points=chance.choice([2, 3, 5]), sprint="Catalogue") for title in EARLIER]
        agent("activate_sprint", sprint="Catalogue")
    for at, key in enumerate(keys):
        method = chance.choice(["tested", "tested", "measured", "reviewed"])
        finish(agent, key, "builder-1", method, 27 - at * 1.4, chance.uniform(0.02, 0.3))
    with days_ago(10):
        agent("complete_sprint", sprint="Catalogue")


def _plan(agent):
    names = ("ref", "title", "type", "priority", "labels", "points", "parent", "dependsOn")
    cards = [dict(zip(names, row, strict=True)) for row in PLAN]
    for at, card in enumerate(cards):
        in_backlog = at < 2 or at >= 15
        card.update(
            criteria=CRITERIA.get(card["ref"]),
            **({"column": "backlog"} if in_backlog else {"sprint": "Checkout"}),
        )
    agent("create_sprint", name="Checkout", goal="A customer can pay, with a coupon")
    keys = {row["ref"]: row["key"] for row in agent("create_cards_bulk", cards=cards)["cards"]}
    agent("activate_sprint", sprint="Checkout")
    agent("update_card", card=keys["retry"], description=RETRY)
    agent("update_card", card=keys["wallet"], blocked="no merchant id yet")
    agent("update_column", column="Doing", wipLimit=4)
    agent("view_create", name="Ready to start", filter={"ready": True})
    agent("view_create", name="Bugs", filter={"type": "bug"})
    agent(
        "set_project_context",
        text="A shop's API.\n\n## Conventions\n- Money is an `int` of cents\n- One migration per card",
    )
    why = "Floats gave totals that were off by a cent."
    agent(
        "log_decision",
        decision="Money is stored as whole cents",
        rationale=why,
        confidence="measured",
        card=keys["cents"],
    )
    return keys


@contextmanager
def showcase(folder):
    """Gives an agent and the cards' keys. Its claims live until the end."""
    repo = Repo.with_tests(Path(folder, "shop"))
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(Presence, "name", return_value="maintainer"))
        agent = stack.enter_context(Agent(repo))
        _earlier_sprint(agent)
        with days_ago(8):
            keys = _plan(agent)
        finish(agent, keys["cents"], "builder-2", "reviewed", 6, unverifiedClaims=["Old exports still open"])
        with days_ago(4):
            agent.step(override_gate, card=keys["keys"], reason="Done in the provider's console.")
        finish(agent, keys["model"], "builder-1", "tested", 3)
        report = "Each line was rounded on its own. Tax is now summed exactly and rounded **once**."
        finish(agent, keys["round"], "fixer", "measured", 1, report=report)
        agent(
            "amend_execution_report",
            card=keys["round"],
            text="Refunds used the same rounding.",
            method="reviewed",
        )
        with Agent(repo) as lost, days_ago(0.2):
            lost("claim_card", card=keys["pdf"], agent="builder-3")
        for ref, label, minutes, ticks in [
            ("limit", "builder-2", 41, [1, 2]),
            ("apply", "builder-1", 23, [1, 2]),
            ("retry", "fixer", 6, [1]),
        ]:
            with days_ago(minutes / 1440):
                agent("claim_card", card=keys[ref], agent=label)
            agent("update_card", card=keys[ref], tick=ticks)
        agent(
            "add_comment",
            card=keys["retry"],
            text="Reproduced with two threads. A unique index on `event_id` stops it.",
            agent="fixer",
        )
        agent("move_card", card=keys["limit"], column="review")
        yield agent, keys


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ["HOME"] = scratch
        Path(scratch, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        with showcase(scratch), local_board() as (_, link):
            page = browser.new_page(viewport={"width": 1440, "height": 676})
            page.goto(link)
            page.wait_for_selector(".tile")
            page.screenshot(path=ROOT / "docs" / "board.png")
