// Alerts, what they have fired, and their webhook.

import { h, icon } from "../kit/dom.js";
import { count, moment } from "../kit/format.js";
import { ask, confirmFirst, field, showOnce } from "../kit/forms.js";
import { address, byId, canWrite, cardLink, given, isOwner, write } from "../kit/state.js";
import { actions, addButton, badge, box, button, iconButton, note, table, tableRow, when } from "../kit/widgets.js";

const KINDS = {
  new_error: "A new error",
  regression: "A regression",
  rate: "Errors pass the threshold",
  p95: "p95 passes the threshold, in ms",
};
const ACTIONS = { inbox: "Show it here and in triage", card: "Make a card", webhook: "Call the webhook" };

function newAlert() {
  const fields = [
    field("Name", "name", { required: true }),
    field("When", "kind", { choices: Object.entries(KINDS) }),
    field("Threshold", "threshold", { type: "number", min: 0 }),
    field("Then", "action", { choices: Object.entries(ACTIONS) }),
  ];
  return ask("New alert", fields, "Create", (chosen) => write("monitor_create_alert", given(chosen)));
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

function row({ alert, name, kind, action, threshold, enabled, lastFiredAt }) {
  const onchange = ({ target }) => write("monitor_update_alert", { alert: byId(alert), enabled: target.checked });
  const remove = () =>
    confirmFirst(`Delete ${name}?`, "What it has fired goes with it.", "Delete", () =>
      write("monitor_delete_alert", { alert: byId(alert) }),
    );
  return tableRow(
    `alert ${alert}`,
    h("label.check", h("input", { type: "checkbox", checked: enabled, disabled: !canWrite(), onchange }), name),
    `${KINDS[kind]}${threshold == null ? "" : ` (${threshold})`} → ${ACTIONS[action]}`,
    lastFiredAt ? when(lastFiredAt) : "Never fired",
    canWrite() && actions(iconButton("close", `Delete ${name}`, remove)),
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
