// Shows the page that the address names. `#/people/ID?as_of=2024` is pages/profile.js, with that id and query.

import { get, queryString } from "./api.js";
import { fill, h } from "./dom.js";
import { session } from "./session.js";
import { SECTIONS } from "./shell/sections.js";
import { closeDialogs } from "./ui/dialogs.js";
import { restoreFocus } from "./ui/focus.js";
import { empty, failure, loading } from "./ui/states.js";

let main;
let visit = new AbortController();
let retry = refresh;

/** The address of a page: `href("people", id, { as_of })`. */
export function href(section, id, query = {}) {
  const search = queryString(query);
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ""}${search && `?${search}`}`;
}

export function currentRoute() {
  const [, name, id, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/);
  return { name: name || "people", id: decoded(id), query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(id) {
  try {
    return decodeURIComponent(id) || null;
  } catch {
    return id;
  }
}

/** Keeps a page's filters in the address, without drawing it again. */
export function remember(changes) {
  const { name, id, query } = currentRoute();
  history.replaceState(null, "", href(name, id, { ...query, ...changes }));
}

export function go(address) {
  if (location.hash === address) navigate();
  else location.hash = address;
}

async function contentOf({ name, id, query }, signal) {
  const section = SECTIONS.find((each) => each.name === name);
  if (!section) return empty("There is no such page", "Choose one from the menu.");
  const page = await import(`./pages/${(id && section.detail) || name}.js`).catch(async (error) => {
    retry = () => location.reload(); // a browser never fetches a module again that has failed once
    await get("/session"); // this tells a lapsed session from a server that is down
    throw error;
  });
  return page.default({ id, query, signal });
}

const spaceNotice = () =>
  session.refusedSpace &&
  h(
    "p.notice.warn",
    { role: "status" },
    `The link was to the space “${session.refusedSpace}”, which your key cannot open. This is “${session.space}”.`,
  );

/** Draws the page again, and keeps the old one in view until the new one is ready. */
export async function refresh() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const content = await contentOf(currentRoute(), signal).catch((error) => !signal.aborted && failure(error, retry));
  if (signal.aborted) return;
  fill(main, spaceNotice(), content);
  document.title = [main.querySelector("h1")?.textContent, "Retold"].filter(Boolean).join(" · ");
  restoreFocus();
  dispatchEvent(new Event("memoryread")); // the sidebar counts the reviews again
}

function navigate() {
  closeDialogs();
  fill(main, loading());
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

export function startRouter(element) {
  main = element;
  addEventListener("hashchange", () => {
    session.refusedSpace = null;
    navigate();
  });
  // A link to the page that is open changes no address, and should still close the drawer that it is in.
  addEventListener("click", ({ target }) => target.closest("dialog a")?.hash === location.hash && closeDialogs());
  navigate();
}
