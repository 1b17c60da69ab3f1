// Shows an estimate. Every figure comes already worked out and worded.

import { element, one } from "./common.js";

export function showStatus(section, text, state) {
  one(".status", section).textContent = text;
  section.dataset.state = state;
}

// Figures that belong to an earlier question stay dimmed until new ones come.
export function showEstimate(section, answer) {
  if (answer.fault) return showStatus(section, answer.fault, "stale");
  if (!answer.table) return showStatus(section, "Simulating…", "stale");
  const runs = `${answer.replications} simulated runs`;
  if (answer.finished) showStatus(section, `From ${runs}`, "finished");
  else showStatus(section, `A first estimate from ${runs}. Refining…`, "refining");
  const paragraphs = (className, lines) => lines.map((line) => element("p", { className }, line));
  one(".lines", section).replaceChildren(...paragraphs("lead", answer.lines));
  one(".cautions", section).replaceChildren(
    ...paragraphs("caution", answer.cautions),
    ...paragraphs(answer.verdict.level === "close" ? "quiet" : "caution", [answer.verdict.headline]),
  );
}

function figure(cell) {
  const [value, interval] = cell.split(" (");
  return [element("b", {}, value), element("span", { className: "interval" }, interval ? `(${interval}` : "")];
}

export function tiles({ header, rows: [today, changed] }) {
  const made = header.slice(1).map((title, column) => {
    const before = changed ? [element("span", { className: "quiet" }, `today ${today[column + 1].split(" (")[0]}`)] : [];
    return element("div", { className: "tile" }, element("span", {}, title), ...figure((changed ?? today)[column + 1]), ...before);
  });
  return [...made, element("p", { className: "quiet" }, "In brackets are 95% intervals. One that holds zero is no clear change.")];
}

export function table({ header, rows, headings, caption }) {
  const body = rows.flatMap(([name, ...cells], number) => {
    const row = element("tr", {}, element("td", { dir: "auto" }, number ? name : name.replace("baseline", "Today")), ...cells.map((cell) => element("td", {}, ...figure(cell))));
    if (!(number in headings)) return [row];
    return [element("tr", {}, element("th", { colSpan: header.length }, headings[number])), row];
  });
  const head = element("tr", {}, ...header.map((title) => element("th", {}, title)));
  return [
    element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)),
    element("p", { className: "quiet" }, caption),
  ];
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.textContent = text;
  return made;
}

export function hourlyChart(series) {
  const highest = Math.max(1, ...series.flatMap(([, points]) => points.map(([, value]) => value)));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / unit) * unit;
  const x = (hour) => 44 + 19 * hour;
  const y = (value) => 148 - (125 * value) / top;
  const grid = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: x(0), x2: x(24), y1: y(value), y2: y(value) }),
    shape("text", { x: x(0) - 5, y: y(value) + 4, "text-anchor": "end" }, value),
  ]);
  const hours = [0, 6, 12, 18, 24].map((hour) =>
    shape("text", { x: x(hour), y: 165, "text-anchor": "middle" }, `${String(hour).padStart(2, "0")}:00`),
  );
  const lines = series.flatMap(([name, points], number) => {
    const kind = number ? "changed" : "today";
    const left = x(0) + 110 * number;
    return [
      shape("polyline", { class: kind, points: points.map(([hour, value]) => `${x(hour + 0.5)},${y(value)}`).join(" ") }),
      shape("polyline", { class: kind, points: `${left},8 ${left + 24},8` }),
      shape("text", { x: left + 30, y: 12 }, number ? name : "Today"),
    ];
  });
  return [...grid, ...hours, ...lines];
}
