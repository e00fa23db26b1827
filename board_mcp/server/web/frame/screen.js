// Keeps what the page shows in step with the address: fetches it, and draws it.

import { h, patch } from "../kit/dom.js";
import { drafts, stranded } from "../kit/drafts.js";
import { announce, clearNotices, toast } from "../kit/notices.js";
import { address, call, isPassing, pageAddress, params, refresh, request, state } from "../kit/state.js";
import { button, failure } from "../kit/widgets.js";
import { notifyOfNewItems } from "./notifying.js";
import { PAGES, pageHeader, shell, welcome } from "./shell.js";
import { loadTasks } from "./tasks.js";

const app = document.getElementById("app");
const panel = document.getElementById("panel");
const noPanel = () => panel.close();
const ROLES = {
  owner: "You are an owner now.",
  member: "You are a member now, and can change this board.",
  viewer: "You are a viewer now, and can only read.",
};

/** `trouble` is a failure that may pass, under which the last screen stays. */
export const shown = { name: "board", page: null, panel: noPanel, at: 0, trouble: null, hasFailed: false };
let loading = null;
let isOutdated = false;

export function draw() {
  const waiting = state.outline?.inbox ? `(${state.outline.inbox}) ` : "";
  const names = [params().card, PAGES[shown.name].title, state.board?.name ?? "board-mcp"];
  document.title = waiting + names.filter(Boolean).join(" · ");
  // While another board is on its way, the former one's screen cannot be drawn again.
  if (shown.boardId !== state.board?.id) return;
  patch(app, shell(shown.name, shown.page(), shown.trouble));
  shown.panel();
}

function failedPage(name, error) {
  if (error.code === "AUTH_REQUIRED") location.reload();
  const back = state.board
    ? h("a.button", { href: pageAddress("", { view: "*" }) }, "Back to the board")
    : state.boards.some((board) => !board.state) && h("a.button", { href: "?" }, "Open another board");
  return () => [
    pageHeader(PAGES[name].title),
    h(
      ".page",
      failure(error, button("Try again", refresh), back),
      !state.board && stranded(drafts.under("", params().board)),
    ),
  ];
}

function setBoard(board) {
  if (board?.id !== state.board?.id) {
    Object.assign(state, { outline: null, signs: null, tasks: null });
    clearNotices();
  }
  state.board = board;
}

async function loadAccount() {
  const [{ boards }, { organizations }] = await Promise.all([
    call("list_boards", { allOrganizations: true, state: "all" }),
    call("list_organizations"),
  ]);
  Object.assign(state, { boards, organizations, isAccountStale: false });
}

async function chooseBoard() {
  const asked = params().board;
  const withId = (wanted) => state.boards.find(({ id }) => id === wanted);
  if (state.isAccountStale || !withId(asked)) await loadAccount();
  if (asked) setBoard(withId(asked) ?? (await call("resolve_board", { board: asked })).board);
  else setBoard([withId(localStorage.board), ...state.boards].find((board) => board && !board.state));
  if (!state.board || params().board !== asked) return;
  localStorage.board = state.board.id;
  if (asked !== state.board.id) history.replaceState(null, "", address({ board: state.board.id }));
}

async function loadOutline() {
  // The signs come first, so that a change during the other reads is still news afterwards.
  state.signs ??= (await request("changes", { board: state.board.id })).signs;
  const former = state.outline;
  [state.outline] = await Promise.all([call("board_outline", { since: former?.event }), loadTasks()]);
  if (former && former.role !== state.outline.role) toast(`Your role has changed. ${ROLES[state.outline.role]}`);
  await notifyOfNewItems();
  const [newest] = state.outline.changes;
  if (newest && newest.by !== state.outline.user)
    announce(`${newest.key} ${newest.kind.replaceAll("_", " ")} by ${newest.by}`);
}

async function fetchScreen() {
  await chooseBoard();
  const name = Object.hasOwn(PAGES, params().page) ? params().page : "board";
  if (!state.board && name !== "settings") return { name: "board", page: welcome, panel: noPanel };
  const [page] = await Promise.all([import(`../${PAGES[name].folder}/${name}.js`), state.board && loadOutline()]);
  // A tab in the background shows only its title.
  if (document.hidden && shown.page && shown.boardId === state.board?.id) return {};
  const [view, card] = await Promise.all([
    page.load().catch((error) => (isPassing(error) ? Promise.reject(error) : failedPage(name, error))),
    state.board && params().card ? import("../card/panel.js").then((module) => module.load()) : noPanel,
  ]);
  return { name, page: view, panel: card };
}

async function loadOnce() {
  try {
    Object.assign(shown, await fetchScreen(), { trouble: null, hasFailed: false });
  } catch (error) {
    if (isPassing(error) && shown.page && shown.boardId === state.board?.id) shown.trouble = error;
    else {
      // Only a change of boards or members can help now, so that is what the page waits for.
      const signs = state.signs && { accounts: state.signs.accounts };
      setBoard(undefined);
      Object.assign(state, { signs, isAccountStale: true });
      const trouble = isPassing(error) ? error : null;
      Object.assign(shown, { page: failedPage(shown.name, error), panel: noPanel, trouble, hasFailed: true });
    }
  }
  Object.assign(shown, { boardId: state.board?.id, at: Date.now() });
  try {
    draw();
  } catch (error) {
    reportError(error);
  }
  dispatchEvent(new Event("shown"));
}

async function loadUntilFresh() {
  while (isOutdated) {
    isOutdated = false;
    await loadOnce();
  }
  loading = null;
}

/** Resolves once the screen shows all that had happened when this was called. */
export function load() {
  isOutdated = true;
  loading ??= loadUntilFresh();
  return loading;
}

export const loaded = () => loading;
