// What a board's inbox sends elsewhere.

import { h } from "../kit/dom.js";
import { confirmFirst } from "../kit/forms.js";
import { canWrite, isOwner, isTeam, redraw, write } from "../kit/state.js";
import { box } from "../kit/widgets.js";
import { webhookLine } from "../monitor/alerts.js";

function shareCode(isWanted) {
  const set = () => write("configure_inbox", { shareCode: isWanted });
  if (!isWanted) return confirmFirst("Stop keeping diffs?", "Those that the server has are erased.", "Stop", set);
  const advice =
    "The changed lines of each card that comes up for review are sent to this server, where every member can read them.";
  return confirmFirst("Keep diffs on this server?", advice, "Keep them", set);
}

export function inbox(settings, webhook) {
  const option = (label, checked, act) => {
    const onchange = ({ target }) => act(target.checked).finally(redraw);
    return h(
      "label.check",
      h("input", { type: "checkbox", checked, disabled: !canWrite() || !isOwner(), onchange }),
      label,
    );
  };
  return box(
    "Inbox",
    null,
    isTeam() && option("Keep the diffs of cards in review on this server", settings.shareCode, shareCode),
    option("Send new items to the board's webhook", settings.webhook, (on) =>
      write("configure_inbox", { webhook: on }),
    ),
    webhookLine(webhook ?? {}),
  );
}
