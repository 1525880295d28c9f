// Shows what foretree.js did on this page. Every percentage is a chance from the plan.
const ROWS = 5;
const REASONS = 3;
const EVIDENCE = {
  "after the last item": "It often follows this page",
  "after the last few items": "It follows your last few pages",
  "near the last item": "It is seen near this page",
  "in similar sessions": "It is in visits like yours",
  "earlier in the query": "You saw it before",
};

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const nameOf = (path) => setup.names[path] ?? path;
const likelyIn = ({ pages, hover, left_out }) =>
  [...pages, ...hover, ...left_out].filter(({ score }) => score).sort((a, b) => b.score - a.score);

// The script's latest decision, the paths that it has fetched, and what the page before knew.
let decision, pageBefore;
const fetched = new Set();

function bar(label, note, share, className = "") {
  const texts = [make("span", "", label), make("em", "", note), make("b", "", percent(share))];
  const row = make("div", className, ...texts, make("i", ""));
  row.style.setProperty("--share", share);
  return row;
}

async function showFailure() {
  await whenParsed;
  find("#failure").hidden = false;
  find("#findings").hidden = true;
  find("#arrival").hidden = !decision;
}

function howItCame({ arrival, used, hovered }) {
  const [timing] = performance.getEntriesByType("navigation");
  if (arrival === "back_forward") return "You came by Back or Forward, which needs no prefetch.";
  if (arrival === "reload") return "You reloaded this page.";
  if (used) return `This page was prefetched ${hovered ? "from the moment you pointed at it" : "before you clicked"}.`;
  return timing.transferSize ? "This page was not prefetched." : "This page was in the browser's cache.";
}

function showArrival(facts) {
  const isTimed = facts.arrival !== "back_forward";
  find("#arrival").className = facts.used ? "fetched" : "";
  find("#arrival strong").textContent = isTimed ? `${Math.round(facts.wait)} ms` : "↩";
  find("#arrival span").textContent = howItCame(facts);
  if (facts.used) find("#to-panel span").textContent = `Prefetched: ${Math.round(facts.wait)} ms`;
}

function noteOn({ item, reason }) {
  if (fetched.has(item)) return ["prefetched", "fetched"];
  if (reason === "action") return ["an action: never fetched", "denied"];
  if (decision.group !== "live") return ["not fetched: Save-Data is on"];
  return [find(`.shop a[href="${CSS.escape(item)}"]`) ? "on hover" : "no link on this page"];
}

function showPlan() {
  for (const link of document.querySelectorAll(".shop a"))
    link.classList.toggle("fetched", fetched.has(link.getAttribute("href")));
  if (!decision?.plan.pages) return;
  const rows = likelyIn(decision.plan).slice(0, ROWS).map((page) => {
    const [note, className] = noteOn(page);
    return bar(nameOf(page.item), note, page.score, className);
  });
  const nothing = `No page is likely. The chance of any click is ${percent(decision.plan.onward)}.`;
  find("#predictions").replaceChildren(...(rows.length ? rows : [nothing]));
  find("#trail").replaceChildren(...decision.trail.slice(-5).map((path) => make("li", "", nameOf(path))));
}

// The chance is shared out among the kinds of evidence that raised the page's score.
async function showEvidence({ item, score }, trail) {
  const amounts = await askShop("/evidence", [...trail.map((path) => ["items", path]), ["page", item]]);
  const reasons = Object.entries(amounts).filter(([, amount]) => amount > 0);
  const total = reasons.reduce((sum, [, amount]) => sum + amount, 0);
  const main = reasons.filter(([kind]) => EVIDENCE[kind]).sort((a, b) => b[1] - a[1]);
  // In tenths of a percent, so that the rows add up as they are shown.
  let rest = Math.round(10 * parseFloat(percent(score)));
  const rows = main.slice(0, REASONS - 1).map(([kind, amount]) => {
    const part = Math.floor((1000 * score * amount) / total);
    rest -= part;
    return bar(EVIDENCE[kind], "", part / 1000);
  });
  find("#why").textContent = `Why ${nameOf(item)} has ${percent(score)}`;
  find("#evidence").replaceChildren(...rows, bar("Everything else", "", rest / 1000));
}

function chanceIn(likely) {
  const page = likely.find(({ item }) => item === location.pathname);
  return page ? percent(page.score) : "too small to list";
}

// Asks again for the plan of the page before. The click takes a moment to reach the model.
async function showLearning({ receipt, trail }) {
  const say = (...parts) => find("#learned").replaceChildren(...parts);
  if (!receipt) return say("Nothing: this view did not reach foretree.");
  if (receipt.dropped) return say(`Nothing: foretree dropped this view, with the reason “${receipt.dropped}”.`);
  if (!trail.length || pageBefore?.trail.at(-1) !== trail.at(-1))
    return say("A visit that starts here. Click something, and see its chance change.");
  const before = chanceIn(pageBefore.likely);
  const subject = `The chance of this page after ${nameOf(trail.at(-1))}`;
  for (const pause of [100, 400, 1500]) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const after = chanceIn(likelyIn(await askForetree("v1/prefetch", { items: pageBefore.trail })));
    const [was, is] = [make("b", "", before), make("b", "fetched", after)];
    if (after === before) say(`${subject} was `, was, " before your click, and still is.");
    else say(`${subject} was `, was, " before your click. Now it is ", is, ".");
  }
}

onForetree("predicted", (facts) => {
  pageBefore = JSON.parse(sessionStorage.plan ?? "null");
  fetched.clear();
  showArrival(facts);
});
onForetree("chosen", (detail) => {
  decision = detail;
  if (!detail.plan.pages) return showFailure();
  const likely = likelyIn(detail.plan);
  sessionStorage.plan = JSON.stringify({ trail: detail.trail, likely });
  find("#failure").hidden = true;
  find("#findings").hidden = false;
  showPlan();
  if (likely.length) showEvidence(likely[0], detail.trail).catch(console.warn);
});
onForetree("prefetch", ({ path }) => {
  fetched.add(path);
  showPlan();
});
onForetree("dropped", () => {
  fetched.clear();
  showPlan();
});
onForetree("reported", (beacon) => beacon.trail && showLearning(beacon).catch(showFailure));
document.addEventListener("shop:shelf", showPlan);
