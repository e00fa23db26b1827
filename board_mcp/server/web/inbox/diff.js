// A card's diff, with comments on its lines. Only the open files are fetched and drawn, so 200 cost little.

import { onThisMachine } from "../frame/tasks.js";
import { h, icon } from "../kit/dom.js";
import { drafts } from "../kit/drafts.js";
import { count, number } from "../kit/format.js";
import { inline } from "../kit/markdown.js";
import { call, canWrite, isTeam, redraw, refresh, state } from "../kit/state.js";
import { badge, button, note } from "../kit/widgets.js";
import { beginComment, commentBox, commentName, lineComments } from "./comments.js";

const LINES_OPEN_AT_FIRST = 400;
const LINES_OF_A_FILE_AT_FIRST = 1000;
const MORE_LINES_AT_ONCE = 3000;
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

/** Of the review that is shown: its `all` and its `since` diff, and what only this machine has of them. */
let shown = { version: null };

/** Each line has the `side` and the `line` that a comment on it names, and its `formerLine` if it had one. */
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
      const [line, formerLine] = [next[side], kind !== "added" && next.old];
      next[side] += 1;
      if (kind === "kept") next.old += 1;
      return { kind, side, line, formerLine, text: text.slice(1) };
    });
}

/** One diff: the lines of each file that has been fetched, which files are open, and how far each is drawn. */
function newView(files, commented, since) {
  let room = LINES_OPEN_AT_FIRST;
  const isOpen = ({ path, held, added = 0, removed = 0 }) => {
    room -= added + removed + 5;
    return held || room >= 0 || path === files[0].path || commented.includes(path);
  };
  const open = new Set(files.filter(isOpen).map(({ path }) => path));
  return { since, open, opened: new Set(open), lines: new Map(), drawn: new Map() };
}

function keepLines(view, files) {
  for (const { path, patch } of files) view.lines.set(path, patch ? linesOf(patch) : []);
}

/** Where the board lacks the code, or some of it, this machine's own page may still have it. */
async function withLocalCode(review) {
  const lacksCode = review.noCode || [...review.files, ...review.filesSince].some(({ isCut }) => isCut);
  if (!lacksCode || isTeam()) return {};
  const { files, filesSince } = await onThisMachine("diff", { cards: review.key });
  if (!files.some(({ patch, omitted }) => patch || omitted)) return {};
  return { files, filesSince, fileCount: Math.max(review.fileCount, files.length), noCode: null };
}

async function fetchOpenFiles({ key, noCode }, view, files) {
  for (const [offset, { path }] of files.entries()) {
    if (!noCode && view.open.has(path) && !view.lines.has(path))
      keepLines(view, (await call("get_review_diff", { card: key, offset, since: view.since })).files);
  }
}

const lastComments = ({ askedFor }) => askedFor.findLast(({ inReview }) => inReview)?.comments ?? [];

/** Fetches the open files, and resolves to the review as `diff` takes it. */
export async function withOpenFiles(fetched) {
  const version = JSON.stringify([state.board.id, fetched.key, fetched.seen, fetched.noCode, fetched.files]);
  if (shown.version !== version) {
    const local = await withLocalCode(fetched);
    const { files, filesSince } = { ...fetched, ...local };
    const all = newView(files, lineComments(fetched).map(([, { file }]) => file), false);
    const since = newView(filesSince, lastComments(fetched).map(({ file }) => file), true);
    keepLines(all, local.files ?? []);
    keepLines(since, local.filesSince ?? []);
    shown = { version, local, all, since };
  }
  const review = { ...fetched, ...shown.local };
  await Promise.all([
    fetchOpenFiles(review, shown.all, review.files),
    fetchOpenFiles(review, shown.since, review.filesSince),
  ]);
  return review;
}

/** The paths of which the person cannot have seen every line. */
export function unseenFiles({ files, noCode }) {
  const { opened, lines, drawn } = shown.all;
  const isSeen = ({ path, isCut }) => !noCode && !isCut && opened.has(path) && drawn.get(path) >= lines.get(path)?.length;
  return files.filter((file) => !isSeen(file)).map(({ path }) => path);
}

