// Columns and sprints and, on a team server, members, keys and the password.

import { h, icon } from "../kit/dom.js";
import { capital, day, moment } from "../kit/format.js";
import { isTeam, pageHeader } from "../frame/shell.js";
import { call, canWrite, given, request, state, write } from "../kit/state.js";
import {
  ask,
  avatar,
  badge,
  box,
  button,
  chooser,
  copyable,
  field,
  iconButton,
  table,
  toast,
  when,
} from "../kit/widgets.js";

const COLUMN_ROLES = ["backlog", "todo", "doing", "review", "done", "cancelled"];
const MEMBER_ROLES = ["owner", "member", "viewer"];

const adder = (label, act, allowed = canWrite()) => allowed && button([icon("plus"), label], act);
const note = (text) => h("p.muted", text);
const actions = (...buttons) => h(".actions", buttons);
const showOnce = (title, advice, text) => ask(title, [note(advice), copyable(title, text)], "Done", undefined, null);

function editColumn(column) {
  const fields = [
    field("Name", "name", { required: true, maxlength: 60, value: column?.name }),
    field("Role", "role", { choices: COLUMN_ROLES, value: column?.role ?? "todo" }),
    column &&
      field("Most cards at once (0 for no limit)", "wipLimit", { type: "number", min: 0, value: column.wipLimit ?? 0 }),
  ];
  const save = (values) =>
    write(column ? "update_column" : "create_column", given({ column: column?.name, ...values }));
  return ask(column ? `Change ${column.name}` : "New column", fields, "Save", save);
}

function deleteColumn({ name }) {
  const choices = state.outline.columns.map((other) => other.name).filter((other) => other !== name);
  const remove = ({ moveTo }) => write("delete_column", { column: name, moveTo });
  return ask(`Delete the column ${name}?`, field("Move its cards to", "moveTo", { choices }), "Delete", remove);
}

function columns() {
  const all = state.outline.columns;
  const row = (column, at) => {
    const place = (position) => () => write("update_column", { column: column.name, position });
    return [
      h("span.row", icon(column.role), h("bdi", column.name)),
      column.role,
      column.wipLimit || "–",
      canWrite() &&
        actions(
          iconButton("up", `Move ${column.name} earlier`, place(at), at === 0),
          iconButton("down", `Move ${column.name} later`, place(at + 2), at === all.length - 1),
          iconButton("edit", `Change ${column.name}`, () => editColumn(column)),
          iconButton("close", `Delete ${column.name}`, () => deleteColumn(column)),
        ),
    ];
  };
  const advice = note("Rules go by a column's role; its name is free. Agents are handed cards from todo columns.");
  return box(
    "Columns",
    adder("New column", () => editColumn()),
    advice,
    table(["Name", "Role", "Limit", ""], all.map(row)),
  );
}

function editSprint(sprint) {
  const fields = [
    field("Name", "name", { required: true, value: sprint?.name }),
    field("Goal", "goal", { value: sprint?.goal }),
    field("First day", "startDate", { type: "date", value: sprint?.startDate }),
    field("Last day", "endDate", { type: "date", value: sprint?.endDate }),
  ];
  const save = (values) =>
    sprint ? write("update_sprint", { sprint: sprint.id, ...values }) : write("create_sprint", given(values));
  return ask(sprint ? `Change ${sprint.name}` : "New sprint", fields, "Save", save);
}

function sprints() {
  const all = state.outline.sprints;
  const complete = ({ id, name }) =>
    ask(`Complete ${name}?`, note("Its open cards are carried over."), "Complete", () =>
      write("complete_sprint", { sprint: id }),
    );
  const row = (sprint) => [
    [h("bdi", sprint.name), note(sprint.goal)],
    badge(sprint.state === "active" ? "good" : "plain", capital(sprint.state)),
    [sprint.startDate, sprint.endDate].filter(Boolean).map(day).join(" – "),
    canWrite() &&
      actions(
        sprint.state === "planned" && button("Start", () => write("activate_sprint", { sprint: sprint.id })),
        sprint.state === "active" && button("Complete", () => complete(sprint)),
        iconButton("edit", `Change ${sprint.name}`, () => editSprint(sprint)),
      ),
  ];
  const listed = all.length
    ? table(["Name", "State", "Days", ""], all.map(row))
    : note("Agents take the active sprint's cards first.");
  return box(
    "Sprints",
    adder("New sprint", () => editSprint()),
    listed,
  );
}

