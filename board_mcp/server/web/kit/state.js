// What every screen shares: the server, and the address, which holds the board, page, filters and open card.

import { h } from "./dom.js";

export const state = { session: null, boards: [], board: null, outline: null, pulse: null };

export const TYPES = ["task", "bug", "feature", "chore", "research", "epic"];
export const PRIORITIES = ["urgent", "high", "medium", "low"];
export const METHODS = ["measured", "tested", "reviewed", "unverified"];
export const isClosed = (role) => role === "done" || role === "cancelled";
export const canWrite = () => state.outline.role !== "viewer";

/** Fetch what is shown again. */
export const refresh = () => dispatchEvent(new Event("refresh"));
/** Show what was fetched again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

const UNREACHABLE = { code: "UNREACHABLE", message: "The server does not answer." };
/** Whether trying again may help, so that what is shown should stay. */
export const isPassing = ({ code }) => /^(UNREACHABLE|STORE_)/.test(code);
const PATIENCE = 60_000;

/** A refusal is thrown as an error with its `code` and details. */
export async function request(path, body) {
  const answer = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": localStorage.csrf ?? "" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE),
  })
    .then((response) => response.json())
    .catch(() => ({ ok: false, ...UNREACHABLE }));
  if (answer.ok === false) throw Object.assign(new Error(), answer);
  if (answer.csrf) localStorage.csrf = answer.csrf;
  return answer;
}

/** Run a board operation, as an agent would. */
export async function call(name, args = {}) {
  const target = state.board ? { board: state.board.id } : undefined;
  return (await request(args.content ? "call?bulk=1" : "call", { name, arguments: args, target })).answer;
}

export const write = (name, args) => call(name, args).finally(refresh);

/** Without the entries that are empty. */
export const given = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== "" && value != null));

export const params = () => Object.fromEntries(new URLSearchParams(location.search));
export const address = (changes) => `?${new URLSearchParams(given({ ...params(), ...changes }))}`;
export const pageAddress = (page, more) => `?${new URLSearchParams(given({ board: params().board, page, ...more }))}`;

export function visit(target, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", target);
  refresh();
}

export const go = (changes, replace) => visit(address(changes), replace);

export const cardLink = (key, title) =>
  h("a.mention", { href: address({ card: key }) }, h("span.key", key), title && [" ", h("bdi", title)]);
