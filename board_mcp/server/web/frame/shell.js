// The frame around every page: the board switcher, navigation, saved views and who is at work.

import { holderDot } from "../board/tile.js";
import { h, icon } from "../kit/dom.js";
import { drafts } from "../kit/drafts.js";
import { holderName } from "../kit/format.js";
import { ask, chooser, confirmFirst, field } from "../kit/forms.js";
import { address, given, isTeam, pageAddress, params, request, send, state, visit } from "../kit/state.js";
import { avatar, button, cutName, empty, iconButton } from "../kit/widgets.js";
import { taskBanners } from "./tasks.js";

/** Each is the module of its name. One that `rests` follows the board less eagerly, as it costs more to load. */
export const PAGES = {
  board: { folder: "board", title: "Board" },
  inbox: { folder: "inbox", title: "Inbox" },
  agents: { folder: "inbox", title: "Agents", picture: "agent" },
  night: { folder: "inbox", title: "Last run", picture: "theme" },
  graph: { folder: "reports", title: "Dependencies" },
  charts: { folder: "reports", title: "Charts", rests: 3000 },
  decisions: { folder: "reports", title: "Decisions" },
  monitor: { folder: "monitor", title: "Monitor", rests: 3000 },
  settings: { folder: "settings", title: "Settings" },
};
const WITHOUT_BOARD = ["board", "settings"];
const NEW_BOARD = "+";
const AT_WORK_SHOWN = 8;

const writableOrganizations = () => state.organizations.filter(({ role }) => role !== "viewer");
const mayCreateBoard = () => writableOrganizations().length > 0 || state.session.user.admin;

async function newBoard() {
  const choices = writableOrganizations().map(({ id, name }) => [id, name]);
  const fields = [
    field("Name", "name", { required: true, maxlength: 100 }),
    field("Prefix of its cards' keys (optional)", "prefix", { maxlength: 10 }),
    choices.length > 1 && field("Organization", "org", { choices }),
  ];
  const create = async (values) => {
    const org = choices.length ? choices[0][0] : (await send("create_organization", { name: values.name })).id;
    return send("create_board", given({ org, ...values }));
  };
  const board = await ask("New board", fields, "Create", create);
  if (board) await visit(`?board=${board.id}`);
}

async function signOut() {
  const advice = "What you have typed here and not saved is erased from this browser.";
  if (drafts.exist() && !(await confirmFirst("Sign out?", advice, "Sign out and erase"))) return;
  await request("sign-out", {});
  localStorage.removeItem("csrf"); // which tells the other tabs
  drafts.dropAll();
  location.assign("/");
}

function welcomeAdvice() {
  if (mayCreateBoard()) return "A board holds one project's cards. Make one here, or let an agent plan its first card.";
  if (state.organizations.length) return "A board appears here once a member has made one.";
  return "You are not a member of any organization. Ask an owner for an invitation.";
}

export const welcome = () => [
  pageHeader("Board"),
  empty(
    "board",
    "No boards yet",
    h("p", welcomeAdvice()),
    mayCreateBoard() && button("New board", newBoard, "primary"),
  ),
];

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = localStorage.theme = isDark ? "light" : "dark";
}

function switcher() {
  const several = new Set(state.boards.map(({ orgId }) => orgId)).size > 1;
  const boards = state.boards.filter((board) => !board.state || board.id === state.board?.id);
  const choices = boards.map(({ id, name, org }) => [id, several ? `${org} / ${name}` : name]);
  choices.sort((one, other) => one[1].localeCompare(other[1]));
  if (!state.board) choices.unshift(["", "No board"]);
  if (mayCreateBoard()) choices.push([NEW_BOARD, "New board…"]);
  const open = (id) => (id === NEW_BOARD ? newBoard() : visit(`?board=${id}`));
  return h(".brand", h("img", { src: "/static/icon.svg", alt: "" }), chooser("Board", choices, state.board?.id, open));
}

const link = (href, isCurrent, ...content) => h("a", { href, "aria-current": isCurrent && "page" }, content);

function sidebar(current) {
  const { views = [], holders = [], inbox, alerts, hasRun, user = state.session.user.name } = state.outline ?? {};
  const atWork = holders.filter((claim) => claim.state === "working");
  const tallies = { inbox, agents: atWork.filter(({ agent, label }) => agent || label).length, monitor: alerts };
  const isOffered = (name) => (state.board ? name !== "night" || hasRun : WITHOUT_BOARD.includes(name));
  const pages = Object.entries(PAGES).filter(([name]) => isOffered(name));
  const page = ([name, { title, picture }]) =>
    link(
      state.board ? pageAddress(name) : `?page=${name}`,
      name === current,
      icon(picture ?? name),
      title,
      tallies[name] > 0 && h(`span.tally.of-${name}`, tallies[name]),
    );
  const view = ({ name }) =>
    link(pageAddress("", { view: name }), params().view === name, icon("filter"), h("bdi", name));
  const holder = (claim) =>
    link(
      address({ card: claim.key }),
      false,
      holderDot(claim.key),
      cutName(holderName(claim)),
      h("span.key", claim.key),
    );
  return h(
    "nav.sidebar",
    { id: "sidebar", popover: true, "aria-label": "Main" },
    switcher(),
    pages.map(page),
    views.length > 0 && [h("h2", "Views"), views.map(view)],
    atWork.length > 0 && [h("h2", "At work"), atWork.slice(0, AT_WORK_SHOWN).map(holder)],
    h(
      "footer.row",
      avatar(user),
      h("bdi.grow", user),
      iconButton("theme", "Light or dark", switchTheme),
      isTeam() && iconButton("leave", "Sign out", signOut),
    ),
  );
}

export const pageHeader = (title, ...tools) =>
  h(
    "header.toolbar",
    h(
      "button.quiet.square.opener",
      { popovertarget: "sidebar", "aria-label": "Menu", class: state.outline?.inbox + state.outline?.alerts > 0 && "has-news" },
      icon("menu"),
    ),
    h(".titles", h("h1", title), state.board && h("bdi.board-name", state.board.name)),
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
      state.board?.state === "archived" && h("p.banner", icon("lock"), "This board is archived, and can only be read."),
      state.outline?.role === "viewer" &&
        h("p.banner.settled", icon("lock"), "You are a viewer, so you can only read. An owner can change your role."),
      taskBanners(),
      content,
    ),
  );
}
