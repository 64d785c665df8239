// The list of sessions, one thought in full, and the feed of decisions.

import { h } from "../../dom.js";
import { count, moment, words } from "../../format.js";
import { showFact } from "../../memory/evidence.js";
import { showItem } from "../../memory/items.js";
import { href } from "../../router.js";
import { badge } from "../../ui/parts.js";
import { marksOf } from "./tree.js";

const MAIN_CHAIN = "Main reasoning";
const STATUS_TONES = { active: "accent", completed: "good", paused: "warn", failed: "danger" };
const DECISION_TONES = { CREATE: "good", SUPERSEDE: "accent", ENRICH: "accent", CONFLICT: "warn", RETRACT: "danger" };

/** A workflow's main chain goes by the workflow's title, and no chain is active once its workflow is not. */
export function inWorkflow(session, workflow) {
  if (!workflow) return session;
  const isMain = session.chain_id === workflow.main_chain_id && session.title === MAIN_CHAIN;
  const status = session.status === "active" ? workflow.status : session.status;
  return { ...session, status, title: isMain ? workflow.title : `${workflow.title}: ${session.title}` };
}

export const statusOf = (session) => badge(words(session.status), STATUS_TONES[session.status]);

export const summaryOf = (session) =>
  [
    count(session.thought_count, "thought"),
    session.branches.length && count(session.branches.length, "branch", "branches"),
    session.workflow_id && "in a workflow",
    [session.project, session.task, session.aspect].filter(Boolean).join(" / "),
  ]
    .filter(Boolean)
    .join(" · ");

export const sessionItem = (session, isOpen) =>
  h(
    "li",
    h(
      "a.observatory-session",
      { href: href("observatory", session.chain_id), "aria-current": isOpen && "true" },
      h("strong", session.title),
      statusOf(session),
      h("small.muted", summaryOf(session)),
    ),
  );

export function thoughtDetail(thought, thoughts, choose) {
  const link = (label, other) =>
    other && h("button.button.small", { onclick: () => choose(other.thought_id) }, `${label} ${other.number}`);
  const revisions = thoughts.filter((each) => each.revises_id === thought.thought_id);
  const previous = thoughts.find((each) => each.thought_id === thought.previous_id);
  return [
    h("header", h("h2", `Thought ${thought.number} of ${thought.total}`), h("div.row", marksOf(thought, revisions.length > 0))),
    h(
      "div.stack.tight",
      h("p.prose", thought.content),
      thought.critique && h("div.observatory-critique", h("p.eyebrow", "Critique"), h("p.prose", thought.critique)),
      h(
        "div.row.apart",
        h(
          "div.row",
          link(previous?.branch_id === thought.branch_id ? "Follows" : "Branches from", previous),
          link("Revises", thoughts.find((each) => each.thought_id === thought.revises_id)),
          revisions.map((each) => link("Revised by", each)),
        ),
        h("small.muted", moment(thought.created_at)),
      ),
    ),
  ];
}

export function decisionItem(decision) {
  const { fact_id: factId, item_id: itemId, value, members } = decision;
  const onclick = () => (factId ? showFact(factId) : showItem(itemId));
  const topic = words(decision.predicate ?? decision.relation_type ?? "relation");
  const what = value === null ? topic : `${topic}: ${value}`;
  return h(
    "li.observatory-decision",
    h("strong", decision.entity_name && (factId || itemId) ? decision.entity_name : members.join(", ")),
    badge(words(decision.kind.toLowerCase()), DECISION_TONES[decision.kind]),
    factId || itemId ? h("button.observatory-fact", { onclick }, what) : h("span", what),
    h("small.muted", { title: moment(decision.decided_at) }, decision.reason),
  );
}
