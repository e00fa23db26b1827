// One card in full, in a panel over any page.

import { comment, eventLine } from "./activity.js";
import { attachments } from "./attachments.js";
import { h, icon, patch } from "../kit/dom.js";
import { DATE, KEYS, LINE, LINES, TEXT, choice, drafts, editable, hasUnsavedText, save } from "./editing.js";
import { bullets, evidence } from "./evidence.js";
import { capital, day, words } from "../kit/format.js";
import { inline, markdown, outsideLink } from "../kit/markdown.js";
import { moveCard } from "../board/moving.js";
import { PRIORITIES, TYPES, call, canWrite, cardLink, go, isPassing, params, refresh, state, write } from "../kit/state.js";
import { holderLine, labelChip, meter, obstacle } from "../board/tile.js";
import {
  ask,
  badge,
  button,
  chooser,
  facts,
  failure,
  field,
  form,
  iconButton,
  problem,
  toast,
  when,
} from "../kit/widgets.js";

const SEVERITIES = ["critical", "major", "minor", "trivial"];
const RELATIONS = { relates: "Relates to", duplicates: "Duplicates", "discovered-from": "Discovered from" };
// get_relations' lists: the kind of link, and whether this card is its far end.
const RELATED = {
  blocks: ["blocks"],
  relates: ["relates"],
  duplicates: ["duplicates"],
  duplicatedBy: ["duplicates", true],
  discoveredFrom: ["discovered-from"],
  discovered: ["discovered-from", true],
};
const PAGE = 20;
const MOST_SHOWN = 1000;

const dialog = document.getElementById("panel");
let open = { key: null };

const mayLeave = async () =>
  !hasUnsavedText() || ask("Discard what you typed?", null, "Discard", undefined, "Keep editing");

function close() {
  for (const typed of dialog.querySelectorAll("form")) typed.reset();
  go({ card: "" });
}

const dismiss = async () => (await mayLeave()) && close();

dialog.addEventListener("cancel", (event) => (event.preventDefault(), dismiss()));
// A browser closes a dialog on a second Escape whatever the page says.
dialog.addEventListener("close", () => params().card && open.key && !dialog.open && dialog.showModal());
dialog.addEventListener("mousedown", (event) => event.target === dialog && dismiss());
addEventListener("beforeunload", (event) => hasUnsavedText() && event.preventDefault());

export async function load() {
  const { card: key } = params();
  if (key !== open.key) {
    if (open.key && !(await mayLeave())) {
      go({ card: open.key });
      return () => {};
    }
    drafts.clear();
    open = { key, comments: PAGE, events: PAGE };
  }
  if (!key) return () => (dialog.close(), patch(dialog.firstChild));
  const view = await Promise.all([
    call("get_card", { card: key, verbosity: "detailed" }),
    call("get_comments", { card: key, limit: open.comments }),
    call("get_card_history", { card: key, limit: open.events }),
    call("list_attachments", { card: key }),
    call("get_relations", { card: key }),
  ]).then(
    (answers) => () => panel(...answers),
    (error) => (isPassing(error) ? Promise.reject(error) : () => missing(key, error)),
  );
  return () => {
    patch(dialog.firstChild, view());
    if (!dialog.open) dialog.showModal();
  };
}

const closer = () =>
  h("button.quiet.square", { onclick: dismiss, "aria-label": "Close", autofocus: true }, icon("close"));

function missing(key, error) {
  const restore =
    error.code === "CARD_DELETED" &&
    canWrite() &&
    button("Restore it", () => write("restore_card", { card: key }), "primary");
  return [h("header.row", h("b.grow", { id: "card-title" }, key), closer()), failure(error, restore)];
}

async function remove({ key }) {
  await call("delete_card", { card: key });
  close();
  dialog.addEventListener(
    "close",
    () => toast(`Deleted ${key}.`, { undo: () => write("restore_card", { card: key }) }),
    { once: true },
  );
}

