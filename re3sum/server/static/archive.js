// The archive view: corrections, style rules and the acceptance rate. The URL is #archive?status=removed&search=words.

import { createLoader, fetchJson, fetchResponse, showError } from "./api.js";
import {
  createElement, createGauge, createNote, createParagraph, enableKeyboardScrolling, formatCount, getElement, replaceItems,
} from "./dom.js";
import { Pager } from "./pager.js";

const SEARCH_DELAY_MILLISECONDS = 200;
const list = getElement("corrections");
const searchField = getElement("search");
const statusField = getElement("correction-status");
let searchTimer;

const getFilter = () => ({ status: statusField.value, search: searchField.value });

const loadCorrections = createLoader(list, {
  fetchData: () => fetchJson(`corrections?${new URLSearchParams({ ...getFilter(), ...pager.getParameters() })}`),
  render({ total, corrections }) {
    if (pager.setTotal(total)) return loadCorrections();
    const isRemoved = statusField.value === "removed";
    getElement("correction-count").textContent =
      `${formatCount(total)} ${isRemoved ? "removed " : ""}correction${total === 1 ? "" : "s"}` +
      (isRemoved ? ". They can be restored until “pipeline clean” erases them." : "");
    replaceItems(list, corrections.map((correction) => createCorrectionItem(correction, isRemoved)), statusField);
  },
  clear: () => list.replaceChildren(),
});
const pager = new Pager(getElement("corrections-pager"), loadCorrections);

function createCorrectionItem({ id, source, query, summary }, isRemoved) {
  const [label, action] = isRemoved ? ["Restore", "restore"] : ["Remove", "remove"];
  const button = createElement("button", { className: "writing", ariaLabel: `${label} “${summary}”` }, label);
  button.onclick = async (event) => {
    if (event.detail > 1) return; // The second click of a double click could hit the next correction.
    try {
      await fetchResponse(`corrections/${action}`, "POST", { ids: [id] });
      getElement("archive-action").textContent = `${label}d “${summary}”.`;
      loadCorrections();
      await loadStyleRules();
    } catch (error) {
      showError(error.message);
    }
  };
  const text = [query && `Query: ${query}`, source].filter(Boolean).join("\n");
  const description = createElement(
    "div",
    {},
    createElement("strong", { className: "text", dir: "auto" }, summary),
    enableKeyboardScrolling(createElement("p", { className: "template-source note text", dir: "auto" }, text)),
    createElement("p", { className: "template-metadata label text" }, `Pair ${id}`),
  );
  return createElement("li", { className: "item" }, description, button);
}

function createDayItem({ date, accepted, alternative, edited, rate }) {
  const counts = Object.entries({ accepted, alternative, edited }).map(([name, count]) => `${formatCount(count)}\u00a0${name}`);
  const description = createElement("div", {}, date, createNote(counts.join(" · ")));
  const gauge = createGauge(rate, `${Math.round(100 * rate)}%`, "Accepted unchanged");
  return createElement("li", { className: "item" }, description, gauge);
}

async function loadAcceptance() {
  const { days } = await fetchJson("acceptance");
  getElement("acceptance").replaceChildren(...days.toReversed().map(createDayItem));
}

async function loadStyleRules() {
  const { rules } = await fetchJson("style-rules");
  const createRuleItem = ({ description, pair_ids }) =>
    createElement("li", { className: "item" }, createParagraph(description), createNote(`${pair_ids.length} corrections`));
  getElement("style-rules").replaceChildren(...rules.map(createRuleItem));
}

function applyFilter() {
  if (getElement("archive-view").hidden) return;
  history.replaceState(null, "", `#archive?${new URLSearchParams(getFilter())}`);
  pager.reset();
  loadCorrections();
}

// `parameters` are the URLSearchParams of the URL's fragment.
export function enterArchiveView(parameters) {
  searchField.value = parameters.get("search") ?? "";
  statusField.value = parameters.get("status") === "removed" ? "removed" : "active";
  getElement("archive-action").textContent = "";
  applyFilter();
  Promise.all([loadAcceptance(), loadStyleRules()]).catch((error) => showError(error.message));
}

enableKeyboardScrolling(getElement("acceptance"));
statusField.onchange = applyFilter;
searchField.oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(applyFilter, SEARCH_DELAY_MILLISECONDS);
};
