// Shows thinking and fact decisions as they happen. With no session in the address, it follows the newest.

import { get, path } from "../api.js";
import { fill, h, stylesheet } from "../dom.js";
import { badge, card, pageHeader } from "../ui/parts.js";
import { empty, loading } from "../ui/states.js";
import { decisionItem, inWorkflow, sessionItem, statusOf, summaryOf, thoughtDetail } from "./observatory/panes.js";
import { watch } from "./observatory/socket.js";
import { drawTree } from "./observatory/tree.js";

const KEPT = { sessions: 200, decisions: 100, thoughts: 2000 };

/** Draws once a frame, however many messages come. */
function framed(draw) {
  let asked = false;
  return () => {
    if (!asked) requestAnimationFrame(() => ((asked = false), draw()));
    asked = true;
  };
}

export default async function observatory({ id, signal }) {
  await stylesheet("observatory");
  const state = { sessions: [], decisions: [], openId: null, session: null, thoughts: [], chosenId: null, gone: false };
  const workflows = new Map();
  const view = {
    live: h("span", { role: "status" }, badge("Connecting")),
    sessions: h("ul.plain.observatory-list", h("li", loading())),
    decisions: h("ul.plain.divided.observatory-list", h("li", loading())),
    heading: h("div", loading()),
    tree: h("div.observatory-tree"),
    detail: h("section.card.observatory-detail", { "aria-label": "Thought", hidden: true }),
  };
  const listed = (items, none) => (items.length ? items : h("li.muted", none));

  function learn(workflow) {
    if (!(workflows.get(workflow.workflow_id)?.version > workflow.version)) workflows.set(workflow.workflow_id, workflow);
    drawSessions();
    drawSession();
  }

  /** A workflow that has not changed for long is in no snapshot, and is asked for. */
  function presented(session) {
    const { workflow_id: id } = session;
    if (id && state.hasOlderWorkflows && !workflows.has(id)) {
      workflows.set(id, null);
      get(path`/workflows/${id}`, { limit: 1 }, signal).then(({ workflow }) => learn(workflow), () => {});
    }
    return inWorkflow(session, workflows.get(id));
  }

  function onWorkflows({ workflow, workflows: all, more }) {
    if (all) workflows.clear();
    if (all) state.hasOlderWorkflows = more;
    (all ?? [workflow]).forEach(learn);
  }

  const drawSessions = framed(() => {
    const items = state.sessions.map((each) => sessionItem(presented(each), each.chain_id === state.openId));
    fill(view.sessions, listed(items, "None yet."));
  });
  const drawDecisions = framed(() => {
    fill(view.decisions, listed(state.decisions.map(decisionItem), "None yet. They come as messages are read."));
  });
  const drawSession = framed(() => {
    const { session, thoughts } = state;
    const chosen = thoughts.find((each) => each.thought_id === state.chosenId) ?? thoughts.at(-1);
    fill(view.heading, heading({ ...state, session: session && presented(session) }));
    view.detail.hidden = view.tree.hidden = !(session && chosen);
    drawTree(view.tree, thoughts, chosen?.thought_id, choose);
    fill(view.detail, chosen && thoughtDetail(chosen, thoughts, choose));
  });

  function choose(thoughtId) {
    state.chosenId = thoughtId;
    view.tree.querySelector(`[data-thought="${thoughtId}"]`)?.scrollIntoView({ block: "nearest" });
    drawSession();
  }

  function open(sessionId) {
    if (state.openId) socket.unsubscribe(`session:${state.openId}`);
    Object.assign(state, { openId: sessionId, session: null, thoughts: [], chosenId: null, gone: false });
    if (sessionId) socket.subscribe(`session:${sessionId}`);
    drawSession();
  }

  function onSessions({ type, session, sessions }) {
    const others = state.sessions.filter((each) => each.chain_id !== session?.chain_id);
    state.sessions = (sessions ?? [session, ...others]).slice(0, KEPT.sessions);
    const isLost = !state.sessions.some((each) => each.chain_id === state.openId);
    if (!id && (isLost || (type === "session.started" && !state.chosenId))) open(state.sessions[0]?.chain_id);
    drawSessions();
  }

  function onDecisions({ decision, decisions }) {
    state.decisions = (decisions?.reverse() ?? [decision, ...state.decisions]).slice(0, KEPT.decisions);
    drawDecisions();
  }

  function onSession({ type, session, thought, thoughts }) {
    if (type === "error" || type === "session.erased") Object.assign(state, { session: null, thoughts: [], gone: true });
    else if (type === "thought.critiqued") {
      state.thoughts = state.thoughts.map((each) => (each.thought_id === thought.thought_id ? thought : each));
    } else if (thought) state.thoughts = [...state.thoughts, thought].slice(-KEPT.thoughts);
    else if (session) Object.assign(state, { session, thoughts: thoughts ?? state.thoughts, gone: false });
    drawSession();
  }

  const handlers = { sessions: onSessions, workflows: onWorkflows, decisions: onDecisions };
  const socket = watch({
    signal,
    onLive: (live) => fill(view.live, live ? badge("Live", "good") : badge("Reconnecting", "warn")),
    onMessage: (message) => (handlers[message.topic] ?? onSession)(message),
  });
  socket.subscribe("workflows");
  socket.subscribe("sessions");
  if (id) open(id);
  socket.subscribe("decisions");

  return [
    pageHeader("Observatory", "Thoughts and fact decisions, live.", view.live),
    h(
      "div.observatory",
      h("div.observatory-column.observatory-side", card("Sessions", view.sessions), card("Decisions", view.decisions)),
      h("div.observatory-column", h("section.card", { "aria-label": "Thoughts" }, view.heading, view.tree), view.detail),
    ),
  ];
}

function heading({ openId, session, thoughts, gone }) {
  if (gone) return empty("There is no such session", "It was deleted, or belongs to another space.");
  if (!openId) return empty("Nobody is thinking yet", "A session appears here as soon as an MCP client or an agent starts one.");
  if (!session) return loading();
  const cut = thoughts[0]?.position > 1 && ` · the latest ${thoughts.length} are drawn`;
  return [
    h("div.row.apart", h("h2", session.title), statusOf(session)),
    h("p.muted.small", summaryOf(session), cut),
    !thoughts.length && empty("No thoughts yet", "The first will be drawn when it comes."),
  ];
}
