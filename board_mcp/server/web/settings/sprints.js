// Planning, starting, completing and deleting sprints.

import { h } from "../kit/dom.js";
import { capital, count, dayAndYear, some, today } from "../kit/format.js";
import { ask, confirmFirst, field } from "../kit/forms.js";
import { byId, call, canWrite, given, state, write } from "../kit/state.js";
import { actions, addButton, badge, box, button, iconButton, note, table, tableRow } from "../kit/widgets.js";

const fieldsOf = (sprint) => [
  field("Name", "name", { required: true, value: sprint?.name }),
  field("Goal", "goal", { value: sprint?.goal }),
  field("First day", "startDate", { type: "date", value: sprint?.startDate }),
  field("Last day", "endDate", { type: "date", value: sprint?.endDate }),
];

const createSprint = () => ask("New sprint", fieldsOf(), "Save", (values) => write("create_sprint", given(values)));
const editSprint = (sprint) =>
  ask(`Change ${sprint.name}`, fieldsOf(sprint), "Save", (_, changed) =>
    write("update_sprint", { sprint: byId(sprint.id), ...changed }),
  );

const cardsIn = ({ id }, filters) => call("search_cards", { sprint: byId(id), limit: 1, ...filters });

async function start({ id, name }) {
  const { ends, carried, warning, startDate } = await call("activate_sprint", { sprint: byId(id), dryRun: true });
  const activate = () => write("activate_sprint", { sprint: byId(id), force: Boolean(ends) });
  const isEarly = startDate > today();
  if (!ends && !warning && !isEarly) return activate();
  const consequences = [
    isEarly && `${name} is planned to begin on ${dayAndYear(startDate)}. Agents take its cards first from now on.`,
    ends && `This completes ${ends}, which cannot be started again.`,
    carried.count > 0 && `${name} takes its ${count(carried.count, "open card")}: ${some(carried.keys)}.`,
    warning && `The last day of ${name} has passed.`,
  ];
  return confirmFirst(`Start ${name}?`, consequences, "Start", activate);
}

async function complete(sprint) {
  const { total } = await cardsIn(sprint, { open: true });
  const planned = state.outline.sprints.filter((other) => other.state === "planned").toReversed();
  planned.sort((one, other) => (one.startDate ?? "9999").localeCompare(other.startDate ?? "9999"));
  const choices = [...planned.map(({ id, name }) => [byId(id), name]), ["none", "No sprint"]];
  return confirmFirst(
    `Complete ${sprint.name}?`,
    `It has ${count(total, "open card")}. A completed sprint cannot be started again.`,
    "Complete",
    ({ carryTo = "none" }) => write("complete_sprint", { sprint: byId(sprint.id), carryTo }),
    total > 0 && field("Its open cards go to", "carryTo", { choices }),
  );
}

async function remove(sprint) {
  const { total } = await cardsIn(sprint);
  const consequences = [
    total > 0 && `It has ${count(total, "card")}, which will stay on the board, in no sprint.`,
    sprint.state !== "planned" && "Its burndown and its part in the velocity are lost.",
    "This cannot be undone.",
  ];
  const send = () => write("delete_sprint", { sprint: byId(sprint.id) });
  return confirmFirst(`Delete the sprint ${sprint.name}?`, consequences, "Delete", send);
}

const row = (sprint) =>
  tableRow(
    sprint.id,
    [h("bdi", sprint.name), note(sprint.goal)],
    badge(sprint.state === "active" ? "good" : "plain", capital(sprint.state)),
    [sprint.startDate, sprint.endDate].filter(Boolean).map(dayAndYear).join(" – "),
    canWrite() &&
      actions(
        sprint.state === "planned" && button("Start", () => start(sprint)),
        sprint.state === "active" && button("Complete", () => complete(sprint)),
        iconButton("edit", `Change ${sprint.name}`, () => editSprint(sprint)),
        iconButton("close", `Delete ${sprint.name}`, () => remove(sprint)),
      ),
  );

export function sprints() {
  const all = state.outline.sprints;
  return box(
    "Sprints",
    canWrite() && addButton("New sprint", createSprint),
    all.length
      ? table(["Name", "State", "Days", ""], all.map(row))
      : note("Agents take the active sprint's cards first."),
  );
}
