// Reports page views to foretree, and prefetches the pages that it predicts.
// <script async src="https://foretree.example/foretree.js" data-threshold="0.1"></script>
(() => {
  "use strict";
  const script = document.currentScript;
  if (!script || window.foretree) return;

  const options = script.dataset;
  const number = (text, usual) => (parseFloat(text) >= 0 ? parseFloat(text) : usual);
  const threshold = Math.min(number(options.threshold, 0.1), 1);
  const budget = number(options.budget, 3);
  const stores = options.storage !== "none";
  const TRAIL = 20;
  const CANDIDATES = 10;
  const IDLE_MS = 30 * 60e3;
  const PATIENCE_MS = 5e3;
  const NOT_TO_PREFETCH =
    "[rel~=nofollow i],[download],[data-method],[data-turbo-method],[role=button]," +
    "[data-no-prefetch],[data-no-prefetch] *";

  // Storage may be blocked or full, and a URL malformed. None of that may reach the page.
  const attempt = (work) => {
    try {
      return work();
    } catch {}
  };
  const load = (area) => (stores ? attempt(() => JSON.parse(window[area].foretree)) : undefined);
  const save = (area, value) =>
    stores && attempt(() => (window[area].foretree = JSON.stringify(value)));
  const pathOf = (url) => url.pathname + url.search;
  const plain = (path) => attempt(() => decodeURI(path));
  const announce = (name, detail) =>
    document.dispatchEvent(new CustomEvent(`foretree:${name}`, { detail }));

  // A body of plain text needs no preflight request.
  const post = (route, body, more) =>
    fetch(new URL(route, options.service || script.src), {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      ...more,
    });

  function currentVisit() {
    const visit = load("sessionStorage");
    if (visit && Date.now() - visit.time < IDLE_MS) return visit;
    const from = attempt(() => new URL(document.referrer));
    return {
      id: Math.random().toString(36).slice(2),
      trail: from?.origin === location.origin ? [pathOf(from)] : [],
      held: Math.random() < number(options.holdout, 0),
    };
  }

  async function ask(items) {
    const signal = AbortSignal.timeout?.(PATIENCE_MS);
    return (await post("v1/prefetch", { items, threshold, budget: CANDIDATES }, { signal })).json();
  }

  // The service leaves out action URLs. What is fetched is always one of the page's own links.
  function choose(pages) {
    const links = new Map();
    for (const link of document.links)
      if (link.origin === location.origin && !link.matches(NOT_TO_PREFETCH))
        links.set(plain(pathOf(link)), link.origin + pathOf(link));
    links.delete(undefined);
    links.delete(plain(pathOf(location)));
    return pages
      .map((page) => ({ ...page, url: links.get(plain(page.item)) }))
      .filter(({ url }) => url)
      .slice(0, budget);
  }

  const hints = [];
  function hint(tag, properties) {
    const element = Object.assign(document.createElement(tag), properties);
    hints.push(document.head.appendChild(element));
  }

  function prefetch(urls) {
    hints.splice(0).forEach((element) => element.remove());
    if (!urls.length) return;
    if (HTMLScriptElement.supports?.("speculationrules")) {
      const text = JSON.stringify({ prefetch: [{ urls, eagerness: "immediate" }] });
      hint("script", { type: "speculationrules", nonce: script.nonce, text });
    } else if (document.createElement("link").relList.supports("prefetch")) {
      for (const href of urls) hint("link", { rel: "prefetch", href });
    } else {
      const request = { priority: "low", headers: { Purpose: "prefetch" } };
      for (const url of urls) fetch(url, request).catch(() => {});
    }
  }

  async function report(beacon) {
    const visitor = load("localStorage") || undefined;
    const response = await post("v1/events", { ...beacon, visitor }, { keepalive: true });
    const reply = await response.json();
    if (reply.visitor) save("localStorage", reply.visitor);
    else if (reply.error?.code === "unsigned") save("localStorage", null);
  }

  // `timing` is the navigation's entry. A page that was not loaded afresh has none.
  async function view(timing) {
    const visit = currentVisit();
    const page = pathOf(location);
    const isNew = timing?.type !== "reload" && !(visit.time && visit.trail.at(-1) === page);
    const used =
      timing?.deliveryType === "navigational-prefetch" ||
      (timing?.transferSize === 0 && !!visit.fetched?.includes(location.origin + page));
    if (visit.trail.at(-1) !== page) visit.trail = [...visit.trail, page].slice(-TRAIL);
    save("sessionStorage", Object.assign(visit, { time: Date.now(), fetched: [] }));

    const saving = navigator.connection?.saveData;
    const group = "shadow" in options || saving ? "shadow" : visit.held ? "holdout" : "live";
    const left = new Promise((resolve) => addEventListener("pagehide", resolve, { once: true }));
    const answer = await Promise.race([ask(visit.trail), left]).catch(() => ({}));
    const { predictions, source, onward, pages = [] } = answer;
    const facts = { group, predictions, source, used, wait: timing?.responseStart };
    // A listener may add links for the predictions, in time to have them prefetched.
    announce("predicted", { ...facts, trail: visit.trail });
    const chosen = choose(pages);
    // A single-page application may have moved on while the answer was on its way.
    if (group === "live" && pathOf(location) === page) {
      visit.fetched = chosen.map(({ url }) => url);
      attempt(() => prefetch(visit.fetched));
      save("sessionStorage", visit);
    }
    announce("chosen", { ...facts, trail: visit.trail, onward, chosen });
    if (!isNew) return;
    const session = load("sessionStorage")?.id;
    await report({ ...facts, page: location.origin + page, session, chosen: chosen.length });
  }

  // A prerendered page, or one in a background tab, is not a view until it is shown.
  const safely = (timing) => view(timing).catch(() => {});
  const moments = ["DOMContentLoaded", "prerenderingchange", "visibilitychange"];
  function start() {
    if (document.readyState === "loading" || document.prerendering || document.hidden) return;
    for (const moment of moments) document.removeEventListener(moment, start);
    const [timing] = performance.getEntriesByType("navigation");
    if (timing?.responseStatus >= 400) return;
    addEventListener("pageshow", (event) => event.persisted && safely());
    safely(timing);
  }

  window.foretree = {
    view: () => safely(),
    visitor: () => (load("localStorage") || "").split(".")[0] || null,
  };
  for (const moment of moments) document.addEventListener(moment, start);
  attempt(start);
})();
