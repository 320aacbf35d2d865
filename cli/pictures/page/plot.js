// Lines and points over two axes. An axis has `title`, `place` (from a value to 0..1) and `ticks` ([value, label]).

const PLOT = { width: 550, height: 300, left: 68, right: 26, top: 26, bottom: 44, colours: 8 };

function extent(values) {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

function thinned(ticks, most) {
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / most) === 0);
}

// It spans at least a tenth of its largest value, so that noise does not look like a trend.
function linearAxis(title, values, format) {
  const [least, most] = extent(values);
  const span = Math.max(most - least, Math.abs(most) / 10) || 1;
  const step = roundStep(span / 5);
  const first = Math.floor(least / step - (least > 0 ? 0.2 : 0));
  const last = Math.ceil((least + span) / step);
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  return {
    title,
    place: (value) => (value / step - first) / (last - first),
    ticks: ticks.map((tick) => [tick, format(tick)]),
  };
}

function logAxis(title, values, format, base = 10) {
  const power = (value) => Math.log2(value) / Math.log2(base);
  const [least, most] = extent(values).map(power);
  const first = Math.floor(least);
  const last = Math.max(Math.ceil(most), first + 1);
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => base ** (first + index));
  return {
    title,
    place: (value) => (power(value) - first) / (last - first),
    ticks: thinned(ticks, 7).map((tick) => [tick, format(tick)]),
  };
}

// Of the values that a setting was given, as text. Amounts keep their distances, on a log scale if they span much.
function settingAxis(title, names) {
  const sizes = { b: 1, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30, kb: 1e3, mb: 1e6, gb: 1e9 };
  const factors = { "": 1, ...sizes, ns: 1, us: 1e3, ms: 1e6, s: 1e9, min: 6e10 };
  const amountOf = (name) => {
    const [, number, unit] = /^([\d.]+(?:e[-+]?\d+)?) *([a-z]*)$/i.exec(name) ?? [];
    return number * factors[unit?.toLowerCase()];
  };
  const isNumeric = names.every((name) => Number.isFinite(amountOf(name)));
  const amounts = names.map((name, index) => (isNumeric ? amountOf(name) : index));
  const [least, most] = extent(amounts);
  const warp = isNumeric && least > 0 && most / least >= 8 ? Math.log : (amount) => amount;
  const part = (amount) => (most > least ? (warp(amount) - warp(least)) / (warp(most) - warp(least)) : 0.5);
  const places = new Map(names.map((name, index) => [name, 0.05 + 0.9 * part(amounts[index])]));
  const ticks = [];
  for (const [name, place] of [...places].sort((a, b) => a[1] - b[1])) {
    const label = clipped(name, 14);
    const [before, itsLabel] = ticks.at(-1) ?? [];
    if (!ticks.length || (place - places.get(before)) * 110 > label.length + itsLabel.length + 2) {
      ticks.push([name, label]);
    }
  }
  return {
    title: warp === Math.log ? `${title} (log scale)` : title,
    place: (name) => places.get(name),
    ticks,
    isNumeric,
  };
}

// A series has a `name` and `points`, and can be `joined` by a line, and `bare` of dots.
// A point has `x`, `y`, `tip`, and perhaps `fails`.
// A guide is a dashed line `from` one place of the frame `to` another, with perhaps a `text`.
function plot(xAxis, yAxis, series, guides = []) {
  const across = (part) => PLOT.left + part * (PLOT.width - PLOT.left - PLOT.right);
  const down = (part) => PLOT.height - PLOT.bottom - part * (PLOT.height - PLOT.top - PLOT.bottom);
  const at = (point) => [across(xAxis.place(point.x)), down(yAxis.place(point.y))];
  const label = (x, y, anchor, text) => svg("text", { class: "faint halo", x, y, "text-anchor": anchor }, text);
  const line = (kind, [x1, y1], [x2, y2]) =>
    svg("line", { class: kind, x1: across(x1), y1: down(y1), x2: across(x2), y2: down(y2) });
  const colourOf = (index) => `series-${index % PLOT.colours}`;
  const mark = (point, colour) => {
    const [cx, cy] = at(point);
    const style = point.fails
      ? "fill: var(--card); stroke: var(--bad); stroke-width: 2"
      : `fill: ${colour}; fill-opacity: .85`;
    return withTip(svg("circle", { cx, cy, r: point.fails ? 4.5 : 3.5, style }), () => point.tip);
  };
  const curve = ({ points, joined, bare }, index) => {
    const colour = `var(--${colourOf(index)})`;
    const path = points.map(at).sort((a, b) => a[0] - b[0]).join(" ");
    return [
      joined && svg("polyline", { points: path, style: `fill: none; stroke: ${colour}; stroke-width: 1.8` }),
      !bare && points.map((point) => mark(point, colour)),
    ];
  };
  const drawing = svg(
    "svg",
    {
      viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
      width: PLOT.width,
      role: "img",
      "aria-label": `${yAxis.title} by ${xAxis.title}`,
    },
    yAxis.ticks.map(([value, text]) => [
      line("grid", [0, yAxis.place(value)], [1, yAxis.place(value)]),
      label(PLOT.left - 8, down(yAxis.place(value)) + 4, "end", text),
    ]),
    xAxis.ticks.map(([value, text]) => [
      line("grid", [xAxis.place(value), 0], [xAxis.place(value), -0.02]),
      label(across(xAxis.place(value)), down(0) + 19, "middle", text),
    ]),
    svg("text", { x: 0, y: 13 }, yAxis.title),
    svg("text", { x: across(0.5), y: PLOT.height - 5, "text-anchor": "middle" }, xAxis.title),
    guides.map(({ from, to, text }) => [line("guide", from, to), label(across(to[0]), down(to[1]) + 15, "end", text)]),
    series.map(curve),
  );
  const named = series.length > 1 && series.length <= PLOT.colours;
  return html("div", "", drawing, named && legend(series.map(({ name }, index) => [colourOf(index), name])));
}
