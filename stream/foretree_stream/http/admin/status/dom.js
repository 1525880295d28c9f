// Elements and number formats. Strings only ever become text nodes, so no item can be markup.

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function tableRows(headings, rows) {
  const cell = (tag, content, column) => {
    const made = element(tag, "", content);
    made.dataset.label = headings[column]; // A narrow screen shows it in place of the heading.
    return made;
  };
  const row = (tag, cells) => element("tr", "", ...cells.map((content, column) => cell(tag, content, column)));
  return [row("th", headings), ...rows.map((cells) => row("td", cells))];
}

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");

function inUnits(units) {
  return orDash((value) => {
    const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
    return `${short.format(value / size)} ${name}`;
  });
}

export const count = orDash(short.format);
export const exact = orDash((value) => value.toLocaleString("en"));
export const counted = (value, noun) => `${exact(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = orDash((value) => `${Number((100 * value).toFixed(1))}%`);
export const bytes = inUnits([[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);
export const duration = inUnits([[1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
export const ago = (seconds) =>
  `${seconds < 120 ? `${Math.ceil(seconds)} s` : duration(60 * Math.round(seconds / 60))} ago`;
