// Elements and tables. Strings only ever become text nodes, so no name can act as markup.

const PAGE_ROWS = 25;

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => (node.replaceChildren(), filled(node, {}, children));
const note = (text) => text && html("p", { class: "note" }, text);
const count = (number) => number.toLocaleString("en");

/** Attributes that let both the mouse and the keyboard trigger the action. */
const pressable = (action) => ({ tabindex: 0, onclick: action, onkeydown: (event) => event.key === "Enter" && action() });

/** `options` are pairs of a value and its text. */
const choice = (id, label, options, onchange) =>
  html("select", { id, "aria-label": label, onchange }, options.map(([value, text]) => html("option", { value }, text)));

/** A row is {cells, pair}. Columns that are empty throughout are left out. */
function plainTable(header, rows, onpair) {
  const kept = (cells) => cells.filter((_, column) => rows.some((row) => row.cells[column]));
  const status = (text) => ["present", "unknown", "undecided"].includes(text) && text;
  const line = ({ cells, pair }) =>
    html("tr", pair && onpair ? { class: "pair", ...pressable(() => onpair(...pair)) } : {},
      kept(cells).map((text) => html("td", { class: status(text) }, text)));
  const head = header.length > 0 && html("thead", {}, html("tr", {}, kept(header).map((text) => html("th", {}, text))));
  return html("div", { class: "scroll" }, html("table", {}, head, html("tbody", {}, rows.map(line))));
}

/** Shows `draw` of a long list one page at a time. */
function paged(items, draw, size = PAGE_ROWS) {
  const box = html("div");
  function show(first) {
    const last = Math.min(first + size, items.length);
    const turn = (text, to, disabled) => html("button", { disabled, onclick: () => show(to) }, text);
    const pager = html("div", { class: "controls" },
      turn("Previous", first - size, first === 0), turn("Next", last, last === items.length),
      html("span", { class: "note" }, `${count(first + 1)} to ${count(last)} of ${count(items.length)}`));
    refill(box, items.length ? draw(items.slice(first, last)) : note("No rows."), items.length > size && pager);
  }
  show(0);
  return box;
}

/** The rows in which every word of the query occurs, within the first `columns` if that is given. */
function matching(rows, query, columns) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter((row) => words.every((word) => row.cells.slice(0, columns).some((text) => text.toLowerCase().includes(word))));
}
