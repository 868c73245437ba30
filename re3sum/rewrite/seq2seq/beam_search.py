"""Beam search for every from-scratch network. A text's result is independent of the rest of its batch."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from re3sum.neural.vocabulary import END, PAD
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.network import Network

MASKED_LOG_PROB = -1e9
# Steps between removals of finished texts, by device type. A removal synchronises the host with the device.
_COMPACTION_INTERVALS = {"cpu": 1, "cuda": 4}


class LogitsProcessor(Protocol):
    @property
    def max_length(self) -> int:
        """The maximum length of a hypothesis, in tokens."""

    def process_logits(self, log_probs: Tensor, prefixes: Tensor, row_indices: Tensor) -> None:
        """Set disallowed next tokens to IMPOSSIBLE, in place and without synchronising with the host.

        `row_indices` are the rows of the batch that `log_probs` and `prefixes` still contain.
        """


class BeamResult(NamedTuple):
    """Finished hypotheses, by descending log probability per token."""

    outputs: Tensor  # (texts, n_best, steps) output ids without END, padded with PAD
    log_probs: Tensor  # (texts, n_best); below IMPOSSIBLE / 2 where a text has fewer hypotheses
    selection_probs: Tensor  # (texts, tokens), from `Network.predict_selection`


def run_beam_search(
    network: Network, batch: Batch, processor: LogitsProcessor, beam_size: int, n_best: int
) -> BeamResult:
    """Every prefix may end at every step.

    A text is finished once `beam_size` of its endings would have entered the beam, and no prefix has a
    higher log probability per token than its best hypothesis.
    """
    state, max_length = network.start_decoding(batch), processor.max_length
    selection_probs = network.predict_selection(batch, state)
    text_count, device = len(batch.lengths), batch.lengths.device
    rows = torch.arange(text_count, device=device)
    prefixes = torch.full((text_count, 1, 1), END, device=device)  # (rows, beams, step + 1)
    prefix_scores = torch.zeros((text_count, 1), device=device)
    ending_counts = torch.zeros(text_count, device=device)
    best_outputs = torch.full((text_count, n_best, max_length + 1), PAD, device=device)
    best_scores = torch.full((text_count, n_best), MASKED_LOG_PROB, device=device)
    best_mean_scores = best_scores.clone()

    for step in range(max_length + 1):
        log_probs, state = network.decode_step(state, prefixes)
        processor.process_logits(log_probs, prefixes, rows)
        end_scores = prefix_scores + log_probs[..., END]
        end_mean_scores = torch.where(
            end_scores > MASKED_LOG_PROB / 2, end_scores / (step + 1), MASKED_LOG_PROB
        )
        mean_scores, order = torch.cat([best_mean_scores[rows], end_mean_scores], dim=1).topk(n_best)
        best_mean_scores[rows] = mean_scores
        best_scores[rows] = torch.cat([best_scores[rows], end_scores], dim=1).gather(1, order)
        outputs = torch.cat([best_outputs[rows, :, :step], prefixes[..., 1:]], dim=1)
        best_outputs[rows, :, :step] = outputs.gather(1, order[..., None].expand(-1, -1, step))

        log_probs[..., END].fill_(MASKED_LOG_PROB)
        prefixes, prefix_scores, parents = _extend_prefixes(prefixes, prefix_scores, log_probs, beam_size)
        state = state.reorder_beams(parents)

        ending_counts += (end_scores > prefix_scores[:, -1:].clamp(min=MASKED_LOG_PROB / 2)).sum(dim=1)
        can_improve = (ending_counts < beam_size) | (prefix_scores[:, 0] / (step + 1) > mean_scores[:, 0])
        is_active = can_improve & (prefix_scores[:, 0] > MASKED_LOG_PROB / 2)
        if (step + 1) % _COMPACTION_INTERVALS[device.type]:
            # Until its removal, a finished text adds nothing to its n-best list.
            prefix_scores.masked_fill_(~is_active[:, None], MASKED_LOG_PROB)
            continue
        active = is_active.nonzero()[:, 0]
        if not len(active):
            break
        if len(active) < len(rows):
            rows, prefixes, state = rows[active], prefixes[active], state.select_rows(active)
            prefix_scores, ending_counts = prefix_scores[active], ending_counts[active]
    return BeamResult(best_outputs[..., : step + 1], best_scores, selection_probs)


def _extend_prefixes(
    prefixes: Tensor, prefix_scores: Tensor, log_probs: Tensor, beam_size: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The best one-token extensions (rows, beams, length + 1), their scores and their parent beams."""
    token_scores, tokens = log_probs.topk(min(beam_size, log_probs.shape[-1]))
    extension_scores = (prefix_scores[..., None] + token_scores).flatten(1)
    scores, indices = extension_scores.topk(min(beam_size, extension_scores.shape[1]))
    parents = indices // tokens.shape[-1]
    prefixes = prefixes.gather(1, parents[..., None].expand(-1, -1, prefixes.shape[2]))
    return torch.cat([prefixes, tokens.flatten(1).gather(1, indices)[..., None]], dim=2), scores, parents
