// Pieces that several screens use: fields, forms, dialogs, notices, tables and empty states.

import { h, icon } from "./dom.js";
import { ago, hueOf } from "./format.js";

export function announce(text) {
  document.getElementById("spoken").textContent = text;
}

export function toast(text, { bad, undo } = {}) {
  document.querySelector(".toast")?.remove();
  const note = h(
    ".toast",
    { role: "alert", class: bad && "bad" },
    text,
    undo && button("Undo", () => (note.remove(), undo())),
    iconButton("close", "Dismiss", () => note.remove()),
  );
  // Everything outside an open dialog is inert.
  ([...document.querySelectorAll("dialog[open]")].pop() ?? document.body).append(note);
  setTimeout(() => note.remove(), 10_000);
}

export const explain = ({ message, candidates }) =>
  candidates?.length ? `${message} Choices: ${candidates.join(", ")}.` : message;

export const button = (label, onclick, kind) => h("button", { type: "button", onclick, class: kind }, label);
export const iconButton = (name, label, onclick, disabled) =>
  h("button.quiet.square", { type: "button", onclick, disabled, title: label, "aria-label": label }, icon(name));

/** Each choice is a value, or a value and its label. A chosen value that is not among them is added. */
export function select(attributes, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  return h(
    "select",
    attributes,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** A select that acts at once. */
export const chooser = (label, choices, chosen, act, more) =>
  select({ "aria-label": label, onchange: (event) => act(event.target.value), ...more }, choices, chosen ?? "");

export function field(label, name, { choices, value, rows, ...more } = {}) {
  const attributes = { name, dir: "auto", ...more };
  const control = choices
    ? select(attributes, choices, value)
    : rows
      ? h("textarea", { rows, ...attributes }, value)
      : h("input", { value, autocomplete: "off", ...attributes });
  return h("label.field", h("span", label), control);
}

/** A form that gives `act` its values, and keeps them and shows the cause if that fails. */
export function form(selector, act, ...content) {
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    if (element.busy) return;
    element.busy = true;
    try {
      await act(Object.fromEntries(new FormData(element, event.submitter)), element);
    } catch (error) {
      const place = element.querySelector(".problem");
      if (place) place.textContent = explain(error);
      else toast(explain(error), { bad: true });
      element.elements[error.field]?.focus();
    }
    element.busy = false;
  }
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  }
  return h(selector, { onsubmit, onkeydown }, content);
}

export const problem = () => h("p.problem", { role: "alert" });

/** A modal form. Resolves to what `act` gives, or to undefined if it is dismissed. */
export function ask(title, content, confirm, act = () => true, dismiss = "Cancel") {
  return new Promise((resolve) => {
    let outcome;
    const submit = async (values) => {
      outcome = await act(values);
      dialog.close();
    };
    const actions = h(".actions", dismiss && button(dismiss, () => dialog.close()), h("button.primary", confirm));
    const dialog = h(
      "dialog.ask",
      { "aria-label": title, onclose: () => (dialog.remove(), resolve(outcome)) },
      form("form.stack", submit, h("h2", title), content, problem(), actions),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

export function copyable(label, text) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  const input = h("input.code", {
    readonly: true,
    value: text,
    "aria-label": label,
    onfocus: (event) => event.target.select(),
  });
  return h(".row", input, navigator.clipboard && button("Copy", copy));
}

export const empty = (picture, title, ...advice) => h(".empty", icon(picture), h("h2", title), advice);

export const failure = (error, ...actions) =>
  h(
    ".empty",
    { role: "alert" },
    icon("warning"),
    h("h2", "This could not be shown"),
    h("p", explain(error)),
    h(".row", actions),
  );

export const table = (headings, rows) =>
  h(
    ".scrolls",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          headings.map((text) => h("th", text || h("span.unseen", "Actions"))),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

export const box = (title, action, ...content) =>
  h("section.box", h("header.row", h("h2.grow", title), action), content);
export const badge = (tone, ...content) => h(`span.badge.is-${tone}`, content);
export const when = (at) => h("time.muted", { datetime: at, title: new Date(at).toLocaleString() }, ago(at));
export const avatar = (name) =>
  h("span.avatar", { style: hueOf(name), title: name, role: "img", "aria-label": name }, [...name][0]);

/** Terms and their values; those without a value are left out. */
export const facts = (values) =>
  h(
    "dl.facts",
    Object.entries(values).map(([term, value]) => (value ? [h("dt", term), h("dd", value)] : null)),
  );
