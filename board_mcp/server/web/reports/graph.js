// Open cards in waves: each can start once those that lead to it are done.

import { h, icon } from "../kit/dom.js";
import { holderDot } from "../board/tile.js";
import { pill, scopes } from "../board/filters.js";
import { count, holderName } from "../kit/format.js";
import { pageHeader } from "../frame/shell.js";
import { address, call, given, go, params, state } from "../kit/state.js";
import { cutName, empty } from "../kit/widgets.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, TOP] = [216, 72, 288, 88, 36];

/** The sets of cards that edges join, each in the order of the waves. */
function joined(cards) {
  const leaders = new Map(cards.map(({ key }) => [key, key]));
  const leaderOf = (key) => (leaders.get(key) === key ? key : leaderOf(leaders.get(key)));
  for (const { key, after } of cards) {
    for (const other of after.filter((one) => leaders.has(one))) leaders.set(leaderOf(other), leaderOf(key));
  }
  return [...Map.groupBy(cards, ({ key }) => leaderOf(key)).values()];
}

/** Each set gets rows of its own, where a card goes level with those it follows if it can. Lone cards fill the gaps. */
function layOut(waves, critical) {
  const places = new Map();
  const free = waves.map(() => 0);
  const all = waves.flatMap(({ cards }, wave) => cards.map((card) => ({ after: [], ...card, wave })));
  const weight = (set) => set.length + (set[1] && set.some(({ key }) => critical.includes(key)) ? all.length : 0);
  const taken = new Set();
  const put = (card, row) => {
    taken.add(`${card.wave} ${row}`);
    places.set(card.key, { card, row, x: card.wave * ACROSS, y: TOP + row * DOWN });
  };
  for (const set of joined(all).sort((one, other) => weight(other) - weight(one))) {
    if (set.length === 1) {
      let row = 0;
      while (taken.has(`${set[0].wave} ${row}`)) row += 1;
      put(set[0], row);
      continue;
    }
    const top = Math.max(...free.slice(set[0].wave, set.at(-1).wave + 1));
    const wanted = ({ key, after }) => {
      const rows = after.flatMap((other) => places.get(other)?.row ?? []);
      return critical.includes(key) ? -1 : rows.length ? Math.min(...rows) : top;
    };
    for (const [wave, cards] of Map.groupBy(set, (card) => card.wave)) {
      for (const card of cards.sort((one, other) => wanted(one) - wanted(other))) {
        const row = Math.max(top, free[wave], wanted(card));
        free[wave] = row + 1;
        put(card, row);
      }
    }
  }
  return places;
}

