// The figures of each fit, and the runs' settings.

function table(kind, heads, rows) {
  return html("div.scroller", html(`table.${kind}`,
    heads && html("thead", html("tr", heads.map((head) => html("th", { scope: "col" }, head)))),
    html("tbody", rows)));
}

function tableRow(selector, name, cells) {
  return html(selector, html("th", { scope: "row" }, name), cells.map((cell) => html("td", cell)));
}

const fitsPanel = ofFits((fits, flow) => [
  table("numbers",
    ["Task", "Components", "Rank", "Expanding", "Largest stretch", "Cost share", "Risk saved"],
    fits.map((fit) => tableRow("tr", quoted(fitName(fit)), [
      whole(fit.figures.components),
      whole(fit.figures.rank),
      whole(fit.figures.expansions),
      `${fixed(fit.drawings.spectrum[0], 1)}×`,
      percent(fit.figures.cost_share, 1),
      percent(riskSaving([fit], "expansion_risk", "scheduled"), 1),
    ]))),
  flow.pooled_tasks > 0 && html("p.remarks", `${counted(flow.pooled_tasks, "task")} had too few `
    + "chunks for a fit, and took the pooled one, which is of all the tasks together."),
]);

function settingText(value) {
  if (value === undefined || value === null) return "";
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object"
    ? Object.entries(value).map((entry) => entry.join(" ").replaceAll("_", " ")).join(", ")
    : String(value);
}

// Where runs differ comes first.
function settingsTable() {
  const all = runs.map((run) => ({ datasets: run.datasets, ...run.settings }));
  const rows = [...new Set(all.flatMap(Object.keys))]
    .map((key) => ({ key, texts: all.map((settings) => settingText(settings[key])) }))
    .filter(({ texts }) => texts.some(Boolean))
    .map((row) => ({ ...row, differs: new Set(row.texts).size > 1 }))
    .sort((a, b) => b.differs - a.differs);
  return html("div.panel",
    table("texts", runs.length > 1 && ["", ...runs.map((run) => quoted(run.name))],
      rows.map(({ key, texts, differs }) => tableRow(differs ? "tr.differs" : "tr",
        key.replaceAll("_", " "), texts.map((text) => quoted(text || "–"))))));
}
