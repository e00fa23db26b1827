// The last run's summary. Its words are those of that moment; badges and buttons go by how each card stands now.

import { gradeBadge, landingBadge, proofBadge } from "../board/tile.js";
import { bullets } from "../card/evidence.js";
import { costText, usageText } from "../card/findings.js";
import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { count, duration, some } from "../kit/format.js";
import { inline } from "../kit/markdown.js";
import { toast } from "../kit/notices.js";
import { call, canWrite, cardLink, isTeam, pageAddress, state, write } from "../kit/state.js";
import { actions, badge, box, button, empty, facts, note, when } from "../kit/widgets.js";
import { considerRevert } from "./machine.js";

export async function retry(cards) {
  await write("retry_cards", { cards });
  toast(`The next run tries ${some(cards)} again.`);
}

const entry = ({ card, title }, marks, ...content) =>
  h(
    "article.stack.outcome",
    { "data-key": card, "aria-label": card },
    h("header.row.wrap", h("h3.grow", card && cardLink(card, title)), marks),
    content,
  );

const presentPlace = (now) => badge("plain", now ? `Now in ${now.column}` : "Deleted since");

function revertOffer(card) {
  if (isTeam()) return h("small.muted.grow", "To take it out: ", h("code", `board-mcp revert ${card} --reason WHY`));
  return button("Revert", () => considerRevert(card));
}

function landed(row, now) {
  const { card, text, verified, proof, tests, notes } = row;
  const hasLanded = now?.landing?.state === "landed";
  return entry(
    row,
    [verified && proofBadge(verified), gradeBadge(proof), now?.landing ? landingBadge(now.landing) : presentPlace(now)],
    note(text && [h("code", text), " · "], tests && `${tests} · `, costText(row)),
    notes?.length > 0 && h(".caution.is-warn", bullets(notes)),
    now &&
      actions(
        hasLanded && canWrite() && revertOffer(card),
        h("a.button", { href: pageAddress("inbox", { review: card }) }, "See the changes"),
      ),
  );
}

const failed = (row, now) =>
  entry(
    row,
    now?.blocked ? badge("bad", "Blocked") : presentPlace(now),
    h("p", inline(row.text ?? "")),
    now?.blocked && canWrite() && actions(button("Retry", () => retry([row.card]))),
  );

const told = (row) => entry(row, null, row.text && h("p", inline(row.text)));

const listOf = (title, pairs) => pairs.length > 0 && box(title, null, facts(Object.fromEntries(pairs)));

function content({ summary, cards }) {
  const { endedAt, seconds, usage, stopped, todo, denied = {}, flaky = {} } = summary;
  const { inbox } = state.outline;
  const now = new Map(cards.map((card) => [card.key, card]));
  function group(title, rows, show, action) {
    const shown = rows?.map((row) => show(row, now.get(row.card)));
    return rows?.length > 0 && box(`${title} (${rows.length})`, action, shown);
  }
  const blocked = (summary.failed ?? []).map(({ card }) => card).filter((key) => now.get(key)?.blocked);
  return [
    stopped && h("p.banner", icon("warning"), h("span", "It stopped early: ", inline(stopped))),
    box(
      ["Ended ", endedAt && when(endedAt)],
      inbox > 0 && h("a.button.primary", { href: pageAddress("inbox") }, `${count(inbox, "item")} in the inbox`),
      facts({
        Landed: count(summary.landed?.length ?? 0, "card"),
        Took: duration((seconds ?? 0) * 1000),
        Used: usage?.attempts > 0 && usageText(usage),
        "Left to do": todo > 0 && count(todo, "card"),
      }),
    ),
    group("Failed", summary.failed, failed, canWrite() && blocked.length > 1 && button("Retry all", () => retry(blocked))),
    group("Landed", summary.landed, landed),
    group("Left for the next run", summary.unfinished, told),
    group("To be read before an agent gets them", summary.waiting?.filter(({ kind }) => kind === "unvetted"), told),
    group("Passed over", summary.passedOver, told),
    group("Proposed by its agents", summary.proposed, told),
    group("Appeared in the main checkout", summary.mainCheckout, told),
    listOf("Not allowed by the agent's client", Object.entries(denied).map(([key, calls]) => [key, calls.join("; ")])),
    listOf("Flaky tests", Object.entries(flaky).map(([name, times]) => [name, count(times, "time")])),
  ];
}

export async function load() {
  const night = await call("last_run_and_since");
  const advice = h("p", "The summary of ", h("code", "board-mcp run"), " appears here once that has ended.");
  return () => [
    pageHeader("Last run"),
    h(".page.narrow", night.summary ? content(night) : empty("theme", "No run has ended yet", advice)),
  ];
}
