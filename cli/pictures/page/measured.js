// The pages of `calibrate` and `validate`: measured against predicted. Their data is what --json prints.

// A sample has `curve`, `name`, `bytes`, and its `measured` and `predicted` times.
function agreementPlots(all) {
  const samples = all.filter((sample) => sample.measured > 0 && sample.predicted > 0);
  if (!samples.length) return null;
  const tip = (sample) => [
    sample.name,
    `measured ${timeText(sample.measured)}`,
    `predicted ${timeText(sample.predicted)} (${changeText(sample.predicted, sample.measured)})`,
  ];
  const series = (chosen, place) =>
    groupedBy(chosen, (sample) => sample.curve).map(([name, members]) => ({
      name,
      points: members.map((sample) => ({ ...place(sample), tip: tip(sample) })),
    }));
  const times = logAxis("Measured", samples.flatMap((sample) => [sample.measured, sample.predicted]), timeText);
  const diagonal = plot(
    times,
    { ...times, title: "Predicted" },
    series(samples, (sample) => ({ x: sample.measured, y: sample.predicted })),
    [{ from: [0, 0], to: [1, 1], }],
  );
  const errorOf = (sample) => sample.predicted / sample.measured - 1;
  const sizeOf = (sample) => Math.max(sample.bytes, 1);
  const errors = linearAxis(
    "Error of the prediction",
    [-0.05, 0.05, ...samples.map(errorOf)],
    (part) => `${digits(100 * part)}%`,
  );
  const bySize = plot(
    logAxis("Size", samples.map(sizeOf), sizeText, 4),
    errors,
    series(samples, (sample) => ({ x: sizeOf(sample), y: errorOf(sample) })),
    [{ from: [0, errors.place(0)], to: [1, errors.place(0)] }],
  );
  return html("div", "columns", diagonal, bySize);
}

function accuracyTile(title, accuracy) {
  if (!accuracy) return null;
  const remark =
    `median; ${accuracy.p90_pct.toFixed(1)}% at the 90th percentile, of ${counted(accuracy.points, "point")}`;
  return tile(title, `${accuracy.median_pct.toFixed(1)}%`, remark);
}

function placementText({ ranks, nodes }) {
  return `${counted(ranks, "rank")} on ${counted(nodes, "node")}`;
}

function timesBySize(points) {
  const holder = html("div", "");
  const curves = groupedBy(points, (point) => `${point.collective}, ${placementText(point)}`);
  const show = (index) => {
    const of = (field) =>
      curves[index][1]
        .filter((point) => point[field] > 0)
        .map(({ bytes, [field]: y }) => ({ x: Math.max(bytes, 1), y, tip: [sizeText(bytes), timeText(y)] }));
    const series = [
      { name: "the fitted keys, without corrections", points: of("modelled_us"), joined: true, bare: true },
      { name: "measured", points: of("time_us") },
    ];
    const all = series.flatMap((each) => each.points);
    const sizes = logAxis("Size", all.map(({ x }) => x), sizeText, 4);
    holder.replaceChildren(plot(sizes, logAxis("Time", all.map(({ y }) => y), timeText), series));
  };
  show(0);
  const options = curves.map(([name]) => html("option", "", name));
  const menu = html("select", { "aria-label": "Curve", change: (event) => show(event.target.selectedIndex) }, options);
  return html("div", "", html("div", "tools", menu), holder);
}

function clusterTable({ cluster, fitted, undetermined }) {
  const origin = (name) =>
    fitted.includes(name) ? badge("good", "fitted") : badge("warn", "undetermined: a default");
  const row = (name) => [html("code", "", name), String(cluster[name]), origin(name)];
  return table(["key", ">value", ""], [...fitted, ...undetermined].map(row), "tall");
}

function calibratePage(data) {
  const heldOut = data.points.some((point) => point.held_out_us);
  const samples = data.points.map((point) => ({
    curve: point.collective,
    name: `${point.collective} ${sizeText(point.bytes)}, ${placementText(point)}`,
    bytes: point.bytes,
    measured: point.time_us,
    predicted: heldOut ? point.held_out_us : point.modelled_us,
  }));
  const caption = heldOut
    ? "Each point is predicted by a calibration that did not see it."
    : "There are too few points to hold any out, so these are the points that were fitted.";
  const outliers = data.outliers.map((outlier) => [outlier.message, html("code", "", siteText(outlier))]);
  return {
    summary: html(
      "div",
      "tiles",
      accuracyTile("Error on unseen sizes", data.unseen_sizes),
      accuracyTile("Error on the next scale", data.next_scale),
      accuracyTile("Error of the keys alone", data.without_corrections),
    ),
    sections: [
      section("agreement", "Measured against predicted", caption, agreementPlots(samples)),
      outliers.length > 0 && section("outliers", "Runs that stand out", "", table(["", ""], outliers, "tall")),
      section("fit", "The fit", "", html("div", "columns", timesBySize(data.points), clusterTable(data))),
      notesSection(data.warnings),
    ],
  };
}

function comparedRow(name, measured, predicted) {
  const text = (time) => (time == null ? "" : timeText(time));
  return [name, text(measured), text(predicted), changeText(predicted, measured)];
}

function stopsTable(ranks) {
  const stopText = (stop) =>
    stop && [stop.operation, stop.number && `#${stop.number}`, shortSite(stop)].filter(Boolean).join(" · ");
  const cells = (rank) =>
    [rank.state, stopText(rank.stop ?? rank.host_in) ?? "", stopText(rank.predicted.stop) ?? "no stop"];
  const rows = groupedBy(ranks, (rank) => JSON.stringify(cells(rank))).map(([, members]) => [
    ranksText(members.map(({ rank }) => rank)),
    ...cells(members[0]),
  ]);
  return table(["ranks", "state", "where", "predicted"], rows, "tall");
}

function validatePage({ answer: data, timing_comparison: timing }) {
  const HEADINGS = ["", ">measured", ">predicted", ">error"];
  const samples = data.operations.map((row) => ({
    curve: row.op,
    name: `${row.op} ${sizeText(row.bytes)}, ${counted(row.ranks, "rank")} ${shortSite(row)}`,
    bytes: row.bytes,
    measured: row.time_us,
    predicted: row.predicted.time_us,
  }));
  const rows = [
    data.step_us != null && comparedRow("a step", data.step_us, data.predicted.step_us),
    comparedRow("the run", data.total_us, data.predicted.total_us),
    ...samples.map((sample) => comparedRow(sample.name, sample.measured, sample.predicted)),
  ];
  const times = table(HEADINGS, rows.filter(Boolean), "tall");
  const timed = data.total_us != null;
  const foretold = data.predicted.message && `Predicted: ${data.predicted.message}.`;
  const team = [data.gpu, counted(data.world, "rank"), counted(data.machines, "machine")];
  return {
    summary: [
      data.comparison && html("p", "", `${sentence(data.comparison)}.`),
      html(
        "div",
        "tiles",
        tile("Ran on", data.backend, team.filter(Boolean).join(", ")),
        tile("Outcome", data.outcome, `predicted: ${data.predicted.verdict}`),
        tile("The prediction", data.agreement, timed && `its times: ${data.timing_agreement}`),
      ),
    ],
    sections: [
      timed
        ? section("agreement", "Measured against predicted", timing && sentence(timing), agreementPlots(samples), times)
        : section("stops", "Where each rank stopped", foretold, stopsTable(data.ranks)),
      notesSection(data.notes),
    ],
  };
}
