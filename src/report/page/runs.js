// The runs that src/report/ has described, and what several sections ask of them.

const { version, runs } = JSON.parse(document.getElementById("data").textContent);

const taskName = (text) => text || "The task";

function fitName({ figures }) {
  if (figures.pooled) return "Pooled tasks";
  return figures.task === null ? `Task ${figures.number + 1}` : taskName(figures.task);
}

const allFits = runs.flatMap((run) => run.flow?.fits ?? []);
const fitNames = [...new Set(allFits.map(fitName))];

const figuresOf = (fits, key) => fits.map((fit) => fit.figures[key]);
const drawingsOf = (fits, key) => fits.map((fit) => fit.drawings[key]);
const expands = (fit) => fit.figures.expansions > 0;
const expandingShare = (fits, flow) => mean(figuresOf(fits, "expansions")) / flow.size;

// How far under the straight path's bound the `kind` of schedule is, over the fits that know. A
// schedule can also be above it, where directions barely expand.
function riskSaving(fits, directions, kind) {
  const risks = figuresOf(fits, directions);
  return 1 - mean(risks.map((risk) => risk[kind])) / mean(risks.map((risk) => risk.linear));
}

// How to begin a sentence about a mean over the fits.
const onAverage = (fits) => (fits.length > 1 ? "On average, " : "Here, ");

function whyNoChunks(flow) {
  return flow.chunks ? "is left out, to keep the report quick"
    : "needs the run's chunks.safetensors, which is gone or was never kept";
}

// Makes a section's panel from `draw(fits, flow)`, or says why the run has nothing for it.
// `chosen` is the name of a fit, or null for all.
function ofFits(draw) {
  return (run, chosen) => {
    if (!run.fits_flow) return missing("Standard flow matching fits no source and no schedule.");
    if (!run.flow) return missing("This run has not fitted its sources and schedules yet.");
    const fits = run.flow.fits.filter((fit) => chosen === null || fitName(fit) === chosen);
    return fits.length ? draw(fits, run.flow) : missing("This run shows no fit of that task.");
  };
}

// The same, for a section that is about expansion directions.
function ofExpandingFits(draw) {
  return ofFits((fits, flow) => (fits.some(expands) ? draw(fits, flow)
    : missing("No direction expands, so the path stays straight.")));
}
