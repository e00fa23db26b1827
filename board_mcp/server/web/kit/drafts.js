// All that has been typed and not yet saved. It is kept in the browser at every key, so it outlives its form, its
// card and the page. A control that holds a draft shows what is kept here, and nothing else.
//
// A tab's own drafts are in its session storage, which no other tab can change. Each has a copy in the local
// storage, where a new tab finds it if this one is closed. While the tab is open, it puts back a copy that is taken.

import { h } from "./dom.js";
import { redraw, state, uniqueId } from "./state.js";
import { button } from "./widgets.js";

const MARK = "draft ";
const THIS_PAGE = uniqueId();

const storedIn = (storage) =>
  Object.keys(storage)
    .filter((place) => place.startsWith(MARK))
    .map((place) => ({ key: place, copy: place, at: 0, ...JSON.parse(storage[place]) }))
    .sort((one, other) => one.at - other.at);

// Read once, so that another tab's typing does not show in this one's forms.
const kept = new Map([...storedIn(localStorage), ...storedIn(sessionStorage)].map((draft) => [draft.key, draft]));

function putCopiesBack() {
  if (!localStorage.csrf) return; // someone has signed out
  for (const draft of storedIn(sessionStorage)) localStorage[draft.copy] ??= JSON.stringify(draft);
}

putCopiesBack();
addEventListener("storage", ({ newValue }) => newValue === null && putCopiesBack());

function unstore(key) {
  sessionStorage.removeItem(key);
  if (kept.has(key)) localStorage.removeItem(kept.get(key).copy);
}

const prefixFor = (board) => `${MARK}${state.session.user.id} ${board} `;
const isTyped = ({ text, base = "" }) => text !== base;
const keyOf = (name) => prefixFor(state.board?.id) + name;

/** A draft is an object with `text`. One that began from a saved text has that as `base`. */
export const drafts = {
  get: (name) => kept.get(keyOf(name)),
  change(name, changes) {
    const key = keyOf(name);
    const draft = { ...kept.get(key), ...changes, key, copy: `${key} ${THIS_PAGE}`, at: Date.now() };
    if (!isTyped(draft) || kept.get(key)?.copy !== draft.copy) unstore(key);
    kept.set(key, draft);
    if (isTyped(draft)) localStorage[draft.copy] = sessionStorage[key] = JSON.stringify(draft);
  },
  drop(name) {
    unstore(keyOf(name));
    kept.delete(keyOf(name));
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
    sessionStorage.clear();
    for (const place of Object.keys(localStorage)) if (place.startsWith(MARK)) localStorage.removeItem(place);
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
export const stranded = (found, heading = "You had typed this. It was not saved.") =>
  found.length > 0 &&
  h(
    ".stack.stranded",
    h("h3", heading),
    found.map(([, { text, about }]) => [about && h("code.muted", about), h("pre", { tabindex: 0 }, text)]),
    state.board && button("Discard it", () => (found.forEach(([name]) => drafts.drop(name)), redraw())),
  );
