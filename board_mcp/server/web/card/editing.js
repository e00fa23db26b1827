// Changing one field of a card. Changes that others have made to other fields are no obstacle.

import { LINES, editable } from "../kit/editor.js";
import { chooser } from "../kit/forms.js";
import { call, canWrite, redraw, refresh, send, write } from "../kit/state.js";

export const mayEdit = (card) => canWrite() && card.role !== "deleted";

async function fetchField(key, name) {
  const card = await call("get_card", { card: key, fields: [name, "revision"] });
  const replace = (value) => write("update_card", { card: key, ifRevision: card.revision, [name]: value });
  return { value: card[name], replace };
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

/** The ticks that are on their way, by card and place. They go one after the other, each on the card's new revision. */
const ticking = new Map();
let queue = Promise.resolve();

export const isTicked = (card, at) => ticking.get(`${card.key} ${at}`)?.isMet ?? card.criteria[at].done;

/** A criterion goes by its number, so the list has to be the one that the person saw. */
async function saveTick(card, at, isMet) {
  for (;;) {
    const { criteria, revision } = await call("get_card", { card: card.key, fields: ["criteria", "revision"] });
    if (LINES.show(criteria) !== LINES.show(card.criteria))
      throw Object.assign(new Error("The criteria have just changed, so nothing was ticked."), { code: "EDIT_CONFLICT" });
    try {
      return await send("update_card", { card: card.key, ifRevision: revision, [isMet ? "tick" : "untick"]: [at + 1] });
    } catch (error) {
      if (error.code !== "EDIT_CONFLICT") throw error;
    }
  }
}

export async function tick(card, at, isMet) {
  const [place, wish] = [`${card.key} ${at}`, { isMet }];
  ticking.set(place, wish);
  const saved = queue.then(() => saveTick(card, at, isMet));
  queue = saved.catch(() => {});
  try {
    await saved.finally(refresh);
  } finally {
    if (ticking.get(place) === wish) ticking.delete(place);
    redraw();
  }
}
