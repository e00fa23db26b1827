// One card's work, to be accepted or sent back.

import { landingBadge } from "../board/tile.js";
import { cautions, completion, run } from "../card/evidence.js";
import { questions, sentBack } from "../card/findings.js";
import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { drafts, stranded } from "../kit/drafts.js";
import { count, some } from "../kit/format.js";
import { confirmFirst, messageForm } from "../kit/forms.js";
import { inline, markdown, outsideLink } from "../kit/markdown.js";
import { toast } from "../kit/notices.js";
import { address, call, canWrite, cardLink, go, write } from "../kit/state.js";
import { box, button, note, when } from "../kit/widgets.js";
import { lineComments, outdatedComments } from "./comments.js";
import { diff, diffSince, unseenFiles, withOpenFiles } from "./diff.js";

const OUTDATED = "You typed this on an earlier version. It is not sent: comment again where it still applies.";
const NO_RECEIPT =
  "The checks have not passed on this code. Accepting it overrides the gate, and the card will say so for good.";

async function leave(...news) {
  await go({ review: "" });
  toast(news);
}

const draftOf = (key) => `${key} review`;

function settle(typed) {
  for (const [name, { text }] of typed) drafts.settle(name, text);
}

/** All that was typed, beside the button or on lines, becomes one comment on the card. */
async function accept(review) {
  const { key, seen, hasReceipt } = review;
  const { held = [] } = review.completion;
  const typed = [...drafts.under(draftOf(key)), ...lineComments(review)];
  const said = typed.map(([, { file, line, text }]) => (file ? `\`${file}:${line}\`: ${text}` : text)).join("\n\n");
  const unseen = unseenFiles(review);
  const consequences = [
    hasReceipt ? "It becomes done, and its record names you as the one who accepted it." : NO_RECEIPT,
    ...held.map(({ text }) => `Held: ${text}`),
    unseen.length > 0 && `This page has not shown you all of ${count(unseen.length, "file")}: ${some(unseen, 3)}.`,
    said.trim() && "What you have typed is kept as a comment on the card. No agent acts on it.",
  ];
  const send = () => write("accept_card", { card: key, seen, note: said });
  const accepted = await confirmFirst(`Accept ${key}?`, consequences, "Accept", send);
  if (!accepted) return;
  settle(typed);
  await leave("Accepted ", cardLink(key), ". ", accepted.verified ? "" : accepted.next);
}

async function askForChanges(review, text) {
  const { key, seen, landing } = review;
  const typed = lineComments(review);
  if (!text.trim() && !typed.length) throw new Error("Say what should change, here or on a line.");
  const comments = typed.map(([, { file, line, side, text: said }]) => ({ file, line, side, text: said }));
  const send = () => write("ask_for_changes", { card: key, seen, text, comments });
  if (landing?.state === "landed") {
    const consequences = [
      `Its code stays on ${landing.target || "its target"}. The card is reopened, and what you ask for lands on top.`,
      "To take the code out again, revert the card instead.",
    ];
    if (!(await confirmFirst(`${key} has landed already`, consequences, "Reopen it", send))) return false;
  } else await send();
  settle(typed);
  await leave("Sent ", cardLink(key), " back to its author.");
}

function verdict(review) {
  const { key, canAccept } = review;
  const attributes = { required: false, placeholder: "What should change", "aria-label": "What should change" };
  const onLines = lineComments(review).length;
  const buttons = [
    onLines > 0 && h("small.muted", `With ${count(onLines, "line comment")}`),
    h("button", "Ask for changes"),
    canAccept && button("Accept", () => accept(review), "primary"),
  ];
  const send = (text) => askForChanges(review, text);
  return h("footer.verdict", messageForm(draftOf(key), { ...attributes, rows: 1 }, send, buttons));
}

function summary(review) {
  const { key, title, description, column, landing, completion: record, validation, pullRequest, approvals } = review;
  const criterion = ({ text, done }) =>
    h("li.check", icon(done ? "done" : "backlog", done ? "Met" : "Not met"), h("span", inline(text)));
  const approval = ({ by, at, text }) => h("p", icon("check"), ` ${by} approves. ${text ?? ""} `, when(at));
  return box(
    cardLink(key, title),
    [landing && landingBadge(landing), h("span.muted", column)],
    description && markdown(description),
    record.verified ? completion(record) : [note("Nothing was handed in through the gate."), cautions(record)],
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
    h(
      ".page.review",
      { "data-key": review.key },
      stranded(outdatedComments(review), OUTDATED),
      summary(review),
      review.askedFor.length > 0 && box("What was asked for", null, sentBack(review.askedFor)),
      diffSince(review),
      diff(review),
    ),
    canWrite() && verdict(review),
  ];
}
