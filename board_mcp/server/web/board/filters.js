// Search, filters and saved views. All of them live in the address.

import { h, icon } from "../kit/dom.js";
import { capital, words } from "../kit/format.js";
import { PRIORITIES, TYPES, call, canWrite, given, go, params, state } from "../kit/state.js";
import { ask, button, chooser, field } from "../kit/widgets.js";

const NO_VIEW = "*";
const STATUSES = ["ready", "blocked", "open", "deleted"];
const WITHOUT_CONTROL = ["column", "mine", "parent", "area", "platform", "repository", "orderBy"];
const NAMES = ["q", "sprint", "epic", "label", "assignee", "type", "priority", ...STATUSES, ...WITHOUT_CONTROL];
const TYPING_PAUSE = 150;

const only = (values) => given(Object.fromEntries(NAMES.map((name) => [name, values[name]])));

/** The view that the address names or, where it has no filter at all, the default one. */
function currentView() {
  const { view } = params();
  const isBare = !view && !Object.keys(only(params())).length;
  return state.outline.views.find((known) => (isBare ? known.default : known.name === view));
}

export const currentFilters = () => only({ ...currentView()?.filter, ...params() });

function setFilters(filters, replace) {
  const cleared = Object.fromEntries(NAMES.map((name) => [name, ""]));
  const hidesDefault = !Object.keys(given(filters)).length && state.outline.views.some((view) => view.default);
  go({ ...cleared, ...filters, view: hidesDefault ? NO_VIEW : "" }, replace);
}

export const clearFilters = () => setFilters({});
const change = (changes, replace) => setFilters({ ...currentFilters(), ...changes }, replace);

let typing;

export function searchBox() {
  const { q = "" } = currentFilters();
  const shown = document.querySelector(".search input");
  if (shown && shown !== document.activeElement && !typing) shown.value = q;
  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = null;
      change({ q: target.value }, true);
    }, TYPING_PAUSE);
  }
  const attributes = {
    type: "search",
    placeholder: "Search cards",
    "aria-label": "Search cards",
    "aria-keyshortcuts": "/",
  };
  return h(
    "label.search",
    icon("search"),
    h("input", { ...attributes, value: q, maxlength: 1000, oninput }),
    h("kbd", "/"),
  );
}

/** The filters that the board and the graph share. */
export function scopes() {
  const { sprints, epics, labels } = state.outline;
  return {
    sprint: sprints.length
      ? [["current", "Current sprint"], ...sprints.map(({ name }) => name), ["none", "No sprint"]]
      : [],
    epic: epics.map(({ key, title }) => [key, title]),
    label: labels,
  };
}

export const pill = (name, choices, chosen, act) =>
  (choices.length > 0 || chosen) &&
  chooser(capital(name), [["", capital(name)], ...choices], chosen, act, {
    class: `pill ${chosen ? "set" : ""}`,
    "data-key": name,
  });

async function saveView(filter, view) {
  const fields = [
    field("Name", "name", { required: true, maxlength: 100, value: view?.name }),
    h(
      "label.row",
      h("input", { type: "checkbox", name: "opens", checked: view?.default }),
      "Open the board with this view",
    ),
  ];
  const saved = await ask(view ? "Change the view" : "Save as a view", fields, "Save", async ({ name, opens }) => {
    const existing = view ?? state.outline.views.find((known) => known.name === name);
    if (existing && !view && !(await ask(`Replace the view ${name}?`, null, "Replace"))) return;
    await call(existing ? "view_update" : "view_create", { view: existing?.name, name, filter });
    if (opens || existing?.default) await call("view_set_default", { view: opens ? name : "" });
    return name.trim();
  });
  if (saved) go({ ...Object.fromEntries(NAMES.map((name) => [name, ""])), view: saved });
}

async function deleteView({ name }) {
  if (
    await ask(`Delete the view ${name}?`, h("p.muted", "Its cards stay."), "Delete", () =>
      call("view_delete", { view: name }),
    )
  )
    go({ view: "" });
}

export function filterBar(...more) {
  const filters = currentFilters();
  const view = currentView();
  const named = (values) => values.map((value) => [value, capital(value)]);
  const choices = {
    ...scopes(),
    assignee: [["me", "Me"], ["none", "No one"], ...state.outline.people],
    type: named(TYPES),
    priority: named(PRIORITIES),
  };
  const status = STATUSES.find((name) => `${filters[name]}` === "true");
  const setStatus = (chosen) => change(Object.fromEntries(STATUSES.map((name) => [name, name === chosen || ""])));
  const chip = (name) =>
    button([`${words(name)}: ${filters[name]}`, icon("close", "Remove")], () => change({ [name]: "" }), "pill set");
  const isFiltered = Object.keys(filters).length > 0;
  return h(
    ".filters",
    { role: "group", "aria-label": "Filters" },
    Object.entries(choices).map(([name, known]) =>
      pill(name, known, filters[name], (value) => change({ [name]: value })),
    ),
    pill("status", named(STATUSES), status, setStatus),
    Object.keys(filters)
      .filter((name) => WITHOUT_CONTROL.includes(name) || (STATUSES.includes(name) && name !== status))
      .map(chip),
    isFiltered && button("Clear", clearFilters, "quiet"),
    canWrite() &&
      (view || isFiltered) &&
      button(view ? `Change “${view.name}”` : "Save view", () => saveView(filters, view), "quiet"),
    canWrite() && view && button("Delete view", () => deleteView(view), "quiet"),
    h("span.grow"),
    more,
  );
}
