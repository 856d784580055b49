// The sections of the report.

const data = JSON.parse(document.getElementById("data").textContent);
const names = data.variables, everyone = names.map((_, variable) => variable);
const MOST_DRAWN = 200, MOST_AROUND = 60, MOST_OPEN = 60, MOST_LABELLED = 25;
const STATUS_HEADER = ["from", "to", "relation", "status", "confidence", "effect", "95% interval", "bootstrap"];

const variableOptions = everyone.map((variable) => [variable, names[variable]]);
const statusRow = ([a, b, ...cells]) => ({ cells: [names[a], names[b], ...cells], pair: [a, b] });
const rowsOf = (part) => part.rows.map((cells, row) => ({ cells, pair: part.pairs[row] }));
const rowKey = (a, b, relation) => `${relation} ${data.relations[relation]?.unordered ? pairKey(a, b) : [a, b]}`;
const listedRows = new Map(data.statuses.map((row) => [rowKey(...row), row]));
const evidence = html("div");
let chosen = null;

function section(id, title, ...children) {
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title.split(/[,:]/)[0]));
  document.querySelector("main").append(html("section", { id }, html("h2", {}, title), children));
}

/** Every row of the status table about one pair, the absent ones included. */
function pairRows(a, b) {
  return Object.entries(data.relations).flatMap(([relation, { unordered }]) =>
    (unordered ? [[a, b]] : [[a, b], [b, a]]).map((ends) =>
      listedRows.get(rowKey(...ends, relation)) ?? [...ends, relation, "absent"]));
}

function markChosen() {
  for (const edge of document.querySelectorAll("#drawing .edge")) edge.classList.toggle("chosen", edge.dataset.pair === chosen);
}

function showEvidence(a, b) {
  chosen = pairKey(a, b);
  markChosen();
  document.getElementById("first").value = a;
  document.getElementById("second").value = b;
  const about = (pair) => pair && pairKey(...pair) === chosen;
  const meaning = ([source, target, type, status, , share, gain]) => [
    html("p", {}, html("b", {}, `${names[source]} ${type} ${names[target]}`), ` is ${status}`,
      share != null && status !== "present" && ` (in ${Math.round(share * data.graphs)} of ${data.graphs} listed graphs)`),
    note((status === "present" ? "" : "If it exists: ") +
      data.meanings[type]?.replace(/\b[AB]\b/g, (end) => names[end === "A" ? source : target])),
    note(gain && `Without this edge the score would fall by ${gain}.`)];
  const together = data.datasets.filter(({ measured }) => measured.includes(a) && measured.includes(b));
  const sets = ({ intervened }) => intervened.map((variable) => names[variable]).join(", ");
  const datasets = together.map((dataset) => ({ cells: [dataset.name, dataset.rows, sets(dataset)] }));
  const small = (title, header, rows) =>
    rows.length > 0 && [html("h3", {}, title), paged(rows, (page) => plainTable(header, page), 10)];
  const links = data.links.filter(about);
  refill(evidence, links.length ? links.map(meaning) : html("p", {}, `No edge joins ${names[a]} and ${names[b]}.`),
    small("Statuses", STATUS_HEADER, pairRows(a, b).map(statusRow)),
    small("Datasets that measure both", ["dataset", "rows", "sets"], datasets) || html("h3", {}, "Never measured together"),
    data.findings.map((part) => small(part.title, part.header, rowsOf(part).filter((row) => about(row.pair)))));
}

function jumpToEvidence(a, b) {
  showEvidence(a, b);
  document.getElementById("evidence").scrollIntoView({ block: "nearest" });
}

function evidencePanel() {
  const update = () => first.value !== second.value && showEvidence(+first.value, +second.value);
  const [first, second] = ["first", "second"].map((id) => choice(id, `${id} variable`, variableOptions, update));
  second.selectedIndex = 1;
  refill(evidence, note("Click an edge or a table row, or choose two variables, to see what is known about them."));
  return html("aside", { id: "evidence" }, html("h3", {}, "Evidence"), html("div", { class: "controls" }, first, second), evidence);
}

/** The variable, its neighbours and theirs, nearest first. */
function around(centre, links) {
  const found = new Set([centre]);
  for (let step = 0; step < 2; step++) {
    const inner = new Set(found);
    for (const [a, b, , status] of links)
      if ((inner.has(a) || inner.has(b)) && (step === 0 || status === "present") && found.size < MOST_AROUND) found.add(a).add(b);
  }
  return [...found];
}

function placed(shown, links) {
  const at = new Map(shown.map((variable, position) => [variable, position]));
  const edges = links.filter(([a, b]) => at.has(a) && at.has(b)).map(([a, b, , status]) => [at.get(a), at.get(b), status === "present" ? 1 : 1.7]);
  const boxes = layout(shown.map((variable) => nodeWidth(names[variable])), edges);
  return new Map(shown.map((variable, position) => [variable, boxes[position]]));
}

