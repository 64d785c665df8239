// Shows the little Markdown that answers lean on. It makes no link and no image: a model's address is only text.

import { h } from "../../dom.js";

// A row of headings, a row of dashes, and the rows that follow.
const TABLE = /^(.*\|.*\n(?=.*\|) *\|? *:?-+:? *(?:\| *:?-+:? *)*\|? *(?:\n.*\|.*)*)$/m;

function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,6} .+$)/m).map((part, index) => {
    if (index % 2 === 0) return part.replace(/(^|\n)( *)[-*] /g, "$1$2• ");
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    return h("strong", part.replace(/^#+ /, "").replaceAll("**", ""));
  });
}

const cellsOf = (line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

function table(text) {
  const [headings, dashes, ...rows] = text.split("\n").map(cellsOf);
  const sides = dashes.map((each) => (each.endsWith(":") ? (each.startsWith(":") ? "center" : "right") : "left"));
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, index) => h(tag, { style: { "text-align": sides[index] ?? "left" } }, inline(cell))),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("div.chat-table", { tabindex: 0 }, h("table", h("thead", row("th", headings)), h("tbody", body)));
}

/** `draw` and `drawOther` take turns on the parts of a text, as `split` gives them. */
const alternating = (text, separator, draw, drawOther) =>
  text
    .split(separator)
    .map((part) => part.replace(/^\n+|\n+$/g, ""))
    .map((part, index) => part && (index % 2 ? drawOther : draw)(part));

const paragraphs = (text) => alternating(text, TABLE, (part) => h("p.prose", { dir: "auto" }, inline(part)), table);

export const prose = (text) =>
  h(
    "div.chat-text",
    alternating(text.replaceAll("\r\n", "\n"), /^ *```.*$/m, paragraphs, (code) => h("pre", code)),
  );
