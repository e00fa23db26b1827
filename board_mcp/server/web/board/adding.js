// Quick add. A title leaves the box at once, so that the next can be typed, and is a draft until its card exists.

import { h } from "../kit/dom.js";
import { draftControl, drafts } from "../kit/drafts.js";
import { form } from "../kit/forms.js";
import { announce, toast } from "../kit/notices.js";
import { explain } from "../kit/problems.js";
import { call, cardLink, redraw, refresh } from "../kit/state.js";
import { button } from "../kit/widgets.js";

const TYPING = "new card";
const UNSENT = "unsent ";
const TITLE = { required: true, maxlength: 500 };

const onTheirWay = new Set();
// One after the other, so that the cards stand in the order in which they were typed.
let queue = Promise.resolve();

/** The cell whose box is open. */
export const addingIn = () => drafts.get(TYPING)?.cell;

export function startAdding(cell) {
  drafts.change(TYPING, { cell, text: drafts.get(TYPING)?.text ?? "" });
  redraw();
  const input = document.querySelector(".adder input");
  input?.closest("details")?.setAttribute("open", "");
  input?.focus();
}

/** What is typed stays for the next time. */
export function stopAdding() {
  if (drafts.get(TYPING)?.text) drafts.change(TYPING, { cell: null });
  else drafts.drop(TYPING);
}

function isInSight(key) {
  const box = document.querySelector(`.tile[data-key="${key}"]`)?.getBoundingClientRect();
  return box && document.elementFromPoint(box.left + box.width / 2, box.top + 4)?.closest(".tile")?.dataset.key === key;
}

async function create(name) {
  if (!drafts.get(name)) return; // another board has been opened, and it waits in its own
  const { text: title, fields } = drafts.get(name);
  try {
    // With the same key, trying again after a lost answer makes no second card.
    const { key } = await call("create_card", { ...fields, title, idempotencyKey: name });
    drafts.drop(name);
    refresh().then(() => (isInSight(key) ? announce(`Added ${key}.`) : toast(["Added ", cardLink(key, title), "."])));
  } catch (error) {
    drafts.change(name, { text: title, fields, problem: explain(error) });
  }
}

function send(name) {
  onTheirWay.add(name);
  redraw();
  queue = queue.then(() => create(name)).finally(() => (onTheirWay.delete(name), redraw()));
}

export function adder(fields) {
  function add({ text }) {
    const name = `${UNSENT}${Date.now()} ${Math.random()}`;
    drafts.change(name, { text, fields });
    drafts.change(TYPING, { text: "" });
    send(name);
  }
  const onkeydown = (event) => event.key === "Escape" && (stopAdding(), redraw());
  const attributes = { placeholder: "Title, then Enter", "aria-label": "Title of the new card", onkeydown };
  return form("form.adder", add, draftControl(TYPING, { ...TITLE, ...attributes }));
}

/** The titles whose cards were not made, each with the cause. */
export function unsent() {
  function line([name, { problem = "The page was closed before the server had answered." }]) {
    const built = form(
      "form.unsent.row.wrap",
      () => send(name),
      h("span.is-bad", { role: "alert" }, `Not added. ${problem}`),
      draftControl(name, { ...TITLE, "aria-label": "Title that was not added" }),
      h("button", "Try again"),
      button("Discard", () => (drafts.drop(name), redraw()), "quiet"),
    );
    built.dataset.key = name;
    return built;
  }
  return drafts
    .under(UNSENT)
    .filter(([name]) => !onTheirWay.has(name))
    .map(line);
}
