// What people call a chat, where its id is only a number.

import { get } from "../api.js";

const AT_ONCE = 50;

/** Gives a function from each of these chats to its title, or else to its id. */
export async function chatTitles(chats, signal) {
  const parts = Map.groupBy(new Set(chats), (_, index) => Math.floor(index / AT_ONCE)).values();
  const pages = await Promise.all([...parts].map((chats) => get("/chats", { chats }, signal)));
  const titles = new Map(pages.flatMap(({ items }) => items.map(({ chat, title }) => [chat, title])));
  return (chat) => titles.get(chat) ?? chat;
}
