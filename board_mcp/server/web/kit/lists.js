// Long lists: each says how much of it is shown, leads to its end, and can be searched.

import { h, icon } from "./dom.js";
import { number } from "./format.js";
import { call, refresh, state } from "./state.js";
import { button } from "./widgets.js";

const LARGEST_PAGE = 1000;
const TYPING_PAUSE = 150;

/** For each operation: the arguments that it was last called with, and how many rows the person has asked for. */
const unfolded = new Map();

/** The answer of an operation that gives `field` in pages, with those as `rows`, and `more` to go under them. */
export async function fetchList(name, args, field, atFirst) {
  const question = JSON.stringify([state.board.id, args]);
  if (unfolded.get(name)?.question !== question) unfolded.set(name, { question, wanted: atFirst });
  const list = unfolded.get(name);
  const rows = [];
  let page;
  do {
    const limit = Math.min(list.wanted - rows.length, LARGEST_PAGE);
    page = await call(name, { ...args, limit, cursor: page?.nextCursor });
    rows.push(...page[field]);
  } while (page.nextCursor && rows.length < list.wanted);
  function showMore() {
    list.wanted *= 2;
    return refresh();
  }
  const more = () =>
    rows.length < page.total &&
    h(".row.more", h("span.muted", `${number(rows.length)} of ${number(page.total)}`), button("Show more", showMore));
  return { ...page, rows, more };
}

let typing = null;

/** Calls `search` as the person types. Otherwise it shows `text`, which the address holds. */
export function searchBox(label, text = "", search) {
  const shown = document.querySelector(".search input");
  if (shown && shown !== document.activeElement && !typing) shown.value = text;
  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = null;
      if (target.isConnected) search(target.value);
    }, TYPING_PAUSE);
  }
  const attributes = { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" };
  return h(
    "label.search",
    icon("search"),
    h("input", { ...attributes, value: text, maxlength: 200, oninput }),
    h("kbd", "/"),
  );
}
