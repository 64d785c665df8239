// A workflow's goals, as a tree.

import { h } from "../../dom.js";
import { statusBadge } from "./marks.js";

const USUAL_PRIORITY = 3;

export function goalTree(goals) {
  const children = Map.groupBy(goals, (goal) => goal.parent_goal_id);
  const branch = (parentId) => children.has(parentId) && h("ul.plain.goal-tree", children.get(parentId).map(item));

  function item({ goal_id, parent_goal_id, title, description, priority, status, reason }) {
    const notes = [parent_goal_id && priority !== USUAL_PRIORITY && `Priority ${priority}`, description, reason].filter(
      Boolean,
    );
    const named = h("div", h("div", title), h("small.muted", notes.join(" · ")));
    return h("li", h("div.work-line", named, statusBadge(status)), branch(goal_id));
  }

  return branch(null);
}
