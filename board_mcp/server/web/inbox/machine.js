// Approvals, landing and reverting, which act on this machine and so are only on its own page.

import { follow, onThisMachine } from "../frame/tasks.js";
import { h } from "../kit/dom.js";
import { ask, confirmFirst, field } from "../kit/forms.js";
import { some, words } from "../kit/format.js";
import { toast } from "../kit/notices.js";
import { call, cardLink, changing, write } from "../kit/state.js";
import { note } from "../kit/widgets.js";

const MOST_AT_ONCE = 40;

/** As at the terminal, nothing is cut, and a value cannot pass for several or hide a character. */
function factsOf(view) {
  const escape = (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`;
  const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const shown = (value) => h("p", h("code", textOf(value).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escape)));
  const line = ([name, value]) => [h("dt", words(name)), h("dd", [value].flat().map(shown))];
  return h("dl.facts", Object.entries(view).map(line));
}

export async function deny(id) {
  await changing(onThisMachine("decide", { id, decision: "deny" }));
  toast("Denied. Nothing was run, and the agent is told when it tries again.");
}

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

/** For a done card whose code was edited afterwards. `files` says which. */
export async function offerSendingBack(card, files) {
  const cause = "Its code has changed since it was completed, and only what was completed lands.";
  const advice = "Put that back as it was and land it again, or send the card back to be checked as it is now.";
  const text = [cause, files, "Validate and complete it again."].filter(Boolean).join(" ");
  const sendBack = () => write("review_card", { card, verdict: "changes", text });
  if (await confirmFirst(`${card} cannot land`, [cause, files, advice], "Send it back", sendBack))
    toast(["Sent ", cardLink(card), " back to its author."]);
}

export async function considerLanding(keys) {
  const cards = keys.join(" ");
  const advice = "The branch moves only if the checks pass with the card in it. Otherwise it goes back to its agent.";
  try {
    const { facts, seen } = await onThisMachine("landing", { cards });
    const land = () => changing(follow("land", { cards, seen }));
    await confirmFirst(`Land ${some(keys)}?`, advice, "Land", land, facts.map(factsOf));
  } catch (error) {
    if (error.code !== "CHANGED_SINCE_COMPLETION") throw error;
    await offerSendingBack(error.key, error.paths?.length > 0 && `Changed: ${error.paths.join(", ")}.`);
  }
}

export async function considerRevert(key) {
  const { facts, seen } = await onThisMachine("reversal", { cards: key });
  const fields = [
    facts.map(factsOf),
    field("Why (its next agent reads this)", "reason", { rows: 2, required: true, maxlength: 2000 }),
    field("Then", "decision", { choices: Object.entries({ reopen: "Reopen the card", cancel: "Cancel the card" }) }),
  ];
  const advice = "A new commit takes its change out again, if the checks pass without it.";
  const revert = (values) => changing(follow("revert", { cards: key, seen, ...values }));
  await confirmFirst(`Revert ${key}?`, advice, "Revert", revert, fields);
}

/** Those that wait for a target that was red. */
export async function considerLandingTheQueue() {
  const { cards } = await call("search_cards", { landing: "queued", fields: ["key"], limit: MOST_AT_ONCE });
  await considerLanding(cards.map(({ key }) => key));
}
