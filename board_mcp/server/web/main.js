// Starts the page, and keeps what it shows in step with the address and with the board's event log.

import { h, patch } from "./kit/dom.js";
import { PAGES, pageHeader, shell, welcome } from "./frame/shell.js";
import { address, call, isPassing, pageAddress, params, refresh, request, state, visit } from "./kit/state.js";
import { announce, button, explain, failure, toast } from "./kit/widgets.js";

const PULSE_EVERY = 350;
const RETRY_EVERY = 2000;
const REFRESH_EVERY = 15_000; // for what is no event: the time, production errors, members

const app = document.getElementById("app");
const shown = { page: () => h("p.empty", "Loading…"), panel: () => {}, at: 0, trouble: null };
let loading = false;
let outdated = false;

const pageName = () => (Object.hasOwn(PAGES, params().page) ? params().page : "board");

function draw() {
  patch(app, state.board ? shell(shown.name, shown.page(), shown.trouble) : shown.page());
  shown.panel();
}

function failedPage(error) {
  if (error.code === "AUTH_REQUIRED") location.reload();
  const back = h("a.button", { href: state.board ? pageAddress("", { view: "*" }) : "?" }, "Back to the board");
  return () => [state.board && pageHeader(PAGES[pageName()].title), failure(error, button("Try again", refresh), back)];
}

async function chooseBoard() {
  const wanted = params().board ?? localStorage.board;
  if (state.board && state.board.id === params().board) return;
  state.board = state.pulse = null;
  state.boards = (await call("list_boards", { allOrganizations: true })).boards;
  const named =
    state.boards.find(({ id }) => id === wanted) ??
    (params().board ? (await call("resolve_board", { board: wanted })).board : state.boards[0]);
  if (!named) return;
  state.board = named;
  localStorage.board = named.id;
  history.replaceState(null, "", address({ board: named.id }));
}

async function fetchScreen() {
  await chooseBoard();
  if (!state.board) return { page: await welcome() };
  const name = pageName();
  // The pulse comes first, so that a change during the other reads is still news at the next one.
  state.pulse ??= await call("board_pulse");
  const [page, outline] = await Promise.all([import(`./${PAGES[name].folder}/${name}.js`), call("board_outline")]);
  state.outline = outline;
  const wantsPanel = params().card || document.getElementById("panel").open;
  const [view, panel] = await Promise.all([
    page.load().catch((error) => (isPassing(error) ? Promise.reject(error) : failedPage(error))),
    wantsPanel ? import("./card/panel.js").then(({ load }) => load()) : () => {},
  ]);
  return { name, page: view, panel, trouble: null };
}

async function load() {
  outdated = true;
  if (loading) return;
  loading = true;
  while (outdated) {
    outdated = false;
    try {
      Object.assign(shown, await fetchScreen());
    } catch (error) {
      if (isPassing(error) && state.outline && state.board) shown.trouble = error;
      else {
        state.board = null;
        shown.page = failedPage(error);
      }
    }
    shown.at = Date.now();
    document.title = [params().card, PAGES[shown.name]?.title, state.board?.name ?? "board-mcp"]
      .filter(Boolean)
      .join(" · ");
    try {
      draw();
    } catch (error) {
      reportError(error);
    }
  }
  loading = false;
}

/** An agent's death is no event, so the pulse also tells who is alive. */
async function takePulse() {
  const before = state.pulse;
  const pulse = await call("board_pulse", { since: before.event });
  if (state.pulse !== before) return;
  const hasChanged = pulse.event !== before.event || `${pulse.stalled}` !== `${before.stalled}`;
  const age = Date.now() - shown.at;
  if (shown.trouble || age > REFRESH_EVERY || (hasChanged && age >= (PAGES[shown.name].rests ?? 0))) {
    state.pulse = pulse;
    const [newest] = pulse.changes;
    if (newest && newest.by !== state.outline.user)
      announce(`${newest.key} ${newest.kind.replace("_", " ")} by ${newest.by}`);
    await load();
  }
}

async function watch() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, shown.trouble ? RETRY_EVERY : PULSE_EVERY));
    if (state.board && state.pulse && !document.hidden) await takePulse().catch(load);
  }
}

function followLink(event) {
  const link = event.target.closest('a[href^="?"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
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

async function start() {
  document.documentElement.style.colorScheme = localStorage.theme ?? "";
  addEventListener("unhandledrejection", (event) => {
    if (event.reason.code) event.preventDefault();
    toast(explain(event.reason), { bad: true });
  });
  addEventListener("hashchange", () => location.reload());
  state.session = await request("session");
  if (!state.session.user || location.pathname !== "/" || location.hash) await (await import("./frame/access.js")).enter(app);
  for (const name of ["refresh", "popstate"]) addEventListener(name, load);
  addEventListener("redraw", draw);
  addEventListener("click", followLink);
  addEventListener("keydown", shortcut);
  await load();
  watch();
}

start().catch((error) =>
  patch(
    app,
    failure(
      error,
      button("Try again", () => location.reload()),
    ),
  ),
);
