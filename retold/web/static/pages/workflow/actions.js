// A workflow's actions: nested, each with what it depends on and what depends on it.

import { h } from "../../dom.js";
import { duration, moment, words } from "../../format.js";
import { statusBadge } from "./marks.js";

const text = (title, value) => value && [h("h3.eyebrow", title), h("p.prose", value)];

function json(title, value) {
  const shown = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return value !== null && [h("h3.eyebrow", title), h("pre", { tabindex: 0 }, shown)];
}

export function actionList({ actions, dependencies, goals }) {
  const byId = new Map(actions.map((action) => [action.action_id, action]));
  const children = Map.groupBy(actions, ({ parent_action_id: id }) => (byId.has(id) ? id : null));
  const upstream = Map.groupBy(dependencies, (each) => each.action_id);
  const downstream = Map.groupBy(dependencies, (each) => each.depends_on_id);
  const elements = new Map();

  function jump(id) {
    elements.get(id).open = true;
    elements.get(id).querySelector("summary").focus();
  }

  function links(label, ids) {
    const link = (id) => {
      const action = byId.get(id);
      const attributes = { title: action?.title, onclick: () => jump(id) };
      return action ? h("button.badge", attributes, `#${action.number}`) : h("span", "an earlier one");
    };
    return ids.length > 0 && h("span.row", label, ids.map(link));
  }

  function ties(id) {
    const ofType = (type) => (upstream.get(id) ?? []).filter((each) => each.type === type);
    return h(
      "div.row.small.muted.action-ties",
      links(
        "Requires",
        ofType("requires").map((each) => each.depends_on_id),
      ),
      links(
        "Informed by",
        ofType("informs").map((each) => each.depends_on_id),
      ),
      links(
        "Feeds",
        (downstream.get(id) ?? []).map((each) => each.action_id),
      ),
    );
  }

  function item(action) {
    const { action_id: id, number, title, type, tool, status, created_at, ended_at } = action;
    const took = ended_at && duration((Date.parse(ended_at) - Date.parse(created_at)) / 1000);
    const outcome = [tool ?? (type !== "other" && words(type)), took, action.summary ?? action.error?.slice(0, 120)]
      .filter(Boolean)
      .join(" · ");
    const named = h("span", h("span.action-title", title), h("small.muted", outcome));
    const details = h(
      "details",
      h("summary.work-line", h("span.action-number", number), named, statusBadge(status)),
      h(
        "div.action-body",
        text("Started", moment(created_at)),
        text("Goal", goals.find((goal) => goal.goal_id === action.goal_id)?.title),
        text("Reasoning", action.reasoning),
        json("Arguments", action.arguments),
        json("Result", action.result),
        text("Error", action.error),
      ),
    );
    elements.set(id, details);
    return h("li", details, ties(id), branch(id));
  }

  const branch = (parentId) => children.has(parentId) && h("ol.plain.action-list", children.get(parentId).map(item));
  return branch(null);
}
