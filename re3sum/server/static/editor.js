// The open row of a review: its text, its suggestions and the field with the summary to save.

import { fetchJson, showError } from "./api.js";
import { createElement, createGauge, createNote, createParagraph, enableKeyboardScrolling, getElement } from "./dom.js";
import { renderReasons } from "./reasons.js";
import { loadState, saveState } from "./session.js";

const MARK_TITLES = {
  unsupported: "Not in the text",
  cut: "Only part of what the text has",
  new_word: "A word that the text lacks",
};
const form = getElement("editor");
const field = getElement("decision");
const reviewer = loadState("reviewer") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
// {upload, onChange, row, choices, isBusy}, and `navigation`, which survives a reload.
let editor = null;

const saveNavigation = () => saveState(`review:${editor.upload.id}`, editor.navigation);
const getInitialSummary = ({ summary, suggestion }) => summary || (suggestion?.summary ?? "");

export function startEditor(upload, onChange) {
  const navigation = loadState(`review:${upload.id}`) ?? { skipped: [], visited: [], drafts: {} };
  editor = { upload, onChange, navigation };
}

export function closeEditor() {
  editor = null;
  form.hidden = getElement("finished").hidden = true;
  getElement("last-action").textContent = "";
}

// Runs one `action` at a time, so that a second Enter cannot accept a row that nobody has seen.
async function runAction(action) {
  const current = editor;
  if (!current || current.isBusy) return;
  const setBusy = (isBusy) => {
    current.isBusy = field.readOnly = isBusy;
    form.ariaBusy = String(isBusy);
  };
  setBusy(true);
  showError("");
  try {
    await action(current);
  } catch (error) {
    if (current === editor) showError(error.message);
  } finally {
    setBusy(false);
    current.onChange();
  }
}

// A `number` of null opens the next pending row.
async function loadRow(current, number, isReturning = false) {
  const { upload, navigation, row: previousRow } = current;
  const opened = await fetchJson(`uploads/${upload.id}/open`, { reviewer, number, skip: navigation.skipped });
  if (current !== editor) return;
  if (previousRow && !isReturning && previousRow.number !== opened.row?.number) navigation.visited.push(previousRow.number);
  current.row = opened.row;
  saveNavigation();
  history.replaceState(null, "", `#review?upload=${upload.id}${opened.row ? `&row=${opened.row.number}` : ""}`);
  form.hidden = !opened.row;
  getElement("finished").hidden = Boolean(opened.row);
  for (const id of ["previous-row", "last-row"]) getElement(id).ariaDisabled = String(!navigation.visited.length);
  if (opened.row) return renderRow(opened);
  const hasSkippedRows = navigation.skipped.length > 0;
  getElement("finished-title").textContent = hasSkippedRows ? "Only skipped rows are left" : "Every row is reviewed";
  getElement("unskip").hidden = !hasSkippedRows;
  getElement("finished-title").focus();
}

function renderRow({ row, spans, templates, is_open_elsewhere }) {
  const { suggestion } = row;
  const isPending = row.status === "pending";
  getElement("row-title").textContent = `Row ${row.number}`;
  getElement("row-id").textContent = row.id.startsWith("row-") || row.id === String(row.number) ? "" : `Id ${row.id}`;
  getElement("row-source").textContent = [row.query && `Query: ${row.query}`, row.source].filter(Boolean).join("\n");
  getElement("row-source").scrollTop = 0;
  const notices = [
    row.summary && `Saved as “${row.summary}”. Saving again replaces that.`,
    !row.source && "This row has no text.",
    is_open_elsewhere && "Another reviewer has this row open.",
  ];
  getElement("row-notice").textContent = notices.filter(Boolean).join(" ");
  renderReasons(getElement("row-reasons"), (isPending && suggestion?.review_reasons) || [], suggestion?.error);
  editor.choices = suggestion?.alternatives.length ? suggestion.alternatives : [suggestion].filter((item) => item?.summary);
  getElement("choices").replaceChildren(...editor.choices.map((choice, index) => createChoice(choice, spans[index])));
  getElement("choice-group").hidden = !editor.choices.length;
  getElement("mark-legend").hidden = !spans.flat().some(([, mark]) => mark);
  getElement("row-precedents").hidden = !templates.length;
  getElement("row-templates").replaceChildren(
    ...templates.map(({ summary, source }) => createElement("li", {}, createParagraph(summary), createNote(source))),
  );
  field.value = editor.navigation.drafts[row.number] ?? getInitialSummary(row);
  renderField();
  field.focus({ preventScroll: true });
  form.scrollIntoView({ block: "nearest" });
}

