// The API's `review_reasons`, as sentences.

import { createElement } from "./dom.js";

const DESCRIPTIONS = {
  contradicts_text: "It may contradict the text.",
  not_entailed: "The text may not support it.",
  hypothesis_rejected: "The model's first choice failed a check and was replaced.",
  constraint_violation: "It may have a name or number that the text does not support.",
  extractive_fallback: "It is taken from the text, as no written summary passed the checks.",
  unlike_archive: "The text is unlike those in the archive.",
  text_truncated: "The model read only part of the text.",
  low_confidence: "The confidence is low.",
  length_exceeded: "It exceeds the length limit.",
  prefix_missing: "It does not start with the prefix.",
  required_term_missing: "It lacks a required term.",
  forbidden_term_present: "It has a forbidden term.",
  too_few_alternatives: "There are fewer alternatives than requested.",
  no_precedent: "No archived text passed the filters.",
  edited_for_controls: "It was edited by rule to meet the length or wording options.",
};

// Shows `container` only if there is a reason or an `error`.
export function renderReasons(container, reasons, error = "") {
  const descriptions = [error, ...reasons.map((reason) => DESCRIPTIONS[reason] ?? reason)].filter(Boolean);
  container.hidden = !descriptions.length;
  container.replaceChildren(
    createElement("strong", {}, "Needs review"),
    createElement("ul", {}, ...descriptions.map((text) => createElement("li", { className: "text" }, text))),
  );
}
