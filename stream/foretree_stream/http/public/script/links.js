// What is fetched is always one of the page's own links, and any link to a page can rule it out.
import { isOwn, keyOf, pathOf } from "./page.js";

const MAX_LINKS = 300;

const ownLinks = () => [...document.links].filter(isOwn);

export const linkedPaths = () =>
  [...new Set(ownLinks().map((link) => link.pathname))].slice(0, MAX_LINKS);

export const leadsTo = (link, page) => isOwn(link) && keyOf(pathOf(link)) == keyOf(page.item);

const labelsOf = (link) => [
  link.innerText,
  link.textContent,
  ...(link.getAttribute("aria-labelledby") || "")
    .split(" ")
    .map((id) => id && document.getElementById(id)?.textContent),
  ...[link, ...link.querySelectorAll("*")].flatMap((part) =>
    ["aria-label", "title", "alt"].map((name) => part.getAttribute(name)),
  ),
];

// The same steps as `plain_words` in foretree/web/actions.py.
const plainWords = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/\P{L}+/gu, " ").trim().toLowerCase();

// Gives a page of the plan its `url`, or else the `reason` why it must not be fetched.
export function checkLinks(page, rules) {
  const links = ownLinks().filter((link) => leadsTo(link, page));
  const link = links.find((link) => pathOf(link) == page.item) || links[0];
  const isAction = (label) =>
    label && (plainWords(label) ? plainWords(label).match(rules.label) : label.match(rules.sign));
  if (!link) return { ...page, reason: "no link" };
  if (links.some((link) => link.matches(rules.marked))) return { ...page, reason: "markup" };
  if (!page.named && links.flatMap(labelsOf).some(isAction)) return { ...page, reason: "label" };
  return { ...page, url: link.origin + pathOf(link) };
}
