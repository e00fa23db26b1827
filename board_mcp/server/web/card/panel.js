// One card in full, in a panel over any page.

import { changeCards } from "../board/changes.js";
import { holderLine, labelChip, meter, obstacle } from "../board/tile.js";
import { h, icon, patch } from "../kit/dom.js";
import { drafts, stranded } from "../kit/drafts.js";
import { DATE, KEYS, LINE, LINES, NUMBER, TEXT } from "../kit/editor.js";
import { capital, dayAndYear, named, words } from "../kit/format.js";
import { chooser, confirmFirst, messageForm } from "../kit/forms.js";
import { fetchList } from "../kit/lists.js";
import { inline, markdown } from "../kit/markdown.js";
import { keepNoticesOnTop, toast } from "../kit/notices.js";
import {
  PRIORITIES,
  TYPES,
  call,
  canWrite,
  cardLink,
  go,
  isOwner,
  isPassing,
  pageAddress,
  params,
  state,
  write,
} from "../kit/state.js";
import { button, facts, failure, iconButton, when } from "../kit/widgets.js";
import { comment, eventLine } from "./activity.js";
import { attachFiles, attachments } from "./attachments.js";
import { cardChoice, cardField, isTicked, mayEdit, tick } from "./editing.js";
import { bullets, evidence, run } from "./evidence.js";
import { questions, sentBack, usageText } from "./findings.js";
import { code, links } from "./links.js";

const SEVERITIES = ["critical", "major", "minor", "trivial"];
const AT_FIRST = 20;

const dialog = document.getElementById("panel");
let shownCard = null;

// What is typed is kept as drafts, so closing needs no question.
const close = () => go({ card: "" });

dialog.addEventListener("cancel", (event) => event.target === dialog && (event.preventDefault(), close()));
dialog.addEventListener("mousedown", (event) => event.target === dialog && close());
dialog.addEventListener("close", () => {
  keepNoticesOnTop();
  if (!dialog.open && params().card) close();
});
dialog.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // An office program puts a picture of the copied text beside the text.
  if (!files.length || types.includes("text/plain") || !shownCard || !mayEdit(shownCard)) return;
  event.preventDefault();
  attachFiles(shownCard.key, [...files]);
});

export async function load() {
  const { card: key } = params();
  const view = await Promise.all([
    call("whole_card", { card: key }),
    fetchList("get_comments", { card: key }, "comments", AT_FIRST),
    fetchList("get_card_history", { card: key }, "events", AT_FIRST),
    call("get_relations", { card: key }).catch((error) => (error.code === "CARD_DELETED" ? {} : Promise.reject(error))),
  ]).then(
    (answers) => () => panel(...answers),
    (error) => (isPassing(error) ? Promise.reject(error) : () => missing(key, error)),
  );
  return () => {
    patch(dialog.firstChild, view());
    if (!dialog.open && params().card) dialog.showModal();
    keepNoticesOnTop();
  };
}

const closer = () =>
  h("button.quiet.square", { onclick: close, "aria-label": "Close", autofocus: true }, icon("close"));

function missing(key, error) {
  shownCard = null;
  return [
    h("header.row", h("b.grow", { id: "card-title" }, key), closer()),
    failure(error),
    stranded(drafts.under(`${key} `)),
  ];
}

const section = (title, content, note) =>
  content && h("section", { "data-key": title }, h("h3.row", title, note), content);

/** What a done card was held to stays as it was. */
const mayEditDemands = (card) => mayEdit(card) && card.role !== "done";

function criteria(card) {
  const items = card.criteria ?? [];
  const item = ({ text, done }, at) => {
    const mark = mayEditDemands(card)
      ? h("input", {
          type: "checkbox",
          checked: isTicked(card, at),
          onchange: ({ target }) => tick(card, at, target.checked),
        })
      : icon(done ? "done" : "backlog", done ? "Met" : "Not met");
    return h("li", h("label.check", mark, h("span", inline(text))));
  };
  const list = items.length > 0 && h("ul", items.map(item));
  const progress = list && meter(items.filter(({ done }) => done).length, items.length, "met");
  return section(
    "Acceptance criteria",
    cardField(card, "criteria", "Criteria", LINES, list, mayEditDemands(card)),
    progress,
  );
}

const FOR_GOOD = "It is erased from the board and its history, and cannot be brought back. Earlier backups keep it.";

function conversation(card, comments) {
  const name = `${card.key} comment`;
  const erase = ({ number }) =>
    confirmFirst("Erase this comment?", FOR_GOOD, "Erase", () =>
      write("purge_comment", { card: card.key, comment: number }),
    );
  const line = (one) =>
    comment(one, isOwner() && canWrite() && iconButton("close", "Erase this comment", () => erase(one)));
  const attributes = { placeholder: "Write a comment, in Markdown", "aria-label": "Comment" };
  const send = (text) => write("add_comment", { card: card.key, text });
  return [
    comments.more(),
    h("ul.stack", comments.rows.toReversed().map(line)),
    (mayEdit(card) || drafts.get(name)?.text) && messageForm(name, attributes, send, h("button", "Comment")),
  ];
}

