// Has the browser fetch a page ahead, in the best way that it and the site's policy allow.
import { attempt, request, script, warn } from "./page.js";

const hints = [];
let policy;

// The URLs that went to the browser's ordinary cache, for want of Speculation Rules.
export const cached = [];

const hint = (tag, properties) =>
  hints.push(document.head.appendChild(Object.assign(document.createElement(tag), properties)));

const download = (url, cache) =>
  request(url, { cache, priority: "low", headers: { Purpose: "prefetch" } }).catch(warn);

function fetchIntoCache(href) {
  const hasLinks = document.createElement("link").relList.supports("prefetch");
  hasLinks ? hint("link", { rel: "prefetch", href }) : download(href);
  cached.push(href);
}

export function fetchPage(url, prerenders) {
  if (!HTMLScriptElement.supports?.("speculationrules")) return fetchIntoCache(url);
  const rule = [{ urls: [url], eagerness: "immediate" }];
  const text = JSON.stringify({ prefetch: rule, prerender: prerenders ? rule : [] });
  policy ||= attempt(() => trustedTypes.createPolicy("foretree", { createScript: String }));
  try {
    hint("script", {
      type: "speculationrules",
      nonce: script.nonce,
      text: policy?.createScript(text) || text,
      onsecuritypolicyviolation: (event) => event.disposition == "enforce" && fetchIntoCache(url),
    });
  } catch {
    fetchIntoCache(url); // Trusted Types are required, and the site allows no policy of ours.
  }
}

// Removing a rule discards what it fetched.
export const removeHints = () => hints.splice(0).forEach((element) => element.remove());

// Nothing can be taken out of the ordinary cache, but it can be replaced.
export const refresh = (urls) => urls?.splice(0).forEach((url) => download(url, "reload"));
