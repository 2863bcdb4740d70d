// The loss, and where the time went.

const STAGE_LOOKS = { "warm-up": "plain", continuation: "fitted" };

// Runs share the axis of the loss, so that they can be compared by eye.
const lossDomain = logDomain(runs.flatMap((run) => run.training)
  .flatMap((stage) => stage.losses).map(([, loss]) => loss));

function lossChart(run) {
  const last = Math.max(run.training.at(-1).updates, 1);
  const fit = run.training.find((stage) => stage.stage === "fit");
  const x = { domain: [0, last], label: "updates", whole: true };
  const y = { domain: lossDomain, log: true };
  return chart({ x, y, description: "The loss against the number of updates" }, (plot) => [
    fit && plot.line(lossDomain.map((loss) => [fit.updates, loss]), "plain dashed"),
    fit && plot.text([fit.updates, lossDomain[1]], [-8, 12], "reversal and fit", "end"),
    run.training.filter((stage) => stage.losses.length).map(({ stage, losses }) => [
      plot.line(losses, `bold ${STAGE_LOOKS[stage]}`),
      plot.dot(losses.at(-1), 3.5, STAGE_LOOKS[stage]),
    ]),
  ]);
}

function stageSummary(run, { stage, seconds, losses }, index) {
  const took = duration(seconds - (run.training[index - 1]?.seconds ?? 0));
  return html("li",
    html(`b.${STAGE_LOOKS[stage] ?? "data"}`, run.fits_flow ? stage : "flow matching"),
    index ? took : `${took} with loading`,
    losses.length > 0 && `, to ${shortNumber(losses.at(-1)[1] ?? NaN)}`);
}

function lossPanel(run) {
  if (!run.training.length) return missing("This run has logged no loss yet.");
  return figure("Mean squared error of the velocity", lossChart(run),
    html("ul.stages", run.training.map((stage, index) => stageSummary(run, stage, index))));
}
