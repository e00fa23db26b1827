// Comments on lines, while they are drafts. Each belongs to the version of the card's work that it was made on.

import { h } from "../kit/dom.js";
import { draftControl, drafts } from "../kit/drafts.js";
import { redraw } from "../kit/state.js";
import { iconButton } from "../kit/widgets.js";

const prefixOf = (key) => `${key} line `;
const versionPrefix = ({ key, seen }) => `${prefixOf(key)}${seen} `;
const typedUnder = (prefix) => drafts.under(prefix).filter(([, { text }]) => text.trim());

export const commentName = (review, file, { side, line }) => `${versionPrefix(review)}${side} ${line} ${file}`;

/** These two give the names of the drafts, and the drafts. */
export const lineComments = (review) => typedUnder(versionPrefix(review));
export const outdatedComments = (review) =>
  typedUnder(prefixOf(review.key)).filter(([name]) => !name.startsWith(versionPrefix(review)));

export function beginComment(name, file, { side, line, text: code }) {
  if (!drafts.get(name)) drafts.change(name, { text: "", file, line, side, about: `${file}:${line}  ${code.slice(0, 200)}` });
  redraw();
  const box = document.querySelector(`[data-key="${CSS.escape(name)}"]`);
  box.querySelector("textarea").focus();
  box.scrollIntoView({ block: "nearest" });
}

export function commentBox(name, label) {
  const discard = () => (drafts.drop(name), redraw());
  const control = draftControl(name, { rows: 2, "aria-label": label, placeholder: "What should change here?" });
  return h(".line-comment.row", { "data-key": name }, control, iconButton("close", "Discard this comment", discard));
}
