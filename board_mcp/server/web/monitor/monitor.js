// Production errors and performance. Anyone can send an event, so its text is only ever shown as plain text.

import { chart, figure, shares } from "../reports/plot.js";
import { h, icon } from "../kit/dom.js";
import { pill } from "../board/filters.js";
import { capital, duration, moment, number, percent, words } from "../kit/format.js";
import { pageHeader } from "../frame/shell.js";
import { address, call, canWrite, cardLink, given, go, params, write } from "../kit/state.js";
import { ask, badge, box, button, chooser, copyable, empty, facts, field, iconButton, table, when } from "../kit/widgets.js";

const PERIODS = ["15m", "1h", "24h", "7d", "30d", "90d"].map((period) => [period, `Last ${period}`]);
const FACETS = ["environment", "release", "platform"];
const VITALS = ["lcp", "inp", "cls", "fcp", "ttfb"];
const FIRINGS_SHOWN = 3;
const RATINGS = { good: "good", "needs-improvement": "warn", poor: "bad" };

const note = (text) => h("p.muted", text);
const time = (ms) => (ms == null ? "–" : ms ? duration(ms) : "0");
const labelsOf = (series) => series.map(({ at }) => moment(at));
const values = (series, name) => series.map((point) => point[name]);
const volume = (name, series, key, tone) =>
  chart(name, labelsOf(series), [{ name, values: values(series, key), tone, shape: "bar" }]);

async function showAddress() {
  const { dsn } = await write("monitor_setup", { url: location.origin });
  await ask(
    "Report to this board",
    [note("Give this DSN to any Sentry SDK."), copyable("DSN", dsn)],
    "Done",
    undefined,
    null,
  );
}

/** A figure against the period before. Where `isHarm`, a rise is bad. */
function trend(label, now, before, format, isHarm = true) {
  const change = before && now != null ? now / before - 1 : 0;
  const text = change ? `${change > 0 ? "↑" : "↓"} ${percent(Math.abs(change))} on the period before` : "";
  return figure(label, now == null ? null : format(now), text, isHarm && change && (change > 0 ? "bad" : "good"));
}

function errorActions({ error, status, card }) {
  const mark = (label, value) =>
    status !== value && button(label, () => write("monitor_update_error", { error, status: value }));
  const makeCard = () => write("monitor_create_card_from_error", { error });
  return h(
    ".actions",
    card ? cardLink(card) : canWrite() && button("Make a card", makeCard),
    canWrite() && [
      status === "unresolved" ? [mark("Resolve", "resolved"), mark("Ignore", "ignored")] : mark("Reopen", "unresolved"),
    ],
  );
}

const errorRow = (one) => [
  [
    h("a", { href: address({ error: one.error }) }, h("b.clamped", one.title)),
    h("span.row.muted", one.regression && badge("bad", "Regression"), one.culprit),
  ],
  number(one.count ?? 0),
  when(one.lastSeen),
  errorActions(one),
];

function exception({ type, value, frames, framesOmitted }) {
  const frame = (one) =>
    h(
      "li",
      { class: !one.inApp && "muted" },
      h("code", `${one.file ?? "?"}:${one.line ?? "?"}`),
      one.function && ` in ${one.function}`,
      one.code && h("pre", one.code),
    );
  return [
    h("h3", [type, value].filter(Boolean).join(": ")),
    h("ul.stack", frames?.map(frame)),
    framesOmitted > 0 && note(`${framesOmitted} more frames`),
  ];
}

async function oneError(error, filters) {
  const found = await call("monitor_get_error", { error, ...filters, verbosity: "detailed" });
  const latest = found.latest ?? {};
  const counted = (title, rows) =>
    shares(
      title,
      (rows ?? []).map(({ name, count }) => [name || "None", count]),
    );
  const crumb = ({ at, category, message }) => [at && moment(at), category, message];
  return () => [
    box(
      found.title,
      errorActions(found),
      facts({
        Status: capital(found.status),
        Where: found.culprit,
        "First seen": [when(found.firstSeen), found.firstRelease && ` in ${found.firstRelease}`],
        "Last seen": [when(found.lastSeen), found.lastRelease && ` in ${found.lastRelease}`],
        Events: number(found.total),
        Request: latest.request?.url && `${latest.request.method ?? ""} ${latest.request.url}`,
        Tags: Object.entries(latest.tags ?? {})
          .map((pair) => pair.join("="))
          .join(", "),
      }),
    ),
    h(
      ".grid",
      volume("Events", found.series, "count", "bad"),
      h(".stack", counted("Environments", found.environments), counted("Releases", found.releases)),
    ),
    box(
      "Latest event",
      null,
      latest.message,
      latest.exceptions?.map(exception),
      latest.breadcrumbs?.length > 0 && table(["When", "Kind", "Breadcrumb"], latest.breadcrumbs.map(crumb)),
    ),
  ];
}

function newAlert() {
  const fields = [
    field("Name", "name", { required: true }),
    field("When", "kind", {
      choices: [
        ["new_error", "A new error"],
        ["regression", "A regression"],
        ["rate", "Errors pass the threshold"],
        ["p95", "p95 passes the threshold, in ms"],
      ],
    }),
    field("Threshold", "threshold", { type: "number", min: 0 }),
    field("Then", "action", {
      choices: [
        ["inbox", "Put it in the inbox"],
        ["card", "Make a card"],
        ["webhook", "Call the webhook"],
      ],
    }),
  ];
  return ask("New alert", fields, "Create", (chosen) => write("monitor_create_alert", given(chosen)));
}

const firing = ({ alert, name, text, at }) =>
  h(
    "p.banner",
    icon("warning"),
    h("span.grow", h("b", name), ` ${text} `, when(at)),
    canWrite() && button("Seen", () => write("monitor_update_alert", { alert, acknowledge: true })),
  );

