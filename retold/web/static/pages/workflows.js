// The agents' workflows, newest first.

import { h } from "../dom.js";
import { moment, words } from "../format.js";
import { href, remember } from "../router.js";
import { debounced, select, valuesOf } from "../ui/forms.js";
import { pagedList, region } from "../ui/lists.js";
import { pageHeader, table, tableRow } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { statusBadge, tagBadges } from "./workflow/marks.js";

const HEADINGS = ["Workflow", "Status", "Started", "Ended"];
const STATUSES = ["active", "paused", "completed", "failed", "abandoned"];

const row = ({ workflow_id, title, tags, status, created_at, ended_at }) =>
  tableRow(HEADINGS, [
    h("div.row", h("a", { href: href("workflows", workflow_id) }, h("strong", title)), tagBadges(tags)),
    statusBadge(status),
    moment(created_at),
    ended_at && moment(ended_at),
  ]);

export default async function workflows({ query, signal }) {
  const list = region((signal) => {
    const { status, tag, since } = valuesOf(form);
    const filters = { status, tag, since };
    remember(filters);
    const none =
      status || tag || since
        ? empty("No workflow matches", "Loosen the filters.")
        : empty("No workflows yet", "When an agent records its work through Python, HTTP or MCP, it appears here.");
    const container = table(HEADINGS, [], "card");
    return pagedList({ route: "/workflows", query: filters, signal, container, item: row, none });
  }, signal);

  const statuses = [["", "Any status"], ...STATUSES.map((status) => [status, words(status)])];
  const form = h(
    "form.toolbar",
    { oninput: debounced(list.update), onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "tag", value: query.tag, placeholder: "Tag", "aria-label": "Tag" }),
    select({ name: "status", "aria-label": "Status" }, statuses, query.status),
    h("label.check", h("span.muted", "Since"), h("input", { type: "date", name: "since", value: query.since })),
  );
  await list.update();
  return [pageHeader("Workflows", "What agents did, thought and learned."), form, list.element];
}
