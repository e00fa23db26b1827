// Who is at work, whether they are alive, and what has just happened.

import { eventLine } from "../card/activity.js";
import { h } from "../kit/dom.js";
import { outcomeBadge } from "../card/evidence.js";
import { count } from "../kit/format.js";
import { fetchList } from "../kit/lists.js";
import { pageHeader } from "../frame/shell.js";
import { call, canWrite, cardLink, write } from "../kit/state.js";
import { holderLine, meter } from "../board/tile.js";
import { box, button, empty, facts, when } from "../kit/widgets.js";

function agent({ key, title, column, claim, criteria, validation }) {
  const release = () => write("release_card", { card: key });
  return h(
    "article.box",
    { "data-key": key },
    holderLine(claim),
    h("h2", cardLink(key, title)),
    facts({
      Column: column,
      For: claim.user,
      Client: claim.client,
      Branch: claim.branch && h("code", claim.branch),
      Criteria: criteria && meter(criteria.filter(({ done }) => done).length, criteria.length, "criteria met"),
      Checks: validation ? [outcomeBadge(validation.outcome), " ", when(validation.at)] : "Not run yet",
    }),
    claim.stalled &&
      h(
        ".row",
        h("small.muted.grow", "No sign of life. Any agent may take this card."),
        canWrite() && button("Release", release),
      ),
  );
}

export async function load() {
  const [{ cards }, activity] = await Promise.all([call("held_cards"), fetchList("get_activity", {}, "events", 40)]);
  const stalled = cards.filter(({ claim }) => claim.stalled).length;
  const idle = () =>
    empty("agent", "No one holds a card", h("p", "Tell an agent to take the next card, and it appears here."));
  return () => [
    pageHeader(
      "Agents",
      h("span.muted", `${count(cards.length - stalled, "card")} being worked on, ${stalled} stalled`),
    ),
    h(
      ".page.split",
      cards.length ? h(".grid.small", cards.map(agent)) : idle(),
      box(
        "Activity",
        null,
        activity.total ? h("ul.events", activity.rows.map(eventLine)) : h("p.muted", "Nothing has happened yet."),
        activity.more(),
      ),
    ),
  ];
}
