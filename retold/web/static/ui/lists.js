// Content that comes from the server: a list a page at a time, and a region that follows a filter.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { button } from "./forms.js";
import { failure } from "./states.js";

/** `item` draws each one into `container`, or into its tbody. `none` stands in for an empty list. */
export async function pagedList({ route, query, signal, container, item, none }) {
  const items = container.querySelector("tbody") ?? container;
  const more = h(
    "div.more",
    button("Show more", async () => (await load())?.querySelector("a, button")?.focus()),
  );
  let cursor = null;

  async function load() {
    const page = await get(route, { limit: 50, ...query, cursor }, signal);
    const drawn = page.items.map(item);
    items.append(...drawn);
    cursor = page.next_cursor;
    more.hidden = !cursor;
    return drawn[0];
  }

  return (await load()) ? h("div", container, more) : none;
}

/** `update()` fills `element` with what `draw(signal)` gives. A later update cancels an earlier one. */
export function region(draw, pageSignal = new AbortController().signal) {
  const element = h("div.region");
  let latest = new AbortController();

  async function update() {
    latest.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([latest.signal, pageSignal]);
    if (signal.aborted) return;
    element.ariaBusy = true;
    const content = await draw(signal).catch((error) => !signal.aborted && failure(error, update));
    if (!signal.aborted) fill(element, content).ariaBusy = null;
  }

  return { element, update };
}

/** Draws a list that is at hand whole, `size` items at a time after the `first`. */
export function longList(all, container, item, size = 50, first = size) {
  let shown = 0;
  const more = h(
    "div.more",
    button("Show more", () => extend()?.querySelector("a, button, summary")?.focus()),
  );

  function extend() {
    const drawn = all.slice(shown, (shown += shown ? size : first)).map((each) => item(each));
    container.append(...drawn);
    more.hidden = shown >= all.length;
    return drawn[0];
  }

  extend();
  return [container, more];
}
