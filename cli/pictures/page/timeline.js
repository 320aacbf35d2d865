// The zoomable timeline. Only the rows and the times in view are painted, and at most one bar for each pixel.

const BAR_FIELDS = ["from", "wait", "length", "look", "rank", "meeting", "number", "awaited", "critical", "stuck"];
const SHEET = { gutter: 150, axis: 24, lane: 19, title: 24, tallest: 620, shortestView: 100 };

function readBars(numbers, looks) {
  const bars = [];
  for (let at = 0; at < numbers.length; at += BAR_FIELDS.length) {
    const bar = {};
    BAR_FIELDS.forEach((field, place) => (bar[field] = numbers[at + place]));
    bar.to = bar.from + bar.length;
    bar.look = looks[bar.look];
    bars.push(bar);
  }
  return bars;
}

// A row is a role's title, or a lane with its bars.
function timelineRows(timeline) {
  const rows = [];
  const path = readBars(timeline.critical_path, timeline.looks);
  if (path.length) rows.push({ name: "critical path", bars: path, isPath: true });
  // The first that is marked goes on top, where it is seen without scrolling.
  const marked = timeline.roles.find((role) => role.mark);
  for (const { ranks, mark, lanes } of new Set([marked ?? timeline.roles[0], ...timeline.roles].filter(Boolean))) {
    rows.push({ title: ranksText(ranks), mark, ranks });
    rows.push(...lanes.map((lane) => ({ name: lane.name, bars: readBars(lane.bars, timeline.looks), ranks })));
  }
  let top = SHEET.axis + 4;
  for (const row of rows) {
    row.top = top;
    top = row.bottom = top + (row.title ? SHEET.title : SHEET.lane);
  }
  return rows;
}

