// The list of errors, and one error. Anyone can send an event, so its text is only ever shown as plain text.

import { h } from "../kit/dom.js";
import { capital, count, moment, named, number } from "../kit/format.js";
import { chooser } from "../kit/forms.js";
import { fetchList, searchBox } from "../kit/lists.js";
import { address, call, canWrite, cardLink, given, go, params, write } from "../kit/state.js";
import { actions, badge, box, button, facts, note, table, tableRow, when } from "../kit/widgets.js";
import { chart, shares } from "../reports/plot.js";
import { firing } from "./alerts.js";

const STATUSES = named(["unresolved", "resolved", "ignored", "all"]);
const ORDERS = Object.entries({ lastSeen: "Last seen", firstSeen: "Newest", count: "Most frequent" });
const AT_FIRST = 25;
const LONGEST_PERIOD = "90d";

export const labelsOf = (series) => series.map(({ at }) => moment(at));
export const values = (series, name) => series.map((point) => point[name]);
export const volume = (name, series, key, tone) =>
  chart(name, labelsOf(series), [{ name, values: values(series, key), tone, shape: "bar" }]);

function errorActions({ error, status, card }) {
  const mark = (label, value) => button(label, () => write("monitor_update_error", { error, status: value }));
  const marks =
    status === "unresolved" ? [mark("Resolve", "resolved"), mark("Ignore", "ignored")] : mark("Reopen", "unresolved");
  const makeCard = () => write("monitor_create_card_from_error", { error });
  return actions(card ? cardLink(card) : canWrite() && button("Make a card", makeCard), canWrite() && marks);
}

const regressionMark = ({ regression }) => regression && badge("bad", "Regression");

const errorRow = (one) =>
  tableRow(
    one.error,
    [
      h("a", { href: address({ error: one.error }) }, h("b.clamped", one.title)),
      h("span.row.wrap.muted", h("span.key", one.error), regressionMark(one), one.culprit),
    ],
    h("span.whole", `${number(one.count ?? 0)} ×`),
    when(one.lastSeen),
    errorActions(one),
  );

export async function errorList(filters) {
  const { status = "unresolved", order = "lastSeen", q } = params();
  const search = given({ ...filters, status, order, q });
  const [errors, ever] = await Promise.all([
    fetchList("monitor_list_errors", search, "errors", AT_FIRST),
    status === "unresolved" && call("monitor_list_errors", { ...search, period: LONGEST_PERIOD, limit: 1 }),
  ]);
  const older = ever && ever.total - errors.total;
  const tools = () => [
    searchBox("Search errors", q, (text) => go({ q: text }, true)),
    chooser("Status", STATUSES, status, (value) => go({ status: value })),
    chooser("Order", ORDERS, order, (value) => go({ order: value })),
  ];
  return () =>
    box(
      `Errors (${number(errors.total)})`,
      tools(),
      errors.total
        ? table(["Error", "Events", "Last seen", ""], errors.rows.map(errorRow))
        : note(q ? "None matches in this period." : "None in this period."),
      errors.more(),
      older > 0 &&
        h("a", { href: address({ period: LONGEST_PERIOD }) }, `${count(older, "unresolved error")} from before this period`),
    );
}

/** The one that was raised comes first, and then its causes. */
function exception({ type, value, frames, framesOmitted }, at) {
  const frame = (one) =>
    h(
      "li",
      { class: !one.inApp && "muted" },
      h("code", `${one.file ?? "?"}:${one.line ?? "?"}`),
      one.function && ` in ${one.function}`,
      one.code && h("pre", one.code),
    );
  return [
    h("h3", at > 0 && h("span.muted", "Caused by "), [type, value].filter(Boolean).join(": ")),
    h("ul.stack", frames?.map(frame)),
    framesOmitted > 0 && note(`${framesOmitted} more frames`),
  ];
}

/** The counts are those of the period. The trace is the latest that is kept, however old. */
export async function oneError(error, filters) {
  const [found, { events }, fired] = await Promise.all([
    call("monitor_get_error", { error, ...filters, verbosity: "detailed" }),
    call("monitor_get_error_events", { error, verbosity: "detailed", limit: 1 }),
    fetchList("list_firings", { error }, "firings", 5),
  ]);
  const latest = found.latest ?? events[0] ?? { message: "Its events are no longer kept." };
  const counted = (title, rows) =>
    shares(
      title,
      (rows ?? []).map((row) => [row.name || "None", row.count]),
    );
  const crumb = ({ at, category, message }) => [at && moment(at), category, message];
  return () => [
    box(
      [h("span.key", found.error), " ", found.title],
      errorActions(found),
      facts({
        Status: [capital(found.status), " ", regressionMark(found)],
        Where: found.culprit,
        "First seen": [when(found.firstSeen), found.firstRelease && ` in ${found.firstRelease}`],
        "Last seen": [when(found.lastSeen), found.lastRelease && ` in ${found.lastRelease}`],
        Events: `${number(found.total)} in all, ${number(found.count)} in this period`,
        Request: latest.request?.url && `${latest.request.method ?? ""} ${latest.request.url}`,
        Tags: Object.entries(latest.tags ?? {})
          .map((pair) => pair.join("="))
          .join(", "),
      }),
    ),
    fired.rows.map(firing),
    fired.more(),
    box(
      "Latest event",
      latest.at && when(latest.at),
      latest.message,
      latest.exceptions?.map(exception),
      latest.breadcrumbs?.length > 0 && table(["When", "Kind", "Breadcrumb"], latest.breadcrumbs.map(crumb)),
    ),
    h(
      ".grid",
      volume("Events", found.series, "count", "bad"),
      h(".stack", counted("Environments", found.environments), counted("Releases", found.releases)),
    ),
  ];
}