function people() {
  const fields = () => [
    field("Name", "name", { required: true }),
    field("E-mail (optional)", "email", { type: "email" }),
  ];
  const add = () => ask("Add a person", fields(), "Add", (values) => write("add_person", values));
  const advice = note("Cards can be assigned to them. To let others sign in, host the board with the serve command.");
  return box(
    "People",
    adder("Add a person", add),
    advice,
    h(
      "ul.stack",
      state.outline.people.map((name) => h("li.row", avatar(name), name)),
    ),
  );
}

function members({ role: own, members: all, invitations }) {
  const org = state.board.orgId;
  const isOwner = own === "owner";
  async function invite() {
    const fields = [
      field("E-mail (optional)", "email", { type: "email" }),
      field("Role", "role", { choices: MEMBER_ROLES, value: "member" }),
    ];
    const made = await ask(`Invite to ${state.board.org}`, fields, "Make a link", (values) =>
      write("invite_member", given({ org, ...values })),
    );
    if (made)
      showOnce(
        "Invitation link",
        `Send it yourself. It works once, until ${moment(made.expiresAt)}.`,
        location.origin + made.path,
      );
  }
  const remove = ({ id, name }) =>
    ask(`Remove ${name}?`, note("They lose access to this organization's boards at once."), "Remove", () =>
      write("remove_member", { org, user: `${id}` }),
    );
  const member = (one) => [
    h("span.row", avatar(one.name), h("bdi", one.name)),
    one.email,
    isOwner
      ? chooser(`Role of ${one.name}`, MEMBER_ROLES, one.role, (role) =>
          write("set_member_role", { org, user: `${one.id}`, role }),
        )
      : one.role,
    isOwner && actions(iconButton("close", `Remove ${one.name}`, () => remove(one))),
  ];
  const invited = ({ id, email, role, expiresAt }) => [
    badge("warn", `Invited until ${moment(expiresAt)}`),
    email,
    role,
    actions(button("Revoke", () => write("revoke_invitation", { org, id }))),
  ];
  const rows = [...all.map(member), ...(invitations ?? []).map(invited)];
  return box(
    `Members of ${state.board.org}`,
    adder("Invite", invite, isOwner),
    table(["Name", "E-mail", "Role", ""], rows),
  );
}

function keys({ keys: all }) {
  async function create() {
    const made = await ask("New API key", field("What it is for", "name", { required: true }), "Create", (values) =>
      write("create_key", values),
    );
    if (made)
      showOnce("Your new key", "It acts as you, and is shown only now. Give it as BOARD_MCP_API_KEY.", made.key);
  }
  const revoke = ({ id, name }) =>
    ask(`Revoke ${name}?`, note("Whatever uses it stops working."), "Revoke", () => write("revoke_key", { id }));
  const row = (key) => [
    key.name,
    key.kind,
    when(key.createdAt),
    key.expiresAt ? moment(key.expiresAt) : "Never",
    actions(button("Revoke", () => revoke(key))),
  ];
  const listed = all.length
    ? table(["Name", "Kind", "Made", "Expires", ""], all.map(row))
    : note("A key lets a script or a CI job act as you.");
  return box("Your keys and sign-ins", adder("New key", create, true), listed);
}

function account() {
  const fields = () => [
    field("Current password", "current", { type: "password", required: true, autocomplete: "current-password" }),
    field("New password", "password", {
      type: "password",
      required: true,
      minlength: 10,
      autocomplete: "new-password",
    }),
  ];
  const change = async () =>
    (await ask("Change your password", fields(), "Change", (values) => request("password", values))) &&
    toast("Changed.");
  const { name, email } = state.session.user;
  return box("Your account", button("Change password", change), note([name, email].filter(Boolean).join(" · ")));
}

export async function load() {
  const team =
    isTeam() && (await Promise.all([call("organization_members", { org: state.board.orgId }), call("list_keys")]));
  return () => [
    pageHeader("Settings"),
    h(".page.narrow", columns(), sprints(), team ? [members(team[0]), keys(team[1]), account()] : people()),
  ];
}
