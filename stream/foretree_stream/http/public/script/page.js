// The tag's options, and small helpers around the browser's own objects.

export const script = document.currentScript || document.querySelector("script[data-foretree]");
export const options = script?.dataset || {};
// Taken before changes.js wraps it, so that the script does not watch its own requests.
export const request = fetch;

export const number = (text, usual) => (parseFloat(text) >= 0 ? parseFloat(text) : usual);
export const warn = (error) => console.warn("foretree:", error);

// Storage may be blocked or full, and a URL malformed. None of that may reach the page.
export const attempt = (work) => {
  try {
    return work();
  } catch {}
};

const stores = options.storage != "none";
export const load = (area) =>
  (stores && attempt(() => JSON.parse(window[area].foretree))) || undefined;
export const save = (area, value) =>
  stores && attempt(() => (window[area].foretree = JSON.stringify(value)));

export const parse = (url) => attempt(() => new URL(url, document.baseURI));
export const isOwn = (url) => url?.origin == location.origin;
export const pathOf = (url) => url.pathname + url.search;
// Equal for two spellings of a page. A link to /dir leads to the page /dir/.
export const keyOf = (path) => (attempt(() => decodeURI(path)) || path).replace(/\/(\?|$)/, "$1");

export const on = (name, listener) =>
  addEventListener(name, listener, { capture: true, passive: true });

// Returns false if a listener cancelled the event.
export const announce = (name, detail) =>
  document.dispatchEvent(new CustomEvent(`foretree:${name}`, { detail, cancelable: true }));
