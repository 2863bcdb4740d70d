// Reverse images beside samples of the source that was fitted to them.

const RING = Math.sqrt(-2 * Math.log(0.05)); // deviations that hold 95% of a Gaussian in a plane
const MOST_CLOUDS = runs.length > 1 ? 4 : 12; // tasks that are shown at once

function cloud([xs, ys], reach, ring, look, description) {
  return canvas("square", description, (width) => {
    const axis = { domain: [-reach, reach] };
    const plot = marks(scale(axis, 0, width), scale(axis, width, 0)), middle = width / 2;
    const radius = Math.min(1 + width / 260 + 30 / xs.length, 3.5);
    return [
      xs.map((x, n) => plot.dot([x, ys[n]], radius, `faint ${look}`)),
      svg("circle", { cx: middle, cy: middle, r: plot.x(ring) - middle, class: "line ring" }),
    ];
  });
}

// Wide enough for the ring, and for all but the odd stray point.
function cloudReach({ images, source }, ring) {
  const distances = [...images, ...source].flat().map(Math.abs).sort((a, b) => a - b);
  return 1.12 * Math.max(ring, distances[Math.floor(0.998 * (distances.length - 1))]);
}

function cloudPair(fit, flow) {
  const { clouds } = fit.drawings, ring = RING * flow.source_deviation;
  const reach = cloudReach(clouds, ring);
  return html("figure.clouds",
    cloud(clouds.images, reach, ring, "data", "Reverse images"),
    cloud(clouds.source, reach, ring, "fitted", "Samples of the fitted source"),
    flow.fits.length > 1 && html("figcaption", quoted(fitName(fit))));
}

const sourcesPanel = ofFits((fits, flow) => {
  if (!flow.reverse_images) return missing("This needs bank.safetensors, which this run lacks.");
  const drawn = fits.filter((fit) => fit.drawings.clouds);
  if (!drawn.length) return missing("There are too few reverse images to draw.");
  const width = mean(drawingsOf(drawn, "clouds").map((clouds) => clouds.deviation))
    / flow.source_deviation;
  return [
    finding(onAverage(drawn), "the reverse images are ", strong(`${fixed(width, 2)}×`),
      " as wide overall as plain noise.",
      width > 0 && [" So the source is their shape at ", strong(`${fixed(1 / width, 1)}×`),
        " their size."]),
    legend({
      "point.data": "reverse images",
      "point.fitted": "fitted source",
      "dashed.plain": "plain noise",
    }),
    html("div.multiples", drawn.slice(0, MOST_CLOUDS).map((fit) => cloudPair(fit, flow))),
    drawn.length > MOST_CLOUDS && html("p.remarks",
      `These are ${MOST_CLOUDS} of ${drawn.length}. Choose any other at the top of the page.`),
  ];
});
