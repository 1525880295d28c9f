// The tab's session: a chain of pages, each reached by a click on the one before.
import { isOwn, load, number, options, parse, pathOf, save } from "./page.js";

const TRAIL = 20;
const IDLE_MS = 30 * 60e3;

export let visit;

export const saveVisit = (changes) => save("sessionStorage", Object.assign(visit, changes));

// Adds the page to the visit, or begins a new one. Returns what the page before left in the visit,
// or nothing if it is new. `timing` is the navigation's entry, which only a fresh load has.
export function enter(page, arrival, timing) {
  const old = (arrival == "route" ? visit : load("sessionStorage")) || {};
  const isRecent = Date.now() - old.time < IDLE_MS;
  // A tab that was opened from another has a copy of its storage, taken while a page was open.
  const isCopy = timing && old.open && !timing.activationStart;
  // Back is no click on a link, and the next click starts from the page that it led to.
  const goesOn = isRecent && !isCopy && arrival != "back_forward";

  const referrer = arrival == "navigate" && document.referrer && parse(document.referrer);
  const earlier = goesOn ? old.trail : isOwn(referrer) ? [pathOf(referrer)] : [];
  const id = Math.random().toString(36).slice(2);
  visit = {
    id: goesOn ? old.id : id,
    // Products stay in one session, across Back and copies of the tab.
    firstId: (isRecent && old.firstId) || id,
    held: isRecent ? old.held : Math.random() < number(options.holdout, 0),
    trail: earlier.at(-1) == page ? earlier : [...earlier, page].slice(-TRAIL),
    time: Date.now(),
    open: true,
    fetched: {},
    chances: {},
  };
  saveVisit();
  return goesOn ? old : undefined;
}