function properties(card) {
  const { people, sprints } = state.outline;
  const openSprints = sprints.filter((sprint) => sprint.state !== "completed").map(({ name }) => name);
  const text = (name, label, kind = LINE, shown = card[name]) => cardField(card, name, label, kind, shown);
  const keys = (list) => list?.map((key) => [cardLink(key), " "]);
  const paths = (list) => list?.map((path) => h("p", h("code", path)));
  return facts({
    Priority: cardChoice(card, "priority", "Priority", named(PRIORITIES)),
    Type: cardChoice(card, "type", "Type", named(TYPES)),
    Severity: card.type === "bug" && cardChoice(card, "severity", "Severity", [["", "None"], ...named(SEVERITIES)]),
    Assignee: cardChoice(card, "assignee", "Assignee", [["", "No one"], ...people]),
    Sprint: cardChoice(card, "sprint", "Sprint", [["", "None"], ...openSprints]),
    Labels: text(
      "labels",
      "Labels",
      card.labels?.some((name) => name.includes(",")) ? LINES : KEYS,
      card.labels && h(".marks", card.labels.map(labelChip)),
    ),
    Points: text("points", "Points", NUMBER),
    Due: text("due", "Due date", DATE, card.due && dayAndYear(card.due)),
    Parent: text("parent", "Parent", LINE, card.parent && cardLink(card.parent)),
    "Depends on": text("dependsOn", "Dependencies", KEYS, keys(card.dependsOn)),
    Blocked: text("blocked", "Why it is blocked"),
    ...Object.fromEntries(["area", "platform", "repository"].map((name) => [capital(name), text(name, capital(name))])),
    Files: text("files", "Files", LINES, paths(card.files)),
    "Own checks": cardField(
      card,
      "validationCommands",
      "Own checks",
      LINES,
      paths(card.validationCommands),
      mayEditDemands(card),
    ),
    Used: card.usage && h("p", usageText(card.usage)),
    Created: [when(card.createdAt), card.createdBy && h("span.muted", ` by ${card.createdBy}`)],
  });
}

function notes(card) {
  const { notes: names } = state.outline;
  const isOffered = (name) => (name === "unverifiedClaims" ? mayEditDemands(card) : mayEdit(card));
  const note = (name) => [
    h("h4", words(name)),
    cardField(card, name, words(name), LINES, bullets(card[name]), isOffered(name)),
  ];
  const amount = names.flatMap((name) => card[name] ?? []).length;
  const hasDraft = names.some((name) => drafts.get(`${card.key} ${name}`));
  return h(
    "details",
    { open: amount > 0 || hasDraft, "data-key": "notes" },
    h("summary", `Risks and notes (${amount})`),
    names.map(note),
  );
}

function claim(card) {
  const { claim: held, key } = card;
  const where = [held.user, held.client, held.branch].filter(Boolean).join(" · ");
  const release = held.stalled && canWrite() && button("Release", () => write("release_card", { card: key }));
  return h(".row.wrap", holderLine(card), h("span.muted.grow", where), release);
}

const reviewLink = ({ key, role, held }) =>
  (role === "done" || role === "review" || held) &&
  h("a", { href: pageAddress("inbox", { review: key }) }, role === "done" ? "See the changes" : "Review it");

function deletedBanner({ key }) {
  async function erase() {
    const purge = () => call("purge_card", { card: key });
    if (!(await confirmFirst(`Erase ${key} for good?`, FOR_GOOD, "Erase", purge))) return;
    await close();
    toast(`Erased ${key}.`);
  }
  return h(
    "p.banner",
    icon("warning"),
    h("span.grow", `${key} was deleted.`),
    canWrite() && button("Restore it", () => changeCards([key], { deleted: false }), "primary"),
    canWrite() && isOwner() && button("Erase for good", erase),
  );
}

function panel(card, comments, history, relations) {
  shownCard = card;
  const columns = state.outline.columns.map(({ name }) => name);
  const move = (column) => changeCards([card.key], { column });
  const remove = async () => (await changeCards([card.key], { deleted: true })) && close();
  return h(
    "article",
    { "data-key": card.key },
    h(
      "header.row",
      icon(card.type, card.type),
      h(".titles", h("span.key", card.key), h("bdi.board-name", state.board.name)),
      h("span.row.grow", icon(card.role), chooser("Column", columns, card.column, move, { disabled: !mayEdit(card) })),
      closer(),
    ),
    h(
      ".lead.stack",
      card.role === "deleted" && deletedBanner(card),
      h("div", { id: "card-title" }, cardField(card, "title", "Title", LINE, h("h2", { dir: "auto" }, card.title))),
      card.claim && claim(card),
      obstacle(card),
      sentBack(card.sentBack),
      card.cancelledBecause && h("p.obstacle", icon("cancelled"), `Cancelled: ${card.cancelledBecause}`),
    ),
    h(
      ".story",
      section(
        "Description",
        cardField(card, "description", "Description", TEXT, card.description && markdown(card.description)),
      ),
      section("Questions", questions(card, run)),
      criteria(card),
      section("Evidence", evidence(card), reviewLink(card)),
      section("Code", code(card)),
      section("Links", links(card, relations)),
      section("Attachments", attachments(card)),
      section("Comments", conversation(card, comments)),
      notes(card),
      h(
        "details",
        { "data-key": "history" },
        h("summary", `History (${history.total})`),
        h("ul.events", history.rows.map(eventLine)),
        history.more(),
      ),
    ),
    h(
      "aside.stack",
      { "aria-label": "Properties" },
      properties(card),
      mayEdit(card) && button("Delete this card", remove, "quiet is-bad"),
    ),
  );
}
