// The view of one text: its summary and its ranked templates.

import { createLoader, fetchJson } from "./api.js";
import { insertControlFields, readControls, writeControls } from "./controls.js";
import { createElement, createGauge, enableKeyboardScrolling, formatCount, getElement, replaceItems } from "./dom.js";
import { renderSummary } from "./explanation.js";
import { renderReasons } from "./reasons.js";
import { loadState, saveState } from "./session.js";

const FIELD_IDS = ["text", "query", "template"];
const form = getElement("summarize-form");
const templateField = getElement("template");
const controlFields = getElement("inspect-controls");
const emptyTemplatesNote = getElement("templates-note").textContent;
let isTemplateSubmitted = false; // A submitted template belongs to its text, and is cleared when that changes.

const readFields = () => ({
  ...Object.fromEntries(FIELD_IDS.map((id) => [id, getElement(id).value])),
  controls: readControls(controlFields),
});
const saveForm = (isSubmitted) => saveState("form", { fields: readFields(), isSubmitted, isTemplateSubmitted });

async function fetchResult({ text, query, template, controls }) {
  const request = { texts: [text], queries: query };
  const customTemplate = template.trim();
  const [{ summaries }, { templates }, model] = await Promise.all([
    fetchJson("summarize", { ...request, templates: customTemplate, controls, explain: true }),
    fetchJson("templates", request),
    fetchJson("model"),
  ]);
  return { summary: summaries[0], templates: templates[0], model, customTemplate };
}

function renderResult({ summary, templates, model, customTemplate }) {
  renderModelInfo(model);
  renderSummary(summary);
  renderReasons(getElement("reasons"), summary.review_reasons);
  getElement("applied-rules").hidden = !summary.style_rules.length;
  getElement("applied-rules").textContent = `Style rules from the corrections: ${summary.style_rules.join("; ")}.`;
  getElement("alternatives-section").hidden = summary.alternatives.length < 2;
  getElement("alternatives").replaceChildren(...summary.alternatives.slice(1).map(createAlternativeItem));
  getElement("result").hidden = false;
  getElement("reset").hidden = !customTemplate;
  getElement("confidence").textContent = `Confidence ${summary.confidence.toFixed(2)}`;
  getElement("excerpt-notice").hidden = summary.excerpt === null;
  getElement("excerpt").textContent = summary.excerpt;
  const readsTemplates = model.templates_read > 0;
  getElement("templates-note").textContent = templates.length
    ? "The score, from 0 to 1, is the predicted overlap (ROUGE) with the ideal summary. " +
      (readsTemplates
        ? "The rewriter read the shaded ones. Choose one to rewrite with it alone."
        : "This model reads no templates.")
    : "No archived text has a word in common with this one.";
  const wasRead = (template) =>
    customTemplate ? template.summary === customTemplate : summary.templates.some(({ id }) => id === template.id);
  replaceItems(
    getElement("templates"),
    templates.map((template, index) => createTemplateItem(template, index + 1, wasRead(template), readsTemplates)),
  );
  getElement("summary").scrollIntoView({ block: "nearest" });
}

function createAlternativeItem({ summary, confidence }) {
  const text = createElement("span", { className: "text", dir: "auto" }, summary);
  return createElement("li", { className: "item" }, text, createGauge(confidence, confidence.toFixed(2), "Confidence"));
}

function clearResult() {
  getElement("result").hidden = getElement("reset").hidden = true;
  getElement("templates").replaceChildren();
  getElement("templates-note").textContent = emptyTemplatesNote;
}

function createTemplateItem(template, rank, wasRead, isSelectable) {
  const button = createElement(
    "button",
    { ariaDisabled: String(!isSelectable), onclick: () => isSelectable && submitWithTemplate(template.summary) },
    createElement("span", { className: "note" }, String(rank)),
    createElement("span", { className: "text", dir: "auto" }, template.summary),
    createGauge(template.score, template.score.toFixed(3), "Predicted ROUGE"),
  );
  const source = [template.query && `Query: ${template.query}`, template.source].filter(Boolean).join("\n");
  const metadata = [`Pair ${template.id}`, `retrieval rank ${template.retrieval_rank}`, wasRead && "read"];
  return createElement(
    "li",
    { className: wasRead ? "read" : "" },
    button,
    enableKeyboardScrolling(createElement("p", { className: "template-source note text", dir: "auto" }, source)),
    createElement("p", { className: "template-metadata label text" }, metadata.filter(Boolean).join(" · ")),
  );
}

const loadResult = createLoader(getElement("result"), {
  fetchData: fetchResult,
  render: renderResult,
  clear: clearResult,
});

function submitWithTemplate(template) {
  templateField.value = template;
  form.requestSubmit();
}

export function renderModelInfo({ pairs, templates_read }) {
  getElement("pairs").textContent = `${formatCount(pairs)} pairs in the archive`;
  getElement("template-field").hidden = !templates_read;
  if (!templates_read) templateField.value = "";
}

export function inspectRow({ source, query }) {
  getElement("text").value = source;
  getElement("query").value = query;
  location.hash = "inspect";
  clearResult();
  submitWithTemplate("");
}

// Repeats the request that was submitted before a reload, once the view is visible.
export function enterInspectView() {
  getElement("text").focus();
  const result = getElement("result");
  if (result.hidden && result.ariaBusy !== "true" && loadState("form")?.isSubmitted) form.requestSubmit();
}

insertControlFields(controlFields);
const savedForm = loadState("form");
if (savedForm) {
  for (const id of FIELD_IDS) getElement(id).value = savedForm.fields[id];
  writeControls(controlFields, savedForm.fields.controls ?? {});
  isTemplateSubmitted = savedForm.isTemplateSubmitted;
}
enableKeyboardScrolling(getElement("excerpt"));
form.onsubmit = (event) => {
  event.preventDefault();
  isTemplateSubmitted = true;
  saveForm(true);
  loadResult(readFields());
};
form.oninput = ({ target }) => {
  if (target === templateField) isTemplateSubmitted = false;
  if (target.id === "text" && isTemplateSubmitted) templateField.value = "";
  saveForm(false);
};
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
getElement("reset").onclick = () => {
  templateField.focus();
  submitWithTemplate("");
};
