// Shows what tools gave. Nothing in it runs: markup is shown as text, and an image as its pixels.

import { h } from "../../dom.js";
import { count } from "../../format.js";
import { badge } from "../../ui/parts.js";

const BIBLIOGRAPHY = "application/vnd.bibliography+json";
const EXTENSIONS = { "text/plain": "txt", "text/markdown": "md", "text/uri-list": "txt" };
const MOST_SHOWN = 20000;

const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const wordsOf = (value) => [value ?? []].flat().map((each) => textOf(each?.name ?? each)).join(", ");

function bytesOf({ content, encoding }) {
  if (encoding !== "base64") return textOf(content);
  try {
    return Uint8Array.from(atob(content), (each) => each.charCodeAt(0));
  } catch {
    return content;
  }
}

function link(label, address) {
  const safe = /^https?:\/\//i.test(address ?? "");
  return safe ? h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, label) : label;
}

function citation(work) {
  if (!work?.title) return h("li", textOf(work));
  const doi = wordsOf(work.doi);
  const address = wordsOf(work.url) || (doi.startsWith("10.") ? `https://doi.org/${doi}` : doi);
  const where = [work.authors, work.journal, work.year].map(wordsOf).filter(Boolean).join(" · ");
  return h("li", link(wordsOf(work.title), address), h("div.muted.small", where));
}

function picture(item) {
  const canvas = h("canvas", { role: "img", "aria-label": item.title });
  const draw = (image) => {
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext("2d").drawImage(image, 0, 0);
  };
  createImageBitmap(new Blob([bytesOf(item)])).then(draw, () => canvas.remove());
  return canvas;
}

function content(item) {
  if (item.encoding === "base64") return item.media_type.startsWith("image/") && picture(item);
  if (item.media_type === "text/uri-list") return h("p", link(textOf(item.content), textOf(item.content)));
  const text = textOf(item.content);
  return h("pre", text.slice(0, MOST_SHOWN), text.length > MOST_SHOWN && "\n… Download it for the rest.");
}

function download(item) {
  const address = URL.createObjectURL(new Blob([bytesOf(item)], { type: "application/octet-stream" }));
  const known = item.encoding === "json" ? "json" : EXTENSIONS[item.media_type];
  const extension = known ?? item.media_type.match(/^\w+\/([a-z0-9]{2,4})\b/)?.[1] ?? "bin";
  h("a", { href: address, download: `${item.title}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

export function artifact(item) {
  const works = item.media_type === BIBLIOGRAPHY && Array.isArray(item.content) && item.content;
  const title = h("div.row", h("h3", item.title), badge(works ? count(works.length, "work") : item.media_type));
  const save = h("button.button.small", { onclick: () => download(item) }, "Download");
  const body = works ? h("ol", works.map(citation)) : content(item);
  return h("section.card.chat-artifact", { "aria-label": item.title }, h("header", title, save), body);
}
