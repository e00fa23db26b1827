// Starts the page.

import { followChanges } from "./frame/live.js";
import { draw, load } from "./frame/screen.js";
import { patch } from "./kit/dom.js";
import { drafts } from "./kit/drafts.js";
import { complain } from "./kit/notices.js";
import { request, screen, state, visit } from "./kit/state.js";
import { tellOfLostUploads } from "./kit/uploads.js";
import { button, failure } from "./kit/widgets.js";

const app = document.getElementById("app");

function followLink(event) {
  const link = event.target.closest('a[href^="?"]');
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  document.querySelector(":popover-open")?.hidePopover();
  visit(link.getAttribute("href"));
}

function shortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const control = app.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
}

/** Another tab has signed in or out, and the browser's cookie is now that account's. */
function followAccount({ key, newValue }) {
  if (key !== "csrf") return;
  if (!newValue) drafts.dropAll();
  location.reload();
}

async function start() {
  document.documentElement.style.colorScheme = localStorage.theme ?? "";
  addEventListener("unhandledrejection", (event) => {
    if (event.reason.code) event.preventDefault();
    complain(event.reason);
  });
  addEventListener("hashchange", () => location.reload());
  addEventListener("storage", followAccount);
  state.session = await request("session");
  const isAtADoor = !state.session.user || location.pathname !== "/" || location.hash;
  if (isAtADoor) await (await import("./frame/access.js")).enter(app);
  Object.assign(screen, { load, draw });
  addEventListener("popstate", load);
  addEventListener("click", followLink);
  addEventListener("keydown", shortcut);
  await load();
  followChanges();
  tellOfLostUploads();
}

const tryAgain = button("Try again", () => location.reload());
start().catch((error) => patch(app, failure(error, tryAgain)));
