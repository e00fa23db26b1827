// The frame around every page: the board switcher, navigation, saved views and who is at work.

import { h, icon } from "../kit/dom.js";
import { address, call, given, pageAddress, params, refresh, request, state, visit } from "../kit/state.js";
import { holderName } from "../board/tile.js";
import { ask, avatar, button, chooser, empty, field, iconButton } from "../kit/widgets.js";

/** Each is the module of its name. One that `rests` follows the board less eagerly, as it costs more to load. */
export const PAGES = {
  board: { folder: "board", title: "Board" },
  agents: { folder: "inbox", title: "Agents", picture: "agent" },
  graph: { folder: "reports", title: "Dependencies" },
  charts: { folder: "reports", title: "Charts", rests: 3000 },
  decisions: { folder: "reports", title: "Decisions" },
  monitor: { folder: "monitor", title: "Monitor", rests: 3000 },
  settings: { folder: "settings", title: "Settings" },
};
const AT_WORK_SHOWN = 8;

export async function newBoard() {
  const { organizations } = await call("list_organizations");
  const choices = organizations.filter(({ role }) => role !== "viewer").map(({ id, name }) => [id, name]);
  const fields = [
    field("Name", "name", { required: true, maxlength: 100 }),
    field("Prefix of its cards' keys (optional)", "prefix", { maxlength: 10 }),
    organizations.length > 1 && field("Organization", "org", { choices }),
  ];
  const create = async (values) => {
    if (!organizations.length) await call("create_organization", { name: values.name });
    return call("create_board", given(values));
  };
  const board = await ask("New board", fields, "Create", create);
  if (board) visit(`?board=${board.id}`);
  else refresh();
}

export async function signOut() {
  await request("sign-out", {});
  location.assign("/");
}

export async function welcome() {
  const advice = h("p", "A board holds one project's cards. Make one here, or let an agent plan its first card.");
  const actions = h(".row", button("New board", newBoard, "primary"), isTeam() && button("Sign out", signOut));
  return () => h("main.alone", empty("board", "No boards yet", advice, actions));
}

export const isTeam = () => state.session.mode === "team";

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = localStorage.theme = isDark ? "light" : "dark";
}

function switcher() {
  const several = new Set(state.boards.map(({ orgId }) => orgId)).size > 1;
  const choices = state.boards.map(({ id, name, org }) => [id, several ? `${org} / ${name}` : name]);
  const open = (id) => (id ? visit(`?board=${id}`) : newBoard());
  return h(
    ".brand",
    h("img", { src: "/static/icon.svg", alt: "" }),
    chooser("Board", [...choices, ["", "New board…"]], state.board.id, open),
  );
}

const link = (href, isCurrent, ...content) => h("a", { href, "aria-current": isCurrent && "page" }, content);

function sidebar(current) {
  const { views, holders } = state.outline;
  const alive = holders.filter(({ stalled }) => !stalled).length;
  const page = ([name, { title, picture }]) =>
    link(
      pageAddress(name),
      name === current,
      icon(picture ?? name),
      title,
      name === "agents" && alive > 0 && h("span.tally", alive),
    );
  const view = ({ name }) =>
    link(pageAddress("", { view: name }), params().view === name, icon("filter"), h("bdi", name));
  const holder = (claim) =>
    link(
      address({ card: claim.key }),
      false,
      h("span.dot", {
        class: claim.stalled && "stalled",
        role: "img",
        "aria-label": claim.stalled ? "stalled" : "alive",
      }),
      h("bdi", holderName(claim)),
      h("span.key", claim.key),
    );
  return h(
    "nav.sidebar",
    { id: "sidebar", popover: true, "aria-label": "Main" },
    switcher(),
    Object.entries(PAGES).map(page),
    views.length > 0 && [h("h2", "Views"), views.map(view)],
    holders.length > 0 && [h("h2", "At work"), holders.slice(0, AT_WORK_SHOWN).map(holder)],
    h(
      "footer.row",
      avatar(state.outline.user),
      h("bdi.grow", state.outline.user),
      iconButton("theme", "Light or dark", switchTheme),
      isTeam() && iconButton("leave", "Sign out", signOut),
    ),
  );
}

export const pageHeader = (title, ...tools) =>
  h(
    "header.toolbar",
    h("button.quiet.square.opener", { popovertarget: "sidebar", "aria-label": "Menu" }, icon("menu")),
    h("h1", title),
    tools,
  );

export function shell(current, content, trouble) {
  const advice = isTeam() || trouble?.code !== "UNREACHABLE" ? "" : " If the web command has ended, start it again.";
  return h(
    ".shell",
    button("Skip to the content", () => document.querySelector("main").focus(), "skip"),
    sidebar(current),
    h(
      "main",
      { tabindex: -1, "data-key": current },
      trouble &&
        h(
          "p.banner",
          { role: "alert" },
          icon("warning"),
          `${trouble.message} This may be out of date; trying again.${advice}`,
        ),
      content,
    ),
  );
}
