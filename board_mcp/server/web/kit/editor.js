// Editing a saved text in place. If someone else changes it meanwhile, their version stands above the draft
// until the two are merged.

import { h } from "./dom.js";
import { draftControl, drafts } from "./drafts.js";
import { form, problem } from "./forms.js";
import { redraw } from "./state.js";
import { button, iconButton } from "./widgets.js";

const textOf = (item) => item.text ?? item;
const onOneLine = (value) => `${value ?? ""}`.replace(/[\r\n]+/g, " ");

/** An item that is left as it was shown keeps its exact text, line breaks included. */
const listKind = (separator, more) => ({
  show: (items) => items?.map(textOf).map(onOneLine).join(separator) ?? "",
  read: (text, items) =>
    text
      .split(separator[0])
      .map((typed) => typed.trim())
      .filter(Boolean)
      .map((typed) => items?.map(textOf).find((former) => onOneLine(former).trim() === typed) ?? typed),
  ...more,
});

/** "1,5" is 1.5. "1,000" could be either, so it goes on as text, and is refused. */
function readNumber(typed) {
  const text = typed.trim().replace(/,(?=\d{1,2}$)/, ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : typed.trim();
}

// How a value is typed: `show` makes the text, `read` the argument.
export const LINE = { show: onOneLine, read: (text) => text.trim() };
export const NUMBER = { show: onOneLine, read: readNumber };
export const DATE = { ...LINE, type: "date" };
export const TEXT = {
  show: (text) => text?.replace(/\r\n?/g, "\n") ?? "",
  read: (text) => text,
  rows: 10,
  hint: "Markdown",
};
export const KEYS = listKind(", ", { hint: "Separated by commas" });
export const LINES = listKind("\n", { rows: 4, hint: "One on each line" });

const CROSSED = "Someone changed this while you were editing. Take what you need from their version, and save again.";
const saving = new Set();
const placeOf = (name) => document.querySelector(`[data-key="${CSS.escape(name)}"]`);

/**
 * `content`, with a button that swaps it for a form. A draft keeps its form, also where editing is not offered.
 * `fetch` gives the value as it is saved now, and a function that saves another unless it has changed again.
 */
export function editable(name, field, content) {
  if (drafts.get(name)) return editor(name, field);
  function open() {
    const text = field.kind.show(field.value);
    drafts.change(name, { text, base: text });
    redraw();
    placeOf(name).elements.text.focus();
  }
  const isEmpty = [content].flat().every((part) => !part && part !== 0);
  return h(
    ".editable",
    { "data-key": name },
    isEmpty ? h(".grow.muted", { onclick: field.isOffered && open }, field.hint ?? "None") : h(".grow", content),
    field.isOffered && iconButton("edit", `Edit ${field.label.toLowerCase()}`, open),
  );
}

/** Resolves to the text that is saved then. */
async function save(name, { kind, fetch }, text) {
  for (;;) {
    const { value, replace } = await fetch();
    const theirs = kind.show(value);
    if (theirs !== drafts.get(name).base && theirs !== text) {
      drafts.change(name, { base: theirs, isCrossed: true });
      throw new Error(CROSSED);
    }
    try {
      await replace(kind.read(text, value));
      return kind.show(kind.read(text, value));
    } catch (error) {
      if (error.code !== "EDIT_CONFLICT") throw error;
    }
  }
}

function editor(name, field) {
  const { kind, label } = field;
  const isUntouched = () => drafts.get(name).text === drafts.get(name).base;
  function close() {
    drafts.drop(name);
    redraw();
    placeOf(name)?.querySelector(":scope > button")?.focus();
  }
  async function submit({ text }) {
    if (isUntouched()) return close();
    const typed = drafts.get(name).text;
    saving.add(name);
    try {
      const base = await save(name, field, text);
      if (drafts.get(name)?.text === typed) close();
      else if (drafts.get(name)) drafts.change(name, { base, isCrossed: false });
    } finally {
      saving.delete(name);
      redraw();
    }
  }
  function onkeydown(event) {
    if (event.key !== "Escape") return;
    event.preventDefault();
    if (isUntouched()) close();
  }
  const theirs = kind.show(field.value);
  // With nothing typed, there is nothing to cross.
  if (isUntouched() && !saving.has(name)) drafts.change(name, { text: theirs, base: theirs, isCrossed: false });
  const { text, base, isCrossed } = drafts.get(name);
  const showsTheirs = isCrossed || (!saving.has(name) && theirs !== base && theirs !== text);
  const built = form(
    "form.stack",
    submit,
    showsTheirs &&
      h(".theirs", h("h4", "Theirs, saved now"), h("pre", { tabindex: 0 }, theirs || "(empty)"), h("h4", "Yours")),
    draftControl(name, { "aria-label": label, rows: kind.rows, type: kind.type, onkeydown }),
    problem(),
    h(
      ".actions",
      h("small.muted.grow", kind.hint),
      button("Cancel", close),
      h("button.primary", isCrossed ? "Replace theirs" : "Save"),
    ),
  );
  built.dataset.key = name;
  return built;
}