const section = (title, content, note) =>
  content && h("section", { "data-key": title }, h("h3.row", title, note), content);
const mention = ({ key, title, column }, action) =>
  h("li.row", h("span.grow", cardLink(key, title)), h("span.muted", column), action);

function criteria(card) {
  const items = card.criteria ?? [];
  const isFixed = card.role === "done";
  const item = ({ text, done }, at) => {
    const onchange = () => save(card, "criteria", { [done ? "untick" : "tick"]: [at + 1] }, LINES.show);
    const mark =
      isFixed || !canWrite()
        ? icon(done ? "done" : "backlog", done ? "Met" : "Not met")
        : h("input", { type: "checkbox", checked: done, onchange });
    return h("li", h("label.check", mark, h("span", inline(text))));
  };
  const list = items.length > 0 && h("ul", items.map(item));
  const progress = list && meter(items.filter(({ done }) => done).length, items.length, "met");
  return section("Acceptance criteria", isFixed ? list : editable(card, "criteria", "Criteria", LINES, list), progress);
}

function links(card, relations) {
  const group = ([name, [type, isFarEnd]]) => {
    const unlink = ({ key }) =>
      write("unlink_cards", isFarEnd ? { card: key, type, to: card.key } : { card: card.key, type, to: key });
    const line = (other) =>
      mention(other, canWrite() && iconButton("close", `Unlink ${other.key}`, () => unlink(other)));
    return relations[name]?.length > 0 && [h("h4", words(name)), h("ul", relations[name].map(line))];
  };
  const fields = () => [
    field("This card", "type", { choices: [["blocks", "Blocks"], ...Object.entries(RELATIONS)] }),
    field("The other card's key", "to", { required: true }),
  ];
  const add = () =>
    ask("Link a card", fields(), "Link", (values) => write("link_cards", { card: card.key, ...values }));
  return [
    card.children?.length > 0 && [
      h("h4", `Children (${card.childCount})`),
      h(
        "ul",
        card.children.map((child) => mention(child)),
      ),
    ],
    relations.blockedBy?.length > 0 && [
      h("h4", "Depends on"),
      h(
        "ul",
        relations.blockedBy.map((other) => mention(other)),
      ),
    ],
    Object.entries(RELATED).map(group),
    canWrite() && h(".row", button("Link a card", add)),
  ];
}

function code({ branch, commits, pullRequests }) {
  const request = ({ url, repository, number, state, problem: note }) =>
    h(
      "li",
      outsideLink(url, `${repository}#${number}`),
      " ",
      badge(state === "merged" ? "good" : "plain", capital(state)),
      note && h("p.is-warn", note),
    );
  const commit = ({ sha, subject }) => h("li", h("code", sha.slice(0, 8)), " ", h("bdi", subject));
  const lines = [branch && h("li", "Branch ", h("code", branch)), ...pullRequests.map(request), ...commits.map(commit)];
  return lines.some(Boolean) && h("ul", lines);
}

function older(name, { nextCursor }, label) {
  const more = () => {
    open[name] = Math.min(open[name] * 3, MOST_SHOWN);
    refresh();
  };
  return nextCursor && open[name] < MOST_SHOWN && button(label, more, "quiet");
}

function conversation(card, page) {
  const send = async ({ text }, element) => {
    await write("add_comment", { card: card.key, text });
    element.reset();
  };
  const box = h("textarea", {
    name: "text",
    rows: 2,
    required: true,
    dir: "auto",
    placeholder: "Write a comment, in Markdown",
    "aria-label": "Comment",
  });
  return [
    older("comments", page, "Show older comments"),
    h("ul.stack", page.comments.toReversed().map(comment)),
    canWrite() && form("form.stack", send, box, problem(), h(".actions", h("button", "Comment"))),
  ];
}

