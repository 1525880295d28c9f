// Polls the service's figures, and shows its state, the charts and the shards.

import { Chart } from "./chart.js";
import { ago, bytes, count, counted, duration, element, exact, percent, tableRows } from "./dom.js";
import { showExperiment } from "./experiment.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
const BADGES = { Ready: "good", Degraded: "warning" };

function sampleSize({ samples, sampled_seconds: seconds }) {
  const period = seconds ? `last ${duration(Math.round(seconds))}` : "since the start";
  return `${counted(samples, "sampled click")}, ${period}`;
}

const charts = [
  { title: "Records per second", format: count, least: 1, lines: { learned: "learned", rejected: "rejected" } },
  { title: "Requests per second", format: count, least: 1, lines: { answered: "answered", errors: "errors" } },
  { title: "Time to answer", format: duration, least: 0.001, lines: { median: "median", "99th percentile": "slowest" } },
  { title: "Accuracy at 10", format: percent, least: 1, lines: { "hit rate": "hit_rate", MRR: "mrr" }, note: sampleSize },
  { title: "Lag", format: count, least: 10, lines: { "records to be read": "lag" } },
  { title: "Freshness", format: duration, least: 0.1, lines: { "from sent to learned, slowest shard": "freshness" } },
  { title: "Source of answers", format: percent, least: 1, lines: { model: "model", "popular or none": "fallback" } },
  { title: "Memory", format: bytes, least: 1e6, lines: { model: "model_bytes", process: "process_bytes" } },
].map((chart) => new Chart(chart));

// A function that sums a metric's samples with the given labels, or gives NaN if there are none.
const metrics = (samples) => (name, labels = {}) => {
  const matches = (sample) => Object.entries(labels).every(([key, text]) => sample[key] === text);
  const found = (samples[name] ?? []).filter(matches);
  return found.length ? found.reduce((sum, sample) => sum + sample.value, 0) : NaN;
};

function showShards(shards, metric, now) {
  const headings = ["Shard", "State", "Lag", "Freshness", "Sessions", "Events", "Memory", "Evicted", "Snapshot"];
  const byNumber = new Intl.Collator("en", { numeric: true }).compare;
  const rows = Object.keys(shards).sort(byNumber).map((shard) => {
    const of = (name) => metric(name, { shard });
    const [{ phase, problem }, savedAt] = [shards[shard], of("snapshot_timestamp_seconds")];
    return [
      shard,
      Object.assign(element("span", phase, phase), { title: problem ?? "" }),
      exact(of("lag_records")),
      duration(of("freshness_seconds") || NaN),
      exact(of("sessions")),
      exact(of("events")),
      bytes(of("model_bytes")),
      exact(of("sessions_evicted_total")),
      of("snapshot_failing") ? element("span", "bad", "failing") : savedAt ? ago(now - savedAt) : "–",
    ];
  });
  document.querySelector("#shards").replaceChildren(...tableRows(headings, rows));
}

function showHealth({ state, troubles, notes = [] }) {
  const tone = BADGES[state] ?? "bad";
  Object.assign(document.querySelector("#state"), { textContent: state, className: `badge ${tone}` });
  document.querySelector("#troubles").replaceChildren(
    ...troubles.map((text) => element("li", tone, text)),
    ...notes.map((text) => element("li", "faint", text)));
  document.body.classList.toggle("unreachable", state === "Unreachable");
}

function show({ scorer, health, points, shards, samples }) {
  const [metric, now] = [metrics(samples), points.at(-1).time];
  showHealth(health);
  const sizes = ["session", "event", "item"].map((noun) => counted(metric(`${noun}s`) || 0, noun));
  document.querySelector("#summary").textContent = [`scorer ${scorer}`, ...sizes].join(" · ");
  document.querySelector("#empty").hidden = health.state !== "Ready" || metric("sessions") > 0;
  charts.forEach((chart) => chart.show(points));
  showExperiment(metric, now);
  showShards(shards, metric, now);
}

function poll() {
  const unreachable = { state: "Unreachable", troubles: ["The service does not answer. These figures are old."] };
  fetch("status/figures", { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .then(show, () => showHealth(unreachable))
    .finally(() => setTimeout(poll, POLL_MS));
}

document.querySelector("#charts").append(...charts.map((chart) => chart.card));
poll();
