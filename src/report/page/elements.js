// Elements, numbers and words. The build joins these scripts into one module, in the order that
// CMakeLists.txt gives. Text only ever enters the page as a text node or an attribute's value.

// The style is set by property, since the page's policy forbids the attribute.
function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

// html("p.aside", "text", child), or with attributes: html("td", { colspan: 2 }, "text").
// Children may be nested in arrays, and those that are false, null or empty are left out.
function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) attributes.class = classes.join(" ");
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Someone else's text, whose direction must not spill into ours.
const quoted = (text) => html("bdi", text);

const missing = (...sentence) => html("p.missing", sentence);
const finding = (...sentence) => html("p.finding", sentence);
const strong = (text) => html("strong", text);

function figure(title, ...contents) {
  return html("figure", html("figcaption", title), contents);
}

// Each entry is a mark's classes and its meaning.
function legend(entries) {
  return html("p.legend", Object.entries(entries).map(([mark, text]) =>
    html("span", html(`i.${mark}`), text)));
}

const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const known = (values) => values.filter(Number.isFinite);

// Of the values that are known, or NaN if none is.
const mean = (values) => sum(known(values)) / known(values).length;

// Of arrays of one length, place by place.
const meanOfRows = (rows) => rows[0].map((_, index) => mean(rows.map((row) => row[index])));

const fixed = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : "–");
const whole = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const place = (share) => `${100 * share}%`;

// Rounding never turns "nearly all" into "all".
function percent(share, digits = 0) {
  if (!Number.isFinite(share)) return "–";
  const text = fixed(100 * share, digits);
  return `${share < 1 && Number(text) === 100 ? fixed(100 - 10 ** -digits, digits) : text}%`;
}

function duration(seconds) {
  if (seconds < 10) return `${fixed(seconds, 1)} s`;
  if (seconds < 120) return `${fixed(seconds, 0)} s`;
  return seconds < 7200 ? `${fixed(seconds / 60, 0)} min` : `${fixed(seconds / 3600, 1)} h`;
}
