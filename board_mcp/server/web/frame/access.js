// The ways in: the local link, signing in, the first administrator, invitations and approving a device.

import { h, patch } from "../kit/dom.js";
import { field, form, problem } from "../kit/forms.js";
import { explain } from "../kit/problems.js";
import { given, params, request, state } from "../kit/state.js";
import { facts, note, when } from "../kit/widgets.js";

const newPassword = () =>
  field("Password (10 characters or more)", "password", {
    type: "password",
    required: true,
    minlength: 10,
    autocomplete: "new-password",
  });
const newAccount = (email, name) => [
  field("Your name", "name", { required: true, value: name, autocomplete: "username" }),
  field("E-mail (optional)", "email", { type: "email", value: email, autocomplete: "email" }),
  newPassword(),
];

let app;

function show(title, content) {
  document.title = `${title} · board-mcp`;
  const logo = h("img", { src: "/static/icon.svg", alt: "board-mcp" });
  patch(app, h("main.alone", h(".box.door", { "data-key": title }, logo, h("h1", title), content)));
  app.querySelector("input")?.focus();
}

/** Resolves to what `act` gives, once it succeeds. */
const step = (title, content, confirm, act, other) =>
  new Promise((resolve) => {
    const submit = async (values) => resolve(await act(values));
    show(title, form("form.stack", submit, content, problem(), h("button.primary", confirm), other));
  });

/** A screen with no way on. */
const end = (title, ...content) => new Promise(() => show(title, content));
const toBoards = () => h("a.button", { href: "/" }, "Go to the boards");

async function startSession(path, values) {
  await request(path, values);
  state.session = await request("session");
}

const credentials = () => [
  field("Name or e-mail", "name", { required: true, autocomplete: "username" }),
  field("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
];

async function signIn() {
  if (state.session.needsSetup)
    await end(
      "No one has an account yet",
      note("Open the link that the server printed when it started. It makes the first administrator."),
    );
  const wayBack = h(
    "small.muted",
    "Forgot your password, or locked out? An owner of your organization can make you a link for a new one, in ",
    "Settings. So can whoever runs the server, with ",
    h("code", "admin reset-password"),
    ".",
  );
  if (!state.session.user)
    await step("Sign in", credentials(), "Sign in", (values) => startSession("sign-in", values), wayBack);
}

async function useLocalLink(token) {
  const refusal = token && (await startSession("enter", { token }).catch((error) => error));
  if (state.session.user) return;
  const cause = refusal
    ? "This link has been used already."
    : "Other users and web pages can reach this port, so it opens only by a link that works once.";
  await end(
    "Open the board from your terminal",
    note(cause),
    note("Run the ", h("code", "web"), " command again for a new link."),
  );
}

function setUp(token) {
  if (!state.session.needsSetup) return signIn();
  const fields = [note("This account administers the server."), newAccount(), field("Organization (optional)", "org")];
  return step("Set up this server", fields, "Create the account", (values) =>
    startSession("setup", { token, ...given(values) }),
  );
}

async function acceptInvitation(token) {
  const invitation = await request("invitation", { token }).catch((error) =>
    end("This link does not work", note(explain(error)), toBoards()),
  );
  const accept = (values) => startSession("invitation/accept", { token, ...given(values) });
  const { org, role, email, name, person } = invitation;
  if (name) return step(`Choose a password for ${name}`, newPassword(), "Set the password", accept);
  const offer = note(
    `You are invited as ${role === "owner" ? "an" : "a"} ${role}.`,
    person && ` The cards of ${person} become yours.`,
  );
  if (state.session.user) return step(`Join ${org}`, offer, `Join as ${state.session.user.name}`, accept);
  const hasAccount = h(
    "button.quiet",
    { name: "hasAccount", value: "yes", formnovalidate: true },
    "I already have an account",
  );
  const register = (values) => (values.hasAccount ? "known" : accept(values));
  if (await step(`Join ${org}`, [offer, newAccount(email, person)], "Create the account", register, hasAccount)) {
    await signIn();
    await acceptInvitation(token);
  }
}

async function approveDevice() {
  await signIn();
  const typed = field("The code that your agent or terminal shows", "code", {
    required: true,
    value: params().code,
    class: "code",
  });
  const { code, client, requestedAt } = await step("Connect a device", typed, "Continue", (values) =>
    request("device", values),
  );
  const details = [
    facts({ Code: h("code", code), Client: client, Asked: when(requestedAt) }),
    note(`It will act as ${state.session.user.name}. Approve only a code that you asked for yourself, just now.`),
  ];
  const decide = async ({ deny }) => (await request("device/decide", { code, approve: !deny }), !deny);
  const approved = await step(
    "Approve this device?",
    details,
    "Approve",
    decide,
    h("button", { name: "deny", value: "yes" }, "Deny"),
  );
  await end(
    approved ? "Approved" : "Denied",
    note(approved ? "You can go back to your agent." : "The device was given nothing."),
    toBoards(),
  );
}

const DOORS = { "/setup": setUp, "/invite": acceptInvitation, "/device": approveDevice };

/** Resolves once someone is signed in and the board should open. */
export async function enter(element) {
  app = element;
  const token = location.hash.replace(/^#(token=)?/, "");
  const door = DOORS[location.pathname.replace(/\/$/, "")];
  await (state.session.mode === "local" ? useLocalLink : (door ?? signIn))(token);
  history.replaceState(null, "", door ? "/" : `/${location.search}`);
}
