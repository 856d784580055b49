// Places nodes so that their distances on the page follow their distances in the graph (stress minimisation).

const EDGE_LENGTH = 120, NODE_HEIGHT = 28, GAP = 36;

/** A repeatable stream of numbers in [0, 1), so that a report always looks the same. */
function randomStream(state) {
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

/** [i, j, distance] for every pair. Open edges count as longer, and separate parts as a few steps apart. */
function targetDistances(size, edges) {
  const distance = Array.from({ length: size }, () => new Float64Array(size).fill(Infinity));
  for (const [a, b, length] of edges) distance[a][b] = distance[b][a] = Math.min(length, distance[a][b]);
  for (const via of distance)
    for (let i = 0; i < size; i++)
      if (via[i] < Infinity) for (let j = 0; j < size; j++) distance[i][j] = Math.min(distance[i][j], via[i] + via[j]);
  const apart = Math.max(1.3, 0.55 * Math.sqrt(size)), terms = [];
  for (let i = 0; i < size; i++)
    for (let j = 0; j < i; j++) terms.push([i, j, EDGE_LENGTH * (distance[i][j] < Infinity ? distance[i][j] : apart)]);
  return terms;
}

function relaxed(size, terms, random) {
  const places = Array.from({ length: size }, () => ({ x: random() * 500, y: random() * 500 }));
  for (let step = 60; step > 0.02; step *= 0.85) {
    for (let n = 0; n < terms.length; n++) {
      const [i, j, target] = terms[Math.floor(random() * terms.length)], p = places[i], q = places[j];
      const dx = p.x - q.x, dy = p.y - q.y, length = Math.hypot(dx, dy) || 1;
      const pull = (Math.min(1, step * (EDGE_LENGTH / target) ** 2) * (length - target)) / (2 * length);
      p.x -= pull * dx, p.y -= pull * dy, q.x += pull * dx, q.y += pull * dy;
    }
  }
  const strain = ([i, j, target]) => (Math.hypot(places[i].x - places[j].x, places[i].y - places[j].y) / target - 1) ** 2;
  return { places, stress: terms.reduce((sum, term) => sum + strain(term), 0) };
}

/** Turn the longest axis of the layout to the horizontal. */
function levelled(places) {
  const mean = (value) => places.reduce((sum, p) => sum + value(p), 0) / places.length;
  const cx = mean((p) => p.x), cy = mean((p) => p.y);
  const angle = Math.atan2(2 * mean((p) => (p.x - cx) * (p.y - cy)), mean((p) => (p.x - cx) ** 2 - (p.y - cy) ** 2)) / 2;
  const cos = Math.cos(angle), sin = Math.sin(angle);
  return places.map(({ x, y }) => ({ x: x * cos + y * sin, y: y * cos - x * sin }));
}

function separate(boxes) {
  for (let round = 0, moved = true; moved && round < 100; round++) {
    moved = false;
    boxes.forEach((p, i) => boxes.slice(0, i).forEach((q) => {
      const across = (p.width + q.width) / 2 + GAP - Math.abs(p.x - q.x), down = NODE_HEIGHT + GAP - Math.abs(p.y - q.y);
      if (across < 1 || down < 1) return;
      const axis = across < down ? "x" : "y", push = ((p[axis] < q[axis] ? -1 : 1) * Math.min(across, down)) / 2;
      p[axis] += push, q[axis] -= push, moved = true;
    }));
  }
}

/** A box {x, y, width} for each of the widths. `edges` are [i, j, length]. */
function layout(widths, edges) {
  const terms = targetDistances(widths.length, edges), random = randomStream(1);
  const tries = Array.from({ length: widths.length > 80 ? 1 : 12 }, () => relaxed(widths.length, terms, random));
  const best = tries.reduce((a, b) => (b.stress < a.stress ? b : a));
  const meanWidth = widths.reduce((a, b) => a + b) / widths.length, roomy = widths.length <= 15 ? 1.2 : 0.8;
  const stretch = Math.max(1, (meanWidth + 75) / EDGE_LENGTH);
  const boxes = levelled(best.places).map(({ x, y }, i) => ({ x: x * stretch * roomy, y: y * roomy, width: widths[i] }));
  separate(boxes);
  return boxes;
}
