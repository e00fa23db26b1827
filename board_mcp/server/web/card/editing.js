// Changing one field of a card. Changes that others have made to other fields are no obstacle.

import { LINES, editable } from "../kit/editor.js";
import { chooser } from "../kit/forms.js";
import { call, canWrite, refresh, write } from "../kit/state.js";

export const mayEdit = (card) => canWrite() && card.role !== "deleted";

async function fetchField(key, name) {
  const card = await call("get_card", { card: key, fields: [name, "revision"] });
  const update = (changes) => write("update_card", { card: key, ifRevision: card.revision, ...changes });
  return { value: card[name], update, replace: (value) => update({ [name]: value }) };
}

/** The field as `content`, with a button that swaps it for a form. */
export function cardField(card, name, label, kind, content, isOffered = mayEdit(card)) {
  const fetch = () => fetchField(card.key, name);
  return editable(`${card.key} ${name}`, { label, kind, value: card[name], fetch, isOffered }, content);
}

export function cardChoice(card, name, label, choices) {
  const choose = (value) => write("update_card", { card: card.key, [name]: value });
  return chooser(label, choices, card[name], choose, { disabled: !mayEdit(card) });
}

/** A criterion goes by its number, so the list has to be the one that the person saw. */
export async function tick(card, at, isMet) {
  const { value, update } = await fetchField(card.key, "criteria");
  if (LINES.show(value) === LINES.show(card.criteria)) return update({ [isMet ? "tick" : "untick"]: [at + 1] });
  await refresh();
  throw Object.assign(new Error("The criteria have just changed, so nothing was ticked."), { code: "EDIT_CONFLICT" });
}
