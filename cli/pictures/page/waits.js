// The wait-for graph, made small enough to read: ranks that stand alike are one node.

const MOST_NODES = 12;

// Gives each rank's waits, as { blockage, side }. A rank that is only waited for has none.
function waitsByRank(blockages) {
  const waits = new Map();
  const of = (rank) => waits.get(rank) ?? waits.set(rank, []).get(rank);
  for (const blockage of blockages.filter(({ sides }) => sides.length)) {
    for (const side of blockage.sides) side.ranks.forEach((rank) => of(rank).push({ blockage, side }));
    [...blockage.absent, ...blockage.doubtful].forEach(of);
  }
  return waits;
}

// Ranks stand alike if they are in like operations, and wait for ranks that stand alike. The sets are split until
// that holds, so a circle of nodes is always a circle of ranks.
function alikeRanks(waits, blockages, describe) {
  const MOST_ROUNDS = 64;
  let sets = groupedBy([...waits.keys()].sort((a, b) => a - b), describe).map(([, ranks]) => ranks);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const setOf = new Map(sets.flatMap((ranks, index) => ranks.map((rank) => [rank, index])));
    const among = (ranks) => [...new Set(ranks.map((rank) => setOf.get(rank)))].sort().join();
    const numbered = groupedBy(blockages, ({ absent, doubtful }) => `${among(absent)}/${among(doubtful)}`);
    const awaited = new Map(numbered.flatMap(([, members], index) => members.map((blockage) => [blockage, index])));
    const outlook = (rank) => waits.get(rank).map(({ blockage }) => awaited.get(blockage)).join();
    const split = sets.flatMap((ranks) => groupedBy(ranks, outlook).map(([, members]) => members));
    if (split.length === sets.length) return sets;
    sets = split;
  }
  return [...waits.keys()].map((rank) => [rank]);
}

// Each link has the nodes that it leads `from` and `to`. Of sides that differ, each leads to the largest.
function linksOf(blockage, nodeOf) {
  const nodes = (ranks) => [...new Set(ranks.map((rank) => nodeOf.get(rank)))];
  const [largest, ...others] = [...blockage.sides].sort((a, b) => b.ranks.length - a.ranks.length);
  if (!largest) return [];
  const from = nodes(blockage.sides.flatMap((side) => side.ranks));
  const odd = blockage.differs ? others.filter((side) => side.action !== largest.action) : [];
  return [
    { kind: "differs", from: nodes(odd.flatMap((side) => side.ranks)), to: nodes(largest.ranks) },
    { kind: "absent", from, to: nodes(blockage.absent) },
    { kind: "doubtful", from, to: nodes(blockage.doubtful) },
  ].filter((link) => link.from.length && link.to.length);
}

// A few nodes that hang together, from a culprit if there is one.
function nearestNodes(nodes, links) {
  const chosen = new Set();
  const take = (node) => chosen.size < MOST_NODES && chosen.add(node);
  for (const seed of [...nodes.filter((node) => node.culprit), ...nodes]) {
    if (chosen.size === MOST_NODES) break;
    take(seed);
    for (const node of chosen) {
      for (const { from, to } of links) (from.includes(node) ? to : to.includes(node) ? from : []).forEach(take);
    }
  }
  return chosen;
}

// One for each pair at most, of the kind that says the most. A mismatch says all there is to say, in both directions.
function edgesAmong(nodes, links) {
  const near = links.filter(({ from }) => from.some((node) => nodes.includes(node)));
  const leads = (kind, a, b) => near.some((link) => link.kind === kind && link.from.includes(a) && link.to.includes(b));
  const kinds = (a, b) => (leads("differs", b, a) ? ["differs"] : ["differs", "absent", "doubtful"]);
  const kindOf = (a, b) => kinds(a, b).find((kind) => leads(kind, a, b));
  return nodes.flatMap((from) => nodes.map((to) => ({ from, to, kind: kindOf(from, to) }))).filter((edge) => edge.kind);
}

// A node has `ranks`, `culprit`, and `doings`, each of which is [action, group, site]. An edge has `from`, `to` and
// `kind`.
function waitForGraph({ blockages, answer }) {
  const culprits = new Set(answer.findings.flatMap((finding) => finding.culprits));
  const rows = answer.findings.flatMap((finding) => finding.actions).reverse();
  const rowOf = new Map(rows.flatMap((row) => row.ranks.map((rank) => [rank, row])));
  const waits = waitsByRank(blockages);
  const doings = (rank) =>
    waits.get(rank).length
      ? waits.get(rank).map(({ blockage, side }) => [side.action, blockage.group, shortSite(side)])
      : [[rowOf.get(rank)?.action ?? "not seen in any operation", null, shortSite(rowOf.get(rank) ?? {})]];
  const sets = alikeRanks(waits, blockages, (rank) => JSON.stringify([culprits.has(rank), doings(rank)]));
  const all = sets.map((ranks) => ({ ranks, doings: doings(ranks[0]), culprit: culprits.has(ranks[0]) }));
  const nodeOf = new Map(all.flatMap((node) => node.ranks.map((rank) => [rank, node])));
  const links = blockages.flatMap((blockage) => linksOf(blockage, nodeOf));
  const chosen = nearestNodes(all, links);
  const leftOut = all.reduce((sum, node) => sum + (chosen.has(node) ? 0 : node.ranks.length), 0);
  return { nodes: [...chosen], edges: edgesAmong([...chosen], links), leftOut };
}
