// Downloads a workflow's report.

import { get, path } from "../../api.js";
import { words } from "../../format.js";
import { formDialog } from "../../ui/dialogs.js";
import { saveFile } from "../../ui/files.js";
import { field, select } from "../../ui/forms.js";

const FORMATS = { markdown: "Markdown", html: "HTML", json: "JSON", mermaid: "Mermaid diagram" };
const EXTENSIONS = { markdown: "md", html: "html", json: "json", mermaid: "mmd" };
const STYLES = ["professional", "concise", "narrative", "technical"];

export function askForReport({ workflow_id, title }) {
  formDialog({
    title: "Download a report",
    fields: [
      field("Format", select({ name: "format" }, Object.entries(FORMATS))),
      field(
        "Style",
        select(
          { name: "style" },
          STYLES.map((style) => [style, words(style)]),
        ),
      ),
    ],
    submit: "Download",
    act: async (choices) => {
      const { content } = await get(path`/reports/workflows/${workflow_id}`, choices);
      saveFile(`${title.slice(0, 80)}.${EXTENSIONS[choices.format]}`, content);
    },
  });
}
