// Calls to foretree's public listener.
import { announce, load, options, parse, request, save, script, warn } from "./page.js";

const TIMEOUT_MS = 5e3;
const service = (options.foretree || options.service)?.replace(/\/?$/, "/") || script?.src;
const urlOf = (route) => new URL(route, parse(service));

export const isService = (url) => url.href.startsWith(urlOf("v1/"));

// A body of plain text needs no preflight request.
export async function call(route, body, keepalive) {
  const response = await request(urlOf(route), {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    credentials: "omit",
    signal: AbortSignal.timeout?.(TIMEOUT_MS),
    keepalive,
  });
  const reply = await response.json();
  if (reply.error?.code == "unsigned") save("localStorage", null);
  if (reply.error) throw reply.error.message;
  return reply;
}

export async function report(beacon) {
  const body = { ...beacon, visitor: load("localStorage") };
  const receipt = await call("v1/events", body, true).catch(warn);
  if (receipt?.visitor) save("localStorage", receipt.visitor);
  announce("reported", { ...beacon, receipt });
}
