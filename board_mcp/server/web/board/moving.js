// Moving cards: by dragging, by keyboard, and the questions that some moves raise.

import { h } from "../kit/dom.js";
import { call, refresh, state } from "../kit/state.js";
import { holderName } from "./tile.js";
import { announce, ask, field } from "../kit/widgets.js";

const askReason = (title, advice, confirm, act) =>
  ask(
    title,
    [h("p.muted", advice), field("Reason", "reason", { rows: 3, required: true, maxlength: 2000 })],
    confirm,
    ({ reason }) => act(reason),
  );

const REOPENING = "Its evidence stays, as an earlier attempt. It needs the gate again to be done.";
const OVERRIDING =
  "Agents finish a card by passing the project's checks. This skips them, and the card will say so for good.";

const isHeldByAnother = ({ claim }) =>
  claim && !claim.stalled && (claim.client !== "web" || claim.user !== state.outline.user);

/** Resolves to the answer, or to undefined if the person backs out. */
export async function moveCard(card, column, before) {
  const { key } = card;
  const { role } = state.outline.columns.find(({ name }) => name === column);
  const place = (reason) => call("place_card", { card: key, column, before, reason });
  try {
    if (card.role === "done" && role !== "done" && !(await ask(`Reopen ${key}?`, h("p.muted", REOPENING), "Reopen")))
      return;
    if (role === "done" && card.role !== "done") {
      const warning = isHeldByAnother(card) ? ` ${holderName(card.claim)} is still working on it.` : "";
      return await askReason(
        `Mark ${key} done without the gate?`,
        OVERRIDING + warning,
        "Override the gate",
        async (reason) => {
          await call("override_gate", { card: key, reason });
          return place();
        },
      );
    }
    if (role === "cancelled" && card.role !== "cancelled") {
      if (isHeldByAnother(card)) return await takeOver(key, card.claim, place);
      return await askReason(`Cancel ${key}?`, "Cards that wait for it will stop waiting.", "Cancel the card", place);
    }
    return await place();
  } catch (error) {
    if (error.code === "CARD_TAKEN") return await takeOver(key, error.holder, place);
    throw error;
  } finally {
    refresh();
  }
}

function takeOver(key, holder, place) {
  const advice = `${holderName(holder)} is working on it, and will not be able to complete it.`;
  return askReason(`Take ${key} away?`, advice, "Take it over", async (reason) => {
    await call("claim_card", { card: key, takeOver: true, reason });
    return place(reason);
  });
}

const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** The card that is being moved, and where it would land: `cell` is a column within a lane. */
export let carried = null;

const tilesOf = (cell) => [...cell.querySelectorAll(".tile")];
const othersIn = (cell) => tilesOf(cell).filter((tile) => tile.dataset.key !== carried.key);
const cells = () => [...document.querySelectorAll("details[open] .cell, .lanes > .cells .cell")];

function aim(cell, index) {
  for (const marked of document.querySelectorAll("[data-drop]")) delete marked.dataset.drop;
  if (!cell) return;
  const others = othersIn(cell);
  index = Math.max(0, Math.min(index, others.length));
  const marked = others[index] ?? cell;
  Object.assign(carried, { cell, index, before: others[index]?.dataset.key ?? cell.dataset.next });
  marked.dataset.drop = "";
  return marked;
}

function pickUp(tile) {
  const cell = tile.closest(".cell");
  const index = tilesOf(cell).indexOf(tile);
  carried = { key: tile.dataset.key, cell, index, from: { cell, index } };
  tile.dataset.carried = "";
}

function putDown() {
  const landing = carried;
  aim(null);
  delete document.querySelector("[data-carried]")?.dataset.carried;
  carried = null;
  return landing;
}

/** The cell or place that an arrow leads to. Past either end of a cell comes the next lane. */
function step(cell, index, size, [across, down]) {
  const all = cells();
  const width = cell.parentNode.children.length;
  if (across) return [cell[across > 0 ? "nextElementSibling" : "previousElementSibling"] ?? cell, index];
  const neighbour = all[all.indexOf(cell) + down * width];
  const isPastEnd = index + down < 0 || index + down >= size;
  return isPastEnd && neighbour ? [neighbour, down > 0 ? 0 : Infinity] : [cell, index + down];
}

function moveFocus(tile, arrow) {
  let cell = tile.closest(".cell");
  let index = tilesOf(cell).indexOf(tile);
  for (let former; cell !== former && !(former && tilesOf(cell).length);) {
    former = cell;
    [cell, index] = step(cell, index, tilesOf(cell).length, arrow);
  }
  const tiles = tilesOf(cell);
  tiles[Math.max(0, Math.min(index, tiles.length - 1))]?.focus();
}

/** The handlers of the element around the cells. `land` is given the key, the cell and the card to go before. */
export function movingHandlers(land, mayMove) {
  function drop() {
    const { key, cell, index, before, from } = putDown();
    if (cell !== from.cell || index !== from.index) return land(key, cell.dataset, before);
    announce(`${key} stays where it was.`);
  }

  function carry(arrow) {
    const marked = aim(...step(carried.cell, carried.index, othersIn(carried.cell).length + 1, arrow));
    marked.scrollIntoView({ block: "nearest", inline: "nearest" });
    announce(`${carried.cell.getAttribute("aria-label")}, place ${carried.index + 1}`);
  }

  return {
    onkeydown(event) {
      const tile = event.target.closest(".tile");
      const arrow = ARROWS[event.key];
      if (!tile || event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Tab" || carried?.key !== tile.dataset.key) putDown();
      if (arrow && carried) carry(arrow);
      else if (arrow) moveFocus(tile, arrow);
      else if (carried && [" ", "Enter"].includes(event.key)) drop();
      else if (carried && event.key === "Escape") announce(`${putDown().key} stays where it was.`);
      else if (event.key === " " && mayMove) {
        pickUp(tile);
        announce(`Picked up ${carried.key}. The arrows choose a place, Space drops it, Escape cancels.`);
      } else return;
      event.preventDefault();
    },
    onpointerdown: putDown,
    ondragstart(event) {
      if (mayMove && event.target.matches?.(".tile")) pickUp(event.target);
    },
    ondragover(event) {
      const cell = event.target.closest(".cell");
      if (!carried || !cell) return;
      event.preventDefault();
      const isAbove = ({ top, bottom }) => (top + bottom) / 2 < event.clientY;
      aim(cell, othersIn(cell).filter((tile) => isAbove(tile.getBoundingClientRect())).length);
    },
    ondrop(event) {
      event.preventDefault();
      if (carried) drop();
    },
    ondragend: putDown,
  };
}
