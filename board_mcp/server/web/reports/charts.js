// How the work is going: burndown, flow, cycle time, and how the finished work was verified.

import { chart, figure, shares } from "./plot.js";
import { h } from "../kit/dom.js";
import { pill, sprintChoices } from "../board/filters.js";
import { capital, count, day, duration, number, words } from "../kit/format.js";
import { pageHeader } from "../frame/shell.js";
import { call, go, pageAddress, params, state } from "../kit/state.js";
import { proofOf } from "../board/tile.js";
import { chooser } from "../kit/forms.js";
import { empty } from "../kit/widgets.js";

const PERIODS = [
  ["14d", "Last 14 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["365d", "Last year"],
];
const FLOW = ["done", "review", "doing", "todo", "backlog"];
const HOUR = 3600e3;

const hours = (amount) => (amount == null ? null : amount ? duration(amount * HOUR) : "0");

function burndown(metrics) {
  if (!metrics?.burndown?.days?.length) {
    const settings = h("a.button", { href: pageAddress("settings") }, "Plan a sprint");
    return h(".box", empty("charts", "No burndown yet", h("p", "It appears once a sprint has started."), settings));
  }
  const { days, remaining, scope, ideal } = metrics.burndown;
  return chart(`Burndown of ${metrics.sprint.name}, in ${metrics.unit}`, days.map(day), [
    { name: "Ideal", values: ideal ?? [], tone: "plain", shape: "guide" },
    { name: "Scope", values: scope, tone: "doing", shape: "line" },
    { name: "Remaining", values: remaining, tone: "accent", shape: "line" },
  ]);
}

export async function load() {
  const { sprints } = state.outline;
  const inState = (wanted) => sprints.find((one) => one.state === wanted)?.name;
  const { since = "30d", sprint = inState("active") ?? inState("completed") } = params();
  let isGone = false;
  function withoutSprint(error) {
    isGone = error.code === "SPRINT_NOT_FOUND";
    if (!isGone) throw error;
  }
  const [trends, metrics, proofs] = await Promise.all([
    call("get_card_trends", { since }),
    sprint && call("get_sprint_metrics", { sprint }).catch(withoutSprint),
    call("get_verification_report", { since }),
  ]);
  const labels = trends.days.map(day);
  const { cycleTimeHours: cycle, leadTimeHours: lead } = trends;
  const times = (name, share, tone) => ({ name, tone, shape: "line", values: trends.cycleTimeByBucket?.[share] ?? [] });
  const velocity = metrics?.velocity?.sprints ?? [];
  const perSprint = (name, tone) => ({
    name: capital(name),
    tone,
    shape: "bar",
    values: velocity.map((one) => one[name]?.[metrics.unit]),
  });
  const { forecast, sprint: measured } = metrics || {};
  return () => [
    pageHeader("Charts"),
    h(
      ".filters",
      chooser("Period", PERIODS, since, (value) => go({ since: value }), { class: "pill" }),
      pill("sprint", sprintChoices(), sprint, (value) => go({ sprint: value })),
    ),
    isGone && h("p.banner", "The sprint in this address was deleted or has another name. Choose one above."),
    h(
      ".page",
      h(
        ".grid.figures",
        figure(
          "Completions",
          number(trends.totals.done),
          `${number(trends.totals.created)} created. A card that was reopened or deleted since still counts.`,
        ),
        figure("Cycle time", hours(cycle?.p50), "median, from first claim to done"),
        figure("Lead time", hours(lead?.p50), "median, from creation to done"),
        figure(
          "First-try passes",
          proofs.firstTry.validated ? `${proofs.firstTry.percent}%` : null,
          `of ${count(proofs.firstTry.validated, "validated card")}`,
        ),
        figure(
          measured?.name ?? "Sprint",
          forecast?.verdict && words(forecast.verdict),
          forecast?.daysLeft >= 0 && `${count(forecast.daysLeft, "day")} left`,
        ),
      ),
      h(
        ".grid",
        burndown(metrics),
        chart(
          "Cumulative flow",
          labels,
          FLOW.map((role) => ({ name: capital(role), values: trends.flow[role] ?? [], tone: role, shape: "area" })),
        ),
        chart("Cycle time", labels, [times("85% within", "p85", "doing"), times("Median", "p50", "accent")], hours, {
          leastStep: 0.001,
          whyEmpty: "It appears once a card that was claimed is done.",
        }),
        chart("Created and done", labels, [
          { name: "Created", values: trends.created, tone: "backlog", shape: "bar" },
          { name: "Done", values: trends.done, tone: "done", shape: "bar" },
        ]),
        shares(
          "How done cards were verified",
          proofs.byMethod.map(({ method, cards }) => [capital(method), cards, proofOf(method)[0]]),
          "No card was done in this period.",
        ),
        velocity.length > 0 &&
          chart(
            `Velocity, in ${metrics.unit}`,
            velocity.map(({ name }) => name),
            [perSprint("committed", "backlog"), perSprint("completed", "done")],
          ),
      ),
    ),
  ];
}