function properties(card) {
  const { people, sprints } = state.outline;
  const named = (values) => values.map((value) => [value, capital(value)]);
  const text = (name, label, kind = LINE, shown = card[name]) => editable(card, name, label, kind, shown);
  const keys = (list) => list?.map((key) => [cardLink(key), " "]);
  const paths = (list) => list?.map((path) => h("p", h("code", path)));
  const checks = paths(card.validationCommands);
  return facts({
    Priority: choice(card, "priority", "Priority", named(PRIORITIES)),
    Type: choice(card, "type", "Type", named(TYPES)),
    Severity: card.type === "bug" && choice(card, "severity", "Severity", [["", "None"], ...named(SEVERITIES)]),
    Assignee: choice(card, "assignee", "Assignee", [["", "No one"], ...people]),
    Sprint: choice(card, "sprint", "Sprint", [
      ["", "None"],
      ...sprints.filter(({ state }) => state !== "completed").map(({ name }) => name),
    ]),
    Labels: text(
      "labels",
      "Labels",
      card.labels?.some((name) => name.includes(",")) ? LINES : KEYS,
      card.labels && h(".marks", card.labels.map(labelChip)),
    ),
    Points: text("points", "Points"),
    Due: text("due", "Due date", DATE, card.due && day(card.due)),
    Parent: text("parent", "Parent", LINE, card.parent && cardLink(card.parent)),
    "Depends on": text("dependsOn", "Dependencies", KEYS, keys(card.dependsOn)),
    Blocked: text("blocked", "Why it is blocked"),
    ...Object.fromEntries(["area", "platform", "repository"].map((name) => [capital(name), text(name, capital(name))])),
    Files: text("files", "Files", LINES, paths(card.files)),
    "Own checks": card.role === "done" ? checks : text("validationCommands", "Own checks", LINES, checks),
    Created: [when(card.createdAt), card.createdBy && h("span.muted", ` by ${card.createdBy}`)],
  });
}

function notes(card) {
  const names = state.outline.notes.filter((name) => card.role !== "done" || name !== "unverifiedClaims");
  const note = (name) => [h("h4", words(name)), editable(card, name, words(name), LINES, bullets(card[name]))];
  const amount = names.flatMap((name) => card[name] ?? []).length;
  return h(
    "details",
    { open: amount > 0, "data-key": "notes" },
    h("summary", `Risks and notes (${amount})`),
    names.map(note),
  );
}

function claim({ claim: held, key }) {
  const where = [held.user, held.client, held.branch].filter(Boolean).join(" · ");
  const release = held.stalled && canWrite() && button("Release", () => write("release_card", { card: key }));
  return h(".row.wrap", holderLine(held), h("span.muted.grow", where), release);
}

function panel(card, comments, history, { attachments: files }, relations) {
  const columns = state.outline.columns.map(({ name }) => name);
  return h(
    "article",
    { "data-key": card.key },
    h(
      "header.row",
      icon(card.type, card.type),
      h("span.key", card.key),
      h(
        "span.row.grow",
        icon(card.role),
        chooser("Column", columns, card.column, (column) => moveCard(card, column), { disabled: !canWrite() }),
      ),
      closer(),
    ),
    h(
      ".lead.stack",
      h("div", { id: "card-title" }, editable(card, "title", "Title", LINE, h("h2", { dir: "auto" }, card.title))),
      card.claim && claim(card),
      obstacle(card),
    ),
    h(
      ".story",
      section(
        "Description",
        editable(card, "description", "Description", TEXT, card.description && markdown(card.description)),
      ),
      criteria(card),
      section("Evidence", evidence(card)),
      section("Code", code(card)),
      section("Links", links(card, relations)),
      section("Attachments", attachments(card.key, files)),
      section("Comments", conversation(card, comments)),
      notes(card),
      h(
        "details",
        { "data-key": "history" },
        h("summary", `History (${history.total})`),
        h("ul.events", history.events.map(eventLine)),
        older("events", history, "Show older events"),
      ),
    ),
    h(
      "aside.stack",
      { "aria-label": "Properties" },
      properties(card),
      canWrite() && button("Delete this card", () => remove(card), "quiet is-bad"),
    ),
  );
}