function createChoice({ summary, confidence }, spans) {
  const radio = createElement("input", { type: "radio", name: "choice", onchange: () => setSummary(summary) });
  const nodes = spans.map(([text, mark]) =>
    mark ? createElement("mark", { className: mark, title: MARK_TITLES[mark] }, text) : text,
  );
  const text = createElement("span", { className: "text", dir: "auto" }, ...nodes);
  return createElement("label", {}, radio, text, createGauge(confidence, confidence.toFixed(2), "Confidence"));
}

function renderField() {
  const summary = field.value.trim();
  const { choices, row, upload } = editor;
  form.querySelectorAll("[name=choice]").forEach((radio, index) => (radio.checked = choices[index].summary === summary));
  getElement("save").textContent = summary === row.suggestion?.summary ? "Accept" : "Save";
  const [length, limit] = [[...summary].length, upload.controls.max_characters];
  getElement("length").textContent = limit ? `${length} of at most ${limit} characters` : `${length} characters`;
  getElement("length").classList.toggle("exceeded", Boolean(limit) && length > limit);
}

function setSummary(summary) {
  if (field.value !== summary) field.value = summary;
  const { drafts } = editor.navigation;
  if (summary === getInitialSummary(editor.row)) delete drafts[editor.row.number];
  else drafts[editor.row.number] = summary;
  saveNavigation();
  renderField();
}

function selectChoice(step) {
  const { choices } = editor;
  const index = choices.findIndex(({ summary }) => summary === field.value.trim());
  if (choices.length) setSummary(choices.at(index < 0 ? 0 : (index + step) % choices.length).summary);
}

async function saveDecision(current) {
  const { upload, navigation, row } = current;
  const summary = field.value;
  try {
    current.row = await fetchJson(`uploads/${upload.id}/rows/${row.number}`, { summary, revision: row.revision }, "PUT");
  } catch (error) {
    if (error.status !== 409) throw error;
    navigation.drafts[row.number] = summary;
    await loadRow(current, row.number);
    throw new Error("Another reviewer has just saved this row. Save again to replace their summary with yours, or skip it.");
  }
  delete navigation.drafts[row.number];
  navigation.skipped = navigation.skipped.filter((number) => number !== row.number);
  getElement("last-action").textContent = `Row ${row.number} is in the archive as “${current.row.summary}”.`;
  await loadRow(current, null);
}

function skipRow(current) {
  const { navigation, row } = current;
  if (row.status === "pending" && !navigation.skipped.includes(row.number)) navigation.skipped.push(row.number);
  return loadRow(current, null);
}

const openPreviousRow = (current) =>
  current.navigation.visited.length && loadRow(current, current.navigation.visited.pop(), true);

function openSkippedRows(current) {
  current.navigation.skipped = [];
  return loadRow(current, null);
}

export const openRow = (number) => runAction((current) => loadRow(current, number));

const SHORTCUTS = {
  Enter: () => form.requestSubmit(),
  "Alt+ArrowDown": () => selectChoice(1),
  "Alt+ArrowUp": () => selectChoice(-1),
  Escape: () => setSummary(getInitialSummary(editor.row)),
  PageDown: () => runAction(skipRow),
  PageUp: () => runAction(openPreviousRow),
};

saveState("reviewer", reviewer);
enableKeyboardScrolling(getElement("row-source"));
field.oninput = () => setSummary(field.value);
form.onsubmit = (event) => {
  event.preventDefault();
  runAction(saveDecision);
};
form.onkeydown = (event) => {
  const shortcut = SHORTCUTS[`${event.altKey ? "Alt+" : ""}${event.key}`];
  if (!shortcut || event.shiftKey || event.isComposing || !event.target.matches("textarea, input")) return;
  event.preventDefault();
  if (!event.repeat && !editor.isBusy) shortcut();
};
getElement("skip").onclick = () => runAction(skipRow);
getElement("previous-row").onclick = getElement("last-row").onclick = () => runAction(openPreviousRow);
getElement("unskip").onclick = () => runAction(openSkippedRows);