function firstEndingAfter(bars, time) {
  let [low, high] = [0, bars.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bars[middle].to < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function isStuck(bar) {
  return bar.stuck && bar.look.group != null;
}

function barTip(bar, row) {
  const { look } = bar;
  const alike = row.ranks?.length > 1 ? ` and ${row.ranks.length - 1} alike` : "";
  const awaited = bar.awaited >= 0 ? ` for rank ${bar.awaited}` : "";
  const took = bar.wait
    ? `waits ${timeText(bar.wait / 1e3)}${awaited}, then transfers for ${timeText((bar.length - bar.wait) / 1e3)}`
    : `takes ${timeText(bar.length / 1e3)}`;
  return [
    look.name,
    `rank ${bar.rank}${alike}, at ${timeText(bar.from / 1e3)}`,
    bar.stuck ? `never finishes${bar.awaited >= 0 ? `; waits${awaited}` : ""}` : look.kind !== "issue" && took,
    look.group != null && `${bar.number && look.kind !== "set-up" ? `#${bar.number} ` : ""}on group ${look.group}`,
    bar.critical && "on the critical path",
    siteText(look),
  ];
}

class TimelineView {
  constructor(timeline) {
    this.timeline = timeline;
    this.rows = timelineRows(timeline);
    this.from = timeline.from_ns;
    this.to = timeline.to_ns;
    const whole = (this.rows.at(-1)?.bottom ?? SHEET.axis) + 4;
    this.height = Math.min(whole, SHEET.tallest);
    this.canvas = paintedCanvas("The timeline", this.height, (...tools) => this.paint(...tools));
    this.frame = html(
      "div",
      { class: "timeline scroll", style: `height: ${this.height}px`, tabindex: 0, scroll: () => this.update() },
      html("div", { style: `height: ${whole}px` }, this.canvas),
    );
    this.listen();
  }

  get scale() {
    return (this.canvas.clientWidth - SHEET.gutter) / (this.to - this.from);
  }

  timeAt(x) {
    return this.from + (x - SHEET.gutter) / this.scale;
  }

  show(from, length) {
    const { from_ns: first, to_ns: last } = this.timeline;
    length = Math.min(Math.max(length, SHEET.shortestView), last - first);
    this.from = Math.max(first, Math.min(from, last - length));
    this.to = this.from + length;
    this.update();
  }

  zoom(factor, fixed = (this.from + this.to) / 2) {
    const length = Math.max((this.to - this.from) / factor, SHEET.shortestView);
    this.show(fixed - ((fixed - this.from) * length) / (this.to - this.from), length);
  }

  showEnd(bars) {
    const OPERATIONS_OF_A_RANK = 6;
    const starts = bars.filter((bar) => bar.look.group != null).map((bar) => bar.from).sort((a, b) => b - a);
    const from = starts[Math.min(OPERATIONS_OF_A_RANK * this.timeline.roles.length, starts.length - 1)];
    const length = this.timeline.stuck_at_ns - from;
    this.show(from - length / 20, length * 1.3);
  }

  pan(pixels) {
    this.show(this.from + pixels / this.scale, this.to - this.from);
  }

  update() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.canvas.repaint();
    });
  }

  barAt({ offsetX: x, offsetY: y }) {
    const down = y + this.frame.scrollTop;
    const row = this.rows.find((each) => each.bars && down >= each.top && down < each.bottom);
    if (!row || x < SHEET.gutter || y <= SHEET.axis) return {};
    const near = (slack) => {
      const bar = row.bars[firstEndingAfter(row.bars, this.timeAt(x - slack))];
      return bar?.from <= this.timeAt(x + slack) ? bar : null;
    };
    return { row, bar: near(0) ?? near(2) };
  }

  onWheel(event) {
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-event.deltaY / 200), this.timeAt(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX);
    else return;
    event.preventDefault();
  }

  onKey(event) {
    const zoom = { "+": 1.5, "=": 1.5, w: 1.5, "-": 1 / 1.5, s: 1 / 1.5 }[event.key];
    const pan = { ArrowLeft: -80, a: -80, ArrowRight: 80, d: 80 }[event.key];
    if (event.ctrlKey || event.metaKey || !(zoom || pan)) return;
    if (zoom) this.zoom(zoom);
    else this.pan(pan);
    event.preventDefault();
  }

  listen() {
    withTip(this.canvas, (event) => {
      const { row, bar } = event.buttons ? {} : this.barAt(event);
      if (event.buttons) this.pan(this.pointerX - event.clientX);
      if (this.meeting !== bar?.meeting) this.update();
      this.pointerX = event.clientX;
      this.meeting = bar?.meeting;
      return bar && barTip(bar, row);
    });
    this.canvas.addEventListener("pointerdown", (event) => (this.pointerX = event.clientX));
    this.canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.frame.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("dblclick", (event) => {
      const { bar } = this.barAt(event);
      if (bar) this.show(bar.from - bar.length / 8, bar.length * 1.25);
    });
  }

  paintBar(pen, colour, bar, row, [left, released, right], top) {
    const height = SHEET.lane - 3;
    const gap = right - left > 4 ? 1 : 0;
    pen.fillStyle = colour(isStuck(bar) ? "stuck" : bar.look.kind);
    pen.fillRect(left, top, Math.max(right - left - gap, 1), height);
    pen.fillStyle = colour("waiting");
    if (!bar.stuck) pen.fillRect(left, top, released - left, height);
    pen.fillStyle = pen.strokeStyle = colour("critical");
    if (bar.critical && !row.isPath) pen.fillRect(released, top + height - 2, Math.max(right - released - gap, 1), 2);
    if (bar.meeting && bar.meeting === this.meeting) pen.strokeRect(left, top - 0.5, right - left, height + 1);
    const room = Math.floor((right - left - 8) / 6.6);
    const name = row.isPath && room > bar.look.name.length + 12 ? `${bar.look.name} · rank ${bar.rank}` : bar.look.name;
    pen.fillStyle = colour(bar.look.kind === "blocked" ? "faint" : "text");
    if (room >= 5) pen.fillText(clipped(name, room), left + 4, top + height / 2 + 0.5, right - left - 8);
  }

  paintLane(pen, colour, row, top) {
    const { from, to, scale } = this;
    const xOf = (time) => SHEET.gutter + (Math.min(Math.max(time, from), to) - from) * scale;
    let painted = -1;
    for (let at = firstEndingAfter(row.bars, from); at < row.bars.length && row.bars[at].from <= to; at++) {
      const bar = row.bars[at];
      const right = xOf(bar.to);
      if (right > painted) {
        const left = xOf(bar.from);
        this.paintBar(pen, colour, bar, row, [left, xOf(bar.from + bar.wait), right], top);
        painted = Math.max(right, left + 1);
      }
    }
    pen.fillStyle = colour(row.isPath ? "text" : "faint");
    pen.fillText(clipped(row.name, 20), row.isPath ? 0 : 10, top + SHEET.lane / 2 - 1);
  }

  paintTitle(pen, colour, row, top, width) {
    pen.save();
    pen.fillStyle = colour("line");
    pen.fillRect(0, top + 2, width, 1);
    pen.font = `bold ${pen.font}`;
    pen.fillStyle = colour(row.mark ? "bad" : "text");
    pen.fillText(row.mark ? `${row.title} (${row.mark})` : row.title, 0, top + SHEET.title / 2 + 2);
    pen.restore();
  }

  // [x, label] of each.
  ticks() {
    const [factor, unit] = timeUnit(this.to / 1e3);
    const step = roundStep(110 / this.scale / 1e3 / factor);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    const ticks = [];
    for (let count = Math.ceil(this.from / 1e3 / factor / step); ticks.length < 40; count++) {
      const time = count * step * factor * 1e3;
      if (time > this.to) break;
      ticks.push([SHEET.gutter + (time - this.from) * this.scale, `${(count * step).toFixed(decimals)} ${unit}`]);
    }
    return ticks;
  }

  paint(pen, width, colour) {
    const scrolled = this.frame.scrollTop;
    const ticks = this.ticks();
    pen.fillStyle = colour("sunken");
    for (const [x] of ticks) pen.fillRect(x, 0, 1, this.height);
    const stuckAt = SHEET.gutter + (this.timeline.stuck_at_ns - this.from) * this.scale;
    pen.fillStyle = colour("stuck");
    if (stuckAt >= SHEET.gutter) pen.fillRect(stuckAt, 0, 1.5, this.height);
    for (const row of this.rows.filter((each) => each.bottom > scrolled && each.top < scrolled + this.height)) {
      if (row.title) this.paintTitle(pen, colour, row, row.top - scrolled, width);
      else this.paintLane(pen, colour, row, row.top - scrolled);
    }
    pen.clearRect(0, 0, width, SHEET.axis);
    pen.fillStyle = colour("faint");
    for (const [x, label] of ticks) {
      pen.fillRect(x, 6, 1, SHEET.axis - 8);
      if (x + pen.measureText(label).width < width - 4) pen.fillText(label, x + 4, SHEET.axis / 2);
    }
    this.canvas.dataset.view = `${Math.round(this.from)} ${Math.round(this.to)}`;
  }
}

