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

export function eventLine(event) {
  const { kind, card, by, at, text, changes, changed, column, verified, outcome } = event;
  const detail = verified ?? outcome ?? (kind === "moved" ? column : changed?.map(words).join(", ").toLowerCase());
  return h(
    "li.event",
    h(
      "p",
      h("b", by),
      ` ${kind.replaceAll("_", " ")} `,
      card && cardLink(card),
      detail && `${kind === "moved" ? " to" : " ·"} ${detail}`,
      " ",
      when(at),
    ),
    text && h("p.muted.clamped", { dir: "auto" }, text),
    changes && Object.entries(changes).map(change),
  );
}

export const comment = ({ by, at, text, handOver }) =>
  h(
    "li.comment",
    avatar(by ?? "?"),
    h(".grow", h("p", h("b", by), handOver && " handed it over", " ", when(at)), markdown(text)),
  );
