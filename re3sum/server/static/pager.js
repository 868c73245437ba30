// Previous and Next buttons for a list that the API returns in pages.

import { createElement, formatCount } from "./dom.js";

const PAGE_SIZE = 10;

export class Pager {
  #start = 0;
  #total = 0;

  constructor(container, loadPage) {
    const createButton = (text, step) => {
      const button = createElement("button", { type: "button" }, text);
      button.onclick = () => {
        if (button.ariaDisabled === "true") return; // `disabled` would drop the keyboard focus.
        this.#start += step * PAGE_SIZE;
        this.setTotal(this.#total);
        loadPage();
      };
      return button;
    };
    this.container = container;
    this.range = createElement("span", { className: "note" });
    this.buttons = [createButton("Previous page", -1), createButton("Next page", 1)];
    container.append(this.range, createElement("div", { className: "buttons" }, ...this.buttons));
    container.hidden = true;
  }

  getParameters() {
    return { start: this.#start, count: PAGE_SIZE };
  }

  reset() {
    this.#start = 0;
  }

  // Returns true if the current page no longer exists, in which case the last page becomes current.
  setTotal(total) {
    const lastStart = Math.max(Math.ceil(total / PAGE_SIZE) - 1, 0) * PAGE_SIZE;
    const isPastEnd = this.#start > lastStart;
    this.#total = total;
    this.#start = Math.min(this.#start, lastStart);
    const [first, last] = [this.#start + 1, Math.min(this.#start + PAGE_SIZE, total)].map(formatCount);
    this.range.textContent = `${first} to ${last} of ${formatCount(total)}`;
    this.buttons[0].ariaDisabled = String(this.#start === 0);
    this.buttons[1].ariaDisabled = String(this.#start === lastStart);
    this.container.hidden = total <= PAGE_SIZE;
    return isPastEnd;
  }
}
