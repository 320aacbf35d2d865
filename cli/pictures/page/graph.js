// Draws the wait-for graph.

const NODE = { width: 300, height: 70 };

// In columns, each waiting for the next. Gives nothing if the graph is not of that shape, or too long.
function layOutInColumns(nodes, edges) {
  const MOST_COLUMNS = 4;
  nodes.forEach((node) => (node.depth = 0));
  for (let round = 0; round <= MOST_COLUMNS; round++) {
    for (const { from, to } of edges) from.depth = Math.max(from.depth, to.depth + 1);
  }
  const count = 1 + Math.max(...nodes.map((node) => node.depth));
  if (count > MOST_COLUMNS || edges.some(({ from, to }) => from.depth !== to.depth + 1)) return null;
  const columns = Array.from({ length: count }, (_, depth) => nodes.filter((node) => node.depth === depth));
  const [across, down] = [NODE.width + 112, NODE.height + 16];
  const height = down * Math.max(...columns.map((column) => column.length));
  columns.forEach((column, depth) =>
    column.forEach((node, place) => {
      node.x = NODE.width / 2 + 4 + (count - 1 - depth) * across;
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
  const ending = from.ranks.length > 1 ? "" : "s";
  const words = { absent: `wait${ending} for`, doubtful: "may wait for", differs: `differ${ending} from` }[kind];
  const head = kind === "differs" ? null : "url(#head)";
  return [
    svg("path", { class: `edge ${kind}`, d: `M${at(inset)}L${at(1 - inset)}`, "marker-end": head }),
    svg("text", { class: "faint halo", x: dx ? x : x + 8, y: y + 4, "text-anchor": dx ? "middle" : "start" }, words),
  ];
}

function nodeShape(node, loop, verdict) {
  const where = ([, group, site]) => [group && `group ${group}`, site].filter(Boolean).join(" · ");
  const [first, ...more] = node.doings;
  const tone = !node.culprit ? "plain" : verdict === "unknown" ? "warn" : "bad";
  const line = (classes, y, text) => svg("text", { class: classes, x: 12, y }, text);
  const remark = loop ? "↻" : more.length > 0 && `+${more.length}`;
  const shape = svg(
    "g",
    { class: `node ${tone}`, transform: `translate(${node.x - NODE.width / 2} ${node.y - NODE.height / 2})` },
    svg("rect", { width: NODE.width, height: NODE.height, rx: 8 }),
    line("title", 22, clipped(ranksText(node.ranks, 2), 28)),
    remark && svg("text", { class: "faint", x: NODE.width - 10, y: 21, "text-anchor": "end" }, remark),
    line("mono", 41, clipped(first[0], 35)),
    line("faint", 58, where(first).length > 42 ? `…${where(first).slice(-41)}` : where(first)),
  );
  const details = node.doings.slice(0, 8).map((doing) => `${doing[0]} ${where(doing)}`);
  return withTip(shape, () => [ranksText(node.ranks, 40), ...details]);
}

function graphSection(data) {
  const { nodes, edges: all, leftOut } = waitForGraph(data);
  if (!all.length) return null;
  const edges = all.filter(({ from, to }) => from !== to);
  const loops = (node) => all.some(({ from, to }) => from === node && to === node);
  const { width, height } = layOutInColumns(nodes, edges) ?? layOutInRing(nodes, edges);
  const caption = [
    "A box holds ranks that stand alike, with the operation that they are in.",
    edges.some((edge) => edge.kind === "doubtful") && "A dashed arrow is one that the evidence leaves open.",
    nodes.some(loops) && "↻ marks one whose waiting leads back into it.",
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
    nodes.map((node) => nodeShape(node, loops(node), data.answer.verdict)),
  );
  return section("graph", "Who waits for whom", caption.filter(Boolean).join(" "), drawing);
}
