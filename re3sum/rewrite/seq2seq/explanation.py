"""The origin of each summary word and the network's attention at its step, by teacher forcing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, run_inference, to_device
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Explanation, InputWord, OutputWord
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.text.words import Word


def explain_summaries(
    model: Seq2SeqModel, batch: RetrievalBatch, summaries: Sequence[str]
) -> list[Explanation | None]:
    """Return None for an empty summary."""
    texts = batch.texts.append_column("summary", pa.array(summaries, pa.large_string()))
    corpus = TokenizedCorpus(texts, batch.archive)
    collator, device = model.create_collator(replace(batch, corpus=corpus)), get_device(model)
    explanations: list[Explanation | None] = [None] * len(batch)

    def explain_rows(row_indices: np.ndarray, inputs: Batch) -> None:
        attention = model.network.score_targets(to_device(inputs, device)).attention.cpu().numpy()
        for index, row in enumerate(row_indices):
            explanations[row] = _build_explanation(inputs, index, attention[index], corpus.words)

    rows = np.flatnonzero(corpus.references.lengths)
    index_batches = make_sorted_batches(collator.lengths[rows], 64, 10_000)
    run_inference(explain_rows, [rows[indices] for indices in index_batches], device, collator)
    return explanations


def _build_explanation(inputs: Batch, row: int, attention: np.ndarray, words: Sequence[Word]) -> Explanation:
    """`attention` is (steps, input words), and `words` is indexed by type id."""
    length = inputs.lengths[row]
    parts, sentences = inputs.parts[row, :length], inputs.sentences[row, :length]
    input_words = [
        InputWord(
            words[type_id].spelling,
            words[type_id].glued,
            "query" if part == Part.QUERY else "source" if part == Part.SOURCE else "template",
            int(sentence),
        )
        for type_id, part, sentence in zip(inputs.types[row, :length], parts, sentences, strict=True)
    ]
    output_words = []
    for step in np.flatnonzero(inputs.target_types[row] >= 0):
        word, weights = words[inputs.target_types[row, step]], attention[step, :length].astype(np.float64)
        origins = parts[inputs.outputs[row, :length] == inputs.targets[row, step]]
        output_words.append(
            OutputWord(
                word.spelling,
                word.glued,
                "vocabulary" if not len(origins) else "text" if origins.min() <= Part.SOURCE else "template",
                weights.round(4).tolist(),
                np.bincount(sentences, weights).round(4).tolist(),
            )
        )
    return Explanation(input_words, output_words)
