// Builds elements from data. Text only ever becomes text nodes, so nothing that users write is parsed as HTML.

const SVG_TAGS = new Set(["svg", "path"]);
const KEPT = ["open", "data-carried", "data-drop"]; // these follow the person's hand, not the data
const isShown = (value) => value !== undefined && value !== null && value !== false;
const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => isShown(child) && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));

/** A click that is still at work is not taken again. A handler that returned false would cancel its event. */
function handler(attribute, act) {
  if (attribute !== "onclick") return (event) => void act(event);
  return (event) => {
    const node = event.currentTarget;
    const work = node.busy || act(event);
    if (!(work instanceof Promise)) return;
    node.busy = true;
    work.finally(() => (node.busy = false));
  };
}

/** h("button.primary", { onclick }, "Save"). The attributes may be left out. */
export function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name || "div");
  const { class: more, style, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  if (more) classes.push(more);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const property in style) node.style.setProperty(property, style[property]);
  node.handlers = {};
  for (const [attribute, value] of Object.entries(attributes)) {
    if (!isShown(value)) continue;
    if (attribute.startsWith("on")) node[attribute] = node.handlers[attribute] = handler(attribute, value);
    else node.setAttribute(attribute, value === true ? "" : value);
  }
  node.append(...nodesOf(children));
  return node;
}

/**
 * Make `parent` show `children`, keeping the elements that it has, and so focus, scrolling and typed text.
 * Elements are matched by `data-key`, else in order. A handler must find its element through the event.
 * One marked `data-own` is left as it is.
 */
export function patch(parent, ...children) {
  const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0]}`;
  const spare = Map.groupBy(parent.childNodes, kindOf);
  const nodes = nodesOf(children).map((fresh) => updated(spare.get(kindOf(fresh))?.shift(), fresh));
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else insertKeepingFocus(parent, node, next);
  }
}

function insertKeepingFocus(parent, node, next) {
  const focused = document.activeElement;
  parent.insertBefore(node, next);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function updated(node, fresh) {
  if (!node) return fresh;
  if (node.dataset?.own !== undefined) return node;
  if (node instanceof Text) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (KEPT.includes(name) || value === node.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = value ?? "";
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const name in { ...node.handlers, ...fresh.handlers }) node[name] = fresh.handlers[name];
  node.handlers = fresh.handlers;
  const { value, checked } = fresh;
  patch(node, ...fresh.childNodes);
  // A control that acts at once shows what is stored, and one that holds a draft shows that.
  const isControlled = (node.onchange && node.type !== "file") || node.dataset.draft !== undefined;
  if (isControlled && node.value !== value) node.value = value;
  if (isControlled) node.checked = checked;
  return node;
}

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
const SHIELD = "M8 1.5l5.5 2v4c0 3.5-2.5 5.8-5.5 7-3-1.2-5.5-3.5-5.5-7v-4z";
const ICONS = {
  board: "M2 2.5h3v11H2zM6.5 2.5h3v7h-3zM11 2.5h3v9h-3z",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  bell: "M3 11.5h10l-1.2-2V6a3.8 3.8 0 0 0-7.6 0v3.5zM6.5 13.5h3",
  question: `${RING}M6.3 6.5a1.7 1.7 0 1 1 1.7 2v.5M8 11.2v0`,
  agent: "M3 5.5h10v8H3zM8 5.5v-3H6.5M6 8.5v1.5M10 8.5v1.5M1 8.5v2M15 8.5v2",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 14c0-5.5 10-5.5 10 0",
  graph: "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8M10.5 4H8v8h2.5",
  charts: "M2 2v12h12M5 10l3-4 2.5 2L14 4",
  decisions: "M8 14.5V8M8 3V1.5M3 3h9l2 2.5L12 8H3z",
  monitor: "M1.5 8h3l2-5 3 10 2-5h3",
  settings: "M2 4.5h7M12 4.5h2M2 11.5h2M7 11.5h7M9 3h3v3H9zM4 10h3v3H4z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  filter: "M2 4h12M4.5 8h7M6.5 12h3",
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  edit: "M3 13l.5-3L11 2.5 13.5 5 6 12.5z",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  menu: "M2 4h12M2 8h12M2 12h12",
  theme: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  leave: "M6 2.5H3v11h3M7 8h7M11 5l3 3-3 3",
  check: "M3 8.5l3.5 3.5L13 4.5",
  proven: `${SHIELD}M5.5 8l2 2 3-3.5`,
  unproven: `${SHIELD}M8 5v3.5M8 11v0`,
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v0",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  comment: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  file: "M4 1.5h5l3.5 3.5v9.5H4zM9 1.5V5h3.5",
  clock: `${RING}M8 5v3l2 1.5`,
  urgent: "M4 8l4-4 4 4M4 12.5l4-4 4 4",
  high: "M4 10l4-4 4 4",
  medium: "M4 6.5h8M4 9.5h8",
  low: "M4 6l4 4 4-4",
  task: "M2.5 2.5h11v11h-11zM5.5 8l2 2 3-4",
  bug: "M5 6h6v4.5a3 3 0 0 1-6 0zM6 6V4.5a2 2 0 0 1 4 0V6M2 9h3M11 9h3M3 4.5l2 2M13 4.5l-2 2M3 14l2-2M13 14l-2-2",
  feature: "M8 2l1.7 4.3L14 8l-4.3 1.7L8 14l-1.7-4.3L2 8l4.3-1.7z",
  chore: "M13.5 8A5.5 5.5 0 1 1 12 4.2M12.5 1.5v3h-3",
  research: "M6 2h4M6.5 2v4.5L3 13.5h10L9.5 6.5V2M5 10h6",
  epic: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  backlog: RING,
  todo: RING,
  doing: `${RING}M8 5a3 3 0 0 1 0 6zM9 6v4`,
  review: `${RING}M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3`,
  done: `${RING}M5.5 8l2 2 3-3.5`,
  deleted: `${RING}M5.5 8h5`,
  cancelled: `${RING}M6 6l4 4M10 6l-4 4`,
};

export const icon = (name, label) =>
  h(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", ...(label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" }) },
    h("path", { d: ICONS[name] }),
  );
