// What has been decided, and the standing notes that every briefing includes.

import { proofOf } from "../board/tile.js";
import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { TEXT, editable } from "../kit/editor.js";
import { capital } from "../kit/format.js";
import { ask, field } from "../kit/forms.js";
import { fetchList, searchBox } from "../kit/lists.js";
import { inline, markdown } from "../kit/markdown.js";
import { METHODS, call, canWrite, cardLink, given, go, params, write } from "../kit/state.js";
import { badge, box, button, empty, when } from "../kit/widgets.js";

const AT_FIRST = 30;

function decide(former) {
  const fields = [
    field("Decision", "decision", { required: true, maxlength: 2000 }),
    field("Why", "rationale", { rows: 4 }),
    field("How it is known", "confidence", { choices: METHODS, value: "reviewed" }),
    field("Card (optional)", "card", { value: former?.card }),
  ];
  const log = (values) => write("log_decision", given({ ...values, supersedes: former?.id, source: "person" }));
  return ask(former ? `Supersede ${former.id}` : "Record a decision", fields, "Record", log);
}

async function fetchContext() {
  const { text: former } = await call("get_project_context");
  return { value: former, replace: (text) => write("replace_project_context", { text, former }) };
}

function context(text) {
  const hint = "Write here what every agent should know before it starts a card.";
  const kind = { ...TEXT, rows: 16 };
  const details = { label: "Project context", kind, value: text, fetch: fetchContext, isOffered: canWrite(), hint };
  return box("Project context", null, editable("project context", details, text && markdown(text)));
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
        : canWrite() && button("Supersede", () => decide(one), "quiet"),
    ),
    h("h2", { dir: "auto" }, inline(one.decision)),
    one.rationale && markdown(one.rationale),
    one.evidence && h("details", h("summary", "Evidence"), markdown(one.evidence)),
  );

export async function load() {
  const { q } = params();
  const [decisions, { text }] = await Promise.all([
    fetchList("list_decisions", given({ q }), "decisions", AT_FIRST),
    call("get_project_context"),
  ]);
  const advice = h("p", "Agents record what they settle, and later agents are told of it.");
  return () => [
    pageHeader(
      "Decisions",
      h("span.grow"),
      searchBox("Search decisions", q, (typed) => go({ q: typed }, true)),
      canWrite() && button([icon("plus"), "Record"], () => decide(), "primary"),
    ),
    h(
      ".page.split",
      h(
        ".stack",
        decisions.total
          ? decisions.rows.map(decision)
          : empty("decisions", q ? "No decision matches" : "No decisions yet", advice),
        decisions.more(),
      ),
      context(text),
    ),
  ];
}