function alerts(all) {
  const row = ({ alert, name, kind, action, threshold, enabled, lastFiredAt }) => [
    h(
      "label.check",
      h("input", {
        type: "checkbox",
        checked: enabled,
        disabled: !canWrite(),
        onchange: () => write("monitor_update_alert", { alert, enabled: !enabled }),
      }),
      name,
    ),
    `${words(kind)} ${threshold ?? ""} → ${action}`,
    lastFiredAt ? when(lastFiredAt) : "Never",
    canWrite() &&
      iconButton("close", `Delete ${name}`, () =>
        ask(`Delete ${name}?`, null, "Delete", () => write("monitor_delete_alert", { alert })),
      ),
  ];
  const listed = all.length
    ? table(["Alert", "Rule", "Last fired", ""], all.map(row))
    : note("An alert tells of a new error, a regression, a flood or a slow route.");
  return box("Alerts", canWrite() && button([icon("plus"), "New alert"], newAlert), listed);
}

function sample({ route, ms, at, failed, spans }) {
  const span = (one) => [
    h("dt", { title: one.name }, `${one.op ?? ""} ${one.name ?? ""}`),
    h(
      "dd.is-info",
      h("i", {
        style: {
          "margin-left": `${(Math.max(one.startMs, 0) / ms) * 75}%`,
          width: `${Math.min(one.ms / ms, 1) * 75}%`,
        },
      }),
      time(one.ms),
    ),
  ];
  return h(
    "details",
    h("summary", `${time(ms)} · ${route} `, failed && badge("bad", "Failed"), " ", when(at)),
    h("dl.shares", spans?.map(span)),
  );
}

async function overview(summary, filters) {
  const status = params().status ?? "unresolved";
  const [{ errors }, speed, { endpoints }, { pages }, { transactions }, rules] = await Promise.all([
    call("monitor_list_errors", { ...filters, status, limit: 50 }),
    ...["performance", "endpoints", "web_vitals"].map((name) => call(`monitor_${name}`, filters)),
    call("monitor_transactions", { ...filters, limit: 5 }),
    call("monitor_list_alerts"),
  ]);
  const line = (name, tone) => ({ name, tone, shape: "line", values: values(speed.series, name) });
  const route = (one) => [
    h("code", one.route),
    number(one.count),
    time(one.p50),
    time(one.p95),
    percent(one.failureRate ?? 0),
  ];
  const vital = (page, name) =>
    page[name]
      ? badge(RATINGS[page[name].rating], name === "cls" ? number(page[name].p75) : time(page[name].p75))
      : "–";
  return () => [
    rules.fired
      .filter((one) => !one.acknowledged)
      .slice(0, FIRINGS_SHOWN)
      .map(firing),
    summary.refused?.map(({ reason, count, fix }) =>
      h("p.banner", icon("warning"), `${number(count)} refused (${reason}). ${fix}`),
    ),
    h(
      ".grid.figures",
      trend("Errors", summary.errors.count, summary.errors.before, number),
      trend("Requests", summary.requests.count, summary.requests.before, number, false),
      trend("p95", summary.p95?.ms, summary.p95?.before, time),
      trend("Failure rate", summary.failureRate?.rate, summary.failureRate?.before, percent),
    ),
    h(
      ".grid",
      volume("Errors", summary.series, "errors", "bad"),
      volume("Requests", summary.series, "requests", "todo"),
      chart(
        "Response time",
        labelsOf(speed.series),
        [line("p99", "doing"), line("p95", "accent"), line("p50", "done")],
        time,
      ),
      chart("Failure rate", labelsOf(speed.series), [{ ...line("failureRate", "bad"), name: "Failed" }], percent, 0.01),
    ),
    box(
      "Errors",
      chooser("Status", ["unresolved", "resolved", "ignored", "all"], status, (value) => go({ status: value })),
      errors?.length ? table(["Error", "Events", "Last seen", ""], errors.map(errorRow)) : note("None in this period."),
    ),
    h(
      ".grid",
      endpoints?.length > 0 &&
        box("Routes", null, table(["Route", "Requests", "p50", "p95", "Failed"], endpoints.map(route))),
      transactions?.length > 0 && box("Slowest requests", null, transactions.map(sample)),
      pages?.length > 0 &&
        box(
          "Web vitals, p75",
          null,
          table(
            ["Page", ...VITALS.map((name) => name.toUpperCase())],
            pages.map((page) => [page.page, ...VITALS.map((name) => vital(page, name))]),
          ),
        ),
      alerts(rules.alerts),
    ),
  ];
}

export async function load() {
  const { period = "24h", environment, release, platform, error } = params();
  const filters = given({ period, environment, release, platform });
  const summary = await call("monitor_overview", { ...filters, verbosity: "detailed" });
  if (!summary.configured) {
    const advice = h("p", "Applications report errors and timings here with the ordinary Sentry SDKs.");
    return () => [
      pageHeader("Monitor"),
      empty("monitor", "Nothing reports here yet", advice, canWrite() && button("Get a DSN", showAddress, "primary")),
    ];
  }
  const content = await (error ? oneError(error, filters) : overview(summary, filters));
  return () => [
    pageHeader(
      "Monitor",
      h("span.grow", error && h("a", { href: address({ error: "" }) }, "← All errors")),
      canWrite() && button("Show the DSN", showAddress),
    ),
    h(
      ".filters",
      chooser("Period", PERIODS, period, (value) => go({ period: value }), { class: "pill" }),
      FACETS.map((name) => pill(name, summary[`${name}s`] ?? [], filters[name], (value) => go({ [name]: value }))),
    ),
    h(".page", { "data-key": error }, content()),
  ];
}
