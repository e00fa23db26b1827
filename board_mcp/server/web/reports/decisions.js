// What has been decided, and the standing notes that every briefing includes.

import { h, icon } from "../kit/dom.js";
import { capital } from "../kit/format.js";
import { inline, markdown } from "../kit/markdown.js";
import { pageHeader } from "../frame/shell.js";
import { METHODS, call, canWrite, cardLink, given, go, params, refresh, write } from "../kit/state.js";
import { proofOf } from "../board/tile.js";
import { ask, badge, box, button, empty, field, form, when } from "../kit/widgets.js";

const MOST_SHOWN = 1000;
let limit = 30;

function decide(supersedes) {
  const fields = [
    field("Decision", "decision", { required: true, maxlength: 2000 }),
    field("Why", "rationale", { rows: 4 }),
    field("How it is known", "confidence", { choices: METHODS, value: "reviewed" }),
    field("Card (optional)", "card"),
  ];
  const log = (values) => write("log_decision", given({ ...values, supersedes, source: "person" }));
  return ask(supersedes ? `Supersede ${supersedes}` : "Record a decision", fields, "Record", log);
}

function editContext(base) {
  async function save({ text }) {
    const current = (await call("get_project_context")).text;
    const advice = [h("p.muted", "Someone saved this while you were editing:"), h("pre", { tabindex: 0 }, current)];
    if (current !== base && !(await ask("Your edit crossed another", advice, "Replace theirs", undefined, "Go back"))) {
      throw new Error("Not saved.");
    }
    await write("set_project_context", { text });
  }
  return ask(
    "Project context",
    field("Architecture, conventions and commands, in Markdown", "text", { rows: 16, value: base }),
    "Save",
    save,
  );
}

const decision = (one) =>
  h(
    "article.box",
    { "data-key": one.id, class: one.supersededBy && "superseded" },
    h(
      ".row.wrap",
      h("span.key", one.id),
      badge(proofOf(one.confidence)[0], capital(one.confidence)),
      h("span.mark", icon(one.source, one.source), one.by),
      when(one.at),
      one.card && cardLink(one.card),
      h("span.muted.grow", one.supersedes && `replaces ${one.supersedes}`),
      one.supersededBy
        ? badge("plain", `Superseded by ${one.supersededBy}`)
        : canWrite() && button("Supersede", () => decide(one.id), "quiet"),
    ),
    h("h2", { dir: "auto" }, inline(one.decision)),
    one.rationale && markdown(one.rationale),
    one.evidence && h("details", h("summary", "Evidence"), markdown(one.evidence)),
  );

export async function load() {
  const { q } = params();
  const [{ decisions, nextCursor }, { text }] = await Promise.all([
    call("list_decisions", given({ q, limit })),
    call("get_project_context"),
  ]);
  const more = () => {
    limit = Math.min(limit * 3, MOST_SHOWN);
    refresh();
  };
  const search = () =>
    h("input", {
      type: "search",
      name: "q",
      value: q,
      placeholder: "Search decisions",
      "aria-label": "Search decisions",
    });
  const advice = h("p", "Agents record what they settle, and later agents are told of it.");
  return () => [
    pageHeader(
      "Decisions",
      h("span.grow"),
      form("form.search", go, icon("search"), search()),
      canWrite() && button([icon("plus"), "Record"], () => decide(), "primary"),
    ),
    h(
      ".page.split",
      h(
        ".stack",
        decisions.length
          ? decisions.map(decision)
          : empty("decisions", q ? "No decision matches" : "No decisions yet", advice),
        nextCursor && limit < MOST_SHOWN && button("Show older decisions", more),
      ),
      box(
        "Project context",
        canWrite() && button("Edit", () => editContext(text)),
        text ? markdown(text) : h("p.muted", "Write here what every agent should know before it starts a card."),
      ),
    ),
  ];
}
