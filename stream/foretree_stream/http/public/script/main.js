// The browser script: it reports page views to foretree, and prefetches the pages predicted.
// `npm run build` bundles this folder into ../foretree.js, which is what the service serves.
import { changed, suspend, watchChanges } from "./changes.js";
import { linkedPaths } from "./links.js";
import { attempt, load, on, options, parse, pathOf, script, warn } from "./page.js";
import { report } from "./service.js";
import { ask, choose, hover, show, view } from "./view.js";
import { saveVisit } from "./visit.js";

// A pointer that rests on a link this long is about as likely to click as to move on.
const HOVER_MS = 65;
const SETTLE_MS = 50;
const MAX_PLANS = 4;

let hovering, settling, wentBack;

function route() {
  show(wentBack ? "back_forward" : "route").catch(warn);
  wentBack = false;
}

// An application changes the path, or adds links, without loading a page.
function follow() {
  settling ||= setTimeout(() => {
    const current = view;
    if (location.pathname != parse(view.page).pathname) route();
    else if (view.asks < MAX_PLANS && linkedPaths().some((path) => !view.links.includes(path)))
      ask(view).then(() => view == current && choose(), warn);
    settling = wentBack = false;
  }, SETTLE_MS);
}

function act(action, ids, order) {
  if (action != "view") suspend();
  const session = load("sessionStorage")?.firstId;
  report({ page: location.origin + view.page, session, products: [ids].flat(), action, order });
}

const commands = {
  view: () => pathOf(location) != view.page && route(),
  changed() {
    suspend();
    changed();
  },
  product: (id) => act("view", id),
  cart: (ids) => act("cart", ids),
  purchase: (ids, order) => act("purchase", ids, order),
};
const queue = (window.foretreeQueue ||= []);

function run(command) {
  try {
    commands[command[0]](...command.slice(1));
  } catch {
    warn(["no such call", command]);
  }
}

// A prerendered page, or one in a background tab, is not a view until it is shown.
function start() {
  if (view || document.readyState == "loading" || document.prerendering || document.hidden) return;
  const [timing] = performance.getEntriesByType("navigation");
  if (timing.responseStatus >= 400) return;
  show(timing.type == "prerender" ? "navigate" : timing.type, timing).catch(warn);

  on("pageshow", (event) => event.persisted && show("back_forward").catch(warn));
  on("pagehide", () => {
    saveVisit({ open: false });
    view.leave();
  });
  on("pointerover", (event) => (hovering = setTimeout(hover, HOVER_MS, event)));
  on("pointerout", () => clearTimeout(hovering));
  on("pointerdown", hover);
  on("popstate", () => {
    wentBack = true;
    follow();
  });
  window.navigation?.addEventListener?.("currententrychange", follow);
  new MutationObserver(follow).observe(document, { childList: true, subtree: true });
  watchChanges();

  // A page that is loaded again repeats its calls.
  if (options.product) queue.unshift(["product", options.product]);
  if (timing.type != "reload") queue.forEach(run);
  queue.push = run;
}

// An element with the id "foretree" is `window.foretree` too.
if (!script) warn("no data-foretree");
else if (!window.foretree?.view) {
  const signedId = () => load("localStorage") || null;
  const foretree = { signedId, visitor: () => signedId()?.split(".")[0] || null };
  for (const name in commands) foretree[name] = (...given) => void queue.push([name, ...given]);
  window.foretree = foretree;
  for (const moment of ["DOMContentLoaded", "prerenderingchange", "visibilitychange"])
    document.addEventListener(moment, start);
  attempt(start);
}
