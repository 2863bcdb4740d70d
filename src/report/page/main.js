// Fills page.html. A panel is made from a run, and from the name of the chosen task or null.

const RUN_PANELS = {
  overview: overviewPanel,
  rollouts: rolloutsPanel,
  success: successPanel,
  loss: lossPanel,
};

const TASK_PANELS = {
  idea: ideaPanel,
  sources: sourcesPanel,
  spectrum: spectrumPanel,
  loadings: loadingsPanel,
  schedules: schedulesPanel,
  overlap: overlapPanel,
  fits: fitsPanel,
};

function drawPanels(panels, chosen) {
  for (const [name, draw] of Object.entries(panels)) {
    document.querySelector(`[data-panels=${name}]`).replaceChildren(...runs.map((run) =>
      html("div.panel", runs.length > 1 && html("h3", quoted(run.name)), draw(run, chosen))));
  }
}

// Panels change height with the task, so the section that is being read is held in its place.
function chooseTask(name) {
  const section = [...document.querySelectorAll("section")]
    .findLast((each) => each.getBoundingClientRect().top < innerHeight / 2);
  const before = section?.getBoundingClientRect().top;
  drawPanels(TASK_PANELS, name);
  if (section) scrollBy({ top: section.getBoundingClientRect().top - before, behavior: "instant" });
}

const chooser = document.getElementById("task");
chooser.append(...["All tasks", ...fitNames].map((name) => html("option", name)));
chooser.hidden = fitNames.length < 2;
chooser.onchange = () => chooseTask(fitNames[chooser.selectedIndex - 1] ?? null);

const heading = runs.length > 1 ? `${runs.length} runs, side by side` : runs[0].name;
document.title = `${heading} · tops report`;
document.querySelector("h1").append(quoted(heading));
document.getElementById("version").append(version);
document.body.classList.toggle("several", runs.length > 1);
document.body.style.setProperty("--runs", runs.length === 4 ? 2 : Math.min(runs.length, 3));
document.getElementById("settings").append(settingsTable());
drawPanels(RUN_PANELS);
drawPanels(TASK_PANELS, null);