const GAP = ACROSS - WIDTH;
const ARROWHEAD = "m-6-4l6 4-6 4";
const middleOf = ({ y }) => y + HEIGHT / 2;
const bend = ([x, y], [toX, toY]) => `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;

/** From a card to a point in the gap before another. One that skips waves runs between the rows, under no card. */
function route(from, to, end) {
  const start = [from.x + WIDTH, middleOf(from)];
  if (to.x - from.x <= ACROSS) return `M${start}${bend(start, end)}`;
  const between = to.y + (HEIGHT + DOWN) / 2;
  return `M${start}${bend(start, [start[0] + GAP, between])}H${to.x - GAP}${bend([to.x - GAP, between], end)}`;
}

/** Cards of one wave that wait for the same cards share a junction, so a phase after a phase is no thicket. */
function arrows(places, critical) {
  const sourcesOf = ({ card }) => card.after.filter((key) => places.has(key)).sort();
  const isCritical = (from, to) => critical.includes(from) && critical[critical.indexOf(from) + 1] === to.card.key;
  const path = (d, isMarked) => h("path", { d, class: isMarked && "critical" });
  const entryOf = (to) => [to.x - 2, middleOf(to)];
  const groups = Map.groupBy(places.values(), (to) => `${to.x} ${sourcesOf(to)}`);
  return [...groups.values()].map((targets) => {
    const sources = sourcesOf(targets[0]);
    if (sources.length < 2 || targets.length < 2) {
      const direct = (key, to) => path(route(places.get(key), to, entryOf(to)) + ARROWHEAD, isCritical(key, to));
      return targets.map((to) => sources.map((key) => direct(key, to)));
    }
    const junction = [targets[0].x - GAP / 2, middleOf(targets[0])];
    const inward = (key) => path(route(places.get(key), targets[0], junction), targets.some((to) => isCritical(key, to)));
    const outward = (to) =>
      path(`M${junction}${bend(junction, entryOf(to))}${ARROWHEAD}`, sources.some((key) => isCritical(key, to)));
    return [sources.map(inward), targets.map(outward)];
  });
}

const readyMark = () => h("span.mark.is-good", icon("check"), "Ready");
const blockedMark = () => h("span.mark.is-bad", icon("lock"), "Blocked");

const legend = () =>
  h(
    "p.legend.explained",
    h("span", "An arrow leads to the card that waits; none is drawn that others imply. A wave's cards can run side by side."),
    h("span.swatch.is-accent", "the longest chain"),
    h("span", readyMark(), " an agent can take it now"),
    h("span", blockedMark(), " marked by someone"),
    h("span.mark", h("span.dot"), "at work"),
    h("span.mark", h("span.dot.stalled"), "stalled, or waits for a person"),
  );

function drawing({ waves, criticalPath, ready }) {
  const critical = criticalPath?.cards?.length > 1 ? criticalPath.cards : [];
  const places = layOut(waves, critical);
  const nodes = [...places.values()];
  const edges = arrows(places, critical);
  const at = (x, y) => ({ left: `${x}px`, top: `${y}px` });
  const node = ({ card, x, y }) => {
    const undrawn = card.after.find((key) => !places.has(key));
    const holder = state.outline.holders.find(({ key }) => key === card.key);
    return h(
      "a.tile",
      {
        href: address({ card: card.key }),
        "data-key": card.key,
        class: critical.includes(card.key) && "critical",
        style: at(x, y),
        draggable: "false",
      },
      h(
        ".top",
        icon(state.outline.columns.find(({ name }) => name === card.column)?.role ?? "todo", card.column),
        h("span.key.grow", card.key),
        card.blocked && blockedMark(),
        !card.blocked && !holder && undrawn && h("span.mark", `after ${undrawn}`),
        holder && h("span.mark", holderDot(card.key), cutName(holderName(holder))),
        ready.includes(card.key) && readyMark(),
      ),
      h("p.title", { dir: "auto" }, card.title),
      card.after.length > 0 && h("span.unseen", `After ${card.after.join(", ")}`),
    );
  };
  const size = { width: `${waves.length * ACROSS}px`, height: `${Math.max(...nodes.map(({ y }) => y)) + DOWN}px` };
  const heading = (wave, index) =>
    h("h2", { style: at(index * ACROSS, 0) }, `Wave ${index + 1}`, h("span.muted", ` · ${count(wave.count, "card")}`));
  return h(
    ".canvas",
    h(".graph", { style: size }, h("svg", { "aria-hidden": "true" }, edges), waves.map(heading), nodes.map(node)),
  );
}

export async function load() {
  const { sprint, epic, label } = params();
  const plan = await call("plan_graph", given({ sprint, epic, label }));
  const shown = plan.waves.flatMap(({ cards }) => cards).length;
  const advice = h("p", "Open cards appear here, each after those it depends on.");
  return () => [
    pageHeader(
      "Dependencies",
      h("span.muted", `${count(plan.total, "open card")} in ${count(plan.waveCount, "wave")}`),
    ),
    h(
      ".filters",
      Object.entries(scopes()).map(([name, choices]) =>
        pill(name, choices, params()[name], (value) => go({ [name]: value })),
      ),
      h("span.muted.grow", shown < plan.total && `Showing ${shown}; a filter narrows it.`),
      plan.criticalPath?.cards?.length > 1 &&
        h("span.swatch.is-accent", `Critical path: ${count(plan.criticalPath.length, "card")}`),
    ),
    shown ? [legend(), drawing(plan)] : empty("graph", "Nothing is left to plan", advice),
  ];
}
