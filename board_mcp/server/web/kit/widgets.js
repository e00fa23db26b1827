// Pieces that several screens show: buttons, tables, boxes and empty states.

import { h, icon } from "./dom.js";
import { ago, hueOf } from "./format.js";
import { explain } from "./problems.js";

/** Keyed by its text, so that the focus never passes to another action that takes its place. */
export const button = (label, onclick, kind) =>
  h("button", { type: "button", onclick, class: kind, "data-key": typeof label === "string" && label }, label);
export const iconButton = (name, label, onclick, disabled) =>
  h("button.quiet.square", { type: "button", onclick, disabled, title: label, "aria-label": label }, icon(name));
export const addButton = (label, onclick) => button([icon("plus"), label], onclick);

export const note = (...text) => h("p.muted", text);
export const actions = (...buttons) => h(".actions", buttons);
export const empty = (picture, title, ...advice) => h(".empty", icon(picture), h("h2", title), advice);

export const failure = (error, ...buttons) =>
  h(
    ".empty",
    { role: "alert" },
    icon("warning"),
    h("h2", "This could not be shown"),
    h("p", explain(error)),
    h(".row", buttons),
  );

/** A row whose buttons act on something is keyed by that, so that they go where it goes. */
export const tableRow = (key, ...cells) =>
  h(
    "tr",
    { "data-key": key },
    cells.map((cell) => h("td", cell)),
  );

/** Each row is a `tableRow`, or a list of cells. An empty heading is that of the buttons. */
export function table(headings, rows) {
  const head = headings.map((text) => h("th", text || h("span.unseen", "Actions")));
  const body = rows.map((row) => (Array.isArray(row) ? tableRow(null, ...row) : row));
  const hasActions = headings.includes("");
  const built = h("table", { class: hasActions && "with-actions" }, h("thead", h("tr", head)), h("tbody", body));
  return hasActions ? built : h(".scrolls", { tabindex: 0 }, built);
}

export const box = (title, action, ...content) =>
  h("section.box", h("header.row.wrap", h("h2.grow", title), action), content);
export const badge = (tone, ...content) => h(`span.badge.is-${tone}`, content);
export const when = (at) => h("time.muted", { datetime: at, title: new Date(at).toLocaleString() }, ago(at));
export const avatar = (name) =>
  h("span.avatar", { style: hueOf(name), title: name, role: "img", "aria-label": name }, [...name][0]);

const NAME_ENDING = 4;

/** A name that is cut in the middle where there is no room, since agents' names differ at their ends. */
export function cutName(name) {
  const signs = [...name];
  const ending = signs.splice(-NAME_ENDING).join("");
  return h("bdi.name", { title: name }, h("span", signs.join("")), ending);
}

/** Terms and their values; those without a value are left out. */
export const facts = (values) =>
  h(
    "dl.facts",
    Object.entries(values).map(([term, value]) => (value ? [h("dt", term), h("dd", value)] : null)),
  );
