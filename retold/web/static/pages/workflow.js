// One workflow: its goals, actions, thoughts, artifacts and memories.

import { get, path } from "../api.js";
import { h, stylesheet } from "../dom.js";
import { moment, number } from "../format.js";
import { href, refresh } from "../router.js";
import { button } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { longList } from "../ui/lists.js";
import { backLink, card, pageHeader } from "../ui/parts.js";
import { actionList } from "./workflow/actions.js";
import { goalTree } from "./workflow/goals.js";
import { statusBadge, tagBadges } from "./workflow/marks.js";
import { artifact, memory, thoughtChains } from "./workflow/records.js";
import { askForReport } from "./workflow/report.js";

const LATEST = 500;

const subWorkflow = ({ workflow_id, title, status }) =>
  h("div.row.apart", h("a", { href: href("workflows", workflow_id) }, title), statusBadge(status));

function header(workflow) {
  const { title, description, status, reason, tags, created_at, ended_at } = workflow;
  const period = `Started ${moment(created_at)}${ended_at ? `, ended ${moment(ended_at)}` : ""}`;
  const actions = [
    !ended_at && button("Refresh", refresh, "quiet"),
    button([icon("download"), "Report…"], () => askForReport(workflow)),
  ];
  return [
    pageHeader(title, description, actions),
    h("div.row", statusBadge(status), reason, tagBadges(tags), h("small.muted", period)),
  ];
}

export default async function workflow({ id, signal }) {
  const [found] = await Promise.all([get(path`/workflows/${id}`, { limit: LATEST }, signal), stylesheet("workflow")]);
  const { parent_workflow_id: parent } = found.workflow;

  function part(title, key, draw) {
    const [shown, total] = [found[key].length, found.counts[key] ?? found[key].length];
    const size = shown < total ? `The latest ${number(shown)} of ${number(total)}` : number(total);
    return card(title, shown ? draw() : h("p.muted", "None."), shown > 0 && h("small.muted", size));
  }

  const listed = (title, key, item) => part(title, key, () => longList(found[key], h("div.divided"), item, 20));
  const doing = [
    part("Goals", "goals", () => goalTree(found.goals)),
    part("Actions", "actions", () => actionList(found)),
    listed("Artifacts", "artifacts", artifact),
    found.sub_workflows.length > 0 && listed("Sub-workflows", "sub_workflows", subWorkflow),
  ];
  found.memories.sort((a, b) => b.importance - a.importance);
  const thinking = [part("Thoughts", "thoughts", () => thoughtChains(found)), listed("Memories", "memories", memory)];
  return [
    backLink(parent ? "The workflow above" : "Workflows", href("workflows", parent)),
    header(found.workflow),
    h("div.columns", h("div.stack", doing), h("div.stack", thinking)),
  ];
}
