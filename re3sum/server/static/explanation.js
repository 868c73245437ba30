// A summary's words with their origins, and the rewriter's attention for each.

import { createElement, createGauge, createLabel, createParagraph, getElement } from "./dom.js";

const NO_SELECTION = -1;

const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const insertSpaces = (words, nodes) =>
  nodes.flatMap((node, index) => (index && !words[index].glued ? [" ", node] : [node]));
const averageRows = (rows) => rows[0].map((_, column) => rows.reduce((sum, row) => sum + row[column], 0) / rows.length);

export function renderSummary({ summary, explanation }) {
  const container = getElement("summary");
  const hasExplanation = Boolean(explanation?.written.length);
  for (const id of ["legend", "attention-title", "attention"]) getElement(id).hidden = !hasExplanation;
  getElement("no-explanation").hidden = hasExplanation;
  container.role = hasExplanation ? "listbox" : null;
  container.ariaOrientation = hasExplanation ? "horizontal" : null;
  container.ariaLabel = hasExplanation ? "Words of the summary" : null;
  if (!hasExplanation) {
    container.onkeydown = null;
    container.replaceChildren(summary || "The text has no words to summarise.");
    return;
  }
  const { read: inputWords, written: outputWords } = explanation;
  let selectedIndex = NO_SELECTION;

  const nodes = outputWords.map((word, index) => {
    const node = createElement("span", { role: "option", title: `From the ${word.origin}` }, word.text);
    node.onclick = () => toggleWord(index);
    node.dataset.origin = word.origin;
    return node;
  });

  function selectWord(wordIndex) {
    selectedIndex = wordIndex;
    nodes[selectedIndex]?.focus();
    const focusedIndex = Math.max(nodes.indexOf(document.activeElement), 0);
    nodes.forEach((node, index) => {
      node.ariaSelected = String(index === selectedIndex);
      node.tabIndex = index === focusedIndex ? 0 : -1;
    });
    const word = outputWords[selectedIndex];
    getElement("attention-title").textContent = word
      ? `Attention for “${word.text}”, which is from the ${word.origin}`
      : "Attention over the whole summary, by word and by sentence";
    renderAttention(inputWords, word ? [word] : outputWords);
  }

  function toggleWord(index) {
    selectWord(index === selectedIndex ? NO_SELECTION : index);
  }

  container.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt+ArrowLeft is the browser's Back.
    const [focusedIndex, lastIndex] = [nodes.indexOf(event.target), nodes.length - 1];
    const indexByKey = {
      ArrowRight: Math.min(focusedIndex + 1, lastIndex),
      ArrowLeft: Math.max(focusedIndex - 1, 0),
      Home: 0,
      End: lastIndex,
      Escape: NO_SELECTION,
    };
    if (event.key === "Enter" || event.key === " ") toggleWord(focusedIndex);
    else if (event.key in indexByKey) selectWord(indexByKey[event.key]);
    else return;
    event.preventDefault();
  };
  container.replaceChildren(...insertSpaces(outputWords, nodes));
  selectWord(NO_SELECTION);
}

function renderAttention(inputWords, outputWords) {
  const wordWeights = averageRows(outputWords.map((word) => word.attention));
  const sentenceWeights = averageRows(outputWords.map((word) => word.sentence_attention));
  const maxWeight = Math.max(...wordWeights) || 1;
  const sentenceCounts = { source: 0, template: 0 };
  const weightedWords = inputWords.map((word, index) => ({ ...word, weight: wordWeights[index] }));
  const rows = [...Map.groupBy(weightedWords, (word) => word.sentence)].map(([sentenceIndex, words]) => {
    const { part } = words[0];
    const name = part === "query" ? "Query" : `${part === "source" ? "Sentence" : "Template"} ${++sentenceCounts[part]}`;
    const nodes = words.map((word) => {
      const node = createElement("span", { title: formatPercent(word.weight) }, word.text);
      node.style.setProperty("--weight", word.weight / maxWeight);
      return node;
    });
    const weight = sentenceWeights[sentenceIndex] ?? 0;
    const gauge = createGauge(weight, formatPercent(weight), "Attention on the sentence");
    const paragraph = createParagraph(...insertSpaces(words, nodes));
    return createElement("div", { className: "sentence" }, createLabel(name), paragraph, gauge);
  });
  getElement("attention").replaceChildren(...rows);
}
