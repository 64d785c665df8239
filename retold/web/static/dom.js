// Builds elements. A string always becomes a text node, so people's words are never parsed as markup.

const SVG = "http://www.w3.org/2000/svg";
const stylesheets = new Map();

const absent = (value) => value === null || value === undefined || value === false;
const present = (children) => children.flat(Infinity).filter((child) => !absent(child) && child !== "");
const isAttributes = (value) => value?.constructor === Object;

function build(element, classes, rest) {
  const attributes = isAttributes(rest[0]) ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (absent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(rest));
  return element;
}

/** `h("a.button", { href, onclick }, "text", [more])`. Null and false are left out, as attributes and as children. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

/** Like `h`, for SVG. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Loads `css/NAME.css` once. */
export function stylesheet(name) {
  const load = (done) => {
    document.head.append(
      h("link", { rel: "stylesheet", href: `/static/css/${name}.css`, onload: done, onerror: done }),
    );
  };
  if (!stylesheets.has(name)) stylesheets.set(name, new Promise(load));
  return stylesheets.get(name);
}
