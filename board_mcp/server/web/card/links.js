// A card's children, the cards that it is linked to, and its code.

import { landingBadge } from "../board/tile.js";
import { considerLanding, considerRevert } from "../inbox/machine.js";
import { h } from "../kit/dom.js";
import { capital, words } from "../kit/format.js";
import { ask, field } from "../kit/forms.js";
import { outsideLink } from "../kit/markdown.js";
import { canWrite, cardLink, isTeam, pageAddress, write } from "../kit/state.js";
import { badge, button, iconButton } from "../kit/widgets.js";
import { mayEdit } from "./editing.js";
import { failedChecks } from "./findings.js";

const KINDS = {
  blocks: "Blocks",
  relates: "Relates to",
  duplicates: "Duplicates",
  "discovered-from": "Discovered from",
};
// get_relations' lists: the kind of link, and whether this card is its far end.
const RELATED = {
  blocks: ["blocks"],
  relates: ["relates"],
  duplicates: ["duplicates"],
  duplicatedBy: ["duplicates", true],
  discoveredFrom: ["discovered-from"],
  discovered: ["discovered-from", true],
};

const group = (title, lines) => lines?.length > 0 && [h("h4", title), h("ul", lines)];
const mention = ({ key, title, column }, action) =>
  h("li.row", { "data-key": key }, h("span.grow", cardLink(key, title)), h("span.muted", column), action);

function addLink({ key }) {
  const fields = [
    field("This card", "type", { choices: Object.entries(KINDS) }),
    field("The other card's key", "to", { required: true }),
  ];
  return ask(`Link ${key} to a card`, fields, "Link", (values) => write("link_cards", { card: key, ...values }));
}

const addChild = ({ key }) =>
  ask(`Add a child to ${key}`, field("Title", "title", { required: true, maxlength: 500 }), "Add", ({ title }) =>
    write("create_card", { title, parent: key }),
  );

export function links(card, relations) {
  function related([name, [type, isFarEnd]]) {
    const unlink = ({ key }) =>
      write("unlink_cards", isFarEnd ? { card: key, type, to: card.key } : { card: card.key, type, to: key });
    const line = (other) =>
      mention(other, mayEdit(card) && iconButton("close", `Unlink ${other.key}`, () => unlink(other)));
    return group(words(name), relations[name]?.map(line));
  }
  const errorLink = (error) => h("li", h("a", { href: pageAddress("monitor", { error }) }, `${error} in the monitor`));
  return [
    group(
      `Children (${card.childCount})`,
      card.children?.map((child) => mention(child)),
    ),
    card.childCount > card.children?.length &&
      h("a", { href: pageAddress("", { parent: card.key }) }, "All of them, on the board"),
    group(
      "Depends on",
      relations.blockedBy?.map((other) => mention(other)),
    ),
    Object.entries(RELATED).map(related),
    group("Production error", card.errors.map(errorLink)),
    mayEdit(card) &&
      h(
        ".row",
        button("Link a card", () => addLink(card)),
        button("Add a child", () => addChild(card)),
      ),
  ];
}

function landingLine(key, landing) {
  const { target, commit, problem } = landing;
  const mayLand = canWrite() && !isTeam() && (landing.cause || ["uncommitted", "unlanded"].includes(landing.state));
  return h(
    "li.row.wrap",
    landingBadge(landing),
    target && h("code", target),
    commit && h("code", commit.slice(0, 8)),
    problem && h("span.is-warn", problem),
    mayLand && button("Land", () => considerLanding([key])),
    canWrite() && !isTeam() && landing.state === "landed" && commit && button("Revert", () => considerRevert(key)),
  );
}

const PULL_TONES = { merged: "good", ready: "good", red: "bad", conflicting: "bad", "changes requested": "warn" };

export const pullBadge = (status) => badge(PULL_TONES[status] ?? "plain", capital(status));

export function code({ key, branch, commits, pullRequests, landing }) {
  const request = ({ url, repository, number, state, status, summary, failing, problem }) =>
    h(
      "li",
      outsideLink(url, `${repository}#${number}`),
      " ",
      pullBadge(status ?? state),
      summary && h("p.muted", summary),
      failedChecks(failing),
      problem && h("p.is-warn", problem),
    );
  const commit = ({ sha, subject }) => h("li", h("code", sha.slice(0, 8)), " ", h("bdi", subject));
  const lines = [
    landing && landingLine(key, landing),
    branch && h("li", "Branch ", h("code", branch)),
    ...pullRequests.map(request),
    ...commits.map(commit),
  ];
  return lines.some(Boolean) && h("ul", lines);
}
