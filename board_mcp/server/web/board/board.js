// The board: columns, lanes and quick add.

import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { drafts } from "../kit/drafts.js";
import { count, number } from "../kit/format.js";
import { toast } from "../kit/notices.js";
import { address, call, canWrite, given, params, refresh, state } from "../kit/state.js";
import { button, empty, failure, iconButton } from "../kit/widgets.js";
import { adder, addingIn, startAdding, stopAdding, unsent } from "./adding.js";
import { changeCards } from "./changes.js";
import { cardSearch, clearFilters, currentFilters, filterBar, followRenamedView } from "./filters.js";
import { carried, movingHandlers } from "./moving.js";
import { clearSelection, pickMark, selectMatching, selected, selectedInOrder, selectionBar } from "./selection.js";
import { meter, tile } from "./tile.js";

// For each kind of lane: the card's field that puts it there, and the lane of cards without one.
const LANES = { sprint: ["sprint", "No sprint"], epic: ["parent", "No epic"] };
const TAKES_NEW_CARDS = ["backlog", "todo"];
const MORE_AT_ONCE = 50;
const MOST_IN_A_CELL = 1000;

let unfolded = { question: "", limits: {} };
let moved = null;

const cellName = (lane, column) => `${lane.id}/${column}`;

/** The fields that keep a new card within the filters, so that it does not vanish. */
function inherited({ label, epic, parent, sprint, assignee, type, priority, area, platform, repository }) {
  return given({
    labels: label && [label],
    parent: parent ?? epic,
    sprint,
    assignee,
    type,
    priority,
    area,
    platform,
    repository,
  });
}

/** A filter or a view that cannot run leaves the means to change it. */
export const load = () =>
  loadLanes().catch((error) => {
    if (!Object.hasOwn(currentFilters(), error.field) && error.field !== "view") throw error;
    return () => [pageHeader("Board"), filterBar(), failure(error, button("Clear the filters", clearFilters))];
  });

