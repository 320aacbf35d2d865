// A run's figures, its critical path, and what would gain most.

function figureTiles(figures) {
  const { step_us: step, pace_us: pace, recorded_step_us: recorded, comm_us: comm, exposed_us: exposed } = figures;
  const stepRemark = pace ? "until its GPU work is done" : recorded ? `recorded: ${timeText(recorded)}` : "the median";
  return html(
    "div",
    "tiles",
    step != null && tile("Step", timeText(pace ?? step), stepRemark),
    tile("Whole run", timeText(figures.total_us), figures.cost_basis ? `costs: ${figures.cost_basis}` : "simulated"),
    comm > 0 && tile("Communication hidden", percent(1 - exposed / comm), "behind compute"),
    comm > 0 && tile("Communication exposed", timeText(exposed), "per rank, in the run"),
    figures.stragglers.length > 0 && tile(
      "Others wait for",
      ranksText(figures.stragglers, 3),
      "more than for the rest",
    ),
  );
}

function pathParts(path, total) {
  const MOST = 6;
  const kinds = ["compute", "transfer", "waiting", "host"].filter((kind) => path[`${kind}_us`] >= total / 200);
  const share = (kind) => html("div", { style: `flex: ${path[`${kind}_us`] / total}; background: var(--${kind})` });
  const row = (part) => [
    percent(part.time_us / total),
    timeText(part.time_us),
    [
      part.kind === "waiting" && `waiting for ${part.late_rank == null ? "late ranks" : `rank ${part.late_rank}`}: `,
      part.what,
      html("span", { class: "faint small", title: siteText(part) }, ` ${shortSite(part)}`),
    ],
  ];
  return [
    html("h3", "", "Critical path"),
    html("div", "shares", kinds.map(share)),
    legend(kinds.map((kind) => [kind, `${kind} ${percent(path[`${kind}_us`] / total)}`])),
    table([">", ">", ""], path.parts.filter((part) => part.time_us >= total / 100).slice(0, MOST).map(row)),
  ];
}

function gainParts(gains, figures) {
  const timeOf = (gain) => (figures.pace_us ? gain.pace_us : (gain.step_us ?? gain.total_us));
  const flags = (gain) => Object.entries(gain.settings).map(([name, value]) => `--set ${name}=${value}`);
  const row = (gain) => [
    `−${percent(gain.gain)}`,
    timeOf(gain) == null ? "at best" : timeText(timeOf(gain)),
    [gain.change, html("div", "mono faint", flags(gain).join(" "))],
  ];
  return [html("h3", "", "What would gain most"), table([">", ">", ""], gains.map(row))];
}

function slownessSection({ critical_path: path, gains, ...figures } = {}) {
  if (!path?.parts.length) return null;
  const halves = [pathParts(path, figures.total_us), gains.length > 0 && gainParts(gains, figures)];
  return section(
    "slowness",
    "Where the time goes",
    "",
    html("div", "columns", halves.map((half) => half && html("div", "", half))),
  );
}
