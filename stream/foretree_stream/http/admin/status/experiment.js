// What the model gains over the control group, and the counts behind that for each shelf.

import { ago, count, counted, duration, element, percent, tableRows } from "./dom.js";

const STALE_SECONDS = 180;
const GROUPS = ["model", "control"];
const SHELVES = ["next", "together", "personal", "trending", "any"];

const amount = (value) => (Number.isFinite(value) ? value.toLocaleString("en", { maximumFractionDigits: 2 }) : "–");
// Past a doubling, a factor is easier to grasp than hundreds of percent.
const signed = (share) => (share >= 1 ? `${count(1 + share)}×` : `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`);

const MEASURES = {
  conversion: ["Visitors who ordered", percent],
  revenue: ["Revenue per visitor", amount],
  clicks: ["Visitors who clicked an offer", percent],
  page_wait: ["Wait for a page, with prefetching", duration, "visit"],
};
const VERDICTS = { 1: ["good", "better"], 0: ["faint", "too early to tell"], "-1": ["bad", "worse"] };
const COUNTS = {
  Visitors: "visitors", Served: "shelves", Clicks: "clicks", Carts: "carts", Orders: "orders",
  "Visitors who ordered": "buyers", Revenue: "revenue",
};

function liftRow(metric, measure) {
  const [name, format, unit = "visitor"] = MEASURES[measure];
  const [lift, low, high] = ["estimate", "low", "high"].map((bound) => metric("lift", { measure, bound }));
  const inGroup = (group) => element("span", "",
    format(metric("lift_mean", { measure, group })),
    element("small", "faint", counted(metric("lift_visitors", { measure, group }), unit)));
  const change = !Number.isFinite(lift + low + high) ? "–"
    : element("span", "", signed(lift), element("small", "faint", `${signed(low)} to ${signed(high)}`));
  return [name, element("b", ...VERDICTS[metric("lift_verdict", { measure })]), change, ...GROUPS.map(inGroup)];
}

function shelfRows(metric, shelf) {
  const counts = (group) => Object.values(COUNTS).map((name) => amount(metric(`experiment_${name}_total`, { shelf, group })));
  return GROUPS.map((group) => [shelf === "any" ? "all shelves" : shelf, group, ...counts(group)]);
}

export function showExperiment(metric, now) {
  const measures = Object.keys(MEASURES).filter((measure) => metric("lift_verdict", { measure }) in VERDICTS);
  const shelves = SHELVES.filter((shelf) => metric("experiment_shelves_total", { shelf }) > 0);
  const [share, countedAt] = [metric("experiment_control_share"), metric("experiment_counted_timestamp_seconds")];
  document.querySelector("#experiment").hidden = !share && !measures.length;
  document.querySelector("#control").textContent = [
    share && `${percent(share)} of visitors get trending items in place of every shelf.`,
    measures.includes("page_wait") && "For the page wait, the control group is the visits that get no prefetches.",
  ].filter(Boolean).join(" ");
  document.querySelector("#uncounted").textContent = !share || now - countedAt < STALE_SECONDS ? ""
    : `${countedAt ? `Last counted ${ago(now - countedAt)}` : "Nothing is counted yet"}. On Kafka, run foretree monitor.`;
  const show = (table, headings, rows) =>
    document.querySelector(table).replaceChildren(...(rows.length ? tableRows(headings, rows) : []));
  show("#lifts", ["Measure", "Verdict", "Lift, 95% interval", "Model", "Control"], measures.map((each) => liftRow(metric, each)));
  show("#shelves", ["Shelf", "Group", ...Object.keys(COUNTS)], shelves.flatMap((shelf) => shelfRows(metric, shelf)));
}
