// One page view: its plan, what is fetched for it, and its beacon.
import { cached, fetchPage, refresh, removeHints } from "./hints.js";
import { checkLinks, leadsTo, linkedPaths } from "./links.js";
import { announce, keyOf, load, number, options, parse, pathOf, warn } from "./page.js";
import { call, report } from "./service.js";
import { enter, saveVisit, visit } from "./visit.js";

// The service's largest. The page's own budget applies once the links are known.
const CANDIDATES = 10;
const MAX_HOVERS = 20;
const budget = number(options.budget, 3);
const share = (text, usual) => (text == null ? undefined : Math.min(number(text, usual), 1));

// `suspended` says that the visitor may have changed something, and `writes` counts the page's
// requests in flight that may.
export let view;
export const changes = { writes: 0 };
let rules;
let isApp = "spa" in options;

// An application takes the route by cancelling the event. It would never use the HTML.
function prefetch(page, tier) {
  const key = keyOf(page.item);
  if (view.facts.group != "live" || changes.writes || visit.fetched[key]) return;
  if (announce("prefetch", { ...page, path: pathOf(parse(page.url)) })) {
    if (isApp) return;
    fetchPage(page.url, page.prerender && tier == "now");
  }
  visit.fetched[key] = tier;
  view.spent[tier]++;
  saveVisit();
}

// Without storage, the next page could not say which of the chances came true.
const counted = ({ page, group }, chosen) => ({
  page: location.origin + page,
  group,
  chosen: chosen.length,
  chances: load("sessionStorage") && chosen.map((page) => page.score),
});

export function choose() {
  const likely = (view.plan.pages || []).map((page) => checkLinks(page, rules));
  const chosen = likely.filter((page) => page.url).slice(0, budget);
  // A page that keeps changing something by itself gets its prefetches again only once.
  for (const page of chosen) if (!view.suspended && view.spent.now < 2 * budget) prefetch(page, "now");
  const added = chosen.filter((page) => !(keyOf(page.item) in visit.chances));
  for (const page of added) visit.chances[keyOf(page.item)] = page.score;
  saveVisit();
  // The metrics also count pages whose links came after the view's own beacon.
  if (view.isReported && added.length) report({ ...counted(view.facts, added), update: true });
  announce("chosen", { ...view.facts, plan: view.plan, likely, chosen, fetched: visit.fetched });
  return chosen;
}

// The page of the plan that an element links to, if it is safe to fetch.
export function safePage(element) {
  const { pages = [], hover = [] } = view.plan;
  const page = [...pages, ...hover].find((page) => leadsTo(element.closest?.("a"), page));
  const checked = page && checkLinks(page, rules);
  return checked?.url && checked;
}

export function hover({ target }) {
  const page = safePage(target);
  if (page && view.spent.hover < MAX_HOVERS) prefetch(page, "hover");
}

export async function ask(asking) {
  asking.asks++;
  const body = {
    items: visit.trail,
    links: (asking.links = linkedPaths()),
    threshold: share(options.threshold),
    prerender: share(options.prerender, 0.5),
    budget: CANDIDATES,
  };
  const replies = [call("v1/prefetch", body), rules || call("link-rules.json")];
  [asking.plan, rules] = await Promise.all(replies);
}

// `arrival` is the type of a navigation, or "route" within a single-page application.
export async function show(arrival, timing) {
  const page = pathOf(location);
  const before = enter(page, arrival, timing);
  const { trail, held } = visit;
  const session = load("sessionStorage")?.id;
  const tier = before?.fetched?.[keyOf(page)];
  const isShadow = "shadow" in options || navigator.connection?.saveData;
  const measured = {
    group: isShadow ? "shadow" : held ? "holdout" : "live",
    used:
      arrival == "route"
        ? !!tier
        : arrival == "navigate" &&
          (timing.deliveryType == "navigational-prefetch" ||
            timing.activationStart > 0 ||
            (!!tier && !timing.transferSize)),
    hovered: tier == "hover",
    wait: timing && Math.max(timing.responseStart - (timing.activationStart || 0), 0),
  };
  isApp ||= arrival == "route";
  removeHints();
  refresh(before?.stale);
  cached.length = 0;
  view?.leave();
  const facts = { ...measured, page, arrival, trail };
  const current = (view = { page, facts, plan: {}, asks: 0, spent: { now: 0, hover: 0 } });

  // The view is reported even if the visitor leaves before the plan has come.
  await new Promise((resolve) => {
    current.leave = resolve;
    ask(current).catch(warn).then(resolve);
  });
  const { predictions, source, onward } = current.plan;
  let chosen = [];
  if (view == current) {
    // A listener may add links for the predictions, in time to have them prefetched.
    announce("predicted", Object.assign(facts, { predictions, source, onward }));
    chosen = choose();
  }
  current.isReported = true;
  if (before ? before.trail.at(-1) == page : arrival == "reload" && !session) return;
  report({
    ...measured,
    ...counted(facts, chosen),
    session,
    trail: trail.slice(0, -1),
    branch: !!session && !before,
    predictions,
    source,
    chance: session && before?.chances?.[keyOf(page)],
  });
}
