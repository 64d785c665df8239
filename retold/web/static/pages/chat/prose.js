// Shows the little Markdown that answers lean on. It makes no link and no image: a model's address is only text.

import { h } from "../../dom.js";

function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,6} .+$)/m).map((part, index) => {
    if (index % 2 === 0) return part.replace(/(^|\n)( *)[-*] /g, "$1$2• ");
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    return h("strong", part.replace(/^#+ /, "").replaceAll("**", ""));
  });
}

export function prose(text) {
  const parts = text.split(/^ *```.*$/m).map((part) => part.replace(/^\n+|\n+$/g, ""));
  return h("div.chat-text", parts.map((part, index) => part && (index % 2 ? h("pre", part) : h("p.prose", inline(part)))));
}
