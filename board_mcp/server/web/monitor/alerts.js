// Alerts, what they have fired, and their webhook.

import { h, icon } from "../kit/dom.js";
import { count, moment, number } from "../kit/format.js";
import { ask, confirmFirst, field, showOnce } from "../kit/forms.js";
import { address, byId, canWrite, cardLink, given, isOwner, write } from "../kit/state.js";
import { actions, addButton, badge, box, button, iconButton, note, table, tableRow, when } from "../kit/widgets.js";

// For each kind: its name, and for one with a threshold what that is called and how its rule reads.
const KINDS = {
  new_error: ["A new error appears"],
  regression: ["A resolved error comes back"],
  rate: ["There are many errors", "More errors than", (most) => `More than ${count(most, "error")}`],
  p95: [
    "Requests are slow",
    "The slowest 5% take longer than (ms)",
    (most) => `The slowest 5% of requests take over ${number(most)} ms`,
  ],
};
const ACTIONS = { inbox: "Show it here and in triage", card: "Make a card", webhook: "Call the webhook" };

function ruleOf({ kind, threshold, windowMinutes, environment, route, action }) {
  const [name, , reads] = KINDS[kind];
  const cause = reads ? `${reads(threshold)} within ${count(windowMinutes, "minute")}` : name;
  return `${[cause, route && `on ${route}`, environment && `in ${environment}`].filter(Boolean).join(" ")} → ${ACTIONS[action]}`;
}

/** Only those that this kind of alert has. */
function fieldsOf(kind, { threshold, windowMinutes = 5, route } = {}) {
  const [, limit] = KINDS[kind];
  const amount = { type: "number", required: true };
  return [
    limit && field(limit, "threshold", { ...amount, min: 0, step: "any", value: threshold }),
    limit && field("Within (minutes)", "windowMinutes", { ...amount, min: 1, value: windowMinutes }),
    kind === "p95" && field("Only on the route (optional)", "route", { value: route }),
  ];
}

const nameField = (value) => field("Name", "name", { required: true, maxlength: 100, value });
const lastFields = ({ environment, action } = {}) => [
  field("Only in the environment (optional)", "environment", { value: environment }),
  field("Then", "action", { choices: Object.entries(ACTIONS), value: action }),
];

function newAlert() {
  const ofKind = h(".stack.of-kind");
  const onchange = ({ target }) => ofKind.replaceChildren(...fieldsOf(target.value).filter(Boolean));
  const choices = Object.entries(KINDS).map(([kind, [name]]) => [kind, name]);
  const fields = [nameField(), field("When", "kind", { choices, onchange }), ofKind, lastFields()];
  return ask("New alert", fields, "Create", (chosen) => write("monitor_create_alert", given(chosen)));
}

function editAlert(rule) {
  const fields = [nameField(rule.name), note(`When: ${KINDS[rule.kind][0]}`), fieldsOf(rule.kind, rule), lastFields(rule)];
  const save = (_, changed) => write("monitor_update_alert", { alert: byId(rule.alert), ...changed });
  return ask(`Change ${rule.name}`, fields, "Save", save);
}

function deliveryOf({ attempts, nextAttemptAt }) {
  if (!attempts) return badge("plain", "Being sent");
  const failed = `Not delivered after ${count(attempts, "attempt")}`;
  return [badge("bad", failed), " ", nextAttemptAt ? `Trying again at ${moment(nextAttemptAt)}.` : "Given up."];
}

export const firing = ({ id, alert, name, text, at, error, card, acknowledged, undelivered }) =>
  h(
    "p.banner",
    { "data-key": id, class: acknowledged && !undelivered && "settled" },
    icon("warning"),
    h(
      "span.grow",
      h("a", { href: address({ error: "", alert }) }, h("b", name)),
      " ",
      error ? h("a", { href: address({ error }) }, text) : text,
      " ",
      card && [cardLink(card), " "],
      when(at),
      " ",
      undelivered && deliveryOf(undelivered),
    ),
    canWrite() &&
      !acknowledged &&
      button("Seen", () => write("monitor_update_alert", { alert: byId(alert), firing: id })),
  );

async function setWebhook(present) {
  const advice = present
    ? `It goes to ${present} now. An empty address removes it.`
    : "Alerts and new inbox items can be sent there, as JSON.";
  const url = field("Address", "webhookUrl", { type: "url", required: !present, "data-no-draft": true });
  const made = await confirmFirst(
    "The board's webhook",
    advice,
    "Save",
    (values) => write("monitor_configure", values),
    url,
  );
  const signing = "Each delivery is signed with it, in the header X-Board-Signature-256. It is shown only now.";
  if (made?.webhookSecret) await showOnce("Signing secret", signing, made.webhookSecret);
}

export function webhookLine({ origin, waiting, lastFailure }) {
  return h(
    ".row.wrap",
    h(
      "p.grow",
      origin ? ["Webhook: ", h("code", origin)] : h("span.muted", "No webhook is set."),
      waiting > 0 && ` · ${waiting} waiting`,
      lastFailure && h("span.is-bad", ` · The last delivery failed: ${lastFailure}`),
    ),
    canWrite() && isOwner() && button(origin ? "Change the webhook" : "Set a webhook", () => setWebhook(origin)),
  );
}

function row(rule) {
  const { alert, name, enabled, lastFiredAt } = rule;
  const onchange = ({ target }) => write("monitor_update_alert", { alert: byId(alert), enabled: target.checked });
  const remove = () =>
    confirmFirst(`Delete ${name}?`, "What it has fired goes with it.", "Delete", () =>
      write("monitor_delete_alert", { alert: byId(alert) }),
    );
  return tableRow(
    `alert ${alert}`,
    h("label.check", h("input", { type: "checkbox", checked: enabled, disabled: !canWrite(), onchange }), name),
    ruleOf(rule),
    lastFiredAt ? when(lastFiredAt) : "Never fired",
    canWrite() &&
      actions(iconButton("edit", `Change ${name}`, () => editAlert(rule)), iconButton("close", `Delete ${name}`, remove)),
  );
}

export const alerts = ({ alerts: all, webhook }) =>
  box(
    "Alerts",
    canWrite() && addButton("New alert", newAlert),
    all.length
      ? table(["Alert", "Rule", "Last fired", ""], all.map(row))
      : note("An alert tells of a new error, a regression, a flood or a slow route."),
    webhookLine(webhook),
  );
