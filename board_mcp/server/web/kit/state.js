// What every screen shares: the server, and the address, which holds the board, page, filters and open card.

import { h } from "./dom.js";
import { withdrawComplaint } from "./notices.js";
import { spendingTheClick } from "./once.js";

export const state = {
  session: null,
  boards: [],
  organizations: [],
  isAccountStale: true, // whether those two have to be fetched again
  board: undefined,
  outline: null,
  tasks: null, // the landings and reverts that this machine's page has begun
  signs: null, // of what is shown; frame/live.js waits for them to change
};
/** Filled in by main.js. */
export const screen = { load: async () => {}, draw: () => {} };

export const TYPES = ["task", "bug", "feature", "chore", "research", "epic"];
export const PRIORITIES = ["urgent", "high", "medium", "low"];
export const METHODS = ["measured", "tested", "reviewed", "unverified"];
export const isClosed = (role) => role === "done" || role === "cancelled";
export const canWrite = () => state.outline.role !== "viewer" && !state.board.state;
export const isOwner = () => state.outline.role === "owner";
export const roleIn = (orgId) => state.organizations.find(({ id }) => id === orgId)?.role;
/** An id in the form that no name can be taken for. */
export const byId = (id) => `id:${id}`;
export const isTeam = () => state.session.mode === "team";

/** Fetch what is shown again. Resolves once it is drawn. */
export const refresh = () => screen.load();
/** Show what was fetched again. */
export const redraw = () => screen.draw();

const UNREACHABLE = { code: "UNREACHABLE", message: "The server does not answer." };
/** Whether trying again may help, so that what is shown should stay. */
export const isPassing = ({ code }) => /^(UNREACHABLE|STORE_)/.test(code);
const PATIENCE = 60_000;

/** A refusal is thrown as an error with its `code` and details. */
export async function request(path, body, stop) {
  const answer = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": localStorage.csrf ?? "" },
    body: JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE), ...(stop ? [stop] : [])]),
  })
    .then((response) => response.json())
    .catch(() => ({ ok: false, ...UNREACHABLE }));
  if (answer.ok === false) throw Object.assign(new Error(), answer);
  if (answer.csrf) localStorage.csrf = answer.csrf;
  return answer;
}

/** Run a board operation, as an agent would. */
export async function call(name, args = {}, requestId = undefined) {
  const target = state.board ? { board: state.board.id } : undefined;
  return (await request(args.content ? "call?bulk=1" : "call", { name, arguments: args, target, requestId })).answer;
}

export const uniqueId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

const ADDS = /(^|_)(add|create|log|invite|amend)_/;

function hashOf(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at += 1) hash = (Math.imul(hash, 16777619) ^ text.charCodeAt(at)) | 0;
  return `${text.length} ${hash}`;
}

/**
 * A call that writes. Until it is answered, the same call goes with the same id, also after a reload, and the server
 * does it once. After another write, only one that adds something still counts as the same: a value may be set anew.
 */
export async function send(name, args) {
  const unanswered = () => JSON.parse(sessionStorage.unanswered ?? "{}");
  const keep = (entries) => (sessionStorage.unanswered = JSON.stringify(Object.fromEntries(entries)));
  const mark = `${name} ${hashOf(JSON.stringify([state.board?.id, args]))}`;
  const requestId = unanswered()[mark] ?? uniqueId();
  const additions = () => Object.entries(unanswered()).filter(([other]) => other !== mark && ADDS.test(other));
  keep([...additions(), [mark, requestId]]);
  const forget = () => keep(Object.entries(unanswered()).filter(([other]) => other !== mark));
  try {
    const answer = await call(name, args, requestId);
    forget();
    return answer;
  } catch (error) {
    if (!isPassing(error)) forget();
    throw error;
  }
}

/** Resolves once the screen shows what `work` has changed. */
export function changing(work) {
  withdrawComplaint();
  return spendingTheClick(work.finally(refresh));
}

export const write = (name, args) => changing(send(name, args));

/** Without the entries that are empty. */
export const given = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== "" && value != null));

export const params = () => Object.fromEntries(new URLSearchParams(location.search));
export const address = (changes) => `?${new URLSearchParams(given({ ...params(), ...changes }))}`;
export const pageAddress = (page, more) => `?${new URLSearchParams(given({ board: params().board, page, ...more }))}`;

export function visit(target, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", target);
  return refresh();
}

export const go = (changes, replace) => visit(address(changes), replace);

export const cardLink = (key, title) =>
  h("a.mention", { href: address({ card: key }) }, h("span.key", key), title && [" ", h("bdi", title)]);
