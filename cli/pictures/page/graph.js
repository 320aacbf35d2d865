// The wait-for graph. Ranks that wait in the same operations, and are awaited in the same, are one node.

const NODE = { width: 300, height: 70, most: 12 };

function graphNodes(blockages, culprits) {
  const parts = new Map();
  const note = (rank, part) => (parts.get(rank) ?? parts.set(rank, []).get(rank)).push(part);
  blockages.forEach((blockage, index) => {
    if (!blockage.sides.length) return;
    blockage.sides.forEach((side, place) => side.ranks.forEach((rank) => note(rank, [index, place])));
    for (const role of ["absent", "doubtful"]) blockage[role].forEach((rank) => note(rank, [index, role]));
  });
  const nodes = new Map();
  for (const [rank, own] of [...parts].sort(([a], [b]) => a - b)) {
    const name = `${own} ${culprits.has(rank)}`;
    if (!nodes.has(name)) nodes.set(name, { ranks: [], parts: own, culprit: culprits.has(rank) });
    nodes.get(name).ranks.push(rank);
  }
  return [...nodes.values()];
}

const waitsIn = ([, role]) => typeof role === "number";

// A few nodes that hang together: from a culprit, or else the first, to those that share a blockage with them.
function nearestNodes(nodes) {
  const byBlockage = new Map();
  for (const node of nodes) {
    for (const [index] of node.parts) (byBlockage.get(index) ?? byBlockage.set(index, []).get(index)).push(node);
  }
  const chosen = new Set();
  const take = (node) => chosen.size < NODE.most && chosen.add(node);
  for (const seed of [...nodes.filter((node) => node.culprit), ...nodes]) {
    if (chosen.size === NODE.most) break;
    take(seed);
    for (const node of chosen) node.parts.forEach(([index]) => byBlockage.get(index).forEach(take));
  }
  return [...chosen];
}

// Of sides that differ, each is joined to the largest alone.
function edgeKind(from, to, blockages) {
  for (const [index, side] of from.parts.filter(waitsIn)) {
    const { sides, differs } = blockages[index];
    const role = to.parts.find((part) => part[0] === index)?.[1];
    const largest = sides.reduce((best, each, place) => (each.ranks.length > sides[best].ranks.length ? place : best), 0);
    if (typeof role === "string") return role;
    if (differs && role === largest && side !== largest) return "differs";
  }
  return null;
}

// In columns, each waiting for the next. Gives nothing if the graph is not of that shape, or too long.
function layOutInColumns(nodes, edges) {
  const MOST_COLUMNS = 3;
  nodes.forEach((node) => (node.depth = 0));
  for (let round = 0; round <= MOST_COLUMNS; round++) {
    for (const { from, to } of edges) to.depth = Math.max(to.depth, from.depth + 1);
  }
  const count = 1 + Math.max(...nodes.map((node) => node.depth));
  if (count > MOST_COLUMNS || edges.some(({ from, to }) => to.depth !== from.depth + 1)) return null;
  const columns = Array.from({ length: count }, (_, depth) => nodes.filter((node) => node.depth === depth));
  const [across, down] = [NODE.width + 112, NODE.height + 16];
  const height = down * Math.max(...columns.map((column) => column.length));
  columns.forEach((column, depth) =>
    column.forEach((node, place) => {
      node.x = NODE.width / 2 + 4 + depth * across;
      node.y = height / 2 + down * (place - (column.length - 1) / 2);
    }),
  );
  return { width: NODE.width + 8 + (count - 1) * across, height };
}

// In two columns: down the right one and up the left, following the edges, so that a circle reads as one.
function layOutInRing(nodes, edges) {
  const order = new Set();
  const follow = (node) => {
    if (order.has(node)) return;
    order.add(node);
    edges.filter((edge) => edge.from === node).forEach((edge) => follow(edge.to));
  };
  [...nodes.filter((node) => !edges.some((edge) => edge.to === node)), ...nodes].forEach(follow);
  const rows = Math.ceil(nodes.length / 2);
  const [across, down] = [NODE.width + 190, NODE.height + 44];
  [...order].forEach((node, place) => {
    const isRight = place >= 1 && place <= rows;
    node.x = NODE.width / 2 + 4 + (isRight ? across : 0);
    node.y = NODE.height / 2 + 8 + down * (isRight ? place - 1 : place && nodes.length - place);
  });
  return { width: NODE.width + 8 + across, height: down * (rows - 1) + NODE.height + 16 };
}