async function loadLanes() {
  await followRenamedView();
  const filters = currentFilters();
  const by = Object.hasOwn(LANES, params().lanes) ? params().lanes : "";
  const search = given({ ...filters, lanes: by });
  const question = JSON.stringify([state.board.id, search]);
  if (unfolded.question !== question) {
    // What is selected must not stay so where it cannot be seen.
    clearSelection();
    if (unfolded.question) stopAdding();
    unfolded = { question, limits: {} };
  }
  const grid = await call("board_lanes", { ...search, limits: unfolded.limits, selected: [...selected] });
  const { lanes, counts, lanesLeftOut } = grid;
  for (const key of grid.unmatched) selected.delete(key);
  const isSorted = !["position", "relevance", undefined].includes(filters.orderBy);
  const { columns } = state.outline;
  const isFiltered = Object.keys(filters).length > 0;
  const fresh = new Set(state.outline.changes.map(({ key }) => key));
  const laneFields = (id) => (by ? { [LANES[by][0]]: id } : {});
  const total = counts.reduce((sum, amount) => sum + amount, 0);
  const mayAdd = canWrite() && !filters.deleted;

  /** A selected card takes the other selected ones along. */
  function land(key, { lane, column }, before) {
    const target = lanes.find(({ id }) => id === lane);
    const { cards: shown, next } = target.cells[columns.findIndex(({ name }) => name === column)];
    const keys = selected.has(key) ? selectedInOrder() : [key];
    const inCell = shown.map((card) => card.key);
    if (isSorted && keys.every((one) => inCell.includes(one)))
      return toast(`This view is sorted by ${filters.orderBy}. To put cards in an order of your own, remove that.`);
    // A cell that is cut short makes room, so that the cards stay in sight.
    if (next) unfolded.limits[cellName(target, column)] = Math.min(shown.length + keys.length, MOST_IN_A_CELL);
    const staysInLane = target.cells.some((cell) => cell.cards.some((card) => card.key === key));
    const following = keys.includes(before) ? [...inCell.slice(inCell.indexOf(before)), next] : [before];
    const place = isSorted ? {} : { before: following.find((one) => !keys.includes(one)) ?? "" };
    moved = key;
    return changeCards(keys, { column, ...place, ...(staysInLane ? {} : laneFields(lane)) }).finally(
      () => {
        keepFocus(key);
        moved = null;
      },
    );
  }

  function cell(lane, { count: size, cards: shown, next }, { name, role }) {
    const id = cellName(lane, name);
    const showMore = () => {
      unfolded.limits[id] = Math.min(shown.length + MORE_AT_ONCE, MOST_IN_A_CELL);
      return refresh();
    };
    const withMarks = (card) =>
      tile(
        { ...card, hasDraft: drafts.under(`${card.key} `).length > 0 },
        {
          class: `${fresh.has(card.key) ? "fresh" : ""} ${selected.has(card.key) ? "selected" : ""}`,
          "aria-describedby": "moving-help",
        },
        canWrite() && pickMark(card.key),
      );
    return h(
      "section.cell",
      {
        "data-key": name,
        "data-lane": lane.id,
        "data-column": name,
        "data-next": next,
        "aria-label": by ? `${name}, ${laneName(lane)}` : name,
      },
      addingIn() === id && adder({ ...inherited(filters), ...given(laneFields(lane.id)), column: name }),
      shown.map(withMarks),
      next &&
        (shown.length < MOST_IN_A_CELL
          ? button(`${number(size - shown.length)} more`, showMore, "quiet")
          : "Search to find the rest."),
      by &&
        mayAdd &&
        TAKES_NEW_CARDS.includes(role) &&
        button([icon("plus"), "Add"], () => startAdding(id), "quiet add"),
    );
  }

  const laneName = (lane) => lane.name || LANES[by][1];

  function row(lane) {
    const cells = h(
      ".cells",
      lane.cells.map((one, at) => cell(lane, one, columns[at])),
    );
    if (!by) return cells;
    const sum = (counted) => lane.cells.reduce((all, one, at) => all + (counted(columns[at].role) ? one.count : 0), 0);
    const size = sum((role) => role !== "cancelled");
    const title = h(
      "span",
      by === "epic" && lane.id
        ? h("a.mention", { href: address({ card: lane.id }) }, h("b", lane.name))
        : h("b", laneName(lane)),
      h("span.muted", lane.note),
      size > 0 &&
        meter(
          sum((role) => role === "done"),
          size,
          "cards done",
        ),
    );
    return h("details", { open: true, "data-key": lane.id }, h("summary", h(".lane-name", icon("down"), title)), cells);
  }

  // A limit is on the whole column, so it says nothing beside the count of a part.
  const head = ({ name, role, wipLimit }, at) =>
    h(
      ".head",
      icon(role),
      h("h2", { dir: "auto" }, name),
      h(
        "span.muted.grow",
        { class: wipLimit && counts[at] >= wipLimit && "is-warn" },
        number(counts[at]),
        wipLimit && !isFiltered && ` / ${wipLimit}`,
      ),
      !by &&
        mayAdd &&
        TAKES_NEW_CARDS.includes(role) &&
        iconButton("plus", `Add a card to ${name}`, () => startAdding(cellName(lanes[0], name))),
    );

  const addFirst = () => startAdding(cellName(lanes.at(-1), columns.find(({ role }) => role === "todo").name));
  const laneLink = ([kind, label]) =>
    h("a", { href: address({ lanes: kind }), "aria-current": kind === by && "true" }, label);
  const nothing = () =>
    isFiltered
      ? empty(
          "search",
          "No card matches",
          h("p", "Every word and every filter has to fit."),
          button("Clear the filters", clearFilters),
        )
      : empty(
          "board",
          "No cards yet",
          h("p", "Ask your agent to plan the work on the board. Its cards appear here as it writes them."),
          canWrite() && button("Add a card yourself", addFirst),
        );
  // An empty column of closed cards needs only room for a drop.
  const widths = columns.map(({ role }, at) => (role === "cancelled" && !counts[at] ? "var(--narrow)" : "var(--wide)"));

  return () => {
    const focused = carried?.key ?? moved ?? document.activeElement.closest(".tile")?.dataset.key;
    const isBare = !total && !addingIn() && (isFiltered || lanes.length === 1);
    queueMicrotask(() => keepFocus(focused));
    if (!unfolded.hasBeenDrawn && total) queueMicrotask(showFirstMatch);
    unfolded.hasBeenDrawn = true;
    return [
      pageHeader(
        "Board",
        h("span.muted.grow", count(total, "card")),
        cardSearch(),
        mayAdd && h("button.primary", { onclick: addFirst, "aria-keyshortcuts": "n" }, icon("plus"), "New card"),
      ),
      filterBar(
        h(
          ".segments",
          { role: "group", "aria-label": "Lanes" },
          [
            ["", "No lanes"],
            ["sprint", "Sprints"],
            ["epic", "Epics"],
          ].map(laneLink),
        ),
      ),
      h(
        "p",
        { id: "moving-help", hidden: true },
        "Enter opens it. Arrows go to other cards. Space picks it up to move it. X selects it.",
      ),
      unsent(),
      h(
        ".lanes",
        {
          class: isBare ? "bare" : by && "several",
          style: { "--columns": widths.join(" ") },
          ...movingHandlers(land, () => selectMatching(search), mayAdd, canWrite()),
        },
        h(".heads", columns.map(head)),
        isBare ? nothing() : lanes.map(row),
        lanesLeftOut > 0 && h("p.muted", `${count(lanesLeftOut, "more lane")} can be reached with a filter.`),
      ),
      selectionBar(search, total),
    ];
  };
}

/** On a narrow screen, the first columns may have none. */
function showFirstMatch() {
  document.querySelector(".tile")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** A card that changes its column is a new element, which has to be given the focus again. */
function keepFocus(key) {
  if (key && document.activeElement === document.body)
    document.querySelector(`.tile[data-key="${key}"]`)?.focus({ preventScroll: true });
}
