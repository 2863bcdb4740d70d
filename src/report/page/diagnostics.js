// The spectrum with its cost, the loadings, and the overlaps.

const MOST_LOADING_ROWS = 32; // of a long action, only the strongest numbers are drawn

// Runs share this axis too. Directions in which nothing moves would stretch it to no purpose.
const spectrumDomain = logDomain([0.5, 2, ...drawingsOf(allFits, "spectrum").flat()
  .map((s) => Math.max(s, 0.01))]);

const lineWeight = (fits) => (fits.length > 12 ? "hair" : fits.length > 1 ? "thin" : "bold");

// A line through a fit's points, one for each direction, that changes colour where s passes 1.
function splitLine(plot, points, split, weight) {
  return [
    plot.line(points.slice(Math.max(split - 1, 0)), `plain ${weight}`),
    plot.line(points.slice(0, split), `fitted ${weight}`),
  ];
}

const directionAxis = (flow) =>
  ({ domain: [0, flow.size], label: "directions, widest first", whole: true });

function spectrumChart(fits, flow) {
  const y = { domain: spectrumDomain, log: true, format: (s) => `${shortNumber(s)}×` };
  return chart({ x: directionAxis(flow), y, description: "The spectrum" }, (plot) => [
    plot.line([[0, 1], [flow.size, 1]], "ink dashed"),
    plot.text([flow.size, 1], [0, -7], "expand", "end fitted"),
    plot.text([flow.size, 1], [0, 16], "shrink", "end"),
    fits.map(({ figures, drawings }) => splitLine(plot,
      drawings.spectrum.map((s, j) => [j + 1, s]), figures.expansions, lineWeight(fits))),
  ]);
}

function costChart(fits, flow) {
  const y = { domain: [0, 1], format: percent };
  return chart({ x: directionAxis(flow), y, description: "The cumulative cost" }, (plot) =>
    fits.map(({ figures: { expansions }, drawings: { costs } }) => {
      const total = sum(costs) || 1, points = [[0, 0]];
      costs.forEach((cost, j) => points.push([j + 1, points[j][1] + cost / total]));
      return [
        splitLine(plot, points, expansions + 1, lineWeight(fits)),
        plot.dot(points[expansions], 3, "fitted"),
      ];
    }));
}

// Many directions can lie barely above 1, and then their count says little.
function concentration(fits, flow) {
  const count = Math.ceil(flow.size / 20);
  const share = mean(drawingsOf(fits, "costs")
    .map((costs) => sum(costs.slice(0, count)) / sum(costs)));
  return count > 1 && [` The widest ${count} alone bear `, strong(percent(share, 1)), "."];
}

const spectrumPanel = ofFits((fits, flow) => {
  const costed = fits.filter((fit) => fit.figures.cost_share !== null);
  const lines = fits.length > 1 ? ", a line for each task" : "";
  return [
    finding(onAverage(fits), strong(percent(expandingShare(fits, flow), 1)),
      ` of the ${counted(flow.size, "direction")} expand`,
      costed.length > 0 && [", and they bear ",
        strong(percent(mean(figuresOf(costed, "cost_share")), 1)), " of the cost"], ".",
      costed.length > 0 && concentration(costed, flow)),
    html("div.figures",
      figure(`Stretch along each direction${lines}`, spectrumChart(fits, flow)),
      figure("Share of the cost so far", costed.length ? costChart(costed, flow)
        : missing(`The cost share ${whyNoChunks(flow)}.`))),
  ];
});

// A row for each number of the action: { name, steps, share }.
function loadingRows(fits, flow) {
  const loadings = meanOfRows(figuresOf(fits.filter(expands), "loadings"));
  const width = flow.size / flow.horizon;
  return range(width).map((number) => {
    const steps = range(flow.horizon).map((step) => loadings[step * width + number]);
    return { name: flow.coordinates?.[number] ?? `action[${number}]`, steps, share: sum(steps) };
  });
}

const loadingsPanel = ofExpandingFits((fits, flow) => {
  const all = loadingRows(fits, flow), peak = most(all.flatMap((row) => row.steps));
  const strongest = all.toSorted((a, b) => b.share - a.share).slice(0, MOST_LOADING_ROWS);
  const cell = (loading, step) => html("i", {
    title: `action ${step + 1} of the chunk: ${percent(loading, 2)}`,
    style: { "--strength": place(Math.sqrt(loading / peak)) },
  });
  return [
    finding(onAverage(fits), strong(quoted(strongest[0].name)), " holds the most, with ",
      strong(percent(strongest[0].share, 1)), "."),
    html(flow.horizon > 50 ? "div.loadings.dense" : "div.loadings",
      { role: "img", "aria-label": "Loadings by number of the action and place in the chunk" },
      all.filter((row) => strongest.includes(row)).map(({ name, steps, share }) => [
        html("span.name", quoted(name)),
        html("span.cells", steps.map(cell)),
        html("span.value", percent(share, 1)),
      ]),
      html("span"), html("span.ends", html("span", "first action"), html("span", "last action"))),
    all.length > strongest.length && html("p.remarks",
      `These are the strongest ${strongest.length} of ${all.length} numbers.`),
  ];
});

function overlapRow(fit, flow) {
  const { expansions, isotropic_overlap: isotropic } = fit.figures;
  const splits = known(fit.figures.split_overlaps);
  return {
    name: quoted(fitName(fit)),
    marks: [
      trackPoint(expansions / flow.size, "tick"),
      isotropic !== null && trackPoint(isotropic, "fitted"),
      splits.length > 0
        && [trackSpan(least(splits), most(splits), "data"), trackPoint(mean(splits), "data")],
    ],
    figure: [html("b.fitted", fixed(isotropic, 2)), html("b.data", fixed(mean(splits), 2))],
  };
}

const overlapPanel = ofExpandingFits((fits, flow) => {
  const refitted = fits.filter((fit) => fit.figures.cost_share !== null);
  if (!refitted.length) return missing(`The overlap ${whyNoChunks(flow)}.`);
  const halves = mean(figuresOf(refitted, "split_overlaps").map(mean));
  const isotropic = mean(figuresOf(refitted, "isotropic_overlap"));
  return [
    finding(onAverage(refitted), Number.isNaN(halves)
      ? "no halves were compared, for want of a second episode, of directions or of time. "
      : ["the halves overlap by ", strong(fixed(halves, 2)), ". "],
    Number.isNaN(isotropic) ? "With the plain source, no direction would expand."
      : ["The two sources overlap by ", strong(fixed(isotropic, 2)), "."]),
    trackRows(refitted.map((fit) => overlapRow(fit, flow)), shortNumber),
    legend({
      "point.tick": "chance, for halves",
      "point.fitted": "fitted against plain source",
      "point.data": "half against half, with its range",
    }),
  ];
});
