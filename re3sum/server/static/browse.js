// The view of the scored rows. Its order and page number are in the URL: #browse?order=worst&page=3.

import { createLoader, fetchJson } from "./api.js";
import {
  createBadge, createElement, createLabel, createNote, createParagraph, enableKeyboardScrolling, formatCount, getElement,
} from "./dom.js";
import { inspectRow } from "./inspect.js";
import { loadState, saveState } from "./session.js";

const PAGE_SIZE = 10;
const view = getElement("browse-view");
const link = getElement("browse-link");
let order = "best";
let pageNumber = 1; // The page most recently requested, from 1.
let pageCount = Infinity; // Unknown until the first response.
let renderedHash = null; // Of the rows in the DOM.
let openedRowId = null;

const formatHash = () => `#browse?${new URLSearchParams({ order, page: pageNumber })}`;

async function fetchPage() {
  const parameters = new URLSearchParams({ order, start: (pageNumber - 1) * PAGE_SIZE, count: PAGE_SIZE });
  try {
    return await fetchJson(`examples?${parameters}`);
  } catch (error) {
    if (error.status !== 404) throw error;
    return { rows: [], total: 0, emptyMessage: error.message };
  }
}

function renderPage({ rows, total, split, invented, emptyMessage }) {
  if (view.hidden) return;
  pageCount = Math.max(Math.ceil(total / PAGE_SIZE), 1);
  if (pageNumber > pageCount) return goToPage(pageCount);
  updateButtons();
  const start = (pageNumber - 1) * PAGE_SIZE;
  const [first, last, count] = [start + 1, start + rows.length, total].map(formatCount);
  getElement("page-range").textContent = `${first} to ${last} of ${count} ${split} rows`;
  for (const id of ["pagination", "score-legend"]) getElement(id).hidden = !total;
  getElement("browse-note").textContent =
    emptyMessage ??
    (invented ? "These rows are invented and model-written, so their scores say nothing about real texts." : "");
  getElement("examples").replaceChildren(...rows.map(createExampleCard));
  const isReturning = renderedHash === null;
  renderedHash = formatHash();
  if (isReturning) restorePosition(rows);
}

function clearPage() {
  getElement("examples").replaceChildren();
  getElement("page-range").textContent = "";
}

const loadPage = createLoader(getElement("examples"), { fetchData: fetchPage, render: renderPage, clear: clearPage });

function createExampleCard(row) {
  const heading = createElement(
    "div",
    { className: "buttons" },
    createElement("h2", { className: "text" }, `Row ${row.id}`),
    createBadge(`ROUGE-1 ${row.rouge1.toFixed(1)}`),
    row.near_copy && createBadge("Near-copy in the archive"),
  );
  const button = createElement("button", {}, "Inspect");
  button.onclick = () => {
    openedRowId = row.id;
    inspectRow(row);
  };
  const createField = (name, text) =>
    text && enableKeyboardScrolling(createElement("div", { className: "source" }, createLabel(name), createParagraph(text)));
  return createElement(
    "article",
    { className: "card" },
    createElement("div", { className: "row" }, heading, button),
    createField("Query", row.query),
    createField("Text", row.source),
    createField("Reference", row.reference),
    createElement("div", { className: "choices" }, ...row.choices.map(createChoiceColumn)),
  );
}

function createScoredText(name, scoredText) {
  if (!scoredText) return [createLabel(name), createNote("None, or removed")];
  const spans = scoredText.runs.map(([text, isShared]) => (isShared ? createElement("mark", {}, text) : text));
  return [createLabel(`${name} · ROUGE-1 ${scoredText.rouge1.toFixed(1)}`), createParagraph(...spans)];
}

function createChoiceColumn({ kind, oracle, template, summary }) {
  const isModel = kind === "rerank";
  const title = [kind[0].toUpperCase() + kind.slice(1), oracle && " (oracle)", isModel && " (this model)"];
  return createElement(
    "div",
    { className: isModel ? "choice model" : "choice" },
    createElement("h3", {}, ...title),
    ...createScoredText("Template", template),
    ...createScoredText("Rewritten", summary),
  );
}

function updateButtons() {
  // `disabled` would drop the keyboard focus.
  getElement("previous").ariaDisabled = String(pageNumber <= 1);
  getElement("next").ariaDisabled = String(pageNumber >= pageCount);
}

function goToPage(number) {
  pageNumber = Math.min(Math.max(number, 1), pageCount);
  getElement("order").value = order;
  history.replaceState(null, "", formatHash());
  link.hash = formatHash();
  updateButtons();
  loadPage();
}

function savePosition() {
  if (renderedHash === null) return;
  saveState("browse", { hash: renderedHash, scrollY, openedRowId, isLegendOpen: getElement("score-legend").open });
}

function restorePosition(rows) {
  const position = loadState("browse");
  if (position?.hash !== renderedHash) return;
  const rowIndex = rows.findIndex((row) => row.id === position.openedRowId);
  getElement("examples").querySelectorAll("button")[rowIndex]?.focus({ preventScroll: true });
  scrollTo(0, position.scrollY);
}

// `parameters` are the URLSearchParams of the URL's fragment.
export function enterBrowseView(parameters) {
  const requestedPage = Number(parameters.get("page"));
  order = parameters.get("order") === "worst" ? "worst" : "best";
  pageCount = Infinity; // A new run may have changed the row count.
  goToPage(Number.isSafeInteger(requestedPage * PAGE_SIZE) ? Math.floor(requestedPage) : 1);
}

// Call this while the view is still visible, as hiding it resets the scroll position.
export function leaveBrowseView() {
  savePosition();
  renderedHash = openedRowId = null;
}

const savedPosition = loadState("browse");
if (savedPosition) {
  link.hash = savedPosition.hash;
  getElement("score-legend").open = savedPosition.isLegendOpen;
}
addEventListener("pagehide", savePosition);
getElement("order").onchange = ({ target }) => {
  order = target.value;
  goToPage(1);
};
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  getElement(id).onclick = () => getElement(id).ariaDisabled !== "true" && goToPage(pageNumber + step);
}
