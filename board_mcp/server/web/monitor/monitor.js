// Production errors and performance.

import { pill } from "../board/filters.js";
import { pageHeader } from "../frame/shell.js";
import { h, icon } from "../kit/dom.js";
import { duration, number, percent } from "../kit/format.js";
import { chooser, showOnce } from "../kit/forms.js";
import { fetchList } from "../kit/lists.js";
import { explain } from "../kit/problems.js";
import { address, call, canWrite, given, go, params, write } from "../kit/state.js";
import { badge, box, button, empty, table, when } from "../kit/widgets.js";
import { chart, figure } from "../reports/plot.js";
import { alerts, firing } from "./alerts.js";
import { errorList, labelsOf, oneError, values, volume } from "./errors.js";

const PERIODS = ["15m", "1h", "24h", "7d", "30d", "90d"].map((period) => [period, `Last ${period}`]);
const FACETS = ["environment", "release", "platform"];
const VITALS = ["lcp", "inp", "cls", "fcp", "ttfb"];
const FIRINGS_SHOWN = 3;
const RATINGS = { good: "good", "needs-improvement": "warn", poor: "bad" };

const time = (ms) => (ms == null ? "–" : ms ? duration(ms) : "0");

async function showAddress() {
  const { dsn } = await write("monitor_setup", { url: location.origin });
  await showOnce("Report to this board", "Give this DSN to any Sentry SDK.", dsn, "DSN");
}

/** For a link to an alert. */
function showAlert() {
  const row = document.querySelector(`[data-key="alert ${CSS.escape(params().alert)}"]`);
  history.replaceState(null, "", address({ alert: "" }));
  row?.scrollIntoView({ block: "center" });
  row?.querySelector("input").focus();
}

/** A figure against the period before. Where `isHarm`, a rise is bad. */
function trend(label, now, before, format, isHarm = true) {
  const change = before && now != null ? now / before - 1 : 0;
  const text = change ? `${change > 0 ? "↑" : "↓"} ${percent(Math.abs(change))} on the period before` : "";
  return figure(label, now == null ? null : format(now), text, isHarm && change && (change > 0 ? "bad" : "good"));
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
  const [errors, fired, speed, { endpoints }, { pages }, { transactions }, rules] = await Promise.all([
    errorList(filters),
    fetchList("list_firings", {}, "firings", FIRINGS_SHOWN),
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
    fired.rows.map(firing),
    fired.more(),
    summary.refused?.map(({ reason, count, fix }) =>
      h("p.banner", icon("warning"), explain({ message: `${number(count)} refused (${reason}). ${fix}` })),
    ),
    h(
      ".grid.figures",
      trend("Errors", summary.errors.count, summary.errors.before, number),
      trend("Requests", summary.requests.count, summary.requests.before, number, false),
      trend("p95", summary.p95?.ms, summary.p95?.before, time),
      trend("Failure rate", summary.failureRate?.rate, summary.failureRate?.before, percent),
    ),
    errors(),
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
      chart("Failure rate", labelsOf(speed.series), [{ ...line("failureRate", "bad"), name: "Failed" }], percent, {
        leastStep: 0.01,
      }),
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
    ),
    alerts(rules),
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
    params().alert && queueMicrotask(showAlert),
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