function lineRows(review, path, held, one) {
  const { kind, side, line, text } = one;
  const name = commentName(review, path, one);
  const place = `${side === "old" ? "removed " : ""}line ${line} of ${path}`;
  const comment = () => `${getSelection()}` || beginComment(name, path, one); // unless the person is copying code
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

/** The old side of this diff is the version that was sent back, so that version's comments stand at their lines. */
function rowsSince(review, path, { kind, line, formerLine, text }) {
  const isHere = (comment) => comment.file === path && comment.side !== "old" && comment.line === formerLine;
  const comments = lastComments(review).filter(isHere);
  return [
    h(`.line.${kind}`, h("span.number", line), h("code", text)),
    comments.map((comment) => h("p.line-note.row", icon("comment"), h("span", comment.text))),
  ];
}

function body(review, view, { path, omitted, isCut }) {
  const lines = view.lines.get(path) ?? [];
  const held = (review.completion.held ?? []).filter(({ file }) => file === path);
  const mustShow = (one) => held.some(({ line }) => line === one.line) || drafts.get(commentName(review, path, one));
  const most = Math.max(view.drawn.get(path) ?? LINES_OF_A_FILE_AT_FIRST, lines.findLastIndex(mustShow) + 4);
  view.drawn.set(path, most);
  if (!lines.length) return h("p.line-note.muted", omitted ?? "No lines changed.");
  function rows(one) {
    if (one.kind === "between") return h(".line.between", h("code", one.text));
    return view.since ? rowsSince(review, path, one) : lineRows(review, path, held, one);
  }
  const rest = lines.length - most;
  const more = rest > MORE_LINES_AT_ONCE ? `${number(MORE_LINES_AT_ONCE)} more of the other` : "the other";
  const showMore = () => (view.drawn.set(path, most + MORE_LINES_AT_ONCE), redraw());
  const command = h("code", `board-mcp review ${review.key}`);
  return [
    lines.slice(0, most).map(rows),
    rest > 0 && button(`Show ${more} ${count(rest, "line")}`, showMore, "quiet"),
    isCut && h("p.line-note.row", icon("warning"), h("span", "It is cut here. Where the code is, ", command, " shows the rest.")),
  ];
}

function openFiles(view, paths) {
  for (const path of paths) {
    view.open.add(path);
    view.opened.add(path);
  }
  return paths.every((path) => view.lines.has(path)) ? redraw() : refresh();
}

function fileBox(review, view, file) {
  const { path, from, status, added, removed, held, isCut } = file;
  const isOpen = !review.noCode && view.open.has(path);
  const toggle = () => (view.open.delete(path) ? redraw() : openFiles(view, [path]));
  const summary = [
    h("code.grow", from && `${from} → `, path),
    held > 0 && badge("warn", "Held"),
    isCut && badge("warn", "Cut"),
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
    isOpen && body(review, view, file),
  );
}

function heading(title, { noCode }, view, files) {
  const sum = (name) => number(files.reduce((all, file) => all + (file[name] ?? 0), 0));
  const hasCounts = files.some(({ added, removed }) => added || removed);
  const openAll = () => openFiles(view, files.map(({ path }) => path));
  return h(
    "header.row.wrap",
    h("h2.grow", title, hasCounts && h("span.muted", ` · +${sum("added")} −${sum("removed")}`)),
    !noCode && view.open.size < files.length && button("Open all", openAll),
  );
}

/** What has changed since changes were asked for. */
export function diffSince(review) {
  const { filesSince: files, earlierVersion } = review;
  if (!earlierVersion || !(files.length || review.canAccept)) return null;
  const title = `${count(files.length, "file")} changed since that review`;
  return h(
    ".diff.since",
    { "data-key": "since" },
    files.length ? heading(title, review, shown.since, files) : note("No change since that review is known."),
    files.map((file) => fileBox(review, shown.since, file)),
  );
}

export function diff(review) {
  const { files, fileCount, noCode } = review;
  return h(
    ".diff.all",
    heading(count(fileCount, "changed file"), review, shown.all, files),
    fileCount > 0 &&
      noCode &&
      note("The board has no copy of this code. The review command shows it on a machine that has."),
    !noCode && canWrite() && note("Choose a line to comment on it."),
    files.map((file) => fileBox(review, shown.all, file)),
    fileCount > files.length &&
      note(`${count(fileCount - files.length, "more file")} cannot be shown. Read those with git.`),
  );
}
