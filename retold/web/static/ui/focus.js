// Keeps the keyboard's place on a page that is drawn again.

const STOPS = "a[href], button, input, select, textarea, summary";

const main = document.getElementById("page");
const stopsOf = (card) => [...card.querySelectorAll(STOPS)].filter((stop) => stop.checkVisibility());
let place = null;

main.addEventListener("focusin", ({ target }) => {
  const card = target.closest("section[aria-label]");
  place = card && { title: card.ariaLabel, index: stopsOf(card).indexOf(target) };
});

/** If what had the focus is gone, it goes to what now stands in that place of its card, or else to the page. */
export function restoreFocus() {
  if (![document.body, main].includes(document.activeElement)) return;
  const card = [...main.querySelectorAll("section[aria-label]")].find(({ ariaLabel }) => ariaLabel === place?.title);
  const stops = card ? stopsOf(card) : [];
  (stops[place?.index] ?? stops.at(-1) ?? main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}
