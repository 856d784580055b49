// Draws links, each [source, target, type, status, label, share, gain], between boxes that are already placed.

const MARK = 11, MARGIN = 30;

const pairKey = (a, b) => (a < b ? `${a}-${b}` : `${b}-${a}`);
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: "14px system-ui, sans-serif" });
const nodeWidth = (name) => ruler.measureText(name).width + 20;
const inside = (point, box, margin) =>
  Math.abs(point.x - box.x) < box.width / 2 + margin && Math.abs(point.y - box.y) < NODE_HEIGHT / 2 + margin;

/** Points along an arc from the rim of one box to the rim of the other. */
function arc(from, to, bend) {
  const dx = to.x - from.x, dy = to.y - from.y, length = Math.hypot(dx, dy) || 1, points = [];
  for (let along = 0; along <= length; along += 2) {
    const t = along / length, side = (4 * t * (1 - t) * bend) / length;
    const point = { x: from.x + t * dx - side * dy, y: from.y + t * dy + side * dx };
    if (!inside(point, from, 1) && !inside(point, to, 1)) points.push(point);
  }
  return points.length > 1 ? points : [from, to];
}

/** The flattest arc that crosses the fewest other boxes and keeps clear of the pair's other edges. */
function route(from, to, boxes, taken) {
  const reach = Math.hypot(to.x - from.x, to.y - from.y) + 60;
  const near = boxes.filter((box) => box !== from && box !== to && Math.hypot(box.x - from.x, box.y - from.y) < reach);
  let best;
  for (const bend of [0, 20, -20, 40, -40, 60, -60].filter((bend) => !taken.includes(bend))) {
    const points = arc(from, to, bend), crossed = near.filter((box) => points.some((p) => inside(p, box, 6))).length;
    if (!best || crossed < best.crossed) best = { bend, points, crossed };
    if (!crossed) break;
  }
  taken.push(best.bend);
  return best.points;
}

/** The mark at the end of the points. */
function endMark(mark, points) {
  const tip = points.at(-1), before = points[Math.max(0, points.length - 6)];
  const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  const transform = `translate(${tip.x} ${tip.y}) rotate(${angle})`;
  if (mark === "o") return svg("circle", { transform, cx: -4.5, r: 4.5 });
  return mark !== "-" && svg("polygon", { transform, points: `1,0 ${-MARK},4.5 ${-MARK},-4.5` });
}

function edgeShape([, , type, status, label, share], points, attributes = {}, title = "") {
  const trim = (mark) => (mark === "-" || points.length < 10 ? 0 : 3);
  const shaft = points.slice(trim(type[0]), points.length - trim(type[2])), middle = points[points.length >> 1];
  const d = `M${shaft.map(({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
  const style = status !== "present" && `color: hsl(0 0% ${share == null ? 55 : 75 - 55 * share}%)`;
  return svg("g", { class: `edge ${status}`, style, ...attributes },
    title && svg("title", {}, title), svg("path", { class: "hit", d }), svg("path", { class: "line", d }),
    endMark(type[2], points), endMark(type[0], [...points].reverse()), label && svg("text", middle, label));
}

/** `boxes` maps each variable that is shown to its box. */
function drawing(names, boxes, links, onpair, onnode) {
  const all = [...boxes.values()], bends = {}, extent = all.flatMap(({ x, y, width }) => [{ x: x - width / 2, y }, { x: x + width / 2, y }]);
  const edges = links.map((link) => {
    const [a, b, type, status] = link, key = pairKey(a, b);
    const points = route(boxes.get(Math.min(a, b)), boxes.get(Math.max(a, b)), all, (bends[key] ??= []));
    extent.push(points[points.length >> 1]);
    const attributes = { "data-pair": key, role: "button", ...pressable(() => onpair(a, b)) };
    return edgeShape(link, a < b ? points : points.reverse(), attributes, `${names[a]} ${type} ${names[b]}: ${status}`);
  });
  const nodes = [...boxes].map(([variable, { x, y, width }]) =>
    svg("g", { class: "node", "data-variable": variable, onclick: () => onnode(variable) },
      svg("rect", { x: x - width / 2, y: y - NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 8 }),
      svg("text", { x, y }, names[variable])));
  const [[left, width], [top, height]] = ["x", "y"].map((axis) => {
    const low = Math.min(...extent.map((p) => p[axis])), high = Math.max(...extent.map((p) => p[axis]));
    return [low - MARGIN, high - low + 2 * MARGIN];
  });
  const style = `width: 100%; max-width: ${width * 1.2}px; min-width: ${width * 0.55}px`;
  return svg("svg", { viewBox: `${left} ${top} ${width} ${height}`, style }, edges.reverse(), nodes);
}

function legend(links, meanings, statusMeanings) {
  const points = Array.from({ length: 28 }, (_, step) => ({ x: 18 + 2 * step, y: 9 }));
  const entry = (type, status, text, ends) => [
    svg("svg", { width: 90, height: 18 }, edgeShape([0, 1, type, status], points),
      ends && [svg("text", { x: 7, y: 9 }, "A"), svg("text", { x: 83, y: 9 }, "B")]),
    html("span", {}, text)];
  const used = (table, column) => Object.entries(table).filter(([key]) => links.some((link) => link[column] === key));
  const open = links.filter((link) => link[3] !== "present");
  const shaded = open.some((link) => link[5] != null) ? "; darker where more of the graphs have it" : "";
  return html("div", { class: "legend" },
    used(meanings, 2).map(([type, text]) => entry(type, "present", text, true)),
    open.length > 0 && used(statusMeanings, 3).map(([status, text]) =>
      entry("---", status, `${status}: ${text}${status === "unknown" ? shaded : ""}`)));
}
