// One chart for lines, areas and bars. The drawing stretches; its labels are HTML, so they never do.

import { h, patch } from "../kit/dom.js";
import { number } from "../kit/format.js";
import { table } from "../kit/widgets.js";

const STEPS = 4;
const FEW = 6;
const WIDEST_BAR = 7;
const DOTTED = 31;

function ceilingFor(highest, least) {
  const step = Math.max(highest / STEPS, least);
  const power = 10 ** Math.floor(Math.log10(step));
  return (
    STEPS *
    power *
    [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find(
      (factor) => factor * power >= step && (power !== least || factor % 1 === 0),
    )
  );
}

/**
 * `series` are { name, values, tone, shape }, with a value for each label or a gap where there is none.
 * The shapes are line, guide, area and bar. Areas stack; bars stand side by side.
 */
export function chart(title, labels, series, format = number, { leastStep = 1, whyEmpty } = {}) {
  if (!series.some(({ values }) => values.some((value) => value != null))) return shares(title, [], whyEmpty);
  let floor = labels.map(() => 0);
  const drawn = series.map((one) => {
    if (one.shape !== "area") return { ...one, tops: one.values };
    const bottoms = floor;
    floor = floor.map((below, at) => below + (one.values[at] ?? 0));
    return { ...one, bottoms, tops: floor };
  });
  const ceiling = ceilingFor(Math.max(...drawn.flatMap(({ tops }) => tops.map((top) => top ?? 0))), leastStep);
  const bars = drawn.filter(({ shape }) => shape === "bar");
  const slot = 100 / (bars.length ? labels.length : Math.max(labels.length - 1, 1));
  const x = (at) => (at + (bars.length ? 0.5 : 0)) * slot;
  const y = (value) => 100 - (100 * value) / ceiling;
  const points = (values) => values.flatMap((value, at) => (value == null ? [] : `${x(at)} ${y(value)}`));

  function outline(one) {
    if (one.shape === "area") return `M${[...points(one.tops), ...points(one.bottoms).reverse()].join("L")}z`;
    if (one.shape !== "bar") return `M${points(one.tops).join("L")}h0`;
    const width = Math.min((slot * 0.76) / bars.length, WIDEST_BAR);
    const left = width * (bars.indexOf(one) - bars.length / 2);
    return one.tops.map((top, at) => `M${x(at) + left} 100V${y(top ?? 0)}h${width}V100z`).join("");
  }

  const shown = (value) => (value == null ? "–" : format(value));
  const swatch = ({ name, tone }, value) => h(`span.swatch.is-${tone}`, name, value && h("b", value));

  function point({ currentTarget: plot, clientX }) {
    const box = plot.getBoundingClientRect();
    const place = (((clientX - box.left) / box.width) * 100 - x(0)) / slot;
    const at = Math.max(0, Math.min(labels.length - 1, Math.round(place)));
    const tip = h(
      ".tip",
      { class: x(at) > 50 && "left" },
      h("b", labels[at]),
      series.map((one) => swatch(one, shown(one.values[at]))),
    );
    patch(plot.lastChild, h(".cursor", { style: { left: `${x(at)}%` } }, tip));
  }

  const isFlat = series.every(({ values }) => !values.some(Boolean));
  const namesEach = bars.length > 0 && labels.length <= FEW;
  const marks = namesEach
    ? [...labels.keys()]
    : [...new Set([0, 1, 2].map((half) => Math.round(((labels.length - 1) * half) / 2)))];
  return h(
    "figure.chart.box",
    h(
      "figcaption",
      h("h2", title),
      isFlat && h("span.muted", "None in this period."),
      series.length > 1 &&
        h(
          ".legend",
          series.map((one) => swatch(one)),
        ),
    ),
    h(
      ".scale",
      { "aria-hidden": "true" },
      Array.from({ length: STEPS + 1 }, (_, at) => h("span", format(ceiling * (1 - at / STEPS)))),
    ),
    h(
      ".plot",
      { onpointermove: point },
      h(
        "svg",
        {
          viewBox: "0 0 100 100",
          preserveAspectRatio: "none",
          role: "img",
          "aria-label": `${title}; its figures follow`,
        },
        h("path.grid", { d: "M0 0h100M0 25h100M0 50h100M0 75h100M0 100h100" }),
        drawn
          .filter(({ tops }) => points(tops).length)
          .map((one) => [
            h(`path.${one.shape}.is-${one.tone}`, { d: outline(one) }),
            one.shape === "line" &&
              labels.length <= DOTTED &&
              h(`path.dots.is-${one.tone}`, { d: `M${points(one.tops).join("h0M")}h0` }),
          ]),
      ),
      h("div", { "aria-hidden": "true" }),
    ),
    h(
      ".axis",
      { "aria-hidden": "true", class: namesEach && "centred" },
      marks.map((at) => h("span", labels[at])),
    ),
    h(
      "details",
      h("summary", "Figures"),
      table(
        ["When", ...series.map(({ name }) => name)],
        labels.map((label, at) => [label, ...series.map(({ values }) => shown(values[at]))]),
      ),
    ),
  );
}

/** Horizontal bars: `rows` are [label, amount, tone]. */
export function shares(title, rows, whyEmpty = "Nothing was recorded in this period.") {
  const most = Math.max(...rows.map(([, amount]) => amount), 1);
  const bar = ([label, amount, tone = "accent"]) => [
    h("dt", label),
    h(`dd.is-${tone}`, h("i", { style: { width: `${(amount / most) * 85}%` } }), number(amount)),
  ];
  return h("section.box", h("h2", title), rows.length ? h("dl.shares", rows.map(bar)) : h("p.muted", whyEmpty));
}

export const figure = (label, value, note, tone) =>
  h(
    ".figure.box",
    h("span.muted", label),
    h("b", value ?? "–"),
    h("small", { class: tone ? `is-${tone}` : "muted" }, note),
  );
