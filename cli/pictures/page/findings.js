// The verdict's advice, the findings and the fixes.

function oddsText(answer) {
  if (answer.verdict !== "may-fail" || !answer.probability) return "";
  const runs = answer.one_run_in;
  const odds = runs < 2 ? `${digits(100 / runs, 3)} runs in 100` : `1 run in ${digits(runs, 3)}`;
  if (!answer.samples) return `Odds: ${odds} (exact).`;
  const [low, high] = answer.probability_interval.map((bound) => digits(bound, 3));
  return `Odds: about ${odds} (95% interval ${low} to ${high}, from ${counted(answer.samples, "sampled run")}).`;
}

function adviceBox(answer) {
  const firstOfKind = (finding, index, all) => all.findIndex((other) => other.kind === finding.kind) === index;
  const advice = [...answer.findings.filter(firstOfKind).map((finding) => finding.advice), answer.collect];
  if (answer.verdict !== "unknown" && answer.fixes?.length === 0 && answer.findings.length) {
    advice.push("This advice is unchecked: none of the usual repairs that were tried makes the schedule pass.");
  }
  const paragraphs = advice.filter(Boolean).map((text) => html("div", "", text));
  return paragraphs.length > 0 && html("div", "advice", html("b", "", "What to do"), paragraphs);
}

function rowsTable(rows, culprits) {
  const MOST = 200;
  const blamed = new Set(culprits);
  const cells = (row) => [
    ranksText(row.ranks, 8),
    html("span", "mono", row.action),
    [
      html("span", "mono", siteText(row)),
      html("span", "faint small", row.function && ` in ${row.function}`, row.issued_by && ` through ${row.issued_by}`),
    ],
  ];
  const shown =
    rows.slice(0, MOST).map((row) => toned(row.ranks.every((rank) => blamed.has(rank)) && "bad", cells(row)));
  if (rows.length > MOST) shown.push([`and ${counted(rows.length - MOST, "more row")}`, "", ""]);
  return table(["", "", ""], shown, "rows tall");
}

function findingParts(answer, finding, index) {
  const isHeadline = index === 0 && answer.verdict !== "unknown";
  const lead = answer.verdict === "unknown" ? "Suspected: " : "Also: ";
  const tellsStory = finding.witness && finding.witness !== answer.findings[index - 1]?.witness;
  return [
    !isHeadline && html("h3", "", lead + finding.message),
    html("p", "faint small", badge(TONES[answer.verdict], finding.kind), " ", answer.headings[index]),
    rowsTable(finding.actions, finding.culprits),
    finding.missing_edge && html("p", "", `The missing edge: ${finding.missing_edge}.`),
    finding.hosts.length > 0 && html("p", "", "Machine: ", html("code", "", clipped(finding.hosts.join(", "), 400))),
    finding.open_point &&
      html(
        "p",
        "",
        `It depends on ${finding.open_point}.`,
        finding.setting && ` It cannot happen with ${finding.setting}.`,
      ),
    tellsStory && finding.story.length > 0 && [html("h3", "", "The shortest way there"), rowsTable(finding.story, [])],
    tellsStory &&
      html("p", "faint small", "'lockstep run' replays it with ", html("code", "", `--witness ${finding.witness}`)),
  ];
}

function findingsSection(answer) {
  const more = answer.finding_count - answer.findings.length;
  return (
    answer.findings.length > 0 &&
    section(
      "findings",
      answer.finding_count > 1 ? "Findings" : "Finding",
      "",
      answer.findings.map((finding, index) => findingParts(answer, finding, index)),
      more > 0 && html("p", "faint", `And ${counted(more, "more finding")}; --all prints them.`),
    )
  );
}

function aftermathSection({ blocked, first_watchdog: watchdog }) {
  if (!blocked) return null;
  const caption = watchdog.ranks.length
    ? `The first watchdog fires on ${ranksText(watchdog.ranks)}, ${timeText(watchdog.at_us)} into the run.`
    : "No watchdog is running.";
  return section("aftermath", "After the fault", caption, rowsTable(blocked, []));
}

function diffBlock(diff) {
  // The first two lines only name the file.
  const lines = diff.trimEnd().split("\n").slice(2).filter((line) => !line.startsWith("\\"));
  const tones = { "+": "good", "-": "bad" };
  return html("pre", "", lines.map((line) => html("span", tones[line[0]] || "", line.replace(/\r$/, ""))));
}

function fixParts(fix, index) {
  const change = fix.before_us && fix.before_us !== fix.after_us ? ` (${changeText(fix.after_us, fix.before_us)})` : "";
  return html(
"details", { open: index ? null : "" },
    html("summary", "", fix.summary),
    diffBlock(fix.diff),
    html("p", "", html("span", "faint", "PyTorch: "), fix.pytorch),
    html(
      "p",
      "",
      html("span", "faint", "Cost: "),
      `${fix.timed === "step" ? "a step" : "the run"} then takes ${timeText(fix.after_us)}${change}.`,
    ),
  );
}

function fixesSection({ fixes = [] }) {
  const caption = fixes.length > 1 ? "The check passes under each of these." : "The check passes under it.";
  return fixes.length > 0 && section("fixes", fixes.length > 1 ? "Fixes" : "Fix", caption, fixes.map(fixParts));
}
