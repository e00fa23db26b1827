// Every change that a person makes to cards' places, and the one question before those with consequences.
// The server says what would follow, so the question is true also if the screen is a moment behind.

import { count, holderName, some } from "../kit/format.js";
import { confirmFirst, field } from "../kit/forms.js";
import { toast } from "../kit/notices.js";
import { cardLink, write } from "../kit/state.js";

const MOST_NAMED = 8;
const keysOf = (entries) => some(entries.map(({ key }) => key));

function heldSentence({ key, holder, keepsClaim }) {
  const name = holderName(holder);
  const holds = holder.stalled ? `${name} holds ${key}, and has stalled.` : `${name} is working on ${key}.`;
  return `${holds} ${keepsClaim ? "Its claim stays." : "It loses the card, and will not be able to complete it."}`;
}

function reopenedSentence(reopened) {
  const criteria = reopened.reduce((sum, card) => sum + card.criteria, 0);
  const unticked = criteria === 1 ? "Its criterion is unticked" : `All ${criteria} criteria are unticked`;
  return `${keysOf(reopened)} will need the gate again. ${criteria ? `${unticked}, and the` : "The"} evidence stays, as an earlier attempt.`;
}

const overriddenSentences = ({ key, openChildren = [], lacks = [] }) => [
  openChildren.length > 0 &&
    `${key} has ${count(openChildren.length, "open child card")}: ${some(openChildren)}. They stay open.`,
  ...lacks,
];

const sentencesOf = ({ held, reopened, overridden, cancelled }) => [
  ...held.slice(0, MOST_NAMED).map(heldSentence),
  held.length > MOST_NAMED && `Agents also hold ${keysOf(held.slice(MOST_NAMED))}.`,
  reopened.length > 0 && reopenedSentence(reopened),
  overridden.length > 0 &&
    "Agents finish a card by passing the project's checks. This skips them, and the card will say so for good.",
  ...overridden.slice(0, MOST_NAMED).flatMap(overriddenSentences),
  cancelled.length > 0 && "Cards that wait for a cancelled card stop waiting.",
];

/** The question's title and its button. */
function questionFor(subject, change, { held, reopened, overridden, cancelled }) {
  if (change.deleted) return [`Delete ${subject}?`, "Delete"];
  if (overridden.length) return [`Mark ${subject} done without the gate?`, "Override the gate"];
  if (cancelled.length)
    return [`Cancel ${subject}?`, subject.endsWith("cards") ? "Cancel the cards" : "Cancel the card"];
  if (reopened.length) return [`Reopen ${subject}?`, "Reopen"];
  if (held.every(({ keepsClaim }) => keepsClaim)) return [`Move ${subject} to ${change.column}?`, "Move"];
  return [`Take ${subject} away?`, "Take it over"];
}

/** Resolves to the answer, or to undefined if the person backs out. */
async function send(subject, change) {
  try {
    return await write("change_cards", change);
  } catch (error) {
    if (error.code !== "CONFIRMATION_REQUIRED") throw error;
    const { agreed } = error;
    const follows = { held: [], reopened: [], overridden: [], cancelled: [], ...error.follows };
    const [title, label] = questionFor(subject, change, follows);
    const required = follows.overridden.length > 0 || follows.cancelled.length > 0;
    const attributes = { rows: 3, maxlength: 2000, required, value: change.reason };
    const reason = field(required ? "Reason" : "Reason (optional)", "reason", attributes);
    const agree = async (values) => (await send(subject, { ...change, ...values, agreed })) ?? false;
    return confirmFirst(title, sentencesOf(follows), label, agree, reason);
  }
}

async function takeBack(undo) {
  const { kept } = await write("undo_changes", { undo });
  return kept.length ? `Undone, but for ${some(kept)}, which someone has changed since.` : "Undone.";
}

function outcomeOf({ column, deleted }) {
  if (column) return ["Moved", ` to ${column}.`];
  if (deleted === undefined) return ["Changed", "."];
  return [deleted ? "Deleted" : "Restored", "."];
}

/** All of the change happens, or none. Resolves to whether it did. A notice links to the card, and offers undo. */
export async function changeCards(cards, change) {
  const subject = cards.length === 1 ? cards[0] : count(cards.length, "card");
  const answer = await send(subject, { cards, ...change });
  if (!answer) return false;
  const [verb, rest] = outcomeOf(change);
  const undo = answer.undo.length > 0 && (() => takeBack(answer.undo));
  toast([`${verb} `, cards.length === 1 ? cardLink(subject) : subject, rest], undo);
  return true;
}
