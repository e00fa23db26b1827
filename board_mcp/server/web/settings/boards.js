// Renaming, archiving, deleting, restoring and erasing boards.

import { h } from "../kit/dom.js";
import { capital } from "../kit/format.js";
import { ask, confirmFirst, field } from "../kit/forms.js";
import { call, changing, roleIn, state, visit } from "../kit/state.js";
import { actions, badge, box, button, note, table, tableRow } from "../kit/widgets.js";

async function changeBoard(name, { id }, more) {
  await call(name, { board: id, ...more });
  state.isAccountStale = true;
  // A deleted board cannot be shown.
  if (name === "delete_board" && id === state.board?.id) await visit("?page=settings");
}

const change = (...details) => changing(changeBoard(...details));

function rename(board) {
  const name = field("Name", "name", { required: true, maxlength: 100, value: board.name });
  const advice = "Its cards keep their keys, and its old name still finds it.";
  return confirmFirst(
    `Rename ${board.name}`,
    advice,
    "Rename",
    (values) => change("rename_board", board, values),
    name,
  );
}

function archive(board) {
  const advice = "It can still be read, but neither people nor agents can change it until it is restored.";
  return confirmFirst(`Archive ${board.name}?`, advice, "Archive", () => change("archive_board", board));
}

function remove(board) {
  const advice = "No one can open it, and its agents stop. An owner can restore it here.";
  return confirmFirst(`Delete the board ${board.name}?`, advice, "Delete", () => change("delete_board", board));
}

function erase(board) {
  function purge({ name }) {
    if (name.trim() !== board.name) throw new Error("That is not the board's name.");
    return change("purge_board", board);
  }
  const content = [
    note("All its cards, files and history are erased, and cannot be brought back. Earlier backups keep them."),
    field("Type its name to confirm", "name", { required: true, "data-no-draft": true }),
  ];
  return ask(`Erase ${board.name} for good?`, content, "Erase", purge);
}

function row(board) {
  const role = roleIn(board.orgId);
  const ownersActions = [
    board.state ? button("Restore", () => change("restore_board", board)) : button("Archive", () => archive(board)),
    board.state === "deleted" ? button("Erase for good", () => erase(board)) : button("Delete", () => remove(board)),
  ];
  return tableRow(
    board.id,
    [
      board.state === "deleted" ? h("bdi", board.name) : h("a", { href: `?board=${board.id}` }, h("bdi", board.name)),
      state.organizations.length > 1 && note(board.org),
    ],
    h("span.row", h("span.key", board.prefix), board.state && badge("plain", capital(board.state))),
    actions(role !== "viewer" && button("Rename", () => rename(board)), role === "owner" && ownersActions),
  );
}

export const boards = () =>
  state.boards.length > 0 && box("Boards", null, table(["Name", "Keys", ""], state.boards.map(row)));
