// The straggler heat map: ranks across, steps down. Where ranks share a column it shows the largest, so that one
// straggler among thousands still stands out.

const HEATS = [
  [
    "late_us",
    "Held others up",
    "How long others waited where the rank was the last to come. It may have been held up itself.",
  ],
  ["waiting_us", "Waited", "How long the rank waited in operations for others to come."],
  ["compute_us", "Computed", "How long the rank computed."],
];
const HEAT_MAP = { gutter: 110, axis: 22, narrowest: 5 };

function heatRowName(heat, row) {
  const first = row * heat.steps_per_row + 1;
  const last = Math.min(first + heat.steps_per_row - 1, heat.steps);
  if (!heat.steps) return `from ${timeText((heat.total_us * row) / heat.rows)}`;
  return first === last ? `step ${first}` : `steps ${first}–${last}`;
}

class HeatView {
  constructor(heat) {
    this.heat = heat;
    this.rowHeight = Math.max(6, Math.min(24, Math.floor(260 / heat.rows)));
    this.scale = html("div", "legend");
    this.caption = html("p", "faint small");
    const height = HEAT_MAP.axis + this.rowHeight * heat.rows;
    this.canvas = paintedCanvas("The heat map", height, (...tools) => this.paint(...tools));
    withTip(this.canvas, (event) => this.tip(event));
  }

  choose([name, , caption]) {
    const { heat } = this;
    this.cells = heat[name];
    [this.least, this.most] = extent(this.cells);
    const totals = Array.from({ length: heat.columns }, (_, column) =>
      this.cells.slice(column * heat.rows, (column + 1) * heat.rows).reduce((a, b) => a + b),
    );
    const worst = totals.indexOf(Math.max(...totals));
    const usual = [...totals].sort((a, b) => a - b)[(heat.columns - 1) >> 1];
    const standing = totals[worst] > usual
      ? `In all, most for ${this.columnName(worst)}: ${timeText(totals[worst])}; the median is ${timeText(usual)}.`
      : "No rank stands out.";
    const ramp = "width: 120px; background: linear-gradient(to right, var(--sunken), var(--heat))";
    this.caption.textContent = `${caption} ${standing}`;
    this.scale.replaceChildren(
      html("span", "", `${timeText(this.least)} `, html("i", { class: "swatch", style: ramp }), timeText(this.most)),
    );
  }

  columnName(column) {
    const first = column * this.heat.ranks_per_column;
    const last = Math.min(first + this.heat.ranks_per_column, this.heat.world) - 1;
    return first === last ? `rank ${first}` : `ranks ${first}–${last}`;
  }

  // How the data's columns are pooled into those that are drawn.
  layout() {
    const room = this.canvas.clientWidth - HEAT_MAP.gutter;
    const pooled = Math.ceil((this.heat.columns * HEAT_MAP.narrowest) / Math.max(room, HEAT_MAP.narrowest));
    const count = Math.ceil(this.heat.columns / pooled);
    return { pooled, count, width: room / count };
  }

  largestOf(place, row, pooled) {
    const valueOf = (column) => this.cells[column * this.heat.rows + row];
    let column = place * pooled;
    for (let other = column + 1; other < Math.min((place + 1) * pooled, this.heat.columns); other++) {
      if (valueOf(other) > valueOf(column)) column = other;
    }
    return { column, value: valueOf(column) };
  }

  tip({ offsetX, offsetY }) {
    const { pooled, count, width } = this.layout();
    const place = Math.floor((offsetX - HEAT_MAP.gutter) / width);
    const row = Math.floor((offsetY - HEAT_MAP.axis) / this.rowHeight);
    if (place < 0 || place >= count || row < 0 || row >= this.heat.rows) return null;
    const { column, value } = this.largestOf(place, row, pooled);
    return [
      `${this.columnName(column)}, ${heatRowName(this.heat, row)}`,
      timeText(value),
      pooled > 1 && `the largest of the ${pooled * this.heat.ranks_per_column} ranks here`,
    ];
  }

  paintLabels(pen, colour, { pooled, count, width }) {
    const { heat, rowHeight } = this;
    const ranksAcross = pooled * heat.ranks_per_column;
    pen.fillStyle = colour("faint");
    pen.fillText("rank", 0, HEAT_MAP.axis / 2);
    for (let row = 0; row < heat.rows; row += Math.ceil(15 / rowHeight)) {
      pen.fillText(heatRowName(heat, row), 0, HEAT_MAP.axis + (row + 0.5) * rowHeight);
    }
    pen.textAlign = "center";
    const step = 2 ** Math.max(0, Math.ceil(Math.log2((48 * ranksAcross) / width)));
    for (let rank = 0; rank < heat.world; rank += step) {
      const x = (Math.floor(rank / ranksAcross) + 0.5) * width;
      if (x < count * width - 14) pen.fillText(rank, HEAT_MAP.gutter + x, HEAT_MAP.axis / 2);
    }
  }

  paint(pen, _, colour) {
    const layout = this.layout();
    const { pooled, count, width } = layout;
    const [across, down] = [width > 10 ? 1 : 0, this.rowHeight > 10 ? 1 : 0];
    for (let place = 0; place < count; place++) {
      const [left, right] = [place, place + 1].map((edge) => Math.round(HEAT_MAP.gutter + edge * width));
      for (let row = 0; row < this.heat.rows; row++) {
        const box = [left, HEAT_MAP.axis + row * this.rowHeight, right - left - across, this.rowHeight - down];
        const part = (this.largestOf(place, row, pooled).value - this.least) / (this.most - this.least);
        for (const [name, alpha] of [["sunken", 1], ["heat", part]]) {
          pen.globalAlpha = alpha;
          pen.fillStyle = colour(name);
          pen.fillRect(...box);
        }
      }
    }
    pen.globalAlpha = 1;
    this.paintLabels(pen, colour, layout);
  }
}

function heatSection({ heat }) {
  const ranksDiffer = (cells) => cells?.some((cell, index) => cell !== cells[index % heat.rows]);
  const heats = HEATS.filter(([name]) => ranksDiffer(heat?.[name]));
  if (!heats.length) return null;
  const view = new HeatView(heat);
  const onChoose = (index) => (view.choose(heats[index]), view.canvas.repaint());
  view.choose(heats[0]);
  const tools = html("div", "tools", choice(heats.map(([, title]) => title), 0, onChoose), view.scale);
  return section("heat", "Stragglers", "", view.caption, tools, view.canvas);
}
