// Selecting cards, and the bar that changes all of them at once.

import { h, icon } from "../kit/dom.js";
import { count, named, number } from "../kit/format.js";
import { ask, chooser, field } from "../kit/forms.js";
import { announce } from "../kit/notices.js";
import { PRIORITIES, call, redraw, state } from "../kit/state.js";
import { button, iconButton } from "../kit/widgets.js";
import { changeCards } from "./changes.js";

const NONE = "none";

export const selected = new Set();
/** The card from which a range is counted. */
let anchor = null;

export function clearSelection() {
  selected.clear();
  anchor = null;
}

function changed() {
  announce(`${count(selected.size, "card")} selected.`);
  redraw();
}

export function toggle(key) {
  if (!selected.delete(key)) selected.add(key);
  anchor = key;
  changed();
}

export function select(keys) {
  for (const key of keys) selected.add(key);
  anchor ??= keys[0];
  changed();
}

/** Those from the anchor to here, column by column, and in open lanes alone. */
function selectUpTo(key) {
  const tiles = [...document.querySelectorAll(".tile")].filter((tile) => tile.checkVisibility());
  const keys = tiles.map((tile) => tile.dataset.key);
  const ends = [keys.indexOf(keys.includes(anchor) ? anchor : key), keys.indexOf(key)];
  select(keys.slice(Math.min(...ends), Math.max(...ends) + 1));
}

/** As they stand on the board. Those beyond the end of a cell come last. */
export function selectedInOrder() {
  const shown = [...document.querySelectorAll(".tile.selected")].map((tile) => tile.dataset.key);
  return [...new Set([...shown, ...selected])];
}

export function deselectAll() {
  clearSelection();
  changed();
}

export const selectMatching = async (search) => select(await call("matching_cards", search));

/** A tile is a link, until its mark is clicked, Shift is down, or others are selected. */
export function selectByClick(event) {
  const key = event.target.closest(".tile")?.dataset.key;
  const isByPointer = event.detail > 0;
  const selects = event.target.closest(".pick") || (isByPointer && (event.shiftKey || selected.size > 0));
  if (!key || !selects) return;
  event.preventDefault();
  if (event.shiftKey) selectUpTo(key);
  else toggle(key);
}

export const pickMark = (key) =>
  h(
    "span.pick",
    { role: "checkbox", "aria-checked": `${selected.has(key)}`, "aria-label": `Select ${key}` },
    icon("check"),
  );

/** A card that was deleted elsewhere has no mark left to clear, so it drops out here. */
async function changeSelected(keys, change) {
  try {
    return await changeCards(keys, change);
  } catch (error) {
    if (error.code !== "CARD_DELETED" || !keys.includes(error.card)) throw error;
    selected.delete(error.card);
    changed();
    const others = keys.filter((key) => key !== error.card);
    if (!others.length) throw error;
    return changeSelected(others, change);
  }
}

function changeLabels(keys) {
  const fields = [
    field("Add (separated by commas)", "addLabels", { list: "known-labels" }),
    field("Remove", "removeLabels", { list: "known-labels" }),
    h(
      "datalist",
      { id: "known-labels" },
      state.outline.labels.map((value) => h("option", { value })),
    ),
  ];
  const namesIn = (text) => (state.outline.labels.includes(text) ? [text] : text);
  return ask(`Labels of ${count(keys.length, "card")}`, fields, "Apply", ({ addLabels, removeLabels }) =>
    changeSelected(keys, { addLabels: namesIn(addLabels), removeLabels: namesIn(removeLabels) }),
  );
}

function fieldChoosers(keys) {
  const { columns, people, sprints, epics } = state.outline;
  const setter = (label, name, choices) =>
    choices.length > 0 &&
    chooser(
      `Set the ${label.toLowerCase()}`,
      [["", label], ...choices],
      "",
      (value) => value && changeSelected(keys, { [name]: name === "parent" && value === NONE ? "" : value }),
      { class: "pill", "data-key": name },
    );
  const openSprints = sprints.filter((sprint) => sprint.state !== "completed").map(({ name }) => name);
  const orNone = (choices, label) => (choices.length ? [...choices, [NONE, label]] : []);
  return [
    setter(
      "Column",
      "column",
      columns.map(({ name }) => name),
    ),
    setter("Priority", "priority", named(PRIORITIES)),
    setter("Assignee", "assignee", orNone(people, "No one")),
    button("Labels", () => changeLabels(keys), "pill"),
    setter("Sprint", "sprint", orNone(openSprints, "No sprint")),
    setter(
      "Epic",
      "parent",
      orNone(
        epics.map(({ key, title }) => [key, title]),
        "No epic",
      ),
    ),
  ];
}

/** `search` is the board's own, and `total` the number of cards that match it. */
export function selectionBar(search, total) {
  const keys = [...selected];
  const setDeleted = async (deleted) => (await changeSelected(keys, { deleted })) && deselectAll();
  return (
    keys.length > 0 &&
    h(
      ".selection",
      { role: "toolbar", "aria-label": "Selected cards" },
      h("b", `${number(keys.length)} selected`),
      keys.length < total && button(`All ${number(total)} that match`, () => selectMatching(search), "quiet"),
      search.deleted
        ? button("Restore", () => setDeleted(false), "pill")
        : [fieldChoosers(keys), button("Delete", () => setDeleted(true), "quiet is-bad")],
      iconButton("close", "Select none", deselectAll),
    )
  );
}
