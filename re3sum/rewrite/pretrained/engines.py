"""Beam search over tokens: CTranslate2 in int8 on a CPU, and otherwise transformers."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import select_device
from re3sum.neural.library_logging import suppress_library_logs
from re3sum.progress import log
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.smoothing import smooth_activations
from re3sum.rewrite.pretrained.tokenizer_adapter import TokenizerAdapter
from re3sum.threads import get_thread_count

TUNED_DIRECTORY, INT8_DIRECTORY = "tuned", "int8"  # In the rewriter's directory.
_IGNORE_INDEX = -100  # transformers' label for padding.
_MAX_INT8_ERROR = 0.25  # The mean change in a token's log probability that int8 may cause.
_BATCH_SIZES = {"cpu": 16, "cuda": 128}
_INT8_BATCH_SIZE = 8  # Per thread. With a batch of 1, loading the weights dominates each step.
_TOKENS_PER_TEXT = 150  # Longer prompts get smaller batches.
# Input -> the multiple of its length, and its fill value. oneDNN keeps memory for each shape that it meets.
_TRAINING_PADDING = {"input_ids": (32, 0), "attention_mask": (32, 0), "labels": (8, _IGNORE_INDEX)}

Pair = tuple[list[int], list[int]]  # A prompt and a summary.


class SearchOptions(NamedTuple):
    """Lengths are in tokens."""

    beam: int
    min_length: int
    max_length: int
    no_repeat_ngram_size: int
    banned_sequences: tuple[tuple[int, ...], ...] = ()


class TokenHypothesis(NamedTuple):
    ids: list[int]  # Without the end token.
    log_prob: float


class Engine(Protocol):
    def search(
        self, prompts: Sequence[list[int]], prompt_options: Sequence[SearchOptions]
    ) -> list[list[TokenHypothesis]]:
        """Return up to `beam` hypotheses for each prompt, sorted by log probability per token."""

    def score_pairs(self, pairs: Sequence[Pair]) -> list[float]: ...


def open_engine(directory: Path, adapter: TokenizerAdapter) -> Engine:
    if select_device().type == "cpu" and (directory / INT8_DIRECTORY).exists():
        return Int8Engine(directory / INT8_DIRECTORY, adapter)
    return TorchEngine(model_files.open_model(directory / TUNED_DIRECTORY).to(select_device()), adapter)


def convert_to_int8(
    directory: Path, original: "TorchEngine", adapter: TokenizerAdapter, pairs: Sequence[Pair]
) -> None:
    """Write the int8 model if it scores `pairs` like `original`, whose weights this may rescale."""
    from ctranslate2.converters import TransformersConverter

    original_log_probs = original.score_pairs(pairs)

    class Converter(TransformersConverter):
        def load_model(self, *_: Any, **__: Any) -> Any:
            model = original.model.cpu()  # A second copy would set the peak memory of training.
            smooth_activations(model, lambda: TorchEngine(model, adapter).score_pairs(pairs))
            # It reads this setting of BART's, which transformers no longer saves.
            vars(model.config).setdefault("normalize_before", model.config.model_type != "bart")
            return model

    try:
        with suppress_library_logs():
            Converter(str(directory / TUNED_DIRECTORY)).convert(
                str(directory / INT8_DIRECTORY), quantization="int8", force=True
            )
        int8_log_probs = Int8Engine(directory / INT8_DIRECTORY, adapter).score_pairs(pairs)
    except (ValueError, RuntimeError, KeyError, AttributeError, NotImplementedError):
        reason = "CTranslate2 cannot convert this model"
    else:
        total_error = np.abs(np.subtract(int8_log_probs, original_log_probs)).sum()
        if total_error <= _MAX_INT8_ERROR * sum(len(summary) for _, summary in pairs):
            return
        reason = "This model is inaccurate in int8"
    shutil.rmtree(directory / INT8_DIRECTORY, ignore_errors=True)
    log.warning(f"{reason}, so a CPU will summarise with it more slowly.")


class Int8Engine:
    """Activations are quantised per token, so no text affects another in its batch."""

    def __init__(self, directory: Path, adapter: TokenizerAdapter) -> None:
        self._directory, self._tokens_by_id = directory, adapter.tokens_by_id
        self._ids_by_token = {token: token_id for token_id, token in self._tokens_by_id.items()}
        self._translators: dict[int, Any] = {}

    def search(
        self, prompts: Sequence[list[int]], prompt_options: Sequence[SearchOptions]
    ) -> list[list[TokenHypothesis]]:
        batch_size = min(_INT8_BATCH_SIZE, len(prompts) // get_thread_count() or 1)
        futures: dict[int, Any] = {}
        for options, indices in _group_batches(prompts, prompt_options, batch_size):
            batch_futures = self._translator.translate_batch(
                [self._convert_to_tokens(prompts[index]) for index in indices],
                beam_size=options.beam,
                num_hypotheses=options.beam,
                min_decoding_length=options.min_length,
                max_decoding_length=options.max_length,
                no_repeat_ngram_size=options.no_repeat_ngram_size,
                suppress_sequences=[self._convert_to_tokens(ids) for ids in options.banned_sequences],
                disable_unk=True,
                max_input_length=0,
                return_scores=True,
                asynchronous=True,
            )
            futures.update(zip(indices, batch_futures, strict=True))
        results = (futures[index].result() for index in range(len(prompts)))
        return [
            [
                # Scores are per token, and count the end token unless the search hit the length limit.
                TokenHypothesis(
                    [self._ids_by_token.get(token, -1) for token in tokens],
                    score * min(len(tokens) + 1, options.max_length),
                )
                for tokens, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result, options in zip(results, prompt_options, strict=True)
        ]

    def score_pairs(self, pairs: Sequence[Pair]) -> list[float]:
        prompts = [self._convert_to_tokens(prompt) for prompt, _ in pairs]
        summaries = [
            self._convert_to_tokens(summary[:-1]) for _, summary in pairs
        ]  # It adds the end token itself.
        results = self._translator.score_batch(prompts, summaries, max_batch_size=1, max_input_length=0)
        return [sum(result.log_probs) for result in results]

    @property
    def _translator(self) -> Any:
        """One for each process, as its threads do not survive a fork."""
        import ctranslate2

        if os.getpid() not in self._translators:
            self._translators[os.getpid()] = ctranslate2.Translator(
                str(self._directory), compute_type="auto", inter_threads=get_thread_count(), intra_threads=1
            )
        return self._translators[os.getpid()]

    def _convert_to_tokens(self, ids: Sequence[int]) -> list[str]:
        return [self._tokens_by_id[token_id] for token_id in ids]


class TorchEngine:
    def __init__(self, model: Any, adapter: TokenizerAdapter) -> None:
        self.model, self._tokenizer = model.eval(), adapter.tokenizer

    @torch.inference_mode()
    def search(
        self, prompts: Sequence[list[int]], prompt_options: Sequence[SearchOptions]
    ) -> list[list[TokenHypothesis]]:
        hypotheses: dict[int, list[TokenHypothesis]] = {}
        for options, indices in _group_batches(prompts, prompt_options, _BATCH_SIZES[self.model.device.type]):
            hypotheses.update(
                zip(indices, self._generate([prompts[index] for index in indices], options), strict=True)
            )
        return [hypotheses[index] for index in range(len(prompts))]

    @torch.inference_mode()
    def score_pairs(self, pairs: Sequence[Pair]) -> list[float]:
        totals = np.zeros(len(pairs))
        for rows in _make_batches([prompt for prompt, _ in pairs], _BATCH_SIZES[self.model.device.type]):
            inputs = self._encode_pairs([pairs[row] for row in rows])
            logits, labels = self.model(**inputs).logits, inputs["labels"]
            losses = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), labels.flatten(), reduction="none"
            )
            totals[rows] = -losses.view_as(labels).sum(dim=1).cpu().numpy()
        return totals.tolist()

    def compute_loss(self, pairs: Sequence[Pair]) -> Tensor:
        """The mean negative log probability of a summary's token."""
        inputs, max_positions = self._encode_pairs(pairs), model_files.get_max_positions(self.model)
        for name, (multiple, fill) in _TRAINING_PADDING.items():
            length = inputs[name].shape[1]
            padding = min(-length % multiple, (max_positions or length + multiple) - length)
            inputs[name] = torch.nn.functional.pad(inputs[name], (0, padding), value=fill)
        return self.model(**inputs, use_cache=False).loss

    def _generate(self, prompts: list[list[int]], options: SearchOptions) -> list[list[TokenHypothesis]]:
        unknown_id, eos_id = self._tokenizer.unk_token_id, self._tokenizer.eos_token_id
        with suppress_library_logs():
            result = self.model.generate(
                **self._encode_prompts(prompts),
                num_beams=options.beam,
                num_return_sequences=options.beam,
                min_new_tokens=options.min_length,
                max_new_tokens=options.max_length,
                no_repeat_ngram_size=options.no_repeat_ngram_size,
                bad_words_ids=[
                    *map(list, options.banned_sequences),
                    *[[unknown_id]] * (unknown_id is not None),
                ]
                or None,
                return_dict_in_generate=True,
                output_scores=True,
                **({"early_stopping": True} if options.beam > 1 else {}),
            )
        step_scores = self.model.compute_transition_scores(
            result.sequences, result.scores, result.get("beam_indices"), normalize_logits=options.beam == 1
        )
        hypotheses = []
        for ids, scores in zip(result.sequences[:, 1:].tolist(), step_scores.tolist(), strict=True):
            length = [*ids, eos_id].index(eos_id)
            hypotheses.append(TokenHypothesis(ids[:length], sum(scores[: length + 1])))
        return [hypotheses[start : start + options.beam] for start in range(0, len(hypotheses), options.beam)]

    def _encode_prompts(self, prompts: Sequence[list[int]]) -> dict[str, Tensor]:
        ids = self._pad_rows(prompts)
        return {"input_ids": ids.clamp(min=0), "attention_mask": (ids != _IGNORE_INDEX).long()}

    def _encode_pairs(self, pairs: Sequence[Pair]) -> dict[str, Tensor]:
        prompts, summaries = zip(*pairs, strict=True)
        return self._encode_prompts(prompts) | {"labels": self._pad_rows(summaries)}

    def _pad_rows(self, rows: Sequence[list[int]]) -> Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), True, _IGNORE_INDEX).to(self.model.device)


def _make_batches(prompts: Sequence[list[int]], batch_size: int) -> list[np.ndarray]:
    return make_sorted_batches(np.array(list(map(len, prompts))), batch_size, _TOKENS_PER_TEXT * batch_size)


def _group_batches(
    prompts: Sequence[list[int]], prompt_options: Sequence[SearchOptions], batch_size: int
) -> Iterator[tuple[SearchOptions, list[int]]]:
    """Yield batches of prompt indices that have equal options and similar lengths."""
    for options, group in groupby(
        sorted(range(len(prompt_options)), key=prompt_options.__getitem__), prompt_options.__getitem__
    ):
        group_indices = np.array(list(group))
        for positions in _make_batches([prompts[index] for index in group_indices], batch_size):
            yield options, group_indices[positions].tolist()
