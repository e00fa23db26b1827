// Who is on the board: on a team server its members and invitations, else the people whom cards can be given to.

import { h } from "../kit/dom.js";
import { moment } from "../kit/format.js";
import { ask, chooser, confirmFirst, field, showOnce } from "../kit/forms.js";
import { byId, canWrite, given, state, write } from "../kit/state.js";
import { actions, addButton, avatar, badge, box, button, iconButton, note, table, tableRow } from "../kit/widgets.js";

const ROLES = {
  owner: "An owner also invites and removes members, changes roles, and deletes boards.",
  member: "A member reads and changes every board of the organization.",
  viewer: "A viewer only reads. The cards that their agents hold will stall.",
};

export function people() {
  const fields = () => [
    field("Name", "name", { required: true }),
    field("E-mail (optional)", "email", { type: "email" }),
  ];
  const add = () => ask("Add a person", fields(), "Add", (values) => write("add_person", values));
  return box(
    "People",
    canWrite() && addButton("Add a person", add),
    note("Cards can be assigned to them. To let others sign in, host the board with the serve command."),
    h(
      "ul.stack",
      state.outline.people.map((name) => h("li.row", avatar(name), name)),
    ),
  );
}

const showLink = (title, made) =>
  made &&
  showOnce(title, `Send it yourself. It works once, until ${moment(made.expiresAt)}.`, location.origin + made.path);

/** `person` came with a board, and has no account yet. */
async function invite(organization, person) {
  const fields = [
    person && note(`Whoever opens the link gets the cards and the history of ${person.name}.`),
    field("E-mail (optional)", "email", { type: "email", value: person?.email }),
    field("Role", "role", { choices: Object.keys(ROLES), value: "member" }),
  ];
  const make = (values) =>
    write("invite_member", given({ org: organization.id, user: person && byId(person.id), ...values }));
  const title = person ? `Invite ${person.name}` : `Invite to ${organization.name}`;
  await showLink("Invitation link", await ask(title, fields, "Make a link", make));
}

function memberRow(organization, member, isOwner) {
  const { name } = member;
  const isMe = member.id === state.session.user.id;
  const change = (operation, more) => write(operation, { org: organization.id, user: byId(member.id), ...more });
  function setRole(role) {
    const consequences = [ROLES[role], isMe && "You will not be able to change this back yourself."];
    const title = `Make ${name} ${role === "owner" ? "an" : "a"} ${role}?`;
    return confirmFirst(title, consequences, "Change the role", () => change("set_member_role", { role }));
  }
  function remove() {
    const advice =
      "They lose access to this organization's boards at once, and the cards that their agents hold will stall.";
    return confirmFirst(`Remove ${name}?`, advice, "Remove", () => change("remove_member"));
  }
  async function resetPassword() {
    const advice = `Whoever opens the link chooses a new password for ${name}. That signs them and their agents out.`;
    const make = () => change("create_reset_link");
    await showLink("Password link", await confirmFirst(`Reset the password of ${name}?`, advice, "Make a link", make));
  }
  return tableRow(
    member.id,
    h("span.row", avatar(name), h("bdi", name), !member.canSignIn && badge("plain", "No account")),
    member.email,
    isOwner ? chooser(`Role of ${name}`, Object.keys(ROLES), member.role, setRole) : member.role,
    isOwner &&
      actions(
        member.canSignIn
          ? !isMe && button("Reset password", resetPassword)
          : button("Invite them", () => invite(organization, member)),
        iconButton("close", `Remove ${name}`, remove),
      ),
  );
}

export function members(organization, { role, members: all, invitations }) {
  const isOwner = role === "owner";
  const invited = ({ id, email, person, role: offered, expiresAt }) =>
    tableRow(
      id,
      [person && `${person} `, badge("warn", `Invited until ${moment(expiresAt)}`)],
      email,
      offered,
      actions(button("Revoke", () => write("revoke_invitation", { org: organization.id, id }))),
    );
  return box(
    `Members of ${organization.name}`,
    isOwner && addButton("Invite", () => invite(organization)),
    table(
      ["Name", "E-mail", "Role", ""],
      [...all.map((member) => memberRow(organization, member, isOwner)), ...invitations.map(invited)],
    ),
  );
}
