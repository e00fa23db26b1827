// On a team server: the person's own keys and password.

import { count, moment } from "../kit/format.js";
import { ask, confirmFirst, field, showOnce } from "../kit/forms.js";
import { toast } from "../kit/notices.js";
import { changing, request, state, write } from "../kit/state.js";
import { actions, addButton, box, button, note, table, tableRow, when } from "../kit/widgets.js";

const KINDS = { key: "API key", login: "Signed-in device" };

async function createKey() {
  const name = field("What it is for", "name", { required: true });
  const made = await ask("New API key", name, "Create", (values) => write("create_key", values));
  if (made)
    await showOnce("Your new key", "It acts as you, and is shown only now. Give it as BOARD_MCP_API_KEY.", made.key);
}

function keyRow({ id, name, kind, createdAt, expiresAt }) {
  const revoke = () =>
    confirmFirst(`Revoke ${name}?`, "Whatever uses it stops working.", "Revoke", () => write("revoke_key", { id }));
  const ends = expiresAt ? `Until ${moment(expiresAt)}` : "No end";
  return tableRow(id, name, KINDS[kind], when(createdAt), ends, actions(button("Revoke", revoke)));
}

async function changePassword(keys) {
  const devices = keys.filter(({ kind }) => kind === "login").length;
  const secret = { type: "password", required: true };
  const fields = [
    field("Current password", "current", { ...secret, autocomplete: "current-password" }),
    field("New password", "password", { ...secret, minlength: 10, autocomplete: "new-password" }),
  ];
  const advice = `This signs out your other browsers, and your agents and terminals on ${count(devices, "device")}, until each signs in again. API keys stay.`;
  const change = (values) => changing(request("password", values));
  if (await confirmFirst("Change your password", advice, "Change", change, fields)) toast("Changed.");
}

export function account({ keys }) {
  const { name, email } = state.session.user;
  return [
    box(
      "Your keys and sign-ins",
      addButton("New key", createKey),
      keys.length
        ? table(["Name", "Kind", "Made", "Lasts", ""], keys.map(keyRow))
        : note("A key lets a script or a CI job act as you."),
    ),
    box(
      "Your account",
      button("Change password", () => changePassword(keys)),
      note([name, email].filter(Boolean).join(" · ")),
    ),
  ];
}
