// A card with the latest readings of one or two figures, and their lines since the page opened.

import { ago, element } from "./dom.js";

const SHORTEST_SECONDS = 30;
const LONGEST_SECONDS = 600;

const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * power >= value);
}

export class Chart {
  #points = [];

  // `least` is the lowest that the top of the scale goes, so that noise around zero looks flat.
  constructor({ title, format, least, lines }) {
    Object.assign(this, { format, least, figures: Object.values(lines) });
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
    [this.top, this.span] = [element("div", "scale"), element("span", "")];
    this.card = element("section", "",
      element("h2", "", title),
      element("div", "readings", ...readings),
      this.top,
      plot,
      element("div", "scale", this.span, element("span", "", "now")));
  }

  add(time, period) {
    const values = this.figures.map((figure) => figure(period));
    values.forEach((value, line) => (this.values[line].textContent = this.format(value)));
    const kept = this.#points.filter((point) => point.time >= time - LONGEST_SECONDS);
    this.#points = [...kept, { time, values }];
    this.#draw(time);
  }

  #draw(now) {
    const span = Math.max(now - this.#points[0].time, SHORTEST_SECONDS);
    const known = this.#points.flatMap((point) => point.values).filter(Number.isFinite);
    const top = roundedUp(Math.max(this.least, ...known));
    this.card.classList.toggle("blank", !known.length);
    this.top.textContent = known.length ? this.format(top) : "Nothing to measure yet";
    this.span.textContent = ago(span);
    this.paths.forEach((path, line) => {
      let drawing = false;
      const steps = this.#points.map(({ time, values }) => {
        const command = drawing ? "L" : "M";
        drawing = Number.isFinite(values[line]);
        const [x, y] = [100 - (100 * (now - time)) / span, 100 - (100 * values[line]) / top];
        return drawing ? `${command}${x} ${y}h0` : ""; // h0 makes a lone point a dot.
      });
      path.setAttribute("d", steps.join(""));
    });
  }
}
