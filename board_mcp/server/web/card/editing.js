// Changing one field of a card. An edit that crosses someone else's is merged if it can be, and else shown.

import { h } from "../kit/dom.js";
import { call, canWrite, redraw, refresh } from "../kit/state.js";
import { ask, button, chooser, form, iconButton, problem } from "../kit/widgets.js";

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

// How a field is typed: `show` makes the text, `read` the argument.
export const LINE = { show: onOneLine, read: (text) => text.trim() };
export const DATE = { ...LINE, type: "date" };
export const TEXT = {
  show: (text) => text?.replace(/\r\n?/g, "\n") ?? "",
  read: (text) => text,
  rows: 10,
  hint: "Markdown",
};
export const KEYS = listKind(", ", { hint: "Separated by commas" });
export const LINES = listKind("\n", { rows: 4, hint: "One on each line" });

/** The fields that are being edited, each with the card as it was when that began. */
export const drafts = new Map();

/**
 * Send `changes` unless `name` has changed since `base`; then ask. Resolves to whether they were sent.
 * Changes to other fields are no obstacle.
 */
export async function save(base, name, changes, show = LINE.show) {
  for (;;) {
    try {
      await call("update_card", { card: base.key, ifRevision: base.revision, ...changes });
      refresh();
      return true;
    } catch (error) {
      if (error.code !== "EDIT_CONFLICT") throw (refresh(), error);
    }
    const current = await call("get_card", { card: base.key, fields: [name, "revision"] });
    if (show(current[name]) !== show(base[name])) {
      const versions = { "Theirs, saved now": current[name], Yours: changes[name] };
      const shown = Object.entries(versions).map(([whose, value]) => [
        h("h3", whose),
        h("pre", { tabindex: 0 }, show(value) || "(empty)"),
      ]);
      const advice = h(
        "p.muted",
        "Someone changed this while you were editing. What you replace stays in the history.",
      );
      refresh();
      if (
        !(name in changes) ||
        !(await ask("Your edit crossed another", [advice, shown], "Replace theirs", undefined, "Go back"))
      )
        return false;
    }
    base = current;
  }
}

const editor = (name) => document.querySelector(`#panel form[data-key="${name}"]`);

export const hasUnsavedText = () =>
  [...document.querySelectorAll("#panel form :is(input, textarea)")].some(
    (control) => control.value !== control.defaultValue,
  );

/** The field as `content`, with a button that swaps it for a form. */
export function editable(card, name, label, kind, content) {
  const close = () => {
    drafts.delete(name);
    redraw();
    document.querySelector(`#panel [data-key="${name}"] > button`)?.focus();
  };
  if (!drafts.has(name)) {
    const open = () => {
      drafts.set(name, card);
      redraw();
      editor(name).elements.text.focus();
    };
    const shown = [content].flat().some(Boolean)
      ? h(".grow", content)
      : h(".grow.muted", { onclick: canWrite() && open }, "None");
    return h(
      ".editable",
      { "data-key": name },
      shown,
      canWrite() && iconButton("edit", `Edit ${label.toLowerCase()}`, open),
    );
  }
  const typed = kind.show(drafts.get(name)[name]);
  async function submit({ text }, element) {
    const isUntouched = element.elements.text.value === element.elements.text.defaultValue;
    if (
      isUntouched ||
      (await save(drafts.get(name), name, { [name]: kind.read(text, drafts.get(name)[name]) }, kind.show))
    )
      close();
  }
  function onkeydown(event) {
    if (event.key !== "Escape") return;
    event.preventDefault();
    if (event.target.value === event.target.defaultValue) close();
  }
  const attributes = { name: "text", "aria-label": label, dir: "auto", onkeydown };
  const control = kind.rows
    ? h("textarea", { ...attributes, rows: kind.rows }, typed)
    : h("input", { ...attributes, type: kind.type, value: typed, autocomplete: "off" });
  const actions = h(".actions", h("small.muted.grow", kind.hint), button("Cancel", close), h("button.primary", "Save"));
  const built = form("form.stack", submit, control, problem(), actions);
  built.dataset.key = name;
  return built;
}

export const choice = (card, name, label, choices) =>
  chooser(label, choices, card[name], (value) => save(card, name, { [name]: value }), { disabled: !canWrite() });
