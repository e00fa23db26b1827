// A refusal in a person's words. The server words it for an agent, whose advice names tools and arguments.

import { capital, holderName, words } from "./format.js";

const WORDINGS = {
  BOARD_NOT_FOUND: () => "This board is gone, or you are not a member of its organization any more.",
  BOARD_DELETED: () => "This board was deleted. An owner can restore it in Settings.",
  CARD_TAKEN: ({ holder }) => `${holderName(holder)} is working on this card.`,
  CARD_BLOCKED: ({ message }) => message.replace(/ \(Clear the mark.*/s, ""),
  GATE_REQUIRED: ({ message }) => message.replace("only through complete_card", "only by passing the gate"),
  PERSON_AMBIGUOUS: () => "More than one person has that name.",
  VIEW_NOT_FOUND: ({ message }) => `${message} It may have been deleted.`,
  UNKNOWN_OPERATION: () => "This page is older than the server. Reload it.",
  TOOL_DISABLED: () => "That is switched off on this server.",
};
const LABELS = { dependsOn: "Depends on", due: "Due date", endDate: "Last day", startDate: "First day" };
const QUOTED = /"(?:[^"\\]|\\.)*"/g;
const API_WORD = /`|\b[a-z]+(_[a-z]+|[A-Z][a-z]+)|\bits id\b/;
const SENTENCE = /(?:"(?:[^"\\]|\\.)*"|.)+?(?:[.?](?= |$)|$)/gs;
const MOST_CHOICES = 10;

/** The first sentence says what is wrong. A later one stays only if it needs no knowledge of the tools. */
function withoutApiWords(message) {
  const [first = "", ...advice] = message.replace(/ with [a-z]+(_[a-z]+)+(?=\.)/g, "").match(SENTENCE) ?? [];
  return first + advice.filter((sentence) => !API_WORD.test(sentence.replace(QUOTED, ""))).join("");
}

function withLabel({ message, field }, form) {
  if (!field || !message.startsWith(`${field} `)) return message;
  const name = field.replace(/\[.*/, "");
  const onScreen = form?.elements[name]?.closest?.(".field")?.firstChild.textContent.replace(/ \(.*/, "");
  return (onScreen ?? LABELS[name] ?? words(name)) + message.slice(field.length);
}

/** Within a `form`, a field is called what its label says. */
export function explain(error, form) {
  const worded = WORDINGS[error.code]?.(error);
  const names = (worded ? [] : (error.candidates ?? [])).slice(0, MOST_CHOICES).map((one) => one.name ?? one);
  const text = worded ?? withoutApiWords(withLabel(error, form));
  return [
    error.refusedCard && `No card was changed, because of ${error.refusedCard}:`,
    text || capital(words(error.code ?? "unknown fault")),
    names.length > 0 && !names.every((name) => text.includes(name)) && `Choices: ${names.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
