// A card with the latest readings of one or two figures, and their lines over the last minutes.

import { ago, element } from "./dom.js";

const SHORTEST_SECONDS = 30;

const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * power >= value);
}

export class Chart {
  // `lines` gives each line's name and its field in a point. `least` is the lowest that the top of
  // the scale goes, so that noise around zero looks flat. `note` describes the latest point.
  constructor({ title, format, least, lines, note = () => "" }) {
    Object.assign(this, { format, least, note, fields: Object.values(lines) });
    const names = Object.keys(lines);
    this.values = names.map(() => element("b", ""));
    this.paths = names.map((_, line) => {
      const path = svg("path");
      path.classList.add(`line-${line}`);
      return path;
    });
    const plot = svg("svg");
    plot.setAttribute("viewBox", "0 0 100 100");
    plot.setAttribute("preserveAspectRatio", "none");
    plot.append(...this.paths.toReversed());
    const readings = names.map((name, line) =>
      element("div", `line-${line}`, this.values[line], element("span", "", name)));
    [this.top, this.remark, this.span] = [0, 1, 2].map(() => element("span", ""));
    this.card = element("section", "",
      element("h2", "", title),
      element("div", "readings", ...readings),
      element("div", "scale", this.top, this.remark),
      plot,
      element("div", "scale", this.span, element("span", "", "now")));
  }

  show(points) {
    const latest = points.at(-1);
    this.fields.forEach((field, line) => (this.values[line].textContent = this.format(latest[field])));
    const span = Math.max(latest.time - points[0].time, SHORTEST_SECONDS);
    const known = this.fields.flatMap((field) => points.map((point) => point[field])).filter(Number.isFinite);
    const top = roundedUp(Math.max(this.least, ...known));
    this.card.classList.toggle("blank", !known.length);
    this.top.textContent = known.length ? this.format(top) : "Nothing to measure yet";
    this.remark.textContent = known.length ? this.note(latest) : "";
    this.span.textContent = ago(span);
    this.fields.forEach((field, line) => {
      let drawing = false;
      const steps = points.map((point) => {
        const command = drawing ? "L" : "M";
        drawing = Number.isFinite(point[field]);
        const [x, y] = [100 - (100 * (latest.time - point.time)) / span, 100 - (100 * point[field]) / top];
        return drawing ? `${command}${x} ${y}h0` : ""; // h0 makes a lone point a dot.
      });
      this.paths[line].setAttribute("d", steps.join(""));
    });
  }
}
