// Events and comments, as lines that people read.

import { h } from "../kit/dom.js";
import { words } from "../kit/format.js";
import { markdown } from "../kit/markdown.js";
import { cardLink } from "../kit/state.js";
import { avatar, when } from "../kit/widgets.js";

const SHORT = 60;

const plain = (value) =>
  Array.isArray(value)
    ? value.map(plain).join(", ")
    : value?.text
      ? `${value.done ? "☑" : "☐"} ${value.text}`
      : `${value ?? ""}`;

function change([name, { from, to }]) {
  const [before, after] = [plain(from), plain(to)];
  if (name !== "description" && before.length + after.length < SHORT)
    return h("p", `${words(name)}: ${before || "none"} → ${after || "none"}`);
  return h("details", h("summary", `${words(name)}, as it was`), h("pre", { tabindex: 0 }, before || "(empty)"));
}

const VERBS = {
  context_set: "changed the project context",
  default_view_set: "chose the default view",
  time_zone_set: "set the time zone",
  monitor_configured: "configured the monitor",
  taken_over: "took over",
  claim_moved: "moved the claim on",
  pull_request: "updated the pull request of",
  approval_awaited: "asked for an approval",
  approval_settled: "ended the wait for an approval",
  sent_back: "sent back",
  run_ended: "ended a run",
  target_red: "found the target red",
  target_green: "found the target green again",
  diff_kept: "handed in the diff of",
  landing_waits: "could not yet land",
  attempt_ended: "ended an attempt at",
  asked: "asked about",
};

const DECISIONS = { allowed: "allowed a request", denied: "denied a request" };

/** Most kinds are a verb, or a thing and a verb, such as `column_created`. */
function verbOf({ kind, decision }) {
  if (kind === "approval_settled" && DECISIONS[decision]) return DECISIONS[decision];
  const [, thing, verb] = /^([a-z]+)_([a-z]+ed)$/.exec(kind) ?? [];
  return VERBS[kind] ?? (thing ? `${verb} the ${thing}` : kind.replaceAll("_", " "));
}

export function eventLine(event) {
  const { kind, card, by, at, text, changes, changed, column, verified, outcome } = event;
  const detail = verified ?? outcome ?? (kind === "moved" ? column : changed?.map(words).join(", ").toLowerCase());
  return h(
    "li.event",
    h(
      "p",
      h("b", by),
      ` ${verbOf(event)} `,
      card && cardLink(card),
      detail && `${kind === "moved" ? " to" : " ·"} ${detail}`,
      " ",
      when(at),
    ),
    text && h("p.muted", { dir: "auto", class: kind === "commented" && "clamped" }, text),
    changes && Object.entries(changes).map(change),
  );
}

export const comment = ({ number, by, at, text, handOver }, action) =>
  h(
    "li.comment",
    { "data-key": number },
    avatar(by ?? "?"),
    h(".grow", h("p", h("b", by), handOver && " handed it over", " ", when(at)), markdown(text)),
    action,
  );
