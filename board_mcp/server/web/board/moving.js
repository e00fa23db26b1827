// Carrying a card to its place, by mouse, finger or keyboard, and going from card to card.

import { announce } from "../kit/notices.js";
import { deselectAll, select, selectByClick, selected, toggle } from "./selection.js";

const HOLD_TO_CARRY = 350;
const STILL = 10; // how far a finger may move while it holds
const EDGE = 48; // where carrying scrolls the board
const SCROLL_STEP = 12;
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
  delete document.querySelector(".tile[data-carried]")?.dataset.carried;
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
  const reached = tiles[Math.max(0, Math.min(index, tiles.length - 1))] ?? tile;
  reached.focus();
  return reached;
}

function aimAt(cell, y) {
  const isAbove = ({ top, bottom }) => (top + bottom) / 2 < y;
  aim(cell, othersIn(cell).filter((tile) => isAbove(tile.getBoundingClientRect())).length);
}

/** The finger on a card: where it is, and the timer that runs while it holds or carries. */
let finger = null;

function liftFinger() {
  clearTimeout(finger?.timer);
  finger = null;
  document.querySelector(".lanes")?.removeAttribute("data-carried");
}

/** Runs at every frame, since a finger that rests at an edge sends no events. */
function followFinger() {
  const lanes = document.querySelector(".lanes");
  if (!finger || !carried || !lanes) return;
  const { x, y } = finger;
  const { left, right, top, bottom } = lanes.getBoundingClientRect();
  const push = (at, from, to) => SCROLL_STEP * ((at > to - EDGE) - (at < from + EDGE));
  const cell = document.elementFromPoint(x, y)?.closest(".cell");
  lanes.scrollBy(push(x, left, right), push(y, top + EDGE, bottom));
  cell?.scrollBy(0, push(y, top + EDGE, bottom));
  if (cell) aimAt(cell, y);
  requestAnimationFrame(followFinger);
}

/** A finger that rests on a card picks it up. One that moves at once scrolls. */
function holdCard(tile, { clientX: x, clientY: y }, drop) {
  function carry() {
    pickUp(tile);
    tile.closest(".lanes").dataset.carried = "";
    followFinger();
  }
  const ended = new AbortController();
  const listen = (name, act) => tile.addEventListener(name, act, { passive: false, signal: ended.signal });
  function end(event) {
    ended.abort();
    liftFinger();
    if (!carried || event.type === "touchcancel") return putDown();
    event.preventDefault();
    drop();
  }
  finger = { x, y, timer: setTimeout(carry, HOLD_TO_CARRY) };
  listen("touchmove", (event) => {
    const [{ clientX, clientY }] = event.touches;
    if (!carried || !finger) return Math.hypot(clientX - x, clientY - y) > STILL && liftFinger();
    event.preventDefault();
    Object.assign(finger, { x: clientX, y: clientY });
  });
  listen("touchend", end);
  listen("touchcancel", end);
}

// A browser lets the page stop its scrolling only if the page listened before the touch began.
addEventListener("touchmove", () => {}, { passive: false });

/** The handlers of the element around the cells. `land` is given the key, the cell and the card to go before. */
export function movingHandlers(land, selectAll, mayMove, maySelect) {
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
      const hasCommandKey = event.ctrlKey || event.metaKey;
      if (tile && maySelect && hasCommandKey && event.key === "a") return (event.preventDefault(), selectAll());
      if (!tile || event.altKey || hasCommandKey) return;
      if (event.key === "Tab" || carried?.key !== tile.dataset.key) putDown();
      if (arrow && carried) carry(arrow);
      else if (arrow && event.shiftKey && maySelect) select([tile.dataset.key, moveFocus(tile, arrow).dataset.key]);
      else if (arrow) moveFocus(tile, arrow);
      else if (carried && [" ", "Enter"].includes(event.key)) drop();
      else if (carried && event.key === "Escape") announce(`${putDown().key} stays where it was.`);
      else if (event.key === "Escape" && selected.size) deselectAll();
      else if (event.key === "x" && maySelect) toggle(tile.dataset.key);
      else if (event.key === " " && mayMove) {
        pickUp(tile);
        announce(`Picked up ${carried.key}. The arrows choose a place, Space drops it, Escape cancels.`);
      } else return;
      event.preventDefault();
    },
    onclick: maySelect && selectByClick,
    onpointerdown(event) {
      const tile = event.target.closest(".tile");
      liftFinger();
      putDown();
      if (tile && mayMove && event.pointerType === "touch" && event.isPrimary) holdCard(tile, event, drop);
    },
    oncontextmenu: (event) => finger && event.preventDefault(),
    ondragstart(event) {
      if (finger) event.preventDefault();
      else if (mayMove && event.target.matches?.(".tile")) pickUp(event.target);
    },
    ondragover(event) {
      const cell = event.target.closest(".cell");
      if (!carried || !cell) return;
      event.preventDefault();
      aimAt(cell, event.clientY);
    },
    ondrop(event) {
      event.preventDefault();
      if (carried) drop();
    },
    ondragend: putDown,
  };
}
