// What the shop and the panel share.
const setup = JSON.parse(document.getElementById("setup").text);

const find = (selector) => document.querySelector(selector);
const whenParsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const onForetree = (name, listener) =>
  document.addEventListener(`foretree:${name}`, (event) => listener(event.detail));

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

async function json(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.json();
}

const askShop = (route, pairs) => json(`${route}?${new URLSearchParams(pairs)}`);
const askForetree = (route, body) =>
  json(setup.service + route, { method: "POST", body: JSON.stringify(body) });
