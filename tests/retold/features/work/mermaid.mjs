// Parses each diagram of a JSON array on stdin.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";
import latest from "mermaid";

globalThis.window = new JSDOM("").window;
globalThis.document = window.document;
const { default: mermaid } = await import("mermaid-11");

// Mermaid keeps a character code between markers of its own until it draws.
const shown = (text) => text.replace(/<br\/?>/g, "\n").replace(/ﬂ°°(\d+)¶ß/g, (_, code) => String.fromCodePoint(code));

const results = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    await latest.parse(text);
    await mermaid.parse(text);
    const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
    const nodes = [...db.getVertices().values()].map((node) => shown(node.text));
    results.push({ nodes, edges: db.getEdges().map((edge) => shown(edge.text)) });
  } catch (error) {
    results.push({ error: String(error) });
  }
}
console.log(JSON.stringify(results));
