// What the page tells the person outside a form. A refusal stays until it is dismissed or something else is tried.

import { h } from "./dom.js";
import { explain } from "./problems.js";
import { button, iconButton } from "./widgets.js";

const SHOWN_FOR = 10_000;
const TIME_TO_UNDO = 60_000;
const notices = h(".notices");

/** For a screen reader alone. */
export function announce(text) {
  document.getElementById("spoken").textContent = text;
}

/** Everything outside an open dialog is inert, so the notices follow the topmost one. */
export function keepNoticesOnTop() {
  const home = [...document.querySelectorAll("dialog[open]")].pop() ?? document.body;
  if (notices.parentNode !== home) home.append(notices);
}

function show(kind, content, action) {
  notices.querySelector(`.${kind}`)?.remove();
  const notice = h(
    `.toast.${kind}`,
    { role: "alert" },
    h("span.grow", content),
    action,
    iconButton("close", "Dismiss", () => notice.remove()),
  );
  notices.append(notice);
  keepNoticesOnTop();
  return notice;
}

/** It has a place of its own, and stays until `undo` has resolved to what it did. */
function offerUndo(content, undo) {
  async function takeBack() {
    clearTimeout(timer);
    const outcome = await undo();
    notice.remove();
    toast(outcome);
  }
  notices.querySelector(".news")?.remove();
  const notice = show("undo", content, button("Undo", takeBack));
  const timer = setTimeout(() => notice.remove(), TIME_TO_UNDO);
}

export function toast(content, undo) {
  if (undo) return offerUndo(content, undo);
  const notice = show("news", content);
  setTimeout(() => notice.remove(), SHOWN_FOR);
}

export const complain = (error) => show("bad", explain(error));
export const withdrawComplaint = () => notices.querySelector(".bad")?.remove();
/** An undo must not outlive its board. */
export const clearNotices = () => notices.replaceChildren();
