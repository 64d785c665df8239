// Sends a message, and reads the server-sent events that answer it.

import { ApiError, request } from "../../api.js";

const broken = () => new ApiError({ detail: "The connection broke before the answer was whole." });

/** Gives the reply, after calling `onStep` with each step. */
export async function stream(body, signal, onStep) {
  const response = await request("POST", "/chat", { body: { ...body, stream: true }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let reply = null;
  for (;;) {
    const { done, value } = await reader.read().catch((error) => Promise.reject(signal.aborted ? error : broken()));
    if (done) return reply ?? Promise.reject(broken());
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const [, name, data] of events.map((each) => each.match(/^event: (\w+)\ndata: (.*)$/s) ?? [])) {
      if (name === "step") onStep(JSON.parse(data));
      if (name === "reply") reply = JSON.parse(data);
      if (name === "error") throw new ApiError(JSON.parse(data));
    }
  }
}
