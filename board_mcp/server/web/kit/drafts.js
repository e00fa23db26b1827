// All that has been typed and not yet saved. It is kept in the browser at every key, so it outlives its form, its
// card and the page. A control that holds a draft shows what is kept here, and nothing else.

import { h } from "./dom.js";
import { redraw, state } from "./state.js";
import { button } from "./widgets.js";

const MARK = "draft ";
const stored = Object.keys(localStorage).filter((key) => key.startsWith(MARK));
// Read once, so that another tab's typing does not show in this one's forms.
const kept = new Map(stored.map((key) => [key, JSON.parse(localStorage[key])]));

const prefixFor = (board) => `${MARK}${state.session.user.id} ${board} `;
const isTyped = ({ text, base = "" }) => text !== base;
const keyOf = (name) => prefixFor(state.board?.id) + name;

/** A draft is an object with `text`. One that began from a saved text has that as `base`. */
export const drafts = {
  get: (name) => kept.get(keyOf(name)),
  change(name, changes) {
    const draft = { ...drafts.get(name), ...changes };
    kept.set(keyOf(name), draft);
    localStorage[keyOf(name)] = JSON.stringify(draft);
  },
  drop(name) {
    kept.delete(keyOf(name));
    localStorage.removeItem(keyOf(name));
  },
  /** The names and drafts that begin with `start` and hold something typed. */
  under(start, board = state.board?.id) {
    const prefix = prefixFor(board);
    return [...kept]
      .filter(([key, draft]) => key.startsWith(prefix + start) && isTyped(draft))
      .map(([key, draft]) => [key.slice(prefix.length), draft]);
  },
  /** Once `sent` is saved. What was typed after it stays. */
  settle(name, sent) {
    const text = drafts.get(name)?.text ?? "";
    const rest = text.startsWith(sent) ? text.slice(sent.length).trimStart() : text;
    if (rest) drafts.change(name, { text: rest });
    else drafts.drop(name);
  },
  exist: () => [...kept.values()].some(isTyped),
  /** On signing out, since the next person may use this browser. */
  dropAll() {
    for (const key of Object.keys(localStorage)) if (key.startsWith(MARK)) localStorage.removeItem(key);
  },
};

/** An input or, with `rows`, a text area that holds the draft of that name. */
export function draftControl(name, attributes) {
  const text = drafts.get(name)?.text ?? "";
  const oninput = ({ target }) => drafts.change(name, { text: target.value });
  const all = { name: "text", dir: "auto", "data-draft": true, oninput, ...attributes };
  return attributes.rows ? h("textarea", all, text) : h("input", { ...all, value: text, autocomplete: "off" });
}

/** Drafts that have no form any more, so that they can be copied. */
export const stranded = (found) =>
  found.length > 0 &&
  h(
    ".stack.stranded",
    h("h3", "You had typed this. It was not saved."),
    found.map(([, { text }]) => h("pre", { tabindex: 0 }, text)),
    state.board && button("Discard it", () => (found.forEach(([name]) => drafts.drop(name)), redraw())),
  );
