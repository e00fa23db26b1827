// A card's diff, with comments on its lines. Only the open files are fetched and drawn, so 200 cost little.

import { h, icon } from "../kit/dom.js";
import { draftControl, drafts } from "../kit/drafts.js";
import { count, number } from "../kit/format.js";
import { inline } from "../kit/markdown.js";
import { call, canWrite, isTeam, redraw, refresh, state } from "../kit/state.js";
import { badge, button, iconButton, note } from "../kit/widgets.js";
import { onThisMachine } from "./machine.js";

const LINES_OPEN_AT_FIRST = 400;
const LINES_OF_A_FILE_AT_FIRST = 1000;
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

/** Of the diff that is shown: the lines of each file that has been fetched, and which files are open, or whole. */
let shown = { version: null };

const draftPrefix = (key) => `${key} line `;
const draftName = (key, file, { side, line }) => `${draftPrefix(key)}${side} ${line} ${file}`;

/** Those that have been typed, with the names of their drafts. */
export const lineComments = (key) => drafts.under(draftPrefix(key)).filter(([, { text }]) => text.trim());

/** Each line has the `side` and the `line` that a comment on it names. */
function linesOf(patch) {
  const next = { old: 0, new: 0 };
  return patch
    .replace(/\n$/, "")
    .split("\n")
    .map((text) => {
      const [, from, to] = HUNK.exec(text) ?? [];
      if (from) Object.assign(next, { old: Number(from), new: Number(to) });
      const kind = KINDS[text[0]];
      if (!kind) return { kind: "between", text };
      const side = kind === "removed" ? "old" : "new";
      const line = next[side];
      next[side] += 1;
      if (kind === "kept") next.old += 1;
      return { kind, side, line, text: text.slice(1) };
    });
}

function openAtFirst({ key, files }) {
  const commented = lineComments(key).map(([, { file }]) => file);
  let room = LINES_OPEN_AT_FIRST;
  const isOpen = ({ path, held, added = 0, removed = 0 }) => {
    room -= added + removed + 5;
    return held || room >= 0 || path === files[0].path || commented.includes(path);
  };
  return new Set(files.filter(isOpen).map(({ path }) => path));
}

/** Where the board lacks the code, this machine's own page may still have it. */
async function withLocalCode(review) {
  const { files } = review.noCode && !isTeam() ? await onThisMachine("diff", { cards: review.key }) : { files: [] };
  if (!files.some(({ patch }) => patch)) return {};
  return { files, fileCount: Math.max(review.fileCount, files.length), noCode: null };
}

/** Fetches the open files, and resolves to the review as `diff` takes it. */
export async function withOpenFiles(fetched) {
  const { key, seen } = fetched;
  const version = JSON.stringify([state.board.id, key, seen, fetched.noCode, fetched.files.length]);
  if (shown.version !== version) {
    const local = await withLocalCode(fetched);
    shown = { version, local, lines: new Map(), open: openAtFirst({ ...fetched, ...local }), whole: new Set() };
    keepLines(local.files ?? []);
  }
  const review = { ...fetched, ...shown.local };
  for (const [offset, { path }] of review.files.entries()) {
    if (!review.noCode && shown.open.has(path) && !shown.lines.has(path))
      keepLines((await call("get_review_diff", { card: key, offset })).files);
  }
  return review;
}

function keepLines(files) {
  for (const { path, patch } of files) shown.lines.set(path, patch ? linesOf(patch) : []);
}

function commentBox(name, label) {
  const discard = () => (drafts.drop(name), redraw());
  const control = draftControl(name, { rows: 2, "aria-label": label, placeholder: "What should change here?" });
  return h(".line-comment.row", { "data-key": name }, control, iconButton("close", "Discard this comment", discard));
}

function lineRows(key, path, held, one) {
  const { kind, side, line, text } = one;
  if (kind === "between") return h(".line.between", h("code", text));
  const name = draftName(key, path, one);
  const place = `${side === "old" ? "removed " : ""}line ${line} of ${path}`;
  function comment() {
    if (`${getSelection()}`) return; // the person is copying code
    if (!drafts.get(name)) drafts.change(name, { text: "", file: path, line, side });
    redraw();
    const box = document.querySelector(`[data-key="${CSS.escape(name)}"]`);
    box.querySelector("textarea").focus();
    box.scrollIntoView({ block: "nearest" });
  }
  const holds = held.filter((finding) => side === "new" && finding.line === line);
  return [
    h(
      `.line.${kind}`,
      { onclick: canWrite() && comment, class: holds.length > 0 && "held" },
      h("button", { type: "button", "aria-label": `Comment on ${place}`, disabled: !canWrite() }, line),
      h("code", text),
    ),
    holds.map((finding) => h("p.line-note.row", icon("warning"), h("span", inline(finding.text)))),
    drafts.get(name) && commentBox(name, `Your comment on ${place}`),
  ];
}

function body({ key, completion }, { path, omitted }) {
  const lines = shown.lines.get(path) ?? [];
  if (!lines.length) return h("p.line-note.muted", omitted ?? "No lines changed.");
  const held = (completion.held ?? []).filter(({ file }) => file === path);
  const mustShow = (one) => held.some(({ line }) => line === one.line) || drafts.get(draftName(key, path, one));
  const most = shown.whole.has(path)
    ? lines.length
    : Math.max(LINES_OF_A_FILE_AT_FIRST, lines.findLastIndex(mustShow) + 4);
  const showAll = () => (shown.whole.add(path), redraw());
  return [
    lines.slice(0, most).map((one) => lineRows(key, path, held, one)),
    lines.length > most && button(`Show the other ${count(lines.length - most, "line")}`, showAll, "quiet"),
  ];
}

function fileBox(review, file) {
  const { path, from, status, added, removed, held } = file;
  const isOpen = !review.noCode && shown.open.has(path);
  function toggle() {
    if (!shown.open.delete(path)) shown.open.add(path);
    return shown.lines.has(path) ? redraw() : refresh();
  }
  const summary = [
    h("code.grow", from && `${from} → `, path),
    held > 0 && badge("warn", "Held"),
    !["modified", "changed"].includes(status) && badge("plain", status),
    added > 0 && h("span.is-good.whole", `+${number(added)}`),
    removed > 0 && h("span.is-bad.whole", `−${number(removed)}`),
  ];
  return h(
    "section.file",
    { "data-key": path },
    review.noCode
      ? h(".file-name", summary)
      : h("button.file-name", { onclick: toggle, "aria-expanded": `${isOpen}` }, icon("down"), summary),
    isOpen && body(review, file),
  );
}

export function diff(review) {
  const { files, fileCount, noCode } = review;
  const sum = (name) => number(files.reduce((all, file) => all + (file[name] ?? 0), 0));
  const openAll = () => ((shown.open = new Set(files.map(({ path }) => path))), refresh());
  const hasCounts = files.some(({ added, removed }) => added || removed);
  return h(
    ".diff",
    h(
      "header.row.wrap",
      h(
        "h2.grow",
        count(fileCount, "changed file"),
        hasCounts && h("span.muted", ` · +${sum("added")} −${sum("removed")}`),
      ),
      !noCode && shown.open.size < files.length && button("Open all", openAll),
    ),
    fileCount > 0 &&
      noCode &&
      note("The board has no copy of this code. The review command shows it on a machine that has."),
    !noCode && canWrite() && note("Choose a line to comment on it."),
    files.map((file) => fileBox(review, file)),
    fileCount > files.length &&
      note(`${count(fileCount - files.length, "more file")} can be seen with the review command.`),
  );
}
