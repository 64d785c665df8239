// Hands text to the browser as a download.

import { h } from "../dom.js";

/** As plain bytes, so that the browser never shows it as a page of this origin. */
export function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
