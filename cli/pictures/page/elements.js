// Building the page. Text goes in only as text nodes, so nothing in a label or a path is ever read as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

// `attributes` can be just the classes. Children that are empty or false are left out.
function html(tag, attributes, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return fill(document.createElement(tag), named, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(id, title, caption, ...children) {
  return html("section", { id }, html("h2", "", title), caption && html("p", "faint small", caption), children);
}

function badge(tone, text) {
  return html("span", `badge ${tone}`, text);
}

// A heading that starts with ">" is that of a column of numbers. A row is a list of cells, with perhaps a `tone`.
function table(headings, rows, classes = "") {
  const align = (column) => (headings[column].startsWith(">") ? "number" : "");
  const heads = headings.map((heading, column) => html("th", align(column), heading.replace(/^>/, "")));
  const body =
    rows.map((row) => html("tr", row.tone || "", row.map((cell, column) => html("td", align(column), cell))));
  const head = headings.some((heading) => heading.length > 1) && html("thead", "", html("tr", "", heads));
  return html("div", `scroll ${classes}`, html("table", "", head, html("tbody", "", body)));
}

function toned(tone, cells) {
  return Object.assign(cells, { tone });
}

function tile(title, value, remark) {
  return html(
    "div",
    "tile",
    html("span", "faint small", title),
    html("b", "", value),
    html("span", "faint small", remark),
  );
}

// Entries are [colour, name], and a colour is the name of a variable of style.css.
function legend(entries) {
  const swatch = (colour) => html("i", { class: "swatch", style: `background: var(--${colour})` });
  return html("div", "legend", entries.map(([colour, name]) => html("span", "", swatch(colour), name)));
}

// Buttons of which one is pressed.
function choice(names, first, onChoose) {
  const press = (chosen) => buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
  const buttons = names.map((name, index) => html("button", { click: () => (press(index), onChoose(index)) }, name));
  press(first);
  return buttons;
}

function notesSection(notes) {
  return notes.length > 0 && section("notes", "Notes", "", html("ul", "", notes.map((note) => html("li", "", note))));
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => html("div", "", line)));
  const below = event.clientY + 16;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 10}px`;
}

// `describe` gives the lines for a pointer's event, or nothing.
function withTip(node, describe) {
  const show = (event) => showTip(event, describe(event));
  return fill(node, { pointermove: show, pointerleave: (event) => showTip(event, null) }, []);
}

// A canvas that is painted on "repaint", which comes when the page's width or theme changes, and on `.repaint()`.
function paintedCanvas(label, height, paint) {
  const canvas = html("canvas", { role: "img", "aria-label": label, style: `height: ${height}px` });
  canvas.repaint = () => {
    const style = getComputedStyle(canvas);
    const colours = {};
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    paint(pen, canvas.clientWidth, (name) => (colours[name] ??= style.getPropertyValue(`--${name}`)));
  };
  addEventListener("repaint", canvas.repaint);
  return canvas;
}

// Gives [name, members] in the order of first appearance.
function groupedBy(items, nameOf) {
  const groups = new Map();
  for (const item of items) {
    const name = nameOf(item);
    (groups.get(name) ?? groups.set(name, []).get(name)).push(item);
  }
  return [...groups];
}
