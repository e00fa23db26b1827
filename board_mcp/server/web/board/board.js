// The board: columns, lanes and quick add.

import { h, icon } from "../kit/dom.js";
import { clearFilters, currentFilters, filterBar, searchBox } from "./filters.js";
import { count, number } from "../kit/format.js";
import { carried, moveCard, movingHandlers } from "./moving.js";
import { pageHeader } from "../frame/shell.js";
import { address, call, canWrite, cardLink, given, params, redraw, refresh, state, write } from "../kit/state.js";
import { meter, tile } from "./tile.js";
import { announce, button, empty, failure, form, iconButton, toast } from "../kit/widgets.js";

// For each kind of lane: the card's field that puts it there, and the lane of cards without one.
const LANES = { sprint: ["sprint", "No sprint"], epic: ["parent", "No epic"] };
const TAKES_NEW_CARDS = ["backlog", "todo"];
const MORE_AT_ONCE = 50;
const MOST_IN_A_CELL = 1000;

let unfolded = { search: "", limits: {} };
let adding = null;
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

function startAdding(name) {
  adding = name;
  redraw();
  const input = document.querySelector(".adder input");
  input?.closest("details")?.setAttribute("open", "");
  input?.focus();
}

function adder(fields, isCut) {
  async function add({ title }, element) {
    // Cleared at once, so that the next title can be typed while this one is on its way.
    element.reset();
    write("create_card", { ...fields, title }).then(
      ({ key }) =>
        isCut ? toast(h("span", "Added ", cardLink(key), " at the end of the column.")) : announce(`Added ${key}.`),
      (error) => {
        element.elements.title.value ||= title;
        throw error;
      },
    );
  }
  const attributes = { name: "title", required: true, maxlength: 500, autocomplete: "off", dir: "auto" };
  const onkeydown = (event) => event.key === "Escape" && startAdding(null);
  return form(
    "form.adder",
    add,
    h("input", { ...attributes, placeholder: "Title, then Enter", "aria-label": "Title of the new card", onkeydown }),
  );
}

/** A filter or a view that cannot run leaves the means to change it. */
export const load = () =>
  loadLanes().catch((error) => {
    if (!Object.hasOwn(currentFilters(), error.field)) throw error;
    return () => [pageHeader("Board"), filterBar(), failure(error, button("Clear the filters", clearFilters))];
  });

async function loadLanes() {
  const filters = currentFilters();
  const by = Object.hasOwn(LANES, params().lanes) ? params().lanes : "";
  const search = JSON.stringify([state.board.id, filters, by]);
  if (unfolded.search !== search) {
    unfolded = { search, limits: {} };
    adding = null;
  }
  const { lanes, counts, lanesLeftOut } = await call(
    "board_lanes",
    given({ ...filters, lanes: by, limits: unfolded.limits }),
  );
  const { columns } = state.outline;
  const isFiltered = Object.keys(filters).length > 0;
  const cards = lanes.flatMap((lane) => lane.cells.flatMap((cell) => cell.cards));
  const fresh = new Set(state.pulse.changes.map(({ key }) => key));
  const laneFields = (id) => (by ? { [LANES[by][0]]: id } : {});
  const total = counts.reduce((sum, amount) => sum + amount, 0);

  async function land(key, { lane, column }, before) {
    const card = cards.find((known) => known.key === key);
    const target = lanes.find(({ id }) => id === lane);
    const { cards: shown, next } = target.cells[columns.findIndex(({ name }) => name === column)];
    // A cell that is cut short makes room, so that the card stays in sight.
    if (next) unfolded.limits[cellName(target, column)] = Math.min(shown.length + 1, MOST_IN_A_CELL);
    if (!(await moveCard(card, column, before))) return;
    moved = key;
    const formerLane = lanes.find(({ cells }) => cells.some((cell) => cell.cards.includes(card)));
    if (lane !== formerLane.id) await write("update_card", { card: key, ...laneFields(lane) });
    announce(`${key} is in ${column}.`);
    refresh();
  }

  function cell(lane, { count: size, cards: shown, next }, { name, role }) {
    const id = cellName(lane, name);
    const showMore = () => {
      unfolded.limits[id] = Math.min(shown.length + MORE_AT_ONCE, MOST_IN_A_CELL);
      refresh();
    };
    const attributes = (card) => ({ class: fresh.has(card.key) && "fresh", "aria-describedby": "moving-help" });
    return h(
      "section.cell",
      {
        "data-key": name,
        "data-lane": lane.id,
        "data-column": name,
        "data-next": next,
        "aria-label": by ? `${name}, ${laneName(lane)}` : name,
      },
      adding === id && adder({ ...inherited(filters), ...given(laneFields(lane.id)), column: name }, next),
      shown.map((card) => tile(card, attributes(card))),
      next &&
        (shown.length < MOST_IN_A_CELL
          ? button(`${number(size - shown.length)} more`, showMore, "quiet")
          : "Search to find the rest."),
      by &&
        canWrite() &&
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
      h("b", laneName(lane)),
      h("span.muted", lane.note),
      size > 0 &&
        meter(
          sum((role) => role === "done"),
          size,
          "cards done",
        ),
    );
    return h("details", { open: true, "data-key": lane.id }, h("summary", title), cells);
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
        canWrite() &&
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
    queueMicrotask(() => keepFocus(focused));
    return [
      pageHeader(
        "Board",
        h("span.muted.grow", count(total, "card")),
        searchBox(),
        canWrite() && h("button.primary", { onclick: addFirst, "aria-keyshortcuts": "n" }, icon("plus"), "New card"),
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
        "Enter opens it. Arrows go to other cards. Space picks it up to move it.",
      ),
      h(
        ".lanes",
        {
          class: by ? "several" : !total && !adding && "bare",
          style: { "--columns": widths.join(" ") },
          ...movingHandlers(land, canWrite()),
        },
        h(".heads", columns.map(head)),
        total > 0 || adding ? lanes.map(row) : nothing(),
        lanesLeftOut > 0 && h("p.muted", `${count(lanesLeftOut, "more lane")} can be reached with a filter.`),
      ),
    ];
  };
}

/** A card that changes its column is a new element, which has to be given the focus again. */
function keepFocus(key) {
  moved = null;
  if (key && document.activeElement === document.body)
    document.querySelector(`.tile[data-key="${key}"]`)?.focus({ preventScroll: true });
}
