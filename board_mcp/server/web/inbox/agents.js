// Who is at work, whether they are alive, and what has just happened.

import { eventLine } from "../card/activity.js";
import { h } from "../kit/dom.js";
import { outcomeBadge } from "../card/evidence.js";
import { duration } from "../kit/format.js";
import { fetchList } from "../kit/lists.js";
import { inline } from "../kit/markdown.js";
import { usageText } from "../card/findings.js";
import { pageHeader } from "../frame/shell.js";
import { call, canWrite, cardLink, pageAddress, write } from "../kit/state.js";
import { holderLine, meter } from "../board/tile.js";
import { box, button, empty, facts, when } from "../kit/widgets.js";

const IN_THE_INBOX = ["asking", "waiting_approval", "blocked", "in_review"];
const LONG_SILENCE = 60_000;

const estimateText = (dollars) =>
  `About $${dollars.toFixed(2)} that its client has not reported yet, at the rate of its earlier attempts`;

function agent(card) {
  const { key, title, column, claim, criteria, validation, usage, lastSeenAt, blocked, stall, doing, words } = card;
  const silence = Date.now() - new Date(lastSeenAt);
  const release = () => write("release_card", { card: key });
  return h(
    "article.box",
    { "data-key": key },
    holderLine(card),
    h("h2", cardLink(key, title)),
    facts({
      Column: column,
      For: claim.user,
      Client: claim.client,
      Branch: claim.branch && h("code", claim.branch),
      Criteria: criteria && meter(criteria.filter(({ done }) => done).length, criteria.length, "criteria met"),
      Checks: validation
        ? [outcomeBadge(validation.outcome), " ", validation.tests, " ", when(validation.at)]
        : "Not run yet",
      Doing: card.state === "working" && doing && h("span.clamped", doing),
      Silent: card.state === "working" && silence >= LONG_SILENCE && `For ${duration(silence)}`,
      "Last heard": (card.state !== "working" || silence < LONG_SILENCE) && when(lastSeenAt),
      Blocked: blocked,
      Used: usage && usageText(usage),
      Estimate: card.estimatedUsd && estimateText(card.estimatedUsd),
    }),
    words && h("blockquote.words", { dir: "auto", "aria-label": "Its latest words" }, words),
    IN_THE_INBOX.includes(card.state) && h("a", { href: pageAddress("inbox") }, "It waits for you in the inbox"),
    stall && h(".row", h("small.muted.grow", inline(stall)), canWrite() && button("Release", release)),
  );
}

export async function load() {
  const [{ cards }, activity, usage] = await Promise.all([
    call("claimed_cards"),
    fetchList("get_activity", {}, "events", 40),
    call("get_agent_usage", { since: "7d" }),
  ]);
  const inState = (...states) => cards.filter((card) => states.includes(card.state)).length;
  const unreported = cards.reduce((sum, card) => sum + (card.estimatedUsd ?? 0), 0);
  const others = { waiting: inState(...IN_THE_INBOX), stalled: inState("stalled"), died: inState("died") };
  const tally = Object.entries({ working: inState("working"), ...others, "to be resumed": inState("resting") })
    .filter(([word, amount]) => amount > 0 || word === "working")
    .map(([word, amount]) => `${amount} ${word}`)
    .join(", ");
  const idle = () =>
    empty("agent", "No one holds a card", h("p", "Tell an agent to take the next card, and it appears here."));
  return () => [
    pageHeader("Agents", h("span.muted", tally)),
    h(
      ".page.split",
      h(
        ".stack",
        cards.length ? h(".grid.small", cards.map(agent)) : idle(),
        usage.attempts > 0 &&
          box(
            "Used in the last 7 days",
            null,
            facts(Object.fromEntries(usage.byClient.map((one) => [one.client, usageText(one)]))),
            unreported > 0 &&
              h("p", `With what is not reported yet, about $${((usage.costUsd ?? 0) + unreported).toFixed(2)} in all.`),
          ),
      ),
      box(
        "Activity",
        null,
        activity.total ? h("ul.events", activity.rows.map(eventLine)) : h("p.muted", "Nothing has happened yet."),
        activity.more(),
      ),
    ),
  ];
}