function edgeShape({ from, to, kind }, edges) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  // Where the line leaves a box, as a part of its length.
  const inset = Math.min((NODE.width / 2 + 5) / Math.abs(dx), (NODE.height / 2 + 5) / Math.abs(dy));
  const aside = edges.some((edge) => edge.from === to && edge.to === from) ? 13 / length : 0;
  const at = (part) => [from.x + dx * part + dy * aside, from.y + dy * part - dx * aside];
  const [x, y] = at(0.5);
  const words = { absent: from.ranks.length > 1 ? "wait for" : "waits for", doubtful: "may wait for", differs: "does not match" };
  const head = kind === "differs" ? null : "url(#head)";
  return [
    svg("path", { class: `edge ${kind}`, d: `M${at(inset)}L${at(1 - inset)}`, "marker-end": head }),
    svg("text", { class: "faint halo", x: dx ? x : x + 8, y: y + 4, "text-anchor": dx ? "middle" : "start" }, words[kind]),
  ];
}

function nodeShape(node, blockages, data) {
  const waits = node.parts.filter(waitsIn).map(([index, side]) => ({ ...blockages[index].sides[side], ...blockages[index] }));
  const where = (wait) => [wait.group && `group ${wait.group}`, shortSite(wait)].filter(Boolean).join(" · ");
  const finding = data.answer.findings.flatMap((each) => each.actions).find((row) => row.ranks.includes(node.ranks[0]));
  const lines = waits.length
    ? [waits[0].action, where(waits[0])]
    : [finding?.action ?? "not seen in any operation", finding ? shortSite(finding) : ""];
  const tone = !node.culprit ? "plain" : data.answer.verdict === "unknown" ? "warn" : "bad";
  const line = (classes, y, text) => svg("text", { class: classes, x: 12, y }, text);
  const shape = svg(
    "g",
    { class: `node ${tone}`, transform: `translate(${node.x - NODE.width / 2} ${node.y - NODE.height / 2})` },
    svg("rect", { width: NODE.width, height: NODE.height, rx: 8 }),
    line("title", 22, clipped(ranksText(node.ranks, 3), 30)),
    waits.length > 1 && svg("text", { class: "faint", x: NODE.width - 10, y: 21, "text-anchor": "end" }, `+${waits.length - 1}`),
    line("mono", 41, clipped(lines[0], 35)),
    line("faint", 58, lines[1].length > 42 ? `…${lines[1].slice(-41)}` : lines[1]),
  );
  const details = waits.length ? waits.slice(0, 8).map((wait) => `${wait.action} · ${where(wait)}`) : lines;
  return withTip(shape, () => [ranksText(node.ranks, 40), ...details]);
}

function graphSection(data) {
  const { blockages, answer } = data;
  const all = graphNodes(blockages, new Set(answer.findings.flatMap((finding) => finding.culprits)));
  const nodes = nearestNodes(all);
  const edges = nodes
    .flatMap((from) => nodes.map((to) => ({ from, to, kind: from !== to && edgeKind(from, to, blockages) })))
    .filter((edge) => edge.kind);
  if (!edges.length) return null;
  const { width, height } = layOutInColumns(nodes, edges) ?? layOutInRing(nodes, edges);
  const leftOut = all.reduce((sum, node) => sum + (nodes.includes(node) ? 0 : node.ranks.length), 0);
  const caption = [
    "A box holds ranks that stand alike, with the operation that they are in.",
    edges.some((edge) => edge.kind === "doubtful") && "A dashed arrow is one that the evidence leaves open.",
    leftOut > 0 && `The graph goes on through ${counted(leftOut, "more rank")}.`,
  ];
  const head = svg(
    "marker",
    { id: "head", viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0 0L10 5L0 10z", fill: "var(--faint)" }),
  );
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": "The wait-for graph" },
    head,
    edges.map((edge) => edgeShape(edge, edges)),
    nodes.map((node) => nodeShape(node, blockages, data)),
  );
  return section("graph", "Who waits for whom", caption.filter(Boolean).join(" "), drawing);
}
