// API requests, with the bearer token if the server requires one, and their errors.

import { getElement } from "./dom.js";
import { loadState } from "./session.js";

export const isReadOnly = () => document.body.classList.contains("read-only");

export const fetchJson = async (path, body, method = body ? "POST" : "GET") =>
  (await fetchResponse(path, method, body)).json();

// `body` is a File, or a value to send as JSON.
export async function fetchResponse(path, method = "GET", body = undefined) {
  const token = loadState("token");
  const isFile = body instanceof File;
  const response = await fetch(`api/${path}`, {
    method,
    headers: {
      "Content-Type": isFile ? "application/octet-stream" : "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: isFile ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server does not respond. Check that it is still running.");
  });
  if (response.ok) return response;
  let { detail } = await response.json().catch(() => ({ detail: `The server returned status ${response.status}.` }));
  if (response.status === 401) {
    getElement("login").hidden = false;
    getElement("token").focus();
    detail = token ? "That token is wrong." : "";
  }
  throw Object.assign(new Error(detail), { status: response.status });
}

export function showError(message) {
  Object.assign(getElement("error"), { textContent: message, hidden: !message });
  if (message) getElement("error").scrollIntoView({ block: "nearest" });
}

// Returns a function that calls `fetchData` and then `render`, or `clear` after an error.
// The response to a call is discarded if a later call has started.
export function createLoader(region, { fetchData, render, clear }) {
  let latestRequestId = 0;
  return async (...parameters) => {
    const requestId = ++latestRequestId;
    region.ariaBusy = "true";
    try {
      const data = await fetchData(...parameters);
      if (requestId !== latestRequestId) return;
      showError("");
      render(data);
    } catch (error) {
      if (requestId !== latestRequestId) return;
      clear?.();
      showError(error.message);
    } finally {
      if (requestId === latestRequestId) region.ariaBusy = "false";
    }
  };
}
