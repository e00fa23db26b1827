// What is proven about a card: its completions, their checks, and the last run of the gate.

import { h, icon } from "../kit/dom.js";
import { capital, count } from "../kit/format.js";
import { inline, markdown } from "../kit/markdown.js";
import { METHODS, canWrite, write } from "../kit/state.js";
import { gradeBadge, proofBadge, proofOf } from "../board/tile.js";
import { ask, field } from "../kit/forms.js";
import { badge, button, facts, when } from "../kit/widgets.js";
import { failingTests, findings, logOf } from "./findings.js";

const OUTCOMES = {
  passed: ["good", "Passed"],
  failed: ["bad", "Failed"],
  changed: ["warn", "The checks changed files"],
};

const part = (title, content) => content && [h("h4", title), content];
export const bullets = (items) =>
  items?.length > 0 &&
  h(
    "ul.bullets",
    items.map((item) => h("li", inline(item))),
  );
const folded = (title, content) => h("details", h("summary", title), content);
const files = (names, total = names?.length) =>
  names?.length > 0 &&
  h(
    "details",
    { open: total <= 8 },
    h("summary", count(total, "changed file")),
    h("pre", { tabindex: 0 }, names.join("\n"), total > names.length && "\n…"),
  );

const commands = (steps) =>
  steps?.length > 0 &&
  h(
    "ul.commands",
    steps.map(({ command, exitCode, seconds, known, flaky }) =>
      h(
        "li.row",
        h(
          ".grow",
          h("code", command),
          known?.length > 0 && h("p.is-warn", `Known to fail: ${known.join(", ")}`),
          flaky?.length > 0 && h("p.is-warn", `Failed once, then passed: ${flaky.join(", ")}`),
        ),
        h("span.muted", `${seconds} s`),
        badge(exitCode ? "bad" : "good", `exit ${exitCode}`),
      ),
    ),
  );

const amendment = ({ text, method, evidence, by, at }) =>
  h(
    ".amendment",
    h(".row", h("b", "Amended"), badge("plain", method), h("span.muted", by), when(at)),
    markdown(text),
    evidence && markdown(evidence),
  );

function amend(key) {
  const fields = [
    field("Correction", "text", { rows: 4, required: true }),
    field("How it is known", "method", { choices: METHODS }),
    field("Evidence", "evidence", { rows: 2 }),
  ];
  return ask(`Amend the report of ${key}`, fields, "Append", (values) =>
    write("amend_execution_report", { card: key, ...values }),
  );
}

const CAUTIONS = {
  unverifiedClaims: "Believed, but not checked",
  securityNotes: "Security notes",
  residualRisks: "Residual risks",
  knownLimitations: "Known limitations",
};

/** What the agent itself says against its work. */
export const cautions = (record) =>
  Object.entries(CAUTIONS).map(
    ([name, title]) =>
      record[name]?.length > 0 && h(".caution.is-warn", h("h4.row", icon("warning"), title), bullets(record[name])),
  );

export function completion(record, key) {
  const [tone, meaning] = proofOf(record.verified);
  // The gate repeats its findings among the claims.
  const found = [...(record.held ?? []), ...(record.notes ?? [])];
  const claims = record.unverifiedClaims?.filter((claim) => !found.some(({ text }) => claim.includes(text)));
  return h(
    `.proof.is-${tone}`,
    h(
      ".row.wrap",
      proofBadge(record.verified),
      gradeBadge(record.proof),
      h("span.muted.grow", record.by, " · ", when(record.at)),
      key && canWrite() && button("Amend", () => amend(key), "quiet"),
    ),
    h("p.muted", meaning),
    record.proofNote && h("p", inline(record.proofNote)),
    findings(
      record.acceptedBy ? `Held, and accepted by ${record.acceptedBy}` : "Held for a person",
      record.held,
      "warn",
    ),
    findings("Noted", record.notes, "info"),
    part("Reason", record.reason && markdown(record.reason)),
    part("Report", record.report && markdown(record.report)),
    part("After it came back from landing", record.mending && markdown(record.mending)),
    part("Evidence", record.verification?.evidence && markdown(record.verification.evidence)),
    part("Checks", commands(record.checks)),
    part("Tests", record.tests && h("p", record.tests)),
    part(
      "Skipped, since none of their paths changed",
      record.skippedChecks?.length > 0 && bullets(record.skippedChecks),
    ),
    cautions({ ...record, unverifiedClaims: claims }),
    files(record.changedFiles, record.changedFileCount),
    facts({
      Ground: record.ground && capital(record.ground),
      "Accepted by": record.acceptedBy,
      "Checks chosen by": record.checksChosenBy === "agent" && "An agent",
      Branch: record.branch && h("code", record.branch),
      Commit: record.commit && h("code", record.commit.slice(0, 12)),
      "Merged as": record.mergeCommit && h("code", record.mergeCommit.slice(0, 12)),
      "Merge forced": record.forced,
      "No code changed": record.noCodeChange,
      "Work before the claim": record.workPrecededClaim,
    }),
    record.amendments?.map(amendment),
  );
}

export const outcomeBadge = (outcome) => badge(...OUTCOMES[outcome]);

export function run({ outcome, at, steps, tests, changed, log }) {
  return h(
    `.proof.is-${OUTCOMES[outcome][0]}`,
    h(".row", outcomeBadge(outcome), h("span.muted", "Last run of the checks", at && [" · ", when(at)])),
    commands(steps),
    tests && h("p", tests),
    files(changed),
    failingTests(steps?.flatMap(({ failing }) => failing ?? [])),
    logOf(log, outcome !== "passed"),
  );
}

export function evidence(card) {
  const { completion: latest, validation, earlierAttempts } = card;
  const parts = [
    card.review && completion(card.review),
    latest && completion(latest, card.key),
    validation && (latest ? folded("Log of the last run", run(validation)) : run(validation)),
    ...(earlierAttempts ?? []).map((record) => folded(`Attempt ${record.attempt}, since reopened`, completion(record))),
  ];
  return parts.some(Boolean) && parts;
}
