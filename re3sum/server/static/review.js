// The review of one upload: its progress, its queue and its download. The URL is #review?upload=3&row=17.

import { fetchJson, fetchResponse, isReadOnly, showError } from "./api.js";
import { createBadge, createElement, formatCount, getElement, replaceItems } from "./dom.js";
import { closeEditor, openRow, startEditor } from "./editor.js";
import { Pager } from "./pager.js";
import { describeProgress, loadUploads } from "./uploads.js";

const BUSY_POLL_MILLISECONDS = 500;
const IDLE_POLL_MILLISECONDS = 5000; // Shows the decisions of other reviewers.
const pager = new Pager(getElement("queue-pager"), updateUpload);
// The state of the visible upload. Each visit has its own object, so late responses can be recognised.
let visit = null;

async function updateUpload() {
  const current = visit;
  if (!current) return;
  const requestId = ++current.requestId;
  const isLatest = () => current === visit && requestId === current.requestId;
  clearTimeout(current.timer);
  try {
    const status = getElement("queue-status").value;
    const upload = await fetchJson(`uploads/${current.id}`);
    if (!isLatest()) return;
    pager.setTotal(upload.counts[status]);
    const { rows } = await fetchJson(`uploads/${current.id}/rows?${new URLSearchParams({ status, ...pager.getParameters() })}`);
    if (!isLatest()) return;
    if (current.hasPollError) showError("");
    current.hasPollError = false;
    renderUpload(upload);
    renderQueue(rows);
  } catch (error) {
    if (!isLatest()) return;
    if (!current.hasPollError) showError(error.message);
    current.hasPollError = true;
    if (error.status < 500) return;
  }
  current.timer = setTimeout(updateUpload, current.upload?.counts.queued ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}

function renderUpload(upload) {
  const { counts } = upload;
  const isFirstRender = !visit.upload;
  visit.upload = upload;
  getElement("upload-panel").hidden = false;
  getElement("upload-name").textContent = upload.name;
  getElement("upload-counts").textContent = describeProgress(counts);
  Object.assign(getElement("review-progress"), { max: counts.reviewed + counts.pending || 1, value: counts.reviewed });
  const readyCount = counts.pending - counts.queued;
  getElement("generation").hidden = !counts.queued;
  getElement("generation-text").textContent =
    `Summarising: ${formatCount(readyCount)} of ${formatCount(counts.pending)} rows` +
    (visit.isDownloadWaiting ? ". The download starts when they have the latest corrections." : "");
  Object.assign(getElement("generation-progress"), { max: counts.pending || 1, value: readyCount });
  getElement("stale-note").hidden = !counts.stale;
  if (isFirstRender) getElement("download-format").value = upload.format;
  if (visit.isDownloadWaiting && !counts.queued) downloadFile().catch((error) => showError(error.message));
  getElement("download").textContent = visit.isDownloadWaiting ? "Download without waiting" : "Download";

  if (visit.hasEditor || isReadOnly()) return;
  // The most doubtful row is known only once every row has a suggestion.
  if (!counts.queued || visit.requestedNumber) return openEditor(visit.requestedNumber);
  getElement("waiting").hidden = false;
  if (isFirstRender) getElement("start").focus();
}

function openEditor(number) {
  if (!visit.hasEditor) startEditor(visit.upload, updateUpload);
  visit.hasEditor = true;
  getElement("waiting").hidden = true;
  openRow(number);
}

function renderQueue(rows) {
  const openNumber = Number(new URLSearchParams(location.hash.split("?")[1]).get("row"));
  const content = JSON.stringify([rows, openNumber]);
  if (content === visit.queueContent) return;
  visit.queueContent = content;
  getElement("no-rows").hidden = rows.length > 0;
  replaceItems(getElement("queue"), rows.map((row) => createQueueItem(row, row.number === openNumber)));
}

function createQueueItem({ number, status, summary, suggestion, source }, isOpen) {
  const isDoubtful = suggestion?.review_reasons.length || suggestion?.error;
  const badge = status === "pending" ? isDoubtful && createBadge("doubtful", "warning") : createBadge(status);
  const button = createElement(
    "button",
    { ariaCurrent: isOpen ? "true" : null, disabled: isReadOnly(), onclick: () => openEditor(number) },
    createElement("span", { className: "note" }, formatCount(number)),
    createElement("span", { className: "text", dir: "auto" }, summary || suggestion?.summary || `${source.slice(0, 80)}…`),
    badge,
  );
  return createElement("li", {}, button);
}

async function downloadFile() {
  visit.isDownloadWaiting = false;
  const format = getElement("download-format").value;
  const response = await fetchResponse(`uploads/${visit.id}/download${format === visit.upload.format ? "" : `?format=${format}`}`);
  const download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob()); // A plain link could not send the token.
  createElement("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function requestDownload() {
  const current = visit;
  showError("");
  if (current.isDownloadWaiting || isReadOnly()) await downloadFile();
  else {
    await fetchResponse(`uploads/${current.id}/refresh`, "POST");
    current.isDownloadWaiting = true;
  }
  updateUpload();
}

// `parameters` are the URLSearchParams of the URL's fragment.
export function enterReviewView(parameters) {
  const id = Number(parameters.get("upload"));
  getElement("uploads-panel").hidden = Boolean(id);
  getElement("upload-panel").hidden = getElement("waiting").hidden = true;
  if (!id) return loadUploads();
  visit = { id, requestId: 0, requestedNumber: Number(parameters.get("row")) || null };
  getElement("queue-status").value = "pending";
  pager.reset();
  updateUpload();
}

export function leaveReviewView() {
  clearTimeout(visit?.timer);
  visit = null;
  closeEditor();
}

getElement("start").onclick = () => openEditor(null);
getElement("download").onclick = () => requestDownload().catch((error) => showError(error.message));
getElement("queue-status").onchange = () => {
  pager.reset();
  updateUpload();
};
