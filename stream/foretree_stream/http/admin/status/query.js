// The query box. The token stays in its field, and goes nowhere but to this listener.

import { count, element, tableRows } from "./dom.js";

const PREDICTIONS = 5;
const AROUND = 6;

const lines = (rows) => element("div", "", ...rows.map((parts) => element("div", "", ...parts)));

function reasons(evidence) {
  const telling = Object.entries(evidence).filter(([, amount]) => Math.abs(amount) >= 0.0005);
  return telling
    .sort((a, b) => b[1] - a[1])
    .map(([kind, amount]) => [`${amount.toFixed(3)} `, element("span", "faint", kind)]);
}

// The part of a stored session that lies around the predicted item.
function excerpt(session, predicted) {
  const at = session.lastIndexOf(predicted);
  const [start, end] = [Math.max(0, at - AROUND), at + AROUND + 1];
  const items = session.slice(start, end).map((item) => (item === predicted ? element("b", "", item) : item));
  const parts = [...(start ? ["…"] : []), ...items, ...(end < session.length ? ["…"] : [])];
  return parts.flatMap((part) => [" → ", part]).slice(1);
}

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
    lines(reasons(evidence)),
    lines(sessions.map((session) => excerpt(session, item))),
  ]);
  return element("table", "", ...tableRows(["Next item", "Score", "Evidence", "Stored sessions behind it"], rows));
}

document.querySelector("#query").addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = await explain(event.target.elements).catch((error) => element("p", "bad", error.message));
  document.querySelector("#answer").replaceChildren(answer);
});
