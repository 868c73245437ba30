"""Output ids to text, with the archive's letter case and spacing."""

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.devices import get_device, to_device
from re3sum.neural.vocabulary import END, RESERVED
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.truecaser import apply_form, build_truecaser_inputs
from re3sum.text.words import Shape, Word, join_words, parse_word

_MAX_MATCH_CELLS = 1 << 22  # Bounds the (outputs, steps, words) comparison arrays.


def detokenize_outputs(
    model: Seq2SeqModel,
    corpus: TokenizedCorpus,
    batch: Batch,
    row_indices: np.ndarray,  # (outputs,): the row of `batch` that each output belongs to
    outputs: np.ndarray,  # (outputs, steps)
) -> list[str]:
    chunk_size = _MAX_MATCH_CELLS // (outputs.shape[1] * batch.outputs.shape[1] + 1) + 1
    texts = []
    for start in range(0, len(outputs), chunk_size):
        rows = row_indices[start : start + chunk_size]
        fields = {name: getattr(batch, name)[rows] for name in ("types", "outputs", "parts", "sentences")}
        texts += _detokenize_chunk(
            model, corpus, batch._replace(**fields), outputs[start : start + chunk_size]
        )
    return texts


def _detokenize_chunk(
    model: Seq2SeqModel, corpus: TokenizedCorpus, batch: Batch, outputs: np.ndarray
) -> list[str]:
    truecaser_inputs, input_types = build_truecaser_inputs(batch, outputs, model.output_size, corpus)
    form_logits, glue_logits = model.truecaser(to_device(truecaser_inputs, get_device(model)))
    forms, predicted_glue = form_logits.argmax(dim=2).tolist(), (glue_logits > 0).tolist()
    source_glue = _get_source_spacing(batch, outputs, corpus.is_glued).tolist()
    texts = []
    for row, (output_ids, type_ids) in enumerate(zip(outputs.tolist(), input_types.tolist(), strict=True)):
        spellings: list[str] = []
        is_glued: list[bool] = []
        for step, output_id in enumerate(output_id for output_id in output_ids if output_id > END):
            default_word = (
                model.output_words[output_id - RESERVED]
                if output_id < model.output_size
                else corpus.words[batch.types[row, output_id - model.output_size]]
            )
            word = corpus.words[type_ids[step]] if type_ids[step] >= 0 else default_word
            if step and source_glue[row][step - 1] < 0:
                is_glued.append(predicted_glue[row][step] and _can_join(parse_word(spellings[-1]), word))
            else:
                is_glued.append(step > 0 and bool(source_glue[row][step - 1]))
            spellings.append(apply_form(forms[row][step], word, default_word))
        texts.append(join_words(spellings, is_glued))
    return texts


def _get_source_spacing(batch: Batch, outputs: np.ndarray, is_glued: np.ndarray) -> np.ndarray:
    """(outputs, steps - 1): 1 if the text has each bigram unspaced, 0 if spaced, and -1 if it lacks it."""
    text_ids = batch.text_outputs()[:, None]
    is_match = (outputs[:, :-1, None] == text_ids[..., :-1]) & (outputs[:, 1:, None] == text_ids[..., 1:])
    positions = (is_match * np.arange(1, text_ids.shape[2], dtype=np.int32)).max(axis=2, initial=0)
    return np.where(positions > 0, is_glued[np.take_along_axis(batch.types, positions, 1)], -1)


def _can_join(first: Word, second: Word) -> bool:
    """Two words or numbers are never joined, which could form a new name or number."""
    if first.shape == Shape.PUNCTUATION and second.shape == Shape.NUMBER:
        return first.key not in (".", ",")
    return second.key[0] in "'’" or not {first.shape, second.shape}.isdisjoint(
        (Shape.PUNCTUATION, Shape.UNSPACED)
    )
