// The board's columns.

import { h, icon } from "../kit/dom.js";
import { count } from "../kit/format.js";
import { ask, confirmFirst, field } from "../kit/forms.js";
import { call, canWrite, given, isClosed, state, write } from "../kit/state.js";
import { actions, addButton, box, iconButton, note, table, tableRow } from "../kit/widgets.js";

const ROLES = ["backlog", "todo", "doing", "review", "done", "cancelled"];
const NEEDED = ["todo", "doing", "done"];
const WITH_CLAIMS = ["doing", "review"];

function fieldsOf(column) {
  return [
    field("Name", "name", { required: true, maxlength: 60, value: column?.name }),
    field("Role", "role", { choices: ROLES, value: column?.role ?? "todo" }),
    field("Most cards at once (empty for no limit)", "wipLimit", { type: "number", min: 0, value: column?.wipLimit }),
  ];
}

const createColumn = () => ask("New column", fieldsOf(), "Save", (values) => write("create_column", given(values)));

async function contentOf({ name }) {
  const [{ columns }, { cards }] = await Promise.all([call("list_columns", { summaryOnly: true }), call("claimed_cards")]);
  return {
    cards: columns.find((column) => column.name === name)?.count ?? 0,
    claims: cards.filter(({ column }) => column === name).length,
  };
}

/** Only what the person changed is sent, so a colleague's change to another field stays. */
function editColumn(column) {
  async function save(_, changed) {
    const changes = { ...changed, ...(changed.wipLimit === "" && { wipLimit: 0 }) };
    const send = () => write("update_column", { column: column.name, ...changes });
    const { claims } = changed.role && !WITH_CLAIMS.includes(changed.role) ? await contentOf(column) : {};
    if (!claims) return send();
    return confirmFirst(
      `Make ${column.name} a ${changed.role} column?`,
      `That ends ${count(claims, "claim")} on its cards.`,
      "Change the role",
      send,
    );
  }
  return ask(`Change ${column.name}`, fieldsOf(column), "Save", save);
}

/** Those of its own role first. No card may be closed, reopened or started by the way. */
function heirsOf(column) {
  const others = state.outline.columns.filter(({ name }) => name !== column.name);
  const alike = others.filter(({ role }) => role === column.role);
  const open = others.filter(({ role }) => role !== column.role && role !== "doing" && !isClosed(role));
  return [...alike, ...(isClosed(column.role) ? [] : open)];
}

async function deleteColumn(column) {
  const { cards, claims } = await contentOf(column);
  const title = `Delete the column ${column.name}?`;
  const remove = ({ moveTo }) => write("delete_column", { column: column.name, moveTo });
  if (!cards) return confirmFirst(title, "It has no cards.", "Delete", remove);
  const has = `It has ${count(cards, "card")}, and ${count(claims, "claim")} on them.`;
  const heirs = heirsOf(column);
  if (!heirs.length) {
    const advice = note(`${has} Only another ${column.role} column can take them, so make one first.`);
    return ask(`${column.name} cannot be deleted yet`, advice, "Close", undefined, null);
  }
  const fate = (role) => (claims && !WITH_CLAIMS.includes(role) ? `, which ends ${count(claims, "claim")}` : "");
  const choices = heirs.map(({ name, role }) => [name, `${name} (${role}${fate(role)})`]);
  return confirmFirst(title, has, "Delete", remove, field("Move its cards to", "moveTo", { choices }));
}

export function columns() {
  const all = state.outline.columns;
  function row(column, at) {
    const place = (position) => () => write("update_column", { column: column.name, position });
    const isNeeded = NEEDED.includes(column.role) && all.filter(({ role }) => role === column.role).length === 1;
    return tableRow(
      column.name,
      h("span.row", icon(column.role), h("bdi", column.name)),
      column.role,
      column.wipLimit ? `At most ${column.wipLimit}` : "",
      canWrite() &&
        actions(
          iconButton("up", `Move ${column.name} earlier`, place(at), at === 0),
          iconButton("down", `Move ${column.name} later`, place(at + 2), at === all.length - 1),
          iconButton("edit", `Change ${column.name}`, () => editColumn(column)),
          iconButton("close", `Delete ${column.name}`, () => deleteColumn(column), isNeeded),
        ),
    );
  }
  return box(
    "Columns",
    canWrite() && addButton("New column", createColumn),
    note("Rules go by a column's role; its name is free. A board needs a todo, a doing and a done column."),
    table(["Name", "Role", "Limit", ""], all.map(row)),
  );
}
