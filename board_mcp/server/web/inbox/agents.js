// Who is at work, whether they are alive, and what has just happened.

import { eventLine } from "../card/activity.js";
import { h } from "../kit/dom.js";
import { outcomeBadge } from "../card/evidence.js";
import { duration } from "../kit/format.js";
import { fetchList } from "../kit/lists.js";
import { usageText } from "../card/findings.js";
import { pageHeader } from "../frame/shell.js";
import { call, canWrite, cardLink, pageAddress, write } from "../kit/state.js";
import { holderLine, meter } from "../board/tile.js";
import { box, button, empty, facts, when } from "../kit/widgets.js";

const IN_THE_INBOX = ["asking", "waiting_approval", "blocked", "in_review"];

function agent(card) {
  const { key, title, column, claim, criteria, validation, usage, lastSeenAt, blocked } = card;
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
      Silent:
        Date.now() - new Date(lastSeenAt) < 60_000
          ? "Under a minute"
          : `For ${duration(Date.now() - new Date(lastSeenAt))}`,
      Blocked: blocked,
      Used: usage && usageText(usage),
    }),
    IN_THE_INBOX.includes(card.state) && h("a", { href: pageAddress("inbox") }, "It waits for you in the inbox"),
    claim.stalled &&
      h(
        ".row",
        h("small.muted.grow", "No sign of life. Any agent may take this card."),
        canWrite() && button("Release", release),
      ),
  );
}

export async function load() {
  const [{ cards }, activity, usage] = await Promise.all([
    call("claimed_cards"),
    fetchList("get_activity", {}, "events", 40),
    call("get_agent_usage", { since: "7d" }),
  ]);
  const inState = (...states) => cards.filter((card) => states.includes(card.state)).length;
  const idle = () =>
    empty("agent", "No one holds a card", h("p", "Tell an agent to take the next card, and it appears here."));
  return () => [
    pageHeader(
      "Agents",
      h(
        "span.muted",
        `${inState("working")} working, ${inState(...IN_THE_INBOX)} waiting, ${inState("stalled")} stalled`,
      ),
    ),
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
