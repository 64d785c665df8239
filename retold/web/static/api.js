// Calls the HTTP API in the open space. Paths are those under /v1.

import { session } from "./session.js";

export class ApiError extends Error {
  constructor({ status = 0, type = "about:blank", detail }) {
    super(detail);
    Object.assign(this, { status, type });
  }
}

/** A template tag that escapes what it fills in: path`/entities/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return String(new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")));
}

export const url = (route, query = {}) => `/v1${route}?${queryString({ space: session.space, ...query })}`;

export const socketUrl = (route, query) => location.origin.replace(/^http/, "ws") + url(route, query);

export const csrfHeader = () => ({ "X-CSRF-Token": document.cookie.match(/(?:^|; )retold_csrf=(\w+)/)?.[1] ?? "" });

export const unreachable = () => new ApiError({ detail: "The server does not answer. Is `retold serve` running?" });

/** The error that a refusal stands for. A lapsed session goes back to the sign-in page. */
export function refusal(status, body) {
  if (status === 401) location.reload();
  try {
    return new ApiError(JSON.parse(body));
  } catch {
    return new ApiError({ status, detail: `The server answered with status ${status}.` });
  }
}

/** Gives the Response, or throws an ApiError. */
export async function request(method, route, { query, body, signal } = {}) {
  const headers = { ...csrfHeader(), ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(url(route, query), { method, headers, signal, body: JSON.stringify(body) }).catch(
    (error) => Promise.reject(signal?.aborted ? error : unreachable()),
  );
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const get = async (route, query, signal) => (await request("GET", route, { query, signal })).json();

export const post = async (route, body = {}, signal) => (await request("POST", route, { body, signal })).json();

export const remove = async (route) => (await request("DELETE", route)).json();

/** Follows a list's cursor until it ends, or holds `most` items. `next_cursor` tells which. */
export async function getAll(route, query, signal, most = 2000) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(route, { ...query, cursor, limit: Math.min(500, most - items.length) }, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < most);
  return { items, next_cursor: cursor };
}
