// Fields, forms and questions. A form keeps its values and its refusal until the person changes something.

import { h } from "./dom.js";
import { draftControl, drafts } from "./drafts.js";
import { complain, keepNoticesOnTop } from "./notices.js";
import { explain } from "./problems.js";
import { redraw } from "./state.js";
import { button } from "./widgets.js";

/** Each choice is a value, or a value and its label. A chosen value that is not among them is added. */
function select(attributes, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  return h(
    "select",
    attributes,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** On a closed select these keys would choose at every step, so they open its list instead. */
function openList(event) {
  const isLetter = event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey;
  if (event.altKey || !(isLetter || /^(Arrow|Page|Home|End)/.test(event.key))) return;
  if (!event.target.showPicker || (CSS.supports("selector(:open)") && event.target.matches(":open"))) return;
  event.preventDefault();
  event.target.showPicker();
}

/** A select that acts at once. Afterwards it shows what is stored, also if the person has backed out. */
export function chooser(label, choices, chosen, act, more) {
  const onchange = ({ target }) => Promise.resolve(act(target.value)).finally(redraw);
  return select({ "aria-label": label, onchange, onkeydown: openList, ...more }, choices, chosen ?? "");
}

export function field(label, name, { choices, value, rows, ...more } = {}) {
  const attributes = { name, dir: "auto", ...more };
  let control = h("input", { value, autocomplete: "off", ...attributes });
  if (choices) control = select(attributes, choices, value);
  else if (rows) control = h("textarea", { rows, ...attributes }, value);
  return h("label.field", h("span", label), control);
}

export const problem = () => h("p.problem", { role: "alert", "data-own": true });

/** A date control takes the year 27 at its word. */
function valuesOf(element, submitter) {
  const valueOf = ([name, value]) => [name, element.elements[name].type === "date" ? value.replace(/^00/, "20") : value];
  return Object.fromEntries([...new FormData(element, submitter)].map(valueOf));
}

/** A form that gives `act` its values, once at a time, and shows the cause if that fails. */
export function form(selector, act, ...content) {
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    if (element.busy) return;
    element.busy = true;
    oninput(event);
    try {
      const work = act(valuesOf(element, event.submitter), element);
      if (work) await work;
    } catch (error) {
      const place = element.isConnected && element.querySelector(".problem");
      if (place) place.textContent = explain(error, element);
      else complain(error);
      element.elements[error.field]?.focus();
    }
    element.busy = false;
  }
  const oninput = ({ currentTarget }) => currentTarget.querySelector(".problem")?.replaceChildren();
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  }
  return h(selector, { onsubmit, oninput, onkeydown }, content);
}

/** A box for a message, which is emptied of exactly what `send` has saved. That resolves to false if it has not. */
export function messageForm(name, attributes, send, ...actions) {
  async function submit({ text }) {
    if ((await send(text)) === false) return;
    drafts.settle(name, text);
    redraw();
  }
  const control = draftControl(name, { rows: 2, required: true, ...attributes });
  return form("form.stack", submit, control, problem(), h(".actions", actions));
}

const TYPED = "textarea, input:not([type=password], [type=checkbox], [readonly], [data-no-draft])";

/**
 * What is typed into a question is kept, unless that is answered or cancelled. The next time it is only offered,
 * since the person may have left it on purpose, or may mean other cards now.
 */
function keepDrafts(title, dialog) {
  const controls = [...dialog.querySelectorAll(TYPED)];
  const nameOf = (control) => `question ${title} ${control.name}`;
  for (const control of controls)
    control.addEventListener("input", () =>
      drafts.change(nameOf(control), { text: control.value, base: control.defaultValue }),
    );
  const left = controls
    .map((control) => [control, drafts.get(nameOf(control))?.text])
    .filter(([control, text]) => text && text !== control.value);
  function putBack() {
    for (const [control, text] of left) control.value = text;
    offer.remove();
    left[0][0].focus();
  }
  const offer = h(
    ".row",
    h("small.muted.grow.clamped", "You had typed: ", left.map(([, text]) => text).join(" · ")),
    button("Put it back", putBack),
  );
  if (left.length) dialog.querySelector(".problem").before(offer);
  return { controls, drop: () => controls.map(nameOf).forEach(drafts.drop) };
}

function isChanged(control) {
  if (control.options)
    return (
      control.selectedIndex !==
      Math.max(
        [...control].findIndex((one) => one.defaultSelected),
        0,
      )
    );
  return control.value !== control.defaultValue;
}

/**
 * A modal form. `act` is given all its values, and those that the person changed.
 * Resolves to what `act` gives, or to undefined if it is dismissed.
 */
export function ask(title, content, confirm, act = () => true, dismiss = "Cancel") {
  return new Promise((resolve) => {
    let outcome;
    async function submit(values, { elements }) {
      const changed = Object.fromEntries(Object.entries(values).filter(([name]) => isChanged(elements[name])));
      // The dialog closes on success, and would take along what was typed meanwhile.
      for (const control of typed.controls) control.readOnly = true;
      try {
        outcome = await act(values, changed);
      } finally {
        for (const control of typed.controls) control.readOnly = false;
      }
      finish();
    }
    function finish() {
      typed.drop();
      dialog.close();
    }
    function onclose() {
      dialog.remove();
      keepNoticesOnTop();
      resolve(outcome);
    }
    const actions = h(".actions", dismiss && button(dismiss, finish), h("button.primary", confirm));
    const dialog = h(
      "dialog.ask",
      { "aria-label": title, onclose },
      form("form.stack", submit, h("h2", title), content, problem(), actions),
    );
    const typed = keepDrafts(title, dialog);
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** Ask before `act`. Each of `consequences` is a sentence that names what follows. */
export function confirmFirst(title, consequences, label, act, fields) {
  const sentences = [consequences].flat().filter(Boolean);
  return ask(title, [sentences.map((sentence) => h("p.muted", sentence)), fields], label, act);
}

/** Show a link or a secret that cannot be had again. */
export function showOnce(title, advice, text, label = title) {
  const input = h("input.code", {
    readonly: true,
    value: text,
    "aria-label": label,
    onfocus: (event) => event.target.select(),
  });
  async function copy({ currentTarget }) {
    await navigator.clipboard.writeText(text);
    currentTarget.textContent = "Copied";
  }
  const content = [h("p.muted", advice), h(".row", input, navigator.clipboard && button("Copy", copy))];
  return ask(title, content, "Done", undefined, null);
}
