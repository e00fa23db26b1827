// How the landings and reverts stand that were begun on this machine's page. An outcome stays until it is dismissed.

import { h, icon } from "../kit/dom.js";
import { some } from "../kit/format.js";
import { cardLink, isTeam, redraw, refresh, request, state } from "../kit/state.js";
import { iconButton } from "../kit/widgets.js";

const ASK_EVERY = 400;
const WORDS = { landing: ["Landing", "did not land"], revert: ["Reverting", "was not reverted"] };

let timer = null;

export const onThisMachine = (act, body) => request(`machine/${act}`, { board: state.board.id, ...body });

const running = (tasks) => (tasks ?? []).filter(({ results }) => !results).length;

/** For an act that answers with the tasks. They are then followed to their end. */
export async function follow(act, body) {
  const { id: board } = state.board;
  const { tasks } = await onThisMachine(act, body);
  if (board !== state.board?.id) return;
  const hasEnded = running(tasks) < running(state.tasks);
  state.tasks = tasks;
  clearTimeout(timer);
  if (running(tasks)) timer = setTimeout(askAgain, ASK_EVERY);
  if (hasEnded) refresh();
}

/** If the server does not answer, the next load of the screen asks anew. */
const askAgain = () =>
  follow("tasks")
    .catch(() => (state.tasks = null))
    .then(redraw);

export const loadTasks = () => !isTeam() && !state.tasks && follow("tasks");

function banner({ id, kind, cards, step, results }) {
  const [going, failed] = WORDS[kind];
  const attributes = { role: "status", "data-key": id };
  if (!results) return h("p.banner.is-info", attributes, icon("clock"), `${going} ${some(cards)}… ${step}`);
  const hasFailed = results.some((result) => result.hasFailed);
  const line = (result) =>
    h("p", cardLink(result.card), result.hasFailed ? h("b", ` ${failed}. `) : ": ", result.text);
  return h(
    `.banner.${hasFailed ? "is-bad" : "is-good"}`,
    attributes,
    icon(hasFailed ? "warning" : "check"),
    h(".grow.outcomes", results.map(line)),
    iconButton("close", "Dismiss", () => follow("tasks", { id }).then(redraw)),
  );
}

export const taskBanners = () => state.tasks?.map(banner);
