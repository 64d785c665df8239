// The pieces that pages are made of.

import { h } from "../dom.js";
import { icon } from "./icons.js";

const HUES = [175, 250, 300, 25, 70, 140, 215, 345];

export const pageHeader = (title, text, ...actions) =>
  h("header.page-header", h("div", h("h1", title), text && h("p.muted", text)), h("div.row", actions));

export const backLink = (label, href) => h("a.back", { href }, icon("back"), label);

export const card = (title, content, ...actions) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), h("div.row", actions)), content);

/** `tone` is accent, good, warn or danger. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const figure = (label, value, note) =>
  h("div.card.figure", h("span.muted", label), h("strong", value), note && h("small.muted", note));

export const hueOf = (name) => HUES[[...name].reduce((sum, each) => sum + each.codePointAt(0), 0) % HUES.length];

export const initials = (name) =>
  (name.match(/(?<![\p{L}\p{M}'’])\p{L}/gu) ?? ["#"]).slice(0, 2).join("").toUpperCase();

/** Round for a person, and square for anything else. */
export function avatar(name, kind = "person") {
  const attributes = { class: kind !== "person" && "thing", style: { "--hue": hueOf(name) }, "aria-hidden": true };
  return h("span.avatar", attributes, initials(name));
}

/** On a phone each row becomes a block, and its cells take their headings from `data-label`. */
export const tableRow = (headings, cells) =>
  h(
    "tr",
    cells.map((cell, index) => h("td", { "data-label": headings[index] }, cell)),
  );

export const table = (headings, rows, kind) =>
  h(
    "table",
    { class: kind },
    h(
      "thead",
      h(
        "tr",
        headings.map((each) => h("th", { scope: "col" }, each)),
      ),
    ),
    h("tbody", rows),
  );