function timelineSection({ timeline }) {
  if (!timeline) return null;
  const view = new TimelineView(timeline);
  const kinds = new Set(timeline.looks.map((look) => look.kind));
  const inks = ["compute", "copy", "transfer", "set-up", "host", "blocked", "issue"].filter((kind) => kinds.has(kind));
  const bars = view.rows.flatMap((row) => row.bars ?? []);
  const entries = [
    ...inks.map((kind) => [kind, kind]),
    bars.some((bar) => bar.wait && !bar.stuck) && ["waiting", kinds.has("issue") ? "not finished" : "waiting"],
    bars.some(isStuck) && ["stuck", "stuck"],
    bars.some((bar) => bar.critical) && ["critical", "critical path"],
  ].filter(Boolean);
  const button = (text, label, click) => html("button", { click, "aria-label": label }, text);
  const tools = html(
    "div",
    "tools",
    button("+", "Zoom in", () => view.zoom(2)),
    button("−", "Zoom out", () => view.zoom(1 / 2)),
    button("Whole", "Show the whole run", () => view.show(0, Infinity)),
    bars.some(isStuck) && button("The hang", "Show the last operations", () => view.showEnd(bars)),
    html("span", "faint small", "Drag to move; Ctrl+wheel or a double click to zoom."),
    legend(entries),
  );
  return section("timeline", "Timeline", timeline.caption, tools, view.frame);
}
