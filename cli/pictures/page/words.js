// Numbers, ranks and places in words, as the terminal has them.

const TONES = { ok: "good", fail: "bad", "may-fail": "warn", unknown: "warn" };

function digits(value, count = 4) {
  return String(Number(value.toPrecision(count)));
}

function timeUnit(us) {
  if (us >= 6e8) return [6e7, "min"];
  return us >= 1e6 ? [1e6, "s"] : us >= 1e3 ? [1e3, "ms"] : us >= 1 ? [1, "µs"] : [1e-3, "ns"];
}

function timeText(us) {
  const [factor, name] = timeUnit(us);
  return us ? `${digits(us / factor)} ${name}` : "0";
}

function sizeText(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10)));
  return `${digits(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function percent(part) {
  return `${Math.round(100 * part)}%`;
}

function changeText(after, before) {
  const change = Math.round(1000 * (after / before - 1)) / 10;
  return before > 0 && after != null ? `${change > 0 ? "+" : ""}${change.toFixed(1)}%` : "";
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// "rank 3" or "ranks 0–2, 5". A list of more runs than `most` is cut, and ends with the count.
function ranksText(ranks, most = 4) {
  const runs = [];
  for (const rank of [...ranks].sort((a, b) => a - b)) {
    if (runs.length && runs.at(-1)[1] === rank - 1) runs.at(-1)[1] = rank;
    else runs.push([rank, rank]);
  }
  const list = runs.slice(0, most).map(([first, last]) => (first === last ? first : `${first}–${last}`));
  const rest = runs.length > most ? `, … (${ranks.length})` : "";
  return ranks.length ? `rank${ranks.length > 1 ? "s" : ""} ${list.join(", ")}${rest}` : "no rank";
}

function siteText(place) {
  return place.file ? `${place.file}:${place.line}` : "";
}

function shortSite(place) {
  return siteText(place).split("/").pop();
}

function clipped(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

// Names such as all_reduce keep their case.
function sentence(text) {
  return text.replace(/^[a-z]+(?= |$)/, (word) => word[0].toUpperCase() + word.slice(1));
}

// 1, 2 or 5 times a power of ten, and at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}
