// Polls the service's figures, and shows its state, the charts and the shards.

import { Chart } from "./chart.js";
import { ago, bytes, count, duration, element, exact, percent, tableRows } from "./dom.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
const RATE_POLLS = 5;
const ACCURACY_POLLS = 60;

function values(figures, name, labels = {}) {
  const matches = (sample) => Object.entries(labels).every(([key, text]) => sample[key] === text);
  return (figures.samples[name] ?? []).filter(matches).map((sample) => sample.value);
}

const total = (...sample) => values(...sample).reduce((sum, value) => sum + value, 0);

// The latest polls, oldest first, and what can be read from them.
class Period {
  polls = [];

  add(figures) {
    const started = (poll) => total(poll, "process_start_time_seconds");
    const sameProcess = this.polls.filter((poll) => started(poll) === started(figures));
    this.polls = [...sameProcess.slice(-ACCURACY_POLLS), figures];
  }

  level = (name) => total(this.polls.at(-1), name);
  most = (name) => Math.max(0, ...values(this.polls.at(-1), name));

  rise(name, labels, polls = RATE_POLLS) {
    const first = this.polls.slice(-polls - 1)[0];
    return Math.max(0, total(this.polls.at(-1), name, labels) - total(first, name, labels));
  }

  rate(name, labels) {
    const seconds = this.polls.at(-1).time - this.polls.slice(-RATE_POLLS - 1)[0].time;
    return this.rise(name, labels) / seconds;
  }

  shareOfRequests(...outcomes) {
    const rises = outcomes.map((outcome) => this.rise("requests_total", { outcome }));
    return rises.reduce((sum, rise) => sum + rise) / this.rise("requests_total");
  }

  accuracy(name) {
    const rise = (counter) => this.rise(`accuracy_${counter}_total`, {}, ACCURACY_POLLS);
    return rise(name) / rise("samples");
  }

  // Interpolates within a bucket, as Prometheus does.
  latency(quantile) {
    const name = "request_duration_seconds_bucket";
    const rank = quantile * this.rise(name, { le: "+Inf" });
    let [bound, below] = [0, 0];
    for (const le of new Set(this.polls.at(-1).samples[name].map((sample) => sample.le))) {
      if (le === "+Inf") return bound;
      const within = this.rise(name, { le });
      if (within >= rank) return bound + ((le - bound) * (rank - below)) / (within - below);
      [bound, below] = [Number(le), within];
    }
  }
}

const charts = [
  { title: "Records per second", format: count, least: 1, lines: {
    learned: (period) => period.rate("records_learned_total"),
    rejected: (period) => period.rate("records_rejected_total") } },
  { title: "Requests per second", format: count, least: 1, lines: {
    answered: (period) => period.rate("requests_total"),
    errors: (period) => period.rate("requests_total", { outcome: "error" }) } },
  { title: "Time to answer", format: duration, least: 0.001, lines: {
    median: (period) => period.latency(0.5),
    "99th percentile": (period) => period.latency(0.99) } },
  { title: "Accuracy at 10, last minute", format: percent, least: 1, lines: {
    "hit rate": (period) => period.accuracy("hits"),
    MRR: (period) => period.accuracy("reciprocal_ranks") } },
  { title: "Lag", format: count, least: 10, lines: {
    "records to be read": (period) => period.level("lag_records") } },
  { title: "Freshness", format: duration, least: 0.1, lines: {
    "from sent to learned, slowest shard": (period) => period.most("freshness_seconds") || NaN } },
  { title: "Source of answers", format: percent, least: 1, lines: {
    model: (period) => period.shareOfRequests("model"),
    "popular or none": (period) => period.shareOfRequests("popular", "none") } },
  { title: "Memory", format: bytes, least: 1e6, lines: {
    model: (period) => period.level("model_bytes"),
    process: (period) => period.level("process_resident_memory_bytes") || NaN } },
].map((chart) => new Chart(chart));

function showShards(figures) {
  const headings = ["Shard", "State", "Sessions", "Events", "Memory", "Evicted", "Lag", "Freshness", "Snapshot"];
  const byNumber = new Intl.Collator("en", { numeric: true }).compare;
  const rows = Object.keys(figures.shards).sort(byNumber).map((shard) => {
    const of = (name) => values(figures, name, { shard })[0];
    const [phase, savedAt] = [figures.shards[shard].phase, of("snapshot_timestamp_seconds")];
    return [
      shard,
      element("span", phase, phase),
      exact(of("sessions")),
      exact(of("events")),
      bytes(of("model_bytes")),
      exact(of("sessions_evicted_total")),
      exact(of("lag_records")),
      duration(of("freshness_seconds") || NaN),
      savedAt ? ago(figures.time - savedAt) : "–",
    ];
  });
  document.querySelector("#shards").replaceChildren(...tableRows(headings, rows));
}

function warnings(figures) {
  const counted = {
    snapshot_failures_total: "Snapshots that failed",
    log_gap_records_total: "Records that left the log unread",
    partial_replies_total: "Replies that a shard missed",
  };
  const risen = Object.keys(counted).filter((name) => total(figures, name));
  return risen.map((name) => `${counted[name]} since the start: ${exact(total(figures, name))}`);
}

function showState(state, troubles) {
  const className = `badge ${state === "Ready" ? "good" : "bad"}`;
  Object.assign(document.querySelector("#state"), { textContent: state, className });
  document.querySelector("#troubles").replaceChildren(...troubles.map((text) => element("li", "", text)));
  document.body.classList.toggle("unreachable", state === "Unreachable");
}

function show(figures) {
  period.add(figures);
  const halts = Object.entries(figures.shards)
    .filter(([, { problem }]) => problem)
    .map(([name, { problem }]) => `Shard ${name} has stopped learning: ${problem}`);
  const state = figures.unready.length ? "Not ready" : halts.length ? "Halted" : "Ready";
  showState(state, [...figures.unready, ...halts, ...warnings(figures)]);
  const sizes = ["sessions", "events", "items"].map((name) => `${exact(total(figures, name))} ${name}`);
  document.querySelector("#summary").textContent = [`scorer ${figures.scorer}`, ...sizes].join(" · ");
  document.querySelector("#empty").hidden = figures.unready.length || total(figures, "sessions");
  charts.forEach((chart) => chart.add(figures.time, period));
  showShards(figures);
}

function poll() {
  fetch("status/figures", { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.json())
    .then(show, () => showState("Unreachable", ["The service does not answer. These figures are old."]))
    .finally(() => setTimeout(poll, POLL_MS));
}

const period = new Period();
document.querySelector("#charts").append(...charts.map((chart) => chart.card));
poll();
