// The fields for the API's `Controls`, which the inspector and the upload form share.

import { getElement } from "./dom.js";

export function insertControlFields(container) {
  container.append(getElement("controls-template").content.cloneNode(true));
  // A closed <details> would hide the browser's validation message.
  container.addEventListener("invalid", () => (container.open = true), true);
}

// Returns the `Controls` of the fields in `container` that are not blank.
export function readControls(container) {
  const fields = [...container.querySelectorAll("[name]")].filter((field) => field.value.trim());
  return Object.fromEntries(fields.map((field) => [field.name, parseField(field)]));
}

export function writeControls(container, controls) {
  for (const field of container.querySelectorAll("[name]")) field.value = [controls[field.name] ?? ""].flat().join("\n");
  container.open = Object.keys(controls).length > 0; // A control that applies must be visible.
}

function parseField({ type, value, valueAsNumber }) {
  if (type === "number") return valueAsNumber;
  return type === "textarea" ? splitTexts(value, "\n") : value;
}

export const splitTexts = (text, separator) => text.split(separator).map((part) => part.trim()).filter(Boolean);
