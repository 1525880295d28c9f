// Draws the recommendations, and the panel that shows what foretree.js did on this page.
const { pages, service, threshold, cart } = JSON.parse(document.getElementById("setup").text);
const PICKS = 4;
const ROWS = 5;
const REASONS = 3;
const LABELS = {
  "after the last item": "It often follows this page",
  "after the last few items": "It follows your last few pages",
  "near the last item": "It is seen near this page",
  "in similar sessions": "It is in visits like yours",
  "earlier in the query": "You saw it before",
  baseline: "Any page's chance",
};

const find = (selector) => document.querySelector(selector);
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const finely = (share) => `${Number((100 * share).toPrecision(3))}%`;
const nameOf = (path) => pages[path]?.name ?? path;
const get = async (url, pairs) => (await fetch(`${url}?${new URLSearchParams(pairs)}`)).json();
const asItems = (trail) => trail.map((path) => ["items", path]);

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function card(path) {
  const { name, picture, price, hue } = pages[path];
  const parts = [make("div", "picture", picture), make("b", "", name)];
  const link = make("a", "card", ...parts, make("span", "", price ? `€${price}` : "Browse"));
  link.href = path;
  link.style.setProperty("--hue", hue);
  return link;
}

function bar(label, note, share, className = "") {
  const texts = [make("span", "", label), make("em", "", note), make("b", "", percent(share))];
  const row = make("div", className, ...texts, make("i", ""));
  row.style.setProperty("--share", share);
  return row;
}

function showPicks({ predictions = [], trail }) {
  const fresh = predictions.filter(({ item }) => pages[item] && item !== cart && item !== trail.at(-1));
  find("#picks").replaceChildren(...fresh.slice(0, PICKS).map(({ item }) => card(item)));
}

function showArrival({ used, wait }) {
  find("#arrival").className = used ? "fetched" : "";
  find("#arrival strong").textContent = `${Math.round(wait ?? 0)} ms`;
  find("#arrival span").textContent = used
    ? "This page was prefetched before you clicked."
    : "This page was not prefetched.";
}

function showPredictions({ predictions = [], onward, chosen, trail }) {
  const fetched = new Set(chosen.map(({ item }) => item));
  const rows = predictions.slice(0, ROWS).map(({ item, score: ifAny }) => {
    const score = onward * ifAny;
    if (fetched.has(item)) return bar(nameOf(item), "prefetched", score, "fetched");
    if (item === cart) return bar(nameOf(item), "an action: never fetched", score, "denied");
    return bar(nameOf(item), score < threshold ? "too unlikely" : "passed over", score);
  });
  find("#predictions").replaceChildren(...rows);
  find("#trail").replaceChildren(...trail.slice(-5).map((path) => make("li", "", nameOf(path))));
  for (const link of document.querySelectorAll(".shop a"))
    link.classList.toggle("fetched", fetched.has(link.pathname));
}

async function showEvidence({ trail }) {
  const [[item, evidence] = []] = Object.entries(await get("/evidence", asItems(trail)));
  if (!item) return;
  const reasons = Object.entries(evidence).filter(([, amount]) => amount > 0);
  reasons.sort((a, b) => b[1] - a[1]);
  find("#why").textContent = `Why ${nameOf(item)}`;
  find("#evidence").replaceChildren(
    ...reasons.slice(0, REASONS).map(([kind, amount]) => bar(LABELS[kind] ?? kind, "", amount)),
  );
}

async function chances(trail) {
  const { predictions } = await get(`${service}/v1/predict`, [...asItems(trail), ["k", 200]]);
  return Object.fromEntries(predictions.map(({ item, score }) => [item, score]));
}

// The page before this one noted each click's chance. Ask again, now that the click is learned.
let lastPage;
async function noteChances({ trail }) {
  lastPage = JSON.parse(sessionStorage.chances ?? "null");
  if (lastPage?.trail.at(-1) === trail.at(-1)) lastPage = null;
  sessionStorage.chances = JSON.stringify({ trail, chances: await chances(trail) });
}

async function showLearning() {
  const { visits, clicks } = await get("/figures");
  find("#figures").textContent = `${visits.toLocaleString()} visits · ${clicks.toLocaleString()} clicks`;
  if (!lastPage) return;
  const here = location.pathname;
  const [before, after] = [lastPage.chances, await chances(lastPage.trail)].map((all) => all[here]);
  find("#lesson").replaceChildren(
    `The chance of this page after ${nameOf(lastPage.trail.at(-1))} was `,
    make("b", "", finely(before ?? 0)),
    " before your click. Now it is ",
    make("b", "fetched", finely(after ?? 0)),
    ". Try an unusual click too.",
  );
}

document.addEventListener("foretree:predicted", ({ detail }) => showPicks(detail));
document.addEventListener("foretree:chosen", ({ detail }) => {
  for (const step of [showArrival, showPredictions, showEvidence, noteChances, showLearning])
    step(detail);
});
setInterval(() => document.hidden || showLearning().catch(() => {}), 1000);
