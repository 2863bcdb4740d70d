// The way from source to chunk: an example of it, each schedule, and the risk bound.

const TIMES = range(33).map((step) => step / 32);
const TIME_AXIS = { domain: [0, 1], label: "time, from source to chunk" };

// The share of the way that is behind at time t: 1 - a(t).
const progress = (rho, t) => 1 - (1 - t) * Math.exp(rho * t);

// A smoothed histogram over the domain, as [value, density].
function density(values, [low, high]) {
  const width = (high - low) / 45;
  return range(91).map((step) => {
    const at = low + (high - low) * step / 90;
    return [at, mean(values.map((value) => Math.exp(-0.5 * ((value - at) / width) ** 2)))];
  });
}

// Each path joins a sample of the source to a chunk at random, as training does.
function stretchChart({ stretch, rho: [rho] }) {
  const MARGIN = 0.16, MOST_PATHS = 110;
  const [starts] = stretch.source, [ends] = stretch.chunks;
  const low = least([...starts, ...ends]), high = most([...starts, ...ends]);
  const domain = [low - 0.07 * (high - low), high + 0.07 * (high - low)];
  const count = Math.min(ends.length, MOST_PATHS);
  const pairs = range(count).map((i) => [starts[i], ends[Math.floor(i * ends.length / count)]]);
  const path = ([from, to]) => TIMES.map((t) => [t, from + (to - from) * progress(rho, t)]);
  const description = "Paths from the source to the demonstrated chunks";
  return canvas("tall", description, (width, height) => {
    const plot = marks(scale({ domain: [-MARGIN, 1 + MARGIN] }, 2, width - 2),
      scale({ domain }, height - 26, 4));
    const hill = (values, t, outward, look) => {
      const curve = density(values, domain), peak = most(curve.map(([, size]) => size));
      const edge = curve.map(([value, size]) => [t + outward * MARGIN * size / peak, value]);
      return [plot.area([[t, domain[0]], ...edge, [t, domain[1]]], look), plot.line(edge, look)];
    };
    const label = (t, text, look) => plot.text([t, domain[0]], [0, 20], text, `middle ${look}`);
    return [
      plot.line(domain.map((value) => [0.5, value]), "plain dashed"),
      pairs.map((pair) => plot.line(path(pair), "journey")),
      hill(starts, 0, -1, "fitted"),
      hill(ends, 1, 1, "data"),
      label(0, "source", "fitted"),
      label(0.5, width > 480 ? "second evaluation" : "halfway", ""),
      label(1, width > 480 ? "demonstrations" : "chunks", "data"),
    ];
  });
}

function stretchFigure(fits, flow) {
  const [fit] = fits.filter(({ drawings }) => drawings.stretch)
    .sort((a, b) => b.drawings.spectrum[0] - a.drawings.spectrum[0]);
  if (!fit) {
    return missing(flow.chunks ? "There are too few chunks to draw their paths."
      : `The picture of the paths ${whyNoChunks(flow)}.`);
  }
  const { spectrum: [s], rho: [rho] } = fit.drawings;
  const task = flow.fits.length > 1 && [", in ", html("q", quoted(fitName(fit)))];
  return figure(["The direction that stretches most", task],
    stretchChart(fit.drawings),
    html("p.remarks", `The source must widen ${fixed(s, 1)}×. In half of the time, these `
      + `training paths go ${percent(progress(rho, 0.5))} of the way.`));
}

const side = (saving) => (saving < 0 ? "higher" : "lower");

const ideaPanel = ofExpandingFits((fits, flow) => {
  const saving = riskSaving(fits, "expansion_risk", "scheduled");
  const cost = mean(figuresOf(fits, "cost_share"));
  return html("div.idea", stretchFigure(fits, flow), html("div.tiles",
    tile(percent(expandingShare(fits, flow)), "of directions expand",
      `a chunk has ${whole(flow.size)}`),
    !Number.isNaN(cost) && tile(percent(cost), "of the cost is theirs", "in squared distance"),
    tile(percent(Math.abs(saving), 1), `${side(saving)} risk bound`,
      "along them, than going straight")));
});

function scheduleChart(fits) {
  const rhos = [...new Set(drawingsOf(fits, "rho").flat().map((rho) => fixed(rho, 3)))];
  const y = { domain: [0, 1], format: percent };
  return chart({ x: TIME_AXIS, y, description: "Progress against time" }, (plot) => [
    rhos.map((rho) => plot.line(TIMES.map((t) => [t, progress(rho, t)]),
      `fitted ${rhos.length > 40 ? "hair" : "thin"}`)),
    plot.line([[0, 0], [1, 1]], "plain bold"),
  ]);
}

function riskChart(fits) {
  const curve = (key) => meanOfRows(drawingsOf(fits, key))
    .map((risk, step, all) => [(step + 0.5) / all.length, risk]);
  const linear = curve("linear_risk"), scheduled = curve("scheduled_risk");
  const optimal = mean(figuresOf(fits, "expansion_risk").map((risk) => risk.optimal));
  const y = { domain: [0, 1.08 * most([...linear, ...scheduled].map(([, risk]) => risk))] };
  return chart({ x: TIME_AXIS, y, description: "The risk bound against time" }, (plot) => [
    plot.area([[scheduled[0][0], 0], ...scheduled, [scheduled.at(-1)[0], 0]], "fitted"),
    plot.line(linear, "plain bold"),
    plot.line([[0, optimal], [1, optimal]], "data dashed"),
    plot.line(scheduled, "fitted bold"),
  ]);
}

const schedulesPanel = ofExpandingFits((fits) => {
  const change = (directions, kind) => {
    const saving = riskSaving(fits, directions, kind);
    return `${percent(Math.abs(saving), 1)} ${side(saving)}`;
  };
  const overAll = Number.isFinite(riskSaving(fits, "risk", "scheduled"));
  return [
    finding("Along the expansion directions, the bound is ",
      strong(change("expansion_risk", "scheduled")), " than on the straight path, and at best ",
      "could be ", strong(change("expansion_risk", "optimal")), ". ",
      overAll && `Over all directions it is ${change("risk", "scheduled")}, and could be `
        + `${change("risk", "optimal")}.`),
    html("div.figures",
      figure("Share of the way travelled", scheduleChart(fits),
        legend({ "stroke.fitted": "an expansion direction", "stroke.plain": "straight" })),
      figure("Risk bound of the expansion directions", riskChart(fits), legend({
        "stroke.fitted": "scheduled", "stroke.plain": "straight", "dashed.data": "best possible",
      }))),
  ];
});
