// The Markdown that agents write, as elements. HTML stays text, images become links, and links lead only to
// the web or to mail. Spans and nesting are bounded, so that no text can hold up the page.

import { h } from "./dom.js";
import { cardLink, state } from "./state.js";

const DEEPEST = 8;
const ITEM = /^( {0,40})([-*+]|\d{1,9}[.)]) +(.*)/;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])( ?\1){2,} *$/;
const INDENTED = /^ {4}/;
const QUOTE = /^ {0,3}> ?/;
const UNDER_HEADER = /^(?=.*\|)(?=.*-)[ |:-]+$/;

/** Any other address, such as a path in the repository, is shown beside its text. */
export function outsideLink(address, text) {
  if (/^(https?:\/\/|mailto:)/i.test(address))
    return h("a", { href: address, target: "_blank", rel: "noopener noreferrer", title: address }, text);
  return [text].flat().join("") === address ? address : [text, " (", h("code", address), ")"];
}

const SPANS = Object.entries({
  escaped: [/\\([!-/:-@[-`{-~])/, (sign) => sign],
  code: [/(?<ticks>`{1,3})([^`].{0,1000}?)\k<ticks>/, (_, text) => h("code", text)],
  link: [
    /!?\[([^\]\n]{0,300})\]\(((?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    (text, address, inner) => outsideLink(address, inner(text) ?? address),
  ],
  address: [/(https?:\/\/[^\s<>]{0,2000}[^\s<>.,:;!?)"'*_])/, (address) => outsideLink(address, address)],
  // Marks within a word or a path, as in src/**/*.py or __init__.py, are text.
  strong: [/(?<![\w/*])(?<stars>\*\*|__)(?!\/)(\S.{0,1000}?)(?<![\s/])\k<stars>(?![*_]|\.\w|\/[\w*]+[./])/, (_, text, inner) => h("strong", inner(text))],
  starred: [/(?<![\w/*.-])\*(?![/_]|\.\w)([^\s*][^*\n]{0,1000})(?<![\s/])\*(?![\w/*]|\.\w)/, (text, inner) => h("em", inner(text))],
  underlined: [/\b_([^\s_][^_\n]{0,1000})_\b/, (text, inner) => h("em", inner(text))],
  struck: [/~~(\S.{0,1000}?)~~/, (text, inner) => h("del", inner(text))],
  key: [/\b([A-Z][A-Z0-9]{0,9})-(\d{1,9})\b/, (prefix, number) => keyOrText(prefix, `${prefix}-${number}`)],
  newline: [/\n/, () => h("br")],
}).map(([name, [pattern, build]]) => ({ name, pattern, build }));
const ANY_SPAN = new RegExp(SPANS.map(({ name, pattern }) => `(?<${name}>${pattern.source})`).join("|"), "g");

const keyOrText = (prefix, key) => (prefix === state.board?.prefix ? cardLink(key) : key);

export function inline(text, depth = 0) {
  if (depth > DEEPEST) return text;
  const inner = (part) => (part ? inline(part, depth + 1) : null);
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(ANY_SPAN)) {
    const { build } = SPANS.find(({ name }) => match.groups[name]);
    const [, , ...captured] = match.filter((group) => group !== undefined);
    parts.push(text.slice(end, match.index), build(...captured, inner));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

/** Remove and return the leading lines that pass. */
function take(lines, passes) {
  const end = lines.findIndex((line, at) => !passes(line, at));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function fenced(lines) {
  const [, fence] = FENCE.exec(lines.shift());
  const code = take(lines, (line) => !line.trimStart().startsWith(fence));
  lines.shift();
  return h("pre", { tabindex: 0 }, code.join("\n"));
}

function indented(lines) {
  const code = take(lines, (line) => INDENTED.test(line) || !line.trim()).map((line) => line.slice(4));
  return h("pre", { tabindex: 0 }, code.join("\n").trimEnd());
}

function heading(lines) {
  const [, level, text] = HEADING.exec(lines.shift());
  return h(`h${Math.min(level.length + 3, 6)}`, inline(text));
}

function list(lines, depth) {
  const [, { length: indent }, first] = ITEM.exec(lines[0]);
  const isNumbered = (marker) => /\d/.test(marker);
  const items = [];
  for (let item; (item = ITEM.exec(lines[0] ?? "")) && isNumbered(item[2]) === isNumbered(first);) {
    lines.shift();
    const margin = new RegExp(`^ {0,${item[0].length - item[3].length}}`);
    const rest = take(lines, (line) => !line.trim() || line.search(/\S/) > indent);
    const [box, mark] = /^\[([ xX])\] /.exec(item[3]) ?? [""];
    const content = [item[3].slice(box.length), ...rest.map((line) => line.replace(margin, ""))];
    const tick = box && h("input", { type: "checkbox", disabled: true, checked: mark !== " ", "aria-label": "Done" });
    items.push(h("li", tick, blocks(content, depth + 1)));
  }
  return isNumbered(first) ? h("ol", { start: parseInt(first) }, items) : h("ul", items);
}

function table(lines) {
  const cells = (line, tag) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/)
      .map((cell) => h(tag, inline(cell.trim())));
  const [header, , ...rows] = take(lines, (line) => line.includes("|"));
  return h(
    "table",
    h("tr", cells(header, "th")),
    rows.map((row) => h("tr", cells(row, "td"))),
  );
}

function quote(lines, depth) {
  const quoted = take(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
  return h("blockquote", blocks(quoted, depth + 1));
}

const BLOCKS = [
  [(line) => FENCE.test(line), fenced],
  [(line) => HEADING.test(line), heading],
  [(line) => RULE.test(line), (lines) => lines.shift() && h("hr")],
  [(line) => ITEM.test(line), list],
  [(line) => QUOTE.test(line), quote],
  [(line, next) => line.includes("|") && UNDER_HEADER.test(next ?? ""), table],
];

function blocks(lines, depth) {
  if (depth > DEEPEST) return h("p", lines.join("\n"));
  const blockAt = (at) => BLOCKS.find(([begins]) => begins(lines[at], lines[at + 1]))?.[1];
  const paragraph = () => h("p", inline(take(lines, (line, at) => line.trim() && !blockAt(at)).join("\n")));
  const built = [];
  while (lines.length) {
    if (!lines[0].trim()) take(lines, (line) => !line.trim());
    // Indented code cannot break into a paragraph, and within a list an indented item is no code.
    else if (INDENTED.test(lines[0]) && !(depth && ITEM.test(lines[0]))) built.push(indented(lines));
    else built.push((blockAt(0) ?? paragraph)(lines, depth));
  }
  return built;
}

export const markdown = (text = "") =>
  h(".markdown", { dir: "auto" }, blocks(text.replaceAll("\t", "    ").split(/\r\n?|\n/), 0));
