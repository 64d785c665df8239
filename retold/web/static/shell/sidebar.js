// The menu, with the space, the theme and the way out. On a phone it folds into a bar.

import { get, request } from "../api.js";
import { fill, h } from "../dom.js";
import { currentRoute, href } from "../router.js";
import { may, session } from "../session.js";
import { button } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { SECTIONS } from "./sections.js";
import { spaceChooser } from "./spaces.js";

const COUNTED = 99;

function menu() {
  const groups = Map.groupBy(
    SECTIONS.filter(({ scope = "read" }) => may(scope)),
    ({ group }) => group,
  );
  const link = ({ name, title }) => h("a", { href: href(name), "data-section": name }, icon(name), title, h("b"));
  return h(
    "nav",
    { "aria-label": "Pages" },
    [...groups].map(([title, all]) => [h("p.eyebrow", title), all.map(link)]),
  );
}

function markCurrent(nav) {
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = link.dataset.section === currentRoute().name ? "page" : null;
  }
}

async function countReviews(nav) {
  const { open_reviews: open } = await get("/status").catch(() => ({})); // the page itself reports an outage
  fill(nav.querySelector("[data-section=reviews] b"), open > COUNTED ? `${COUNTED}+` : open || null);
}

function themeChooser() {
  const root = document.documentElement;
  const choice = (theme, label) => {
    const onchange = () => localStorage.setItem("retold.theme", (root.dataset.theme = theme));
    const checked = root.dataset.theme === theme;
    const input = h("input", { type: "radio", name: "theme", "aria-label": label, checked, onchange });
    return h("label", { title: label }, input, icon(theme));
  };
  const choices = [choice("light", "Light"), choice("system", "As the system"), choice("dark", "Dark")];
  return h("div.segments", { role: "radiogroup", "aria-label": "Theme" }, choices);
}

async function signOut() {
  await request("DELETE", "/session");
  location.assign("/");
}

export function drawSidebar(sidebar, spaces, main) {
  const nav = menu();
  const unfold = (open) => (toggle.ariaExpanded = sidebar.classList.toggle("open", open));
  const toggle = h("button.button.quiet.menu-toggle", { onclick: () => unfold() }, icon("menu"), "Menu");
  const foot = h("div.foot", themeChooser(), session.signedIn && button("Sign out", signOut, "quiet"));
  fill(
    sidebar,
    h("button.button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    h("a.brand", { href: href("people") }, h("img", { src: "/static/icon.svg", alt: "" }), "Retold"),
    toggle,
    h("div.folding", spaceChooser(spaces), nav, foot),
  );
  unfold(false);
  markCurrent(nav);
  nav.addEventListener("click", () => unfold(false));
  addEventListener("hashchange", () => markCurrent(nav));
  addEventListener("memoryread", () => countReviews(nav));
}
