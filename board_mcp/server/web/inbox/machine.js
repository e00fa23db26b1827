// Approvals and landing, which act on this machine and so are only on its own page.

import { h } from "../kit/dom.js";
import { ask, confirmFirst } from "../kit/forms.js";
import { some, words } from "../kit/format.js";
import { toast } from "../kit/notices.js";
import { call, changing, request, state } from "../kit/state.js";
import { note } from "../kit/widgets.js";

const MOST_AT_ONCE = 40;

export const onThisMachine = (act, body) => request(`machine/${act}`, { board: state.board.id, ...body });

/** As at the terminal, nothing is cut, and a value cannot pass for several or hide a character. */
function factsOf(view) {
  const escape = (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`;
  const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const shown = (value) => h("p", h("code", textOf(value).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escape)));
  const line = ([name, value]) => [h("dt", words(name)), h("dd", [value].flat().map(shown))];
  return h("dl.facts", Object.entries(view).map(line));
}

export const deny = (id) => changing(onThisMachine("decide", { id, decision: "deny" }));

export async function considerApproval(id) {
  const { facts, standing } = await onThisMachine("approval", { id });
  const always = h(
    "label.check",
    h("input", { type: "checkbox", name: "always" }),
    h("span", `From now on. ${standing}`),
  );
  const decide = (values) => changing(onThisMachine("decide", { id, decision: values.always ? "always" : "once" }));
  const content = [factsOf(facts), standing ? always : note("This can be allowed only one time.")];
  if (await ask("Allow exactly this?", content, "Allow", decide)) toast("Allowed. Tell the agent to go on.");
}

export async function considerLanding(keys) {
  const cards = keys.join(" ");
  const { facts, seen } = await onThisMachine("landing", { cards });
  const advice = "The branch moves only if the checks pass with the card in it. Otherwise it goes back to its agent.";
  const land = () => changing(onThisMachine("land", { cards, seen }));
  if (await confirmFirst(`Land ${some(keys)}?`, advice, "Land", land, facts.map(factsOf)))
    toast(`Landing ${some(keys)}.`);
}

/** Those that wait for a target that was red. */
export async function considerLandingTheQueue() {
  const { cards } = await call("search_cards", { landing: "queued", fields: ["key"], limit: MOST_AT_ONCE });
  await considerLanding(cards.map(({ key }) => key));
}
