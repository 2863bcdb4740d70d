// Charts in SVG. Each is drawn again at its width in pixels, so its text keeps one size.

const shortNumber = (value) => Number(value.toPrecision(6)).toLocaleString("en", {
  notation: Math.abs(value) >= 1e6 ? "compact" : "standard",
  maximumSignificantDigits: 3,
});

function evenTicks([low, high], count, smallestStep = 0) {
  const rough = Math.max((high - low) / count, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough * 0.999);
  const first = Math.ceil(low / step - 1e-9);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((i) => (first + i) * step);
}

function logarithmicTicks([low, high], count) {
  const first = Math.floor(Math.log10(low)), decades = Math.ceil(Math.log10(high)) - first + 1;
  const choices = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map((factors) => range(decades)
    .flatMap((i) => factors.map((factor) => factor * 10 ** (first + i)))
    .filter((tick) => low <= tick && tick <= high));
  return choices.find((ticks) => ticks.length <= count + 1) ?? choices.at(-1);
}

// An axis is { domain, label, log, whole, format }.
function axisTicks(axis, count) {
  return axis.log ? logarithmicTicks(axis.domain, count)
    : evenTicks(axis.domain, count, axis.whole ? 1 : 0);
}

function scale({ domain, log }, from, to) {
  const warp = log ? (value) => Math.log(Math.max(value, domain[0])) : (value) => value;
  const [low, high] = domain.map(warp);
  return (value) => from + (to - from) * (warp(value) - low) / (high - low);
}

// A logarithmic axis's domain, with room around the values.
function logDomain(values) {
  const positive = values.filter((value) => value > 0);
  return positive.length ? [least(positive) / 1.2, most(positive) * 1.2] : [0.1, 1];
}

// Marks in the axes' units. `look` is classes from figures.css.
function marks(x, y) {
  const join = (points) => points.map(([a, b]) => `${fixed(x(a), 1)},${fixed(y(b), 1)}`).join(" ");
  return {
    x,
    y,
    line: (points, look) => svg("polyline", {
      points: join(points.length > 1 ? points : [...points, ...points]), class: `line ${look}`,
    }),
    area: (points, look) => svg("polygon", { points: join(points), class: `area ${look}` }),
    dot: ([a, b], r, look) => svg("circle", { cx: x(a), cy: y(b), r, class: `dot ${look}` }),
    text: ([a, b], [dx, dy], text, look) =>
      svg("text", { x: x(a) + dx, y: y(b) + dy, class: `remark ${look}` }, text),
  };
}

const painters = new WeakMap();
const resizes = new ResizeObserver((entries) => {
  for (const { target, contentRect: { width, height } } of entries) {
    if (!target.isConnected) resizes.unobserve(target);
    else if (width > 0) target.replaceChildren(painters.get(target)(width, height));
  }
});

// figures.css gives it its shape, and `paint(width, height)` its contents.
function canvas(shape, description, paint) {
  const element = html(`div.chart.${shape}`, { role: "img", "aria-label": description });
  painters.set(element, (width, height) => svg("svg", { width, height }, paint(width, height)));
  resizes.observe(element);
  return element;
}

// `draw` is given the marks, and returns those that it makes.
function chart({ x, y, description, shape = "wide" }, draw) {
  return canvas(shape, description, (width, height) => {
    const left = 42, right = width - 12, top = 8, bottom = height - 40;
    const plot = marks(scale(x, left, right), scale(y, bottom, top));
    const label = (axis, tick) => (axis.format ?? shortNumber)(tick);
    return [
      axisTicks(y, (bottom - top) / 40).map((tick) => [
        svg("line", { x1: left, x2: right, y1: plot.y(tick), y2: plot.y(tick), class: "grid" }),
        svg("text", { x: left - 8, y: plot.y(tick) + 4, class: "end" }, label(y, tick)),
      ]),
      axisTicks(x, Math.min((right - left) / 64, 10)).map((tick) =>
        svg("text", { x: plot.x(tick), y: bottom + 18, class: "middle" }, label(x, tick))),
      svg("line", { x1: left, x2: right, y1: bottom, y2: bottom, class: "axis" }),
      svg("text", { x: (left + right) / 2, y: height - 4, class: "middle" }, x.label),
      draw(plot),
    ];
  });
}

// Rows with a name, a track from 0 to 1, and a figure. They are HTML, so that names can wrap.
// Each row is { name, marks, figure }, and `format` labels the track.
function trackRows(rows, format) {
  const ticks = [0, 0.5, 1].map((tick) =>
    html("span", { style: { left: place(tick) } }, format(tick)));
  return html("div.rows",
    rows.map((row) => html(row.isTotal ? "div.row.total" : "div.row",
      html("span.name", row.name), html("span.track", row.marks), html("span.value", row.figure))),
    html("div.row.ticks", html("span.name"), html("span.track", ticks), html("span.value")));
}

const trackPoint = (value, look) => html(`i.point.${look}`, { style: { left: place(value) } });

function trackSpan(low, high, look) {
  return html(`i.span.${look}`, { style: { left: place(low), width: place(high - low) } });
}
