// The turns of a conversation, and the steps within the assistant's.

import { fill, h } from "../../dom.js";
import { count, dollars, words } from "../../format.js";
import { badge } from "../../ui/parts.js";
import { explanation, sentence } from "../../ui/states.js";
import { artifact } from "./artifacts.js";
import { prose } from "./prose.js";

const gone = () => h("i.muted", "This message was deleted, or its text has expired.");

export const userTurn = (text) => h("p.chat-user.prose", { dir: "auto" }, text ?? gone());

/** A reply whose steps are not kept. */
export const bareReply = (text) => h("div.chat-assistant", text === null ? gone() : prose(text));

const folded = (summary, ...content) => h("details.chat-step", h("summary", summary), h("div.stack.tight", content));

function toolCall(step) {
  const state = h("span.chat-state", badge(words("running")));
  const result = h("div.stack.tight");
  const gist = Object.values(step.arguments ?? {})
    .filter((each) => typeof each !== "object")
    .join(", ");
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
    notice: (step) => h(step.is_error ? "p.notice.warn" : "p.muted.small", sentence(step.text)),
    tool_call: (step) => calls.set(step.call_id, toolCall(step)).get(step.call_id).element,
    tool_result: (step) => calls.get(step.call_id).settle(step),
  };
  let seen = [];

  function add(step) {
    seen.push(step);
    steps.append(shown[step.type]?.(step) ?? "");
  }

  function unanswered(cause, tone, retry) {
    const again = retry && h("button.button.small.chat-retry", { onclick: retry }, "Try again");
    calls.forEach((call) => call.drop());
    return h("div.notice.row.apart", { class: tone, role: "alert" }, h("span", cause), again);
  }

  return {
    element: h("div.chat-assistant", steps, ending),
    add,
    begin() {
      seen = [];
      fill(steps);
      fill(ending, h("div.row.muted", { role: "status" }, h("span.spinner"), "Working…"));
    },
    /** From a reply, or from a turn as it was kept. An earlier try may have answered with other steps than were shown. */
    end(outcome, retry) {
      if (JSON.stringify(seen) !== JSON.stringify(outcome.steps)) {
        fill(steps);
        outcome.steps.forEach(add);
      }
      const tokens = Object.values(outcome.usage).reduce((sum, each) => sum + each, 0);
      const account = [outcome.model, count(tokens, "token"), dollars(outcome.cost)].join(" · ");
      const isEmpty = !outcome.steps.some(({ type }) => type === "text");
      const trouble = outcome.error
        ? unanswered(sentence(outcome.error.detail), "danger", retry)
        : outcome.stop
          ? isEmpty && unanswered("The model's reply was empty.", "warn", retry)
          : unanswered("Stopped.", null, retry);
      fill(ending, outcome.artifacts.map(artifact), trouble, tokens > 0 && h("small.muted", account));
    },
    fail(error, retry) {
      const stopped = error.name === "AbortError";
      fill(ending, unanswered(stopped ? "Stopped." : explanation(error), !stopped && "danger", retry));
    },
    unknown(retry, mayCome) {
      const cause = mayCome ? "No answer yet. If one is on its way, it will show here." : "No answer has been stored.";
      fill(ending, unanswered(cause, null, retry));
    },
  };
}
