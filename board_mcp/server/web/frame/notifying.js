// A notification from the browser for each new item in the inbox, once the person has turned that on.

import { h, icon } from "../kit/dom.js";
import { capital } from "../kit/format.js";
import { call, pageAddress, refresh, state, visit } from "../kit/state.js";

const MOST_AT_ONCE = 3;
const MOST_WATCHED = 1000;

/** The items that the board had when it was last looked at. */
let known = { board: null, ids: new Set() };

// A browser offers them only over https, and on this machine's own addresses.
const isOffered = () => "Notification" in window && isSecureContext;
const isOn = () => isOffered() && localStorage.notifies === "yes" && Notification.permission === "granted";

export async function notifyOfNewItems() {
  if (!isOn()) {
    known.board = null;
    return;
  }
  const { items } = state.outline.inbox ? await call("get_inbox", { limit: MOST_WATCHED }) : { items: [] };
  const news = known.board === state.board.id ? items.filter(({ id }) => !known.ids.has(id)) : [];
  known = { board: state.board.id, ids: new Set(items.map(({ id }) => id)) };
  const inbox = pageAddress("inbox");
  for (const { id, kind, card, text } of news.slice(-MOST_AT_ONCE)) {
    // With the same tag, several tabs make one notification.
    const options = { body: text, tag: `${state.board.id} ${id}`, icon: "/static/icon.svg" };
    const notification = new Notification(`${capital(kind)} · ${card ?? state.board.name}`, options);
    notification.onclick = () => (window.focus(), visit(inbox));
  }
}

async function toggle() {
  const isWanted = !isOn();
  if (isWanted && (await Notification.requestPermission()) !== "granted")
    throw Object.assign(new Error("The browser does not allow notifications from this page."), { code: "NOT_ALLOWED" });
  localStorage.notifies = isWanted ? "yes" : "";
  await refresh();
}

export const notificationSwitch = () =>
  isOffered() &&
  h("button", { onclick: toggle, "aria-pressed": `${isOn()}` }, icon("bell"), isOn() ? "Notifying" : "Notify me");