function graphSection() {
  const present = data.links.filter((link) => link[3] === "present"), open = data.links.length - present.length;
  const picture = html("div"), whole = names.length <= MOST_DRAWN;
  const focus = choice("focus", "Part of the graph", [...(whole ? [["", "all variables"]] : []), ...variableOptions], place);
  const showOpen = html("input", { id: "open", type: "checkbox", checked: open <= MOST_OPEN, onchange: place });
  const memberName = (_, number) => [number, data.graphs > 1 ? `graph ${number + 1} of ${count(data.graphs)}` : "one graph that fits"];
  const member = choice("member", "Graph", [["", "what all graphs share"], ...data.members.map(memberName)], draw);
  const step = (text, by) => html("button", { id: text.toLowerCase(), onclick: () => {
    member.selectedIndex = (member.selectedIndex + by + member.length) % member.length;
    draw();
  } }, text);
  const summary = () => (showOpen.checked ? data.links : present);
  let boxes;

  // Members keep the places of the summary, so that their differences stand out.
  function place() {
    boxes = focus.value === "" ? placed(everyone, open <= MOST_OPEN ? data.links : present) : placed(around(+focus.value, summary()), summary());
    draw();
  }
  function draw() {
    const links = (member.value === "" ? summary() : data.members[member.value]).filter(([a, b]) => boxes.has(a) && boxes.has(b));
    const centre = (variable) => ((focus.value = whole && focus.value === `${variable}` ? "" : variable), place());
    const labelled = links.some((link) => link[4]), crowded = links.length > MOST_LABELLED;
    refill(picture, html("div", { id: "drawing", class: crowded && "crowded" }, drawing(names, boxes, links, showEvidence, centre)),
      legend(links, data.meanings, data.statusMeanings),
      note(labelled && `${data.labelMeanings.join(" ")}${crowded ? " Point at an edge to see it." : ""}`),
      note(boxes.size < names.length && `Showing the ${boxes.size} of ${count(names.length)} variables nearest to ${names[focus.value]}. Click a variable to move there.`));
    picture.querySelector(`[data-variable="${focus.value}"]`)?.classList.add("chosen");
    markChosen();
  }
  if (!whole && present.length) focus.value = present[0][0];
  const controls = html("div", { class: "controls" }, html("label", {}, "Around ", focus),
    open > 0 && html("label", {}, showOpen, ` edges that may or may not exist (${count(open)})`),
    data.members.length > 0 && html("span", {}, member, " ", data.graphs > 1 && [step("Previous", -1), " ", step("Next", 1)]));
  section("graph", "Graph", html("div", { class: "beside" }, html("div", {}, controls, picture), evidencePanel()));
  place();
}

function coverageSection() {
  const discrete = new Set(data.discrete), wide = names.length > 10;
  const letters = { intervened: "I", shifted: "S", measured: "\u2022" };
  function grid(datasets, variables) {
    const heading = (variable) => html("th", {}, html("span", {}, names[variable] + (discrete.has(variable) ? " *" : "")));
    const square = (dataset, variable) => {
      const role = Object.keys(letters).find((key) => dataset[key].includes(variable));
      return html("td", { class: role, title: `${names[variable]}: ${role ?? "not measured"}` }, letters[role]);
    };
    const line = (dataset) =>
      html("tr", {}, html("th", {}, dataset.name), html("th", {}, dataset.rows), variables.map((variable) => square(dataset, variable)));
    return html("div", { class: "scroll" }, html("table", { class: wide ? "coverage wide" : "coverage" },
      html("thead", {}, html("tr", {}, html("th", {}, "dataset"), html("th", {}, "rows"), variables.map(heading))),
      html("tbody", {}, datasets.map(line))));
  }
  section("coverage", "Who measures what",
    paged(data.datasets, (datasets) => paged(everyone, (variables) => grid(datasets, variables), 50)),
    note("\u2022 measured; I intervened on; S mechanism shifted; * a discrete variable."));
}

function statusSection() {
  const options = (label, values) => [["", label], ...values.map((value) => [value, value])];
  const few = names.length <= MOST_DRAWN, body = html("div", { id: "status-rows" });
  const statuses = options("all but absent", [...Object.keys(data.statusMeanings), ...(few ? ["absent"] : [])]);
  const relation = choice("relation", "Relation", options("every relation", Object.keys(data.relations)), update);
  const status = choice("status", "Status", statuses, update);
  const query = html("input", { id: "query", type: "search", placeholder: "Variable", "aria-label": "Variable", oninput: update });
  function update() {
    const source = status.value === "absent" ? everyone.flatMap((a) => everyone.slice(a + 1).flatMap((b) => pairRows(a, b))) : data.statuses;
    const wanted = (row) => (!relation.value || row[2] === relation.value) && (status.value ? row[3] === status.value : row[3] !== "absent");
    const rows = matching(source.filter(wanted).map(statusRow), query.value, 2);
    refill(body, paged(rows, (page) => plainTable(STATUS_HEADER, page, jumpToEvidence)));
  }
  update();
  section("statuses", "Status table", plainTable(data.counts.header, rowsOf(data.counts)),
    html("div", { class: "controls" }, query, relation, status), body);
}

function tableSection(part, id) {
  const rows = rowsOf(part), body = html("div"), onpair = hasGraph && jumpToEvidence;
  const show = (query) => refill(body, paged(matching(rows, query), (page) => plainTable(part.header, page, onpair)));
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: () => show(filter.value) });
  show("");
  section(id, part.title, note(part.note), rows.length > PAGE_ROWS && html("div", { class: "controls" }, filter), body,
    note(part.left_out && `${count(part.left_out)} more rows are in the JSON result.`));
}

const hasGraph = Object.keys(data.relations).length > 0;
document.getElementById("headline").textContent = data.headline;
if (data.warnings.length) section("warnings", "Warnings", html("ul", {}, data.warnings.map((text) => html("li", {}, text))));
if (hasGraph) graphSection();
coverageSection();
if (hasGraph) statusSection();
data.findings.forEach((part, number) => tableSection(part, `finding-${number}`));
for (const part of data.record) tableSection(part, part.title.toLowerCase());
