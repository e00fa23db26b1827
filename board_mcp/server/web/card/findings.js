// What the gate holds or notes, a card's questions, why it came back, and what its agent has used.

import { h, icon } from "../kit/dom.js";
import { drafts } from "../kit/drafts.js";
import { count, duration, number } from "../kit/format.js";
import { messageForm } from "../kit/forms.js";
import { inline, markdown, outsideLink } from "../kit/markdown.js";
import { canWrite, write } from "../kit/state.js";
import { button, when } from "../kit/widgets.js";

const placeOf = ({ file, line }) => file && h("code", line ? `${file}:${line}` : file);

function finding(one) {
  const { text, before, after } = one;
  return h(
    "li",
    h("p", inline(text), " ", placeOf(one)),
    before && h("pre.removed", before),
    after && h("pre.added", after),
  );
}

export const findings = (title, found, tone, total = found?.length) =>
  found?.length > 0 &&
  h(
    `.caution.is-${tone}`,
    h("h4.row", icon("warning"), title),
    h("ul.findings", found.map(finding)),
    total > found.length && h("p", h("b", `And ${total - found.length} more, ${total} in all.`)),
  );

/** The checks that failed on GitHub. */
export const failedChecks = (failures) =>
  failures?.map(({ name, step, url, log }) => [
    h("p", "Failed: ", url ? outsideLink(url, name) : name, step && `, in the step ${step}`),
    logOf(log),
  ]);

export const logOf = (log, open = false) =>
  log && h("details", { open }, h("summary", "Log"), h("pre", { tabindex: 0 }, log));

export const failingTests = (names) => names?.length > 0 && h("p", "Failing: ", h("code", names.join(", ")));

/** The options, and a box for any other answer. */
export function answerForm(card, { number: asked, options = [] }) {
  const name = `${card} answer ${asked}`;
  const send = (text) => write("answer_question", { card, number: asked, text });
  const choose = async (option) => {
    // What is typed beside a chosen option goes with it.
    const typed = drafts.get(name)?.text ?? "";
    await send([option, typed].filter(Boolean).join("\n\n"));
    drafts.settle(name, typed);
  };
  const attributes = { placeholder: options.length ? "Or another answer" : "Your answer", "aria-label": "Answer" };
  return (
    canWrite() && [
      options.length > 0 &&
        h(
          ".row.wrap",
          options.map((option) => button(option, () => choose(option), "option")),
        ),
      messageForm(name, attributes, send, h("button.primary", "Answer")),
    ]
  );
}

/** `runOf` shows the failing run that goes with a question. */
export function questions({ key, questions: all = [] }, runOf) {
  const line = (one) =>
    h(
      "li.stack",
      { "data-key": one.number },
      h(
        ".comment",
        icon("question"),
        h(".grow", one.by && h("p", h("b", one.by), " ", when(one.at)), markdown(one.question)),
      ),
      one.failingRun && runOf(one.failingRun),
      one.answer
        ? h(
            ".answer",
            h("b", one.answeredBy),
            one.relayed && h("span.muted", " relayed this answer"),
            markdown(one.answer),
          )
        : answerForm(key, one),
    );
  return all.length > 0 && h("ul.stack", all.map(line));
}

export const sentBack = (reasons) =>
  reasons?.map(({ text, by, at, comments, files, failing, failures, log }) =>
    h(
      ".caution.is-warn.stack",
      h("h4.row.wrap", icon("warning"), `Sent back by ${by}`, when(at)),
      markdown(text),
      comments?.length > 0 && h("ul.findings", comments.map(finding)),
      files?.length > 0 && h("p", "Files: ", h("code", files.join(", "))),
      failingTests(failing),
      failedChecks(failures),
      logOf(log),
    ),
  );

/** A cost that the agent's client did not report is unknown, never zero. */
export const costText = ({ costUsd, costUnknown }) =>
  costUsd == null ? "cost unknown" : `${costUnknown ? "at least " : ""}$${costUsd.toFixed(2)}`;

export function usageText(usage) {
  const { attempts, seconds, inputTokens, outputTokens, doneBy, reviews = [] } = usage;
  const tokens =
    inputTokens == null ? "tokens unknown" : `${number(inputTokens)} tokens in, ${number(outputTokens ?? 0)} out`;
  const parts = [count(attempts, "attempt"), duration(seconds * 1000), tokens, costText(usage)];
  if (doneBy) parts.push(`done by ${doneBy}`);
  for (const review of reviews) parts.push(`review by ${review.client}: ${review.verdict}, ${costText(review)}`);
  return parts.join(" · ");
}
