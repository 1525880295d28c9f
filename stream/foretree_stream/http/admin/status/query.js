// The query box. The token stays in its field, and goes nowhere but to this listener.

import { count, element, tableRows } from "./dom.js";

const TIMEOUT_MS = 30_000;
const STEP_TAGS = { matched: "u", predicted: "b", other: "span", gap: "span" };
const SOURCES = {
  popular: "The model has too little to go on, so popular items fill this answer.",
  none: "The model has nothing to offer after these items.",
};

const lines = (rows) => element("div", "", ...rows.map((parts) => element("div", "", ...parts)));
const list = (items) => items.map((item) => `“${item}”`).join(", ");

function reasons(evidence) {
  const telling = Object.entries(evidence).filter(([, amount]) => Math.abs(amount) >= 0.0005);
  return telling
    .sort((a, b) => b[1] - a[1])
    .map(([kind, amount]) => [`${amount.toFixed(3)} `, element("span", "faint", kind)]);
}

const steps = (excerpt) => excerpt.flatMap(({ item, role }) => [" → ", element(STEP_TAGS[role], "", item)]).slice(1);

function notes({ source, partial, unknown, private: rare, is_explained: isExplained }) {
  return [
    unknown.length && ["warning", `Unknown: no stored session has ${list(unknown)}. Check the spelling.`],
    rare.length && ["faint", `Too few visitors have seen ${list(rare)}. Without the token, it counts as unknown.`],
    SOURCES[source] && ["faint", SOURCES[source]],
    partial && ["warning", "A shard had no say in this answer."],
    !isExplained && ["faint", "With --split, no process holds all the evidence, so none is shown."],
  ].filter(Boolean).map(([tone, text]) => element("p", tone, text));
}

function row({ item, score, evidence, excerpts }, result) {
  const why = result.unknown.includes(item) ? element("span", "warning", "Unknown. It is here only because it is in the query.")
    : Object.keys(evidence).length || !result.is_explained ? lines(reasons(evidence))
    : element("span", "faint", "popular");
  return [element("b", "", item), count(score), why, lines(excerpts.map(steps))];
}

async function ask(items, token) {
  if (!items.length) throw new Error("Type at least one item.");
  if (/[^ -~]/.test(token)) throw new Error("That is not the admin token.");
  const response = await fetch("status/query", {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ items }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => Promise.reject(new Error("The service does not answer. Check that it runs, and try again.")));
  if (response.status === 401) throw new Error("That is not the admin token.");
  const body = await response.json().catch(() => ({}));
  if (!body.rows) throw new Error(body.error?.message ?? `The answer was not the service's: status ${response.status}.`);
  return body;
}

function answer(result) {
  const headings = ["Next item", "Score", "Evidence", "Stored sessions behind it"];
  const table = element("table", "", ...tableRows(headings, result.rows.map((each) => row(each, result))));
  return [...notes(result), ...(result.rows.length ? [table] : [])];
}

document.querySelector("#query").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [{ items, token, button }, place] = [event.target.elements, document.querySelector("#answer")];
  const show = (isBusy, ...content) => {
    [button.disabled, place.ariaBusy] = [isBusy, isBusy];
    place.replaceChildren(...content);
  };
  show(true, element("p", "faint", "Asking…"));
  const query = items.value.split("\n").map((item) => item.trim()).filter(Boolean);
  show(false, ...(await ask(query, token.value.trim()).then(answer, (error) => [element("p", "bad", error.message)])));
});
