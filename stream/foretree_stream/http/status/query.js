// The query box. The token stays in its field, and goes nowhere but to this listener.

import { count, element, tableRows } from "./dom.js";

const PREDICTIONS = 5;

const lines = (texts) => element("div", "", ...texts.map((text) => element("div", "", text)));

async function explain({ items, token }) {
  const response = await fetch("v1/explain", {
    method: "POST",
    headers: { Authorization: `Bearer ${token.value.trim()}`, "Content-Type": "application/json" },
    body: JSON.stringify({
      items: items.value.split("\n").map((item) => item.trim()).filter(Boolean),
      k: PREDICTIONS,
    }),
  });
  if (response.status === 401) throw new Error("That is not the admin token.");
  const { explanations, error } = await response.json();
  if (error) throw new Error(error.message);
  if (!explanations.length) return element("p", "faint", "The model has nothing to offer after these items.");
  const rows = explanations.map(({ item, score, evidence, sessions }) => [
    element("b", "", item),
    count(score),
    lines(Object.entries(evidence).map(([kind, amount]) => `${kind}: ${count(amount)}`)),
    lines(sessions.map((session) => session.join(" → "))),
  ]);
  return element("table", "", ...tableRows(["Next item", "Score", "Evidence", "Stored sessions behind it"], rows));
}

document.querySelector("#query").addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = await explain(event.target.elements).catch((error) => element("p", "bad", error.message));
  document.querySelector("#answer").replaceChildren(answer);
});
