// One card's work, to be accepted or sent back.

import { completion, run } from "../card/evidence.js";
import { questions } from "../card/findings.js";
import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { drafts } from "../kit/drafts.js";
import { count } from "../kit/format.js";
import { confirmFirst, messageForm } from "../kit/forms.js";
import { inline, outsideLink } from "../kit/markdown.js";
import { toast } from "../kit/notices.js";
import { address, call, canWrite, cardLink, go, write } from "../kit/state.js";
import { box, button, note, when } from "../kit/widgets.js";
import { diff, lineComments, withOpenFiles } from "./diff.js";

const MOST_NAMED = 5;
const NO_RECEIPT =
  "The checks have not passed on this code. Accepting it overrides the gate, and the card will say so for good.";

async function leave(...news) {
  await go({ review: "" });
  toast(news);
}

async function accept({ key, seen, hasReceipt, completion: { held = [] } }) {
  const unsent = lineComments(key).length;
  const consequences = [
    hasReceipt ? "It becomes done, and its record names you as the one who accepted it." : NO_RECEIPT,
    ...held.slice(0, MOST_NAMED).map(({ text }) => `Held: ${text}`),
    held.length > MOST_NAMED && `And ${count(held.length - MOST_NAMED, "more hold")}.`,
    unsent > 0 && `Your ${count(unsent, "comment")} on lines will not be sent.`,
  ];
  const accepted = await confirmFirst(`Accept ${key}?`, consequences, "Accept", () =>
    write("accept_card", { card: key, seen }),
  );
  if (accepted) await leave("Accepted ", cardLink(key), ". ", accepted.verified ? "" : accepted.next);
}

async function askForChanges(key, text) {
  const typed = lineComments(key);
  if (!text.trim() && !typed.length) throw new Error("Say what should change, here or on a line.");
  const comments = typed.map(([, comment]) => comment);
  await write("review_card", { card: key, verdict: "changes", text, comments });
  for (const [name, comment] of typed) drafts.settle(name, comment.text);
  await leave("Sent ", cardLink(key), " back to its author.");
}

function verdict(review) {
  const { key, canAccept } = review;
  const attributes = { required: false, placeholder: "What should change", "aria-label": "What should change" };
  const buttons = [h("button", "Ask for changes"), canAccept && button("Accept", () => accept(review), "primary")];
  return h(
    "footer.verdict",
    messageForm(`${key} review`, { ...attributes, rows: 1 }, (text) => askForChanges(key, text), buttons),
  );
}

function summary(review) {
  const { key, title, column, completion: record, validation, pullRequest, approvals } = review;
  const criterion = ({ text, done }) =>
    h("li.check", icon(done ? "done" : "backlog", done ? "Met" : "Not met"), h("span", inline(text)));
  const approval = ({ by, at, text }) => h("p", icon("check"), ` ${by} approves. ${text ?? ""} `, when(at));
  return box(
    cardLink(key, title),
    h("span.muted", column),
    record.verified ? completion(record) : note("Nothing was handed in through the gate."),
    validation && run(validation),
    record.criteria?.length > 0 && [h("h3", "Acceptance criteria"), h("ul", record.criteria.map(criterion))],
    questions(review, run),
    approvals.map(approval),
    pullRequest && h("p", outsideLink(pullRequest, "Its pull request")),
  );
}

/** What the person began to read. */
let opened = {};

export async function loadReview(card) {
  const review = await withOpenFiles(await call("get_review", { card }));
  if (opened.key !== review.key || !document.querySelector(".review")) opened = review;
  const isNew = review.canAccept && opened.seen !== review.seen;
  return () => [
    pageHeader("Review", h("a", { href: address({ review: "" }) }, "← Inbox")),
    isNew && h("p.banner", icon("warning"), "It was handed in again since you opened it. This is the new version."),
    h(".page.review", { "data-key": review.key }, summary(review), diff(review)),
    canWrite() && verdict(review),
  ];
}
