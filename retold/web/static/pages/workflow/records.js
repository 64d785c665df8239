// A workflow's thoughts, artifacts and memories.

import { h } from "../../dom.js";
import { percent, words } from "../../format.js";
import { saveFile } from "../../ui/files.js";
import { button } from "../../ui/forms.js";
import { longList } from "../../ui/lists.js";
import { badge } from "../../ui/parts.js";
import { statusBadge, tagBadges } from "./marks.js";

const WEIGHTY = ["goal", "decision", "insight", "conclusion"];
const PREVIEW = 20_000;

function thought({ number, type, content, branch_id, revises, critique }) {
  const notes = [`#${number}`, branch_id && `on the branch ${branch_id}`, revises && `revises #${revises}`];
  const kind = badge(words(type), WEIGHTY.includes(type) && "accent");
  return h(
    "div.work-record",
    h("div.row", kind, h("small.muted", notes.filter(Boolean).join(" · "))),
    h("p.prose", content),
    critique && h("p.prose.notice.small", critique),
  );
}

export function thoughtChains({ thoughts, thought_chains: chains }) {
  const byChain = Map.groupBy(thoughts, (each) => each.chain_id);
  const chain = ({ chain_id, title }) =>
    h(
      "div.stack.tight",
      byChain.size > 1 && h("h3.eyebrow", title),
      longList(byChain.get(chain_id), h("div.divided"), thought, 20),
    );
  return h("div.stack", chains.filter(({ chain_id }) => byChain.has(chain_id)).map(chain));
}

export function artifact({ name, type, description, content, path, is_output }) {
  const preview = content?.length > PREVIEW ? `${content.slice(0, PREVIEW)}…` : content;
  return h(
    "details",
    h("summary", h("strong", name), " ", badge(words(type)), " ", is_output && badge("Final output", "good")),
    h(
      "div.stack.tight.artifact-body",
      description && h("p.muted", description),
      path && h("p", h("code", path)),
      content && [
        h("pre", { tabindex: 0 }, preview),
        h(
          "div",
          button("Download", () => saveFile(name, content), "small"),
        ),
      ],
    ),
  );
}

export function memory({ content, level, type, importance, confidence, status, tags }) {
  const doubt = confidence < 1 ? ` · ${percent(confidence)} confident` : "";
  const weight = `${words(type)} · importance ${importance}${doubt}`;
  const kind = badge(words(level), ["semantic", "procedural"].includes(level) && "accent");
  return h(
    "div.work-record",
    h("div.row", kind, h("small.muted", weight), status !== "active" && statusBadge(status), tagBadges(tags)),
    h("p.prose", content),
  );
}
