// A card as the board shows it, and the marks that say who holds it and how it was verified.

import { h, icon } from "../kit/dom.js";
import { ago, capital, count, dayAndYear, holderName, hueOf } from "../kit/format.js";
import { address, isClosed } from "../kit/state.js";
import { avatar, badge, cutName } from "../kit/widgets.js";

// How a card was verified: its tone and what the word means.
export const PROOFS = {
  measured: ["good", "The checks passed on this code, and someone ran it and saw the result."],
  tested: ["good", "The checks passed on this code, and a test among them covers the change."],
  reviewed: ["info", "The checks passed on this code. The change itself was read, not run."],
  unverified: ["warn", "The checks passed on this code. Nothing else shows that the change works."],
  "no checks": ["warn", "The project has no checks, so nothing was run."],
  override: ["warn", "A person marked it done without the gate."],
  children: ["plain", "It closed with its last child."],
  imported: ["plain", "It was done before it came to this board."],
};
export const proofOf = (verified) => PROOFS[verified] ?? ["plain", ""];

export function proofBadge(verified) {
  const [tone] = proofOf(verified);
  return badge(tone, icon(tone === "warn" ? "unproven" : "proven"), capital(verified));
}

export const holderLine = (claim, isBrief) =>
  h(
    ".holder",
    { class: claim.stalled && "stalled" },
    h("span.dot"),
    cutName(holderName(claim)),
    h("span", claim.stalled ? "stalled" : isBrief ? "working" : `working, claimed ${ago(claim.since)}`),
  );

export const labelChip = (name) => h("bdi.label", { style: hueOf(name) }, name);

export function meter(done, total, noun) {
  const text = `${done} of ${total} ${noun}`;
  const style = { "--share": `${(100 * done) / total}%` };
  return h("span.meter", { style, role: "img", title: text, "aria-label": text }, `${done}/${total}`);
}

function marks(card) {
  const criteria = card.criteria ?? [];
  const isLate = !isClosed(card.role) && card.due < new Date().toLocaleDateString("sv");
  return [
    card.verified && proofBadge(card.verified),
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
  const keys = new Set(card.waitsFor.map((reason) => reason.split(" ")[0]));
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
    card.claim && holderLine(card.claim, true),
  );
