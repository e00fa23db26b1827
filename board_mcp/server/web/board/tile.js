// A card as the board shows it, and the marks that say who holds it and how it was verified.

import { h, icon } from "../kit/dom.js";
import { ago, capital, count, dayAndYear, holderName, hueOf, today } from "../kit/format.js";
import { address, isClosed, state } from "../kit/state.js";
import { avatar, badge, cutName } from "../kit/widgets.js";

// How a card was verified: its tone and what the word means.
export const PROOFS = {
  measured: ["good", "The checks passed on this code, and someone ran it and saw the result."],
  tested: ["good", "The checks passed on this code, and its agent says that a test covers the change."],
  reviewed: ["info", "The checks passed on this code. The change itself was read, not run."],
  unverified: ["warn", "The checks passed on this code. Nothing else shows that the change works."],
  "no checks": ["warn", "The project has no checks, so nothing was run."],
  "no tests": ["warn", "The checks passed, but no test ran."],
  override: ["warn", "A person marked it done without the gate."],
  children: ["plain", "It closed with its last child."],
  imported: ["plain", "It was done before it came to this board."],
};
export const proofOf = (verified) => PROOFS[verified] ?? ["plain", ""];

export function proofBadge(verified) {
  const [tone] = proofOf(verified);
  return badge(tone, icon(tone === "warn" ? "unproven" : "proven"), capital(verified));
}

// What a card's own tests show of its change.
const GRADES = {
  proven: ["good", "Proven"],
  "new code": ["good", "New code, tested"],
  "not proven": ["warn", "Not proven"],
  "no test": ["warn", "No test"],
  unknown: ["plain", "Proof unknown"],
};

export const gradeBadge = (proof) => proof && badge(...GRADES[proof]);

// Where a done card's code is: the tone, and the word for it.
export const LANDINGS = {
  uncommitted: ["warn", "Not committed"],
  unlanded: ["warn", "Committed, not landed"],
  queued: ["info", "Landing"],
  landed: ["good", "Landed"],
  reverted: ["bad", "Reverted"],
};

export const landingBadge = (landing) =>
  landing.cause ? badge("bad", "Landing waits") : badge(...LANDINGS[landing.state]);

// What a card's holder is doing: the word for it, and whether the work stands still.
const STANDINGS = {
  working: ["working", false],
  in_review: ["in review", false],
  asking: ["asking", true],
  waiting_approval: ["needs approval", true],
  blocked: ["blocked", true],
  stalled: ["stalled", true],
  died: ["died", true],
  resting: ["to be resumed", true],
};

function standingOf(key) {
  const [word, waits] = STANDINGS[state.outline.holders.find((holder) => holder.key === key)?.state ?? "working"];
  return { word, waits };
}

export const holderDot = (key) => {
  const { word, waits } = standingOf(key);
  return h("span.dot", { class: waits && "stalled", role: "img", "aria-label": word, title: word });
};

export function holderLine({ key, claim }, isBrief) {
  const { word, waits } = standingOf(key);
  return h(
    ".holder",
    { class: waits && "stalled" },
    h("span.dot"),
    cutName(holderName(claim)),
    h("span", isBrief ? word : `${word}, claimed ${ago(claim.since)}`),
  );
}

export const labelChip = (name) => h("bdi.label", { style: hueOf(name) }, name);

export function meter(done, total, noun) {
  const text = `${done} of ${total} ${noun}`;
  const style = { "--share": `${(100 * done) / total}%` };
  return h("span.meter", { style, role: "img", title: text, "aria-label": text }, `${done}/${total}`);
}

function marks(card) {
  const criteria = card.criteria ?? [];
  const isLate = !isClosed(card.role) && card.due < today();
  return [
    card.verified && proofBadge(card.verified),
    gradeBadge(card.proof),
    card.landing && landingBadge(card.landing),
    card.held?.length > 0 && badge("warn", "Held for review"),
    card.unverifiedClaims?.length > 0 && badge("warn", count(card.unverifiedClaims.length, "unverified claim")),
    criteria.length > 0 && meter(criteria.filter(({ done }) => done).length, criteria.length, "criteria met"),
    card.progress?.total > 0 && meter(card.progress.done, card.progress.total, "cards done"),
    card.due &&
      h("span.mark", { class: isLate && "is-bad" }, icon("clock", isLate ? "Overdue" : "Due"), dayAndYear(card.due)),
    card.commentCount && h("span.mark", icon("comment", "Comments"), card.commentCount),
    card.hasDraft && h("span.mark", icon("edit"), "Draft"),
    card.labels?.map(labelChip),
  ];
}

export function obstacle(card) {
  if (card.blocked) return h("p.obstacle.is-bad", icon("lock"), h("span.clamped", `Blocked: ${card.blocked}`));
  if (!card.waitsFor?.length || card.type === "epic") return null;
  const keys = new Set(card.waitsFor.map((reason) => reason.replace(/^(\S+-\d+(?: to land)?) .*/, "$1")));
  return h(
    "p.obstacle.is-warn",
    icon("lock"),
    h(
      "span.clamped",
      "Waits for",
      [...keys].map((key, at) => [at ? ", " : " ", h("span.whole", key)]),
    ),
  );
}

export const tile = (card, attributes, pickMark) =>
  h(
    "a.tile",
    { href: address({ card: card.key }), "data-key": card.key, ...attributes },
    h(
      ".top",
      pickMark,
      icon(card.type, card.type),
      h("span.key", card.key),
      card.priority !== "medium" && h(`span.mark.is-${card.priority}`, icon(card.priority), capital(card.priority)),
      h("span.grow"),
      card.points != null && h("span.points", { title: "Points" }, card.points),
      card.assignee && !card.claim && !card.verified && avatar(card.assignee),
    ),
    h("p.title", { dir: "auto" }, card.title),
    obstacle(card),
    h(".marks", marks(card)),
    card.claim && holderLine(card, true),
  );
