// Waits for the next change, and then shows it. The server holds the request until one of the page's signs
// differs (server/page/watching.py).

import { request, state } from "../kit/state.js";
import { draw, load, loaded, shown } from "./screen.js";
import { PAGES } from "./shell.js";

const RETRY_AFTER = 2000;
const ASK_EVERY = 20_000;
// Production errors and agents' words come all the time, and each matter only to the page of that name.
const PAGES_OWN_SIGNS = ["monitor", "agents"];

// A browser has six connections to a server, which waiting tabs would use up. So of those in the background only
// one waits, and the others ask now and then.
let waitsInTheBackground = false;
let watch = { subject: "", stop: new AbortController() };

const subject = () => `${state.board?.id} ${PAGES_OWN_SIGNS.indexOf(shown.name)} ${Boolean(shown.trouble)}`;

function pause(milliseconds) {
  const ended = AbortSignal.any([watch.stop.signal, AbortSignal.timeout(Math.max(milliseconds, 0))]);
  return new Promise((resolve) => (ended.aborted ? resolve() : ended.addEventListener("abort", resolve)));
}

function seenSigns() {
  const seen = { ...state.signs };
  for (const name of PAGES_OWN_SIGNS) if (name !== shown.name) delete seen[name];
  return seen;
}

async function showNextChange() {
  const waits = waitsInTheBackground || !document.hidden;
  if (shown.trouble || shown.hasFailed) await pause(RETRY_AFTER);
  else if (!waits) await pause(ASK_EVERY);
  if (shown.trouble) return load();
  const seen = seenSigns();
  const question = { board: state.board?.id, seen: waits ? seen : undefined };
  const { signs, canWait } = await request("changes", question, watch.stop.signal);
  await loaded();
  if (watch.stop.signal.aborted) return;
  const changed = Object.keys(state.signs ? seen : signs).filter((name) => signs[name] !== seen[name]);
  state.signs = { ...state.signs, ...signs };
  state.isAccountStale ||= changed.includes("accounts");
  // The person's own change is on the screen already.
  if (changed.some((name) => name !== "event" || signs.event !== state.outline?.event)) {
    await pause(shown.at + (PAGES[shown.name].rests ?? 0) - Date.now());
    await load();
  } else draw(); // for the times, such as "3 min ago"
  if (!canWait) await pause(RETRY_AFTER);
}

export async function followChanges() {
  addEventListener("shown", () => watch.subject !== subject() && watch.stop.abort());
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) load();
    if (!waitsInTheBackground) watch.stop.abort();
  });
  navigator.locks?.request("waiting", () => new Promise(() => (waitsInTheBackground = true)));
  for (;;) {
    await loaded();
    watch = { subject: subject(), stop: new AbortController() };
    try {
      await showNextChange();
    } catch {
      if (watch.stop.signal.aborted) continue;
      await load(); // which shows the cause
      await pause(RETRY_AFTER);
    }
  }
}
