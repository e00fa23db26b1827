// Search, filters and saved views. All of them live in the address.

import { h, icon } from "../kit/dom.js";
import { capital, named, words } from "../kit/format.js";
import { ask, chooser, confirmFirst, field } from "../kit/forms.js";
import { searchBox } from "../kit/lists.js";
import { PRIORITIES, TYPES, address, byId, call, canWrite, given, go, params, send, state } from "../kit/state.js";
import { button } from "../kit/widgets.js";
import { LANDINGS } from "./tile.js";

const NO_VIEW = "*";
const STATUSES = ["ready", "blocked", "open", "deleted"];

const cleared = () => Object.fromEntries(state.outline.filters.map((name) => [name, ""]));
const only = (values) => given(Object.fromEntries(state.outline.filters.map((name) => [name, values[name]])));

/** The view that the address names or, where it has no filter at all, the default one. */
function currentView() {
  const { view } = params();
  const isBare = !view && !Object.keys(only(params())).length;
  return state.outline.views.find((known) => (isBare ? known.default : known.name === view));
}

/** The view whose filters the person has begun to change. The address has them all by then. */
const changedView = () => state.outline.views.find(({ name }) => name === params().from);

/** An old address leads to a view's new name. One that names no view at all is refused. */
export async function followRenamedView() {
  const { view } = params();
  if (!view || view === NO_VIEW || currentView()) return;
  history.replaceState(null, "", address({ view: await call("renamed_view", { view }) }));
}

export const currentFilters = () => only({ ...currentView()?.filter, ...params() });

function setFilters(filters, replace, from = "") {
  const hidesDefault = !Object.keys(given(filters)).length && state.outline.views.some((view) => view.default);
  return go({ ...cleared(), ...filters, view: hidesDefault ? NO_VIEW : "", from }, replace);
}

export const clearFilters = () => setFilters({});
const change = (changes, replace) =>
  setFilters({ ...currentFilters(), ...changes }, replace, (currentView() ?? changedView())?.name);
const openView = (view) => go({ ...cleared(), view, from: "" });

export const cardSearch = () => searchBox("Search cards", currentFilters().q, (q) => change({ q }, true));

/** By their ids, so that an address outlasts a new name. */
export const sprintChoices = () => state.outline.sprints.map(({ id, name }) => [byId(id), name]);

/** The filters that the board and the graph share. */
export function scopes() {
  const { sprints, epics, labels } = state.outline;
  return {
    sprint: sprints.length
      ? [["current", "Current sprint"], ...sprintChoices(), ["none", "No sprint"]]
      : [],
    epic: epics.map(({ key, title }) => [key, title]),
    label: labels,
  };
}

export function pill(name, choices, chosen, act) {
  // A view names its sprint, where the choices go by id.
  const value = choices.find((choice) => name === "sprint" && choice[1] === chosen)?.[0] ?? chosen;
  const attributes = { class: `pill ${chosen ? "set" : ""}`, "data-key": name };
  const all = [["", capital(name)], ...choices];
  return (choices.length > 0 || chosen) && chooser(capital(name), all, value, act, attributes);
}

/** With a `view` and no `filter`, its filters stay as they are. */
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
    const isKept =
      existing && !view && !(await confirmFirst(`Replace the view ${name}?`, "Its filters are lost.", "Replace"));
    if (isKept) return;
    await send(existing ? "view_update" : "view_create", { view: existing?.name, name, filter });
    if (opens || existing?.default) await call("view_set_default", { view: opens ? name : "" });
    return name.trim();
  });
  if (saved) await openView(saved);
}

async function deleteView({ name }) {
  const remove = () => call("view_delete", { view: name });
  if (await confirmFirst(`Delete the view ${name}?`, "Its cards stay.", "Delete", remove)) await go({ view: "" });
}

async function updateView({ name }, filter) {
  await call("view_update", { view: name, filter });
  await openView(name);
}

function viewButtons(filters) {
  const [view, changed] = [currentView(), changedView()];
  if (view)
    return [
      button(`Rename “${view.name}”`, () => saveView(undefined, view), "quiet"),
      button("Delete view", () => deleteView(view), "quiet"),
    ];
  return [
    changed && button(`Save to “${changed.name}”`, () => updateView(changed, filters), "quiet"),
    Object.keys(filters).length > 0 && button("Save view", () => saveView(filters), "quiet"),
  ];
}

export function filterBar(...more) {
  const filters = currentFilters();
  const { people, formerPeople } = state.outline;
  const choices = {
    ...scopes(),
    assignee: [["me", "Me"], ["none", "No one"], ...people, ...formerPeople.map((name) => [name, `${name} (removed)`])],
    type: named(TYPES),
    priority: named(PRIORITIES),
    landing: [["pending", "Not landed"], ...Object.entries(LANDINGS).map(([name, [, label]]) => [name, label])],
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
      .filter((name) => !["q", status, ...Object.keys(choices)].includes(name))
      .map(chip),
    isFiltered && button("Clear", clearFilters, "quiet"),
    canWrite() && viewButtons(filters),
    h("span.grow"),
    more,
  );
}
