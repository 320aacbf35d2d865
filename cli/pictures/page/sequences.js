// The ranks' operations side by side, lined up where they part.

const CALL_STATES = { done: "finished", issued: "", unfinished: "not finished", queued: "queued" };

function callCell(call, offset, sequence, namesGroups) {
  const isBad = offset === 0 && (call.differs || (sequence.culprit && call.state !== "done"));
  const tone = isBad ? "bad" : offset === 0 ? "warn" : offset > 0 ? "later" : "";
  const place = [call.number && `#${call.number}`, namesGroups && call.group && `group ${call.group}`, shortSite(call)];
  return html(
    "td",
    { class: `call ${tone}`, title: siteText(call) || null },
    html("span", "state", call.differs ? "differs" : CALL_STATES[call.state]),
    html("div", "mono", call.name),
    html("div", "where", place.filter(Boolean).join(" · ")),
  );
}

// `offset` counts from the point at which the sequences are lined up.
function sequenceCell(sequence, offset, namesGroups) {
  const index = sequence.at + offset;
  if (sequence.calls[index]) return callCell(sequence.calls[index], offset, sequence, namesGroups);
  if (index !== sequence.calls.length) return html("td", "");
  return html("td", `ending ${sequence.culprit && offset === 0 ? "bad" : ""}`, sequence.ending ?? "and more");
}

function sequencesSection({ sequences, ranks_without_sequence: leftOut, answer }) {
  if (!sequences.some((sequence) => sequence.calls.length)) return null;
  const NARROWEST = 270;
  const namesGroups = new Set(sequences.flatMap((sequence) => sequence.calls.map((call) => call.group))).size > 1;
  const first = -Math.max(...sequences.map((sequence) => sequence.at));
  const last = Math.max(...sequences.map((sequence) => sequence.calls.length - sequence.at));
  const heads = sequences.map((sequence) =>
    html(
      "th",
      "",
      `${ranksText(sequence.ranks)} `,
      sequence.culprit && badge(TONES[answer.verdict], answer.verdict === "unknown" ? "suspect" : "culprit"),
    ),
  );
  const rows = [];
  for (let offset = first; offset <= last; offset++) {
    rows.push(html("tr", "", sequences.map((sequence) => sequenceCell(sequence, offset, namesGroups))));
  }
  const caption = [
    answer.verdict === "ok"
      ? "Each rank's last operations, in the order of their issue."
      : "Each rank's operations in the order of their issue, lined up on the first that differs or does not finish.",
    sequences.some((sequence) => sequence.has_earlier) && "Earlier ones are left out.",
    leftOut > 0 && `There is no room for ${counted(leftOut, "more rank")}; --draw-ranks chooses which are shown.`,
  ];
  const grid = html(
    "table",
    { class: "sequences", style: `min-width: ${NARROWEST * sequences.length}px` },
    html("thead", "", html("tr", "", heads)),
    html("tbody", "", rows),
  );
  return section("sequences", "Side by side", caption.filter(Boolean).join(" "), html("div", "scroll", grid));
}
