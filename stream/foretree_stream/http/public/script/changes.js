// A page that was fetched before a sign-in or an add-to-cart would show the old state. So
// prefetches are dropped whenever something may have changed.
import { cached, refresh, removeHints } from "./hints.js";
import { announce, attempt, isOwn, on, parse } from "./page.js";
import { isService } from "./service.js";
import { changes, choose, safePage, view } from "./view.js";
import { saveVisit, visit } from "./visit.js";

function drop() {
  if (!Object.keys(visit.fetched).length) return;
  removeHints();
  saveVisit({ fetched: {} });
  announce("dropped");
}

// The visitor has acted, and a change may follow at any time. From now on, fetch only on hover.
export function suspend() {
  view.suspended = true;
  drop();
}

export function changed() {
  drop();
  refresh(cached);
  if (!view.suspended && view.plan.pages) choose();
}

// Call it as the page makes a request, and call what it returns once that has ended. After a
// click, a request of any kind may be the one that changes something.
function watch(method, url) {
  const target = parse(url);
  const isWrite = !/^(get|head|)$/i.test(method || "") && isOwn(target) && !isService(target);
  changes.writes += isWrite;
  if (isWrite) drop();
  return () => {
    changes.writes -= isWrite;
    if (isWrite || view.suspended) attempt(changed);
  };
}

export function watchChanges() {
  on("click", ({ target }) => {
    const isControl =
      target.closest?.("a,button,input,[role=button],[onclick]") ||
      attempt(() => getComputedStyle(target).cursor) == "pointer";
    const isJump = document.getElementById(target.closest?.("a[href^='#']")?.hash.slice(1));
    if (isControl && !isJump && !safePage(target)) suspend();
  });
  on("change", suspend);
  on("submit", () => {
    suspend();
    saveVisit({ stale: cached }); // The form may leave this page, so the next page refreshes them.
  });
  // The visitor may have signed in, or filled the cart, in another tab.
  on("visibilitychange", () => visit.open && (document.hidden ? suspend() : changed()));

  const original = fetch;
  window.fetch = (...given) => {
    const [input, init] = given;
    return original(...given).finally(watch(init?.method || input?.method, input?.url || input));
  };

  const { prototype } = XMLHttpRequest;
  const { open } = prototype;
  prototype.open = function (...given) {
    const once = (name, listener) => this.addEventListener(name, listener, { once: true });
    open.apply(this, given);
    once("loadstart", () => once("loadend", watch(...given)));
  };
}
