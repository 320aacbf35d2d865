// The page of `whatif`: a curve along each key, and every variant in a table.

function settingsText(keys, variant, except) {
  return keys.flatMap((name, axis) => (axis === except ? [] : [`${name}=${variant.values[axis]}`])).join(" ");
}

function variantChange(variant, baseline) {
  return variant.timed === baseline.timed ? changeText(variant.time_us, baseline.time_us) : "";
}

// One curve for each combination of the other keys. If there are too many, those that get fastest are kept.
function curvesAlong(axis, { keys, variants, baseline }) {
  const timed = variants.filter((variant) => variant.time_us != null);
  const names = [...new Set(variants.map((variant) => variant.values[axis]))];
  if (!timed.length || names.length < 2) return null;
  const xAxis = settingAxis(keys[axis], names);
  const fastest = (members) => extent(members.map((variant) => variant.time_us))[0];
  const all = groupedBy(timed, (variant) => settingsText(keys, variant, axis));
  const kept = all.length > PLOT.colours
    ? all.sort((a, b) => fastest(a[1]) - fastest(b[1])).slice(0, PLOT.colours)
    : all;
  const point = (variant) => ({
    x: variant.values[axis],
    y: variant.time_us,
    fails: variant.verdict !== "ok",
    tip: [
      settingsText(keys, variant),
      `${timeText(variant.time_us)} ${variantChange(variant, baseline)}`,
      variant.finding,
    ],
  });
  const series = kept.map(([name, members]) => ({ name, joined: xAxis.isNumeric, points: members.map(point) }));
  const times = series.flatMap(({ points }) => points.map(({ y }) => y));
  const yAxis = linearAxis(
    timed[0].timed === "step" ? "Step" : "Run",
    [...times, baseline.time_us ?? times[0]],
    timeText,
  );
  const level = yAxis.place(baseline.time_us);
  const guides = baseline.time_us == null ? [] : [{ from: [0, level], to: [1, level], text: "baseline" }];
  const cut = kept.length < all.length && html(
    "p",
    "faint small",
    `The ${kept.length} fastest of ${all.length} curves.`,
  );
  return html("div", "", plot(xAxis, yAxis, series, guides), cut);
}

function variantsTable({ keys, variants, baseline }) {
  const row = (variant) =>
    toned(variant.best && "good", [
      ...keys.map((_, axis) => variant.values[axis] ?? (axis ? "" : "baseline")),
      variant.time_us == null ? "hangs" : timeText(variant.time_us),
      variant === baseline ? "" : variantChange(variant, baseline),
      variant.exposed_us == null ? "" : timeText(variant.exposed_us),
      variant.hidden == null ? "" : percent(variant.hidden),
      badge(TONES[variant.verdict], variant.verdict),
      variant.cost_basis,
      variant.finding ?? (variant.stragglers && `others wait for ${variant.stragglers}`),
    ]);
  const headings = [
    ...keys,
    `>${(variants[0] ?? baseline).timed}`,
    ">change",
    ">exposed",
    ">hidden",
    "check",
    "costs",
    "",
  ];
  return table(headings, [baseline, ...variants].map(row), "tall");
}

function whatifPage(data) {
  const { baseline, variants } = data;
  const best = variants.find((variant) => variant.best);
  const passing = variants.filter((variant) => variant.verdict === "ok").length;
  const curves = data.keys.map((_, axis) => curvesAlong(axis, data)).filter(Boolean);
  const caption =
    passing < variants.length && "A red ring is a setting that does not pass the check. One that hangs has no point.";
  return {
    summary: html(
      "div",
      "tiles",
      tile(
        "Baseline",
        baseline.time_us == null ? "hangs" : timeText(baseline.time_us),
        `the input as it is${baseline.cost_basis ? `; costs: ${baseline.cost_basis}` : ""}`,
      ),
      best && tile("Fastest", timeText(best.time_us), variantChange(best, baseline)),
      tile("Pass the check", `${passing} of ${variants.length}`, "settings tried"),
    ),
    sections: [
      curves.length > 0 && section("curves", "Curves", caption, html("div", "columns", curves)),
      section("variants", "Every setting", "", variantsTable(data)),
      notesSection(data.notes),
    ],
  };
}
