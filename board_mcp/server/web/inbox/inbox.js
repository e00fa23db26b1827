// All that waits for a person, oldest first, each with what settles it.

import { run } from "../card/evidence.js";
import { answerForm, findings } from "../card/findings.js";
import { pullBadge } from "../card/links.js";
import { notificationSwitch } from "../frame/notifying.js";
import { pageHeader } from "../frame/shell.js";
import { h } from "../kit/dom.js";
import { drafts, stranded } from "../kit/drafts.js";
import { fetchList } from "../kit/lists.js";
import { markdown, outsideLink } from "../kit/markdown.js";
import { address, canWrite, cardLink, isTeam, params, write } from "../kit/state.js";
import { actions, badge, button, empty, note, when } from "../kit/widgets.js";
import { considerApproval, considerLanding, considerLandingTheQueue, deny, offerSendingBack } from "./machine.js";
import { retry } from "./night.js";
import { loadReview } from "./review.js";

const AT_FIRST = 30;

const atATerminal = (where, { next }) => note(`${where}: `, h("code", next));
const offer = (...buttons) => canWrite() && actions(buttons);

function approval(item) {
  if (isTeam()) return atATerminal("Only the agent's own machine knows what it would run. There", item);
  return offer(
    button("Deny", () => deny(item.request)),
    button("See what it would do", () => considerApproval(item.request), "primary"),
  );
}

const reviewLink = (card) => h("a.button.primary", { href: address({ review: card }) }, "Review");

function landing(item) {
  if (item.cause === "NOT_CHECKED") return offer(reviewLink(item.card));
  if (item.cause === "CHANGED_SINCE_COMPLETION") {
    return offer(
      !isTeam() && button("Try again", () => considerLanding([item.card])),
      button("Send it back", () => offerSendingBack(item.card, /Changed: .*/s.exec(item.text)?.[0])),
      reviewLink(item.card),
    );
  }
  if (item.state === "reverted") return offer(reviewLink(item.card));
  if (!item.card && !item.next.endsWith(" land")) return atATerminal("Once it is mended", item);
  if (isTeam()) return atATerminal("On the machine that has the code", item);
  if (!item.card) return offer(button("Try again", considerLandingTheQueue, "primary"));
  const label = item.state === "queued" ? "Try again" : "Land";
  return offer(button(label, () => considerLanding([item.card]), "primary"));
}

/** What people without write access wrote on a pull request. It is shown as plain text. */
function outsideComments({ card, remarks, pullRequest }) {
  const vet = (passOn) => write("vet_remarks", { card, numbers: remarks.map(({ number }) => number), passOn });
  const remark = ({ by, url, file, line, text }) => [
    h("p", outsideLink(url, by), file && [" on ", h("code", line ? `${file}:${line}` : file)]),
    h("pre", { tabindex: 0 }, text),
  ];
  return [
    remarks.map(remark),
    offer(
      pullRequest && outsideLink(pullRequest, "Its pull request"),
      button("Dismiss", () => vet(false)),
      button("Pass on to the agent", () => vet(true), "primary"),
    ),
  ];
}

function review(item) {
  const { card, held, heldCount, pullRequest, state: status } = item;
  if (item.remarks) return outsideComments(item);
  return [
    findings("Held for a person", held, "warn", heldCount),
    actions(status && pullBadge(status), pullRequest && outsideLink(pullRequest, "Its pull request"), reviewLink(card)),
  ];
}

/** A card that a run has blocked has no attempts left, so unblocking it would not be enough. */
function blocked({ card, next }) {
  if (next.endsWith(` retry ${card}`)) return offer(button("Retry", () => retry([card])));
  return offer(button("Unblock", () => write("update_card", { card, blocked: "" })));
}

// For each kind of item: its name, its tone, and what settles it.
const KINDS = {
  question: ["Question", "info", (item) => [item.failingRun && run(item.failingRun), answerForm(item.card, item)]],
  approval: ["Approval", "warn", approval],
  review: ["Review", "accent", review],
  landing: ["Landing", "good", landing],
  stalled: ["Stalled", "warn", ({ card }) => offer(button("Hand it back", () => write("release_card", { card })))],
  blocked: ["Blocked", "bad", blocked],
};

function entry(item) {
  const [name, tone, settling] = KINDS[item.kind];
  return h(
    "article.box",
    { "data-key": item.id, "aria-label": `${name} ${item.card ?? ""}` },
    h(
      "header.row.wrap",
      badge(tone, name),
      h("h2.grow", item.card && cardLink(item.card, item.title)),
      h("span.muted", item.by),
      when(item.at),
    ),
    !item.held?.length && markdown(item.text),
    settling(item),
  );
}

/** Answers that were being typed here when someone else answered. */
function overtaken(items) {
  const open = new Set(items.map(({ card, number }) => `${card} answer ${number}`));
  return drafts.under("").filter(([name]) => /^\S+ answer \d+$/.test(name) && !open.has(name));
}

export async function load() {
  if (params().review) return loadReview(params().review);
  const items = await fetchList("get_inbox", {}, "items", AT_FIRST);
  const advice = h("p", "Questions, approvals, reviews, landings, and stalled or blocked cards appear here.");
  return () => [
    pageHeader("Inbox", h("span.muted.grow", items.total > 0 && `${items.total} waiting`), notificationSwitch()),
    h(
      ".page.narrow",
      items.total ? items.rows.map(entry) : empty("inbox", "Nothing needs you", advice),
      items.more() || stranded(overtaken(items.rows)),
    ),
  ];
}
