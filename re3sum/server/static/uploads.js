// The start of the review view: the upload form and the list of uploads.

import { createLoader, fetchJson, fetchResponse, showError } from "./api.js";
import { insertControlFields, readControls, splitTexts, writeControls } from "./controls.js";
import { createElement, createNote, formatCount, getElement } from "./dom.js";
import { loadState, saveState } from "./session.js";

const DEFAULT_CONTROLS = { alternatives: 4 };
const SEPARATORS = { line: "\n", paragraph: /\n\s*\n/, none: /$/ };
const form = getElement("upload-form");
const controlFields = getElement("upload-controls");
const pastedField = getElement("pasted");

export function describeProgress({ rows, reviewed, pending, needs_review }) {
  const skippedCount = rows - reviewed - pending;
  return [
    `${formatCount(reviewed)} of ${formatCount(reviewed + pending)} reviewed`,
    needs_review && `${formatCount(needs_review)} doubtful`,
    skippedCount && `${formatCount(skippedCount)} without text`,
  ].filter(Boolean).join(" · ");
}

function createPastedFile() {
  const texts = splitTexts(pastedField.value, SEPARATORS[getElement("separator").value]);
  if (!texts.length) throw new Error("Choose a file, or paste at least one text.");
  const lines = ["source", ...texts.map((text) => `"${text.replaceAll('"', '""')}"`)];
  return new File([lines.join("\n")], "Pasted texts.csv");
}

async function uploadFile() {
  const [chosenFile] = getElement("file").files;
  if (chosenFile && pastedField.value.trim()) {
    throw new Error("There is both a file and pasted text. Remove the file or clear the text.");
  }
  const file = chosenFile ?? createPastedFile();
  const parameters = new URLSearchParams({
    name: file.name,
    controls: JSON.stringify({ ...DEFAULT_CONTROLS, ...readControls(controlFields) }),
    ...(chosenFile ? readControls(getElement("upload-columns")) : { source: "source" }),
  });
  return (await fetchResponse(`uploads?${parameters}`, "POST", file)).json();
}

function saveForm() {
  getElement("remove-file").hidden = !getElement("file").files.length;
  const separator = getElement("separator").value;
  saveState("upload-form", { pasted: pastedField.value, separator, controls: readControls(controlFields) });
}

const submitUpload = createLoader(form, {
  fetchData: uploadFile,
  render({ id }) {
    getElement("file").value = pastedField.value = "";
    saveForm();
    location.hash = `review?upload=${id}`;
  },
});

async function deleteUpload({ id, name }) {
  if (!confirm(`Delete “${name}” and its rows? Its saved summaries stay in the archive.`)) return;
  await fetchResponse(`uploads/${id}`, "DELETE");
  getElement("uploads-title").focus();
  loadUploads();
}

function createUploadItem(upload) {
  const button = createElement("button", { className: "writing", ariaLabel: `Delete ${upload.name}` }, "Delete");
  button.onclick = () => deleteUpload(upload).catch((error) => showError(error.message));
  const time = new Date(upload.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const link = createElement("a", { href: `#review?upload=${upload.id}`, className: "text" }, upload.name);
  const description = createElement("div", {}, link, createNote(`${time} · ${describeProgress(upload.counts)}`));
  return createElement("li", { className: "item" }, description, button);
}

export const loadUploads = createLoader(getElement("uploads"), {
  fetchData: () => fetchJson("uploads"),
  render({ uploads }) {
    getElement("uploads").replaceChildren(...uploads.map(createUploadItem));
    getElement("no-uploads").hidden = uploads.length > 0;
  },
});

insertControlFields(controlFields);
controlFields.querySelector("[name=alternatives]").placeholder = DEFAULT_CONTROLS.alternatives;
const savedForm = loadState("upload-form");
if (savedForm) {
  pastedField.value = savedForm.pasted;
  getElement("separator").value = savedForm.separator;
  writeControls(controlFields, savedForm.controls);
}
form.oninput = saveForm;
form.onsubmit = (event) => {
  event.preventDefault();
  if (form.ariaBusy !== "true") submitUpload();
};
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
getElement("remove-file").onclick = () => {
  getElement("file").value = "";
  getElement("file").focus();
  saveForm();
};
