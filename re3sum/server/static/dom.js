// DOM builders. Strings become text nodes and are never parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const formatCount = (count) => count.toLocaleString("en");
export const createBadge = (text, className = "") => createElement("span", { className: `badge ${className}` }, text);
export const createNote = (text) => createElement("p", { className: "note" }, text);
export const createLabel = (text) => createElement("span", { className: "label" }, text);
export const createParagraph = (...children) => createElement("p", { className: "text", dir: "auto" }, ...children);

// `fraction` is in 0..1.
export function createGauge(fraction, text, title) {
  const node = createElement("span", { className: "gauge", title }, text);
  node.style.setProperty("--fraction", fraction);
  return node;
}

// Keeps the keyboard focus on the button at the same index, or moves it to `fallback` if `items` is empty.
export function replaceItems(list, items, fallback) {
  const focusedIndex = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...items);
  const buttons = list.querySelectorAll("button");
  if (focusedIndex >= 0) (buttons[Math.min(focusedIndex, buttons.length - 1)] ?? fallback)?.focus({ preventScroll: true });
}

const overflowObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) overflowObserver.unobserve(target);
    else if (target.scrollHeight > target.clientHeight) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});

// Puts `node` in the tab order while its content overflows, and returns it.
export function enableKeyboardScrolling(node) {
  overflowObserver.observe(node);
  return node;
}
