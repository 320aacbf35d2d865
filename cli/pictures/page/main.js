// Puts the page together. A command's page is a summary under the headline, and sections.

function runPage(data) {
  const { answer, figures } = data;
  const missing = answer.missing_ranks.length > 0 && `; nothing from ${ranksText(answer.missing_ranks)}`;
  return {
    remark: [counted(answer.world, "rank"), missing],
    summary: [oddsText(answer) && html("p", "", oddsText(answer)), adviceBox(answer), figures && figureTiles(figures)],
    sections: [
      findingsSection(answer),
      fixesSection(answer),
      sequencesSection(data),
      graphSection(data),
      aftermathSection(answer),
      slownessSection(figures),
      timelineSection(data),
      heatSection(data),
      notesSection(answer.notes),
    ],
  };
}

// Quoted as for a shell, since somebody will paste it into one.
function commandLine({ command, inputs, flags }) {
  const MOST_INPUTS = 4;
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const more = inputs.length > MOST_INPUTS ? ["…"] : [];
  const shown = inputs.slice(0, MOST_INPUTS).map(quoted);
  return ["lockstep", command, ...shown, ...more, ...flags.filter(Boolean).map(quoted)].join(" ");
}

function repaint() {
  dispatchEvent(new Event("repaint"));
}

function themeButton() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const classes = document.documentElement.classList;
  const apply = (dark) => {
    classes.toggle("dark", dark);
    button.textContent = dark ? "Light" : "Dark";
    repaint();
  };
  const button = html("button", { id: "theme", click: () => apply(!classes.contains("dark")) });
  preference.addEventListener("change", () => apply(preference.matches));
  apply(preference.matches);
  return button;
}

function showPage() {
  const [about, data] = ["about", "data"].map((id) => JSON.parse(document.getElementById(id).textContent));
  const theme = themeButton();
  const views = { run: runPage, sweep: whatifPage, calibration: calibratePage, validation: validatePage };
  const page = views[about.view](data);
  const sections = page.sections.filter(Boolean);
  const tone = TONES[about.verdict] ?? "plain";
  const links = sections.map((each) => html("a", { href: `#${each.id}` }, each.firstChild.textContent));
  const header = html(
    "header",
    tone,
    html(
      "div",
      "verdict",
      about.verdict && badge(tone, about.verdict.replace("-", " ").toUpperCase()),
      html("h1", "", sentence(about.headline)),
    ),
    html("p", "faint small", html("code", "", commandLine(about)), page.remark && [" · ", page.remark]),
    page.summary,
  );
  document.body.append(
    html("nav", "", html("div", "", html("b", "", "lockstep"), links, theme)),
    html("main", "", header, sections),
    html("footer", "", `Made by lockstep ${about.version}. This page needs no other file, and uses no network.`),
    html("div", { id: "tip", hidden: "" }),
  );
  addEventListener("resize", repaint);
  repaint();
}

showPage();
