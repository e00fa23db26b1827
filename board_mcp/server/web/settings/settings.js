// Settings. Without a board, it has those that need none.

import { pageHeader } from "../frame/shell.js";
import { h } from "../kit/dom.js";
import { call, isTeam, state } from "../kit/state.js";
import { note } from "../kit/widgets.js";
import { account } from "./account.js";
import { boards } from "./boards.js";
import { columns } from "./columns.js";
import { inbox } from "./inbox.js";
import { members, people } from "./members.js";
import { sprints } from "./sprints.js";

export async function load() {
  const { board } = state;
  const organizations = isTeam() ? state.organizations.filter(({ id }) => !board || id === board.orgId) : [];
  const [alerts, keys, ...memberships] = await Promise.all([
    board && call("monitor_list_alerts"),
    isTeam() && call("list_keys"),
    ...organizations.map(({ id }) => call("organization_members", { org: id })),
  ]);
  return () => [
    pageHeader("Settings"),
    h(
      ".page.narrow",
      board
        ? [columns(), sprints(), inbox(state.outline.inboxSettings, alerts.webhook)]
        : note("Columns and sprints are set here once there is a board."),
      boards(),
      board && !isTeam() && people(),
      organizations.map((organization, at) => members(organization, memberships[at])),
      keys && account(keys),
    ),
  ];
}
