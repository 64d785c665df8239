// The turns of a conversation, and the steps within the assistant's.

import { fill, h } from "../../dom.js";
import { count, dollars, words } from "../../format.js";
import { badge } from "../../ui/parts.js";
import { explanation } from "../../ui/states.js";
import { artifact } from "./artifacts.js";
import { prose } from "./prose.js";

export const userTurn = (text) => h("p.chat-user.prose", text);

export const loggedTurn = ({ role, text }) => (role === "user" ? userTurn(text) : h("div.chat-assistant", prose(text)));

const folded = (summary, ...content) => h("details.chat-step", h("summary", summary), h("div.stack.tight", content));

function toolCall(step) {
  const state = h("span.chat-state", badge(words("running")));
  const result = h("div.stack.tight");
  const gist = Object.values(step.arguments ?? {}).filter((each) => typeof each !== "object").join(", ");
  const summary = [h("span.chat-tool", step.tool.replace("__", " › ")), h("span.chat-gist", gist), state];
  const given = [h("span.eyebrow", "Arguments"), h("pre", JSON.stringify(step.arguments, null, 2))];
  const settle = ({ is_error: failed, text }) => {
    fill(state, failed ? badge(words("failed"), "danger") : badge(words("done"), "good"));
    fill(result, h("span.eyebrow", "What the model saw"), h("pre", text));
  };
  return { element: folded(summary, given, result), settle, drop: () => result.firstChild || fill(state) };
}

export function assistantTurn() {
  const calls = new Map();
  const steps = h("div.stack.tight");
  const ending = h("div.stack.tight");
  const shown = {
    memory: (step) => folded("Memory shown to the model", h("pre", step.text)),
    thinking: (step) => folded("Thinking", h("p.prose.muted", step.text)),
    text: (step) => prose(step.text),
    notice: (step) => h(step.is_error ? "p.notice.warn" : "p.muted.small", step.text),
    tool_call: (step) => calls.set(step.call_id, toolCall(step)).get(step.call_id).element,
    tool_result: (step) => calls.get(step.call_id).settle(step),
  };
  return {
    element: h("div.chat-assistant", steps, ending),
    begin() {
      fill(steps);
      fill(ending, h("div.row.muted", { role: "status" }, h("span.spinner"), "Working…"));
    },
    add(step) {
      steps.append(shown[step.type]?.(step) ?? "");
    },
    end(reply) {
      const tokens = Object.values(reply.usage).reduce((sum, each) => sum + each, 0);
      const account = [reply.model, count(tokens, "token"), dollars(reply.cost)].join(" · ");
      fill(ending, reply.artifacts.map(artifact), h("small.muted", account));
    },
    fail(error, retry) {
      const stopped = error.name === "AbortError";
      const again = h("button.button.small", { onclick: retry }, "Try again");
      const cause = h("span", stopped ? "Stopped." : explanation(error));
      calls.forEach((call) => call.drop());
      fill(ending, h("div.notice.row.apart", { class: !stopped && "danger", role: "alert" }, cause, again));
    },
  };
}
