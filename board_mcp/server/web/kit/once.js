// One gesture does one thing. After a click has changed something, another row or button may stand under the
// pointer, so a further click on that spot counts only once the new screen has been seen.

const NEAR = 8;
const TIME_TO_SEE = 500;

/** The last click, for as long as the person has done nothing else. */
let spot = null;

const isOnSpot = ({ clientX, clientY }) => spot && Math.hypot(clientX - spot.x, clientY - spot.y) < NEAR;
const forget = () => (spot = null);

function guard(event) {
  if (!event.detail) return; // by keyboard, where the focus stays with its own button
  const button = event.target.closest("button");
  const isStray = event.detail > 1 && button && button !== spot?.button;
  if (isOnSpot(event) && (isStray || performance.now() < spot.spentUntil)) {
    event.preventDefault();
    event.stopPropagation();
  } else spot = { x: event.clientX, y: event.clientY, button, spentUntil: 0 };
}

addEventListener("click", guard, true);
addEventListener("pointermove", (event) => isOnSpot(event) || forget(), true);
addEventListener("keydown", forget, true);
addEventListener("input", forget, true);

/** Spend the click that began `work`. */
export async function spendingTheClick(work) {
  const spent = spot ?? {};
  spent.spentUntil = Infinity;
  try {
    return await work;
  } finally {
    spent.spentUntil = performance.now() + TIME_TO_SEE;
  }
}
