// What people call a chat, where its id is only a number.

import { get } from "../api.js";

const AT_ONCE = 50;

/** An importer's id, such as `tg:1887766554`, tells less than who wrote. One that a producer chose is its name. */
export function chatTitle({ chat, title, senders, sender_names: names }) {
  const byNames = `${names.join(", ")}${senders > names.length ? " and others" : ""}`;
  return title ?? (/^[a-z]+:/.test(chat) && names.length ? byNames : chat);
}

/** Gives a function from each of these chats to what it is called. */
export async function chatTitles(chats, signal) {
  const parts = Map.groupBy(new Set(chats), (_, index) => Math.floor(index / AT_ONCE)).values();
  const pages = await Promise.all([...parts].map((chats) => get("/chats", { chats }, signal)));
  const titles = new Map(pages.flatMap(({ items }) => items.map((each) => [each.chat, chatTitle(each)])));
  return (chat) => titles.get(chat) ?? chat;
}
