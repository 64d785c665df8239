// Keeps the observatory's socket open. Each new connection subscribes again, and so starts from snapshots.

import { get, socketUrl } from "../../api.js";

const LONGEST_WAIT = 10_000;

export function watch({ onMessage, onLive, signal }) {
  const topics = new Set();
  let socket;
  let wait = 250;

  const send = (type, topic) => socket?.readyState === WebSocket.OPEN && socket.send(JSON.stringify({ type, topic }));

  function connect() {
    if (signal.aborted) return;
    socket = new WebSocket(socketUrl("/observatory"));
    socket.onopen = () => topics.forEach((topic) => send("subscribe", topic));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "snapshot") {
        wait = 250;
        onLive(true);
      }
      if (topics.has(message.topic)) onMessage(message);
    };
    socket.onclose = later;
  }

  function later() {
    if (signal.aborted) return;
    onLive(false);
    wait = Math.min(2 * wait, LONGEST_WAIT);
    // A refused socket does not say why. A request does, and takes a lapsed key to the sign-in page.
    setTimeout(() => get("/thought-chains", { limit: 1 }, signal).then(connect, later), wait);
  }

  signal.addEventListener("abort", () => socket?.close());
  connect();
  return {
    subscribe: (topic) => topics.add(topic) && send("subscribe", topic),
    unsubscribe: (topic) => topics.delete(topic) && send("unsubscribe", topic),
  };
}
