"""Activation smoothing for int8 T5 models, as in SmoothQuant (Xiao et al. 2023).

T5 has outlier activations, beside which the others quantise to nearly 0. Dividing each channel by a scale in
the layer that produces it, and multiplying in the layers that consume it, computes the same function.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_EPSILON = 1e-5


@torch.no_grad()
def smooth_activations(model: Any, run_calibration: Callable[[], object]) -> None:
    """`run_calibration` passes sample rows through the model. Models other than T5 are not changed."""
    if model.config.model_type not in ("t5", "mt5"):
        return
    layer_groups, peaks = list(_iterate_layer_groups(model)), dict[int, Tensor]()

    def record_peak(index: int, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].flatten(0, -2).abs().amax(dim=0)
        peaks[index] = torch.maximum(peaks.get(index, peak), peak)

    hooks = [
        consumers[0].register_forward_pre_hook(partial(record_peak, index))
        for index, (_, consumers) in enumerate(layer_groups)
    ]
    run_calibration()
    for hook in hooks:
        hook.remove()
    for index, (producer, consumers) in enumerate(layer_groups):
        weights = torch.cat([consumer.weight for consumer in consumers]).abs().amax(dim=0)
        scales = (peaks[index].clamp(min=_EPSILON) / weights.clamp(min=_EPSILON)).sqrt()
        producer.weight /= scales if producer.weight.dim() == 1 else scales[:, None]
        for consumer in consumers:
            # A new tensor, since the output layer may share its old one with the embedding.
            consumer.weight = nn.Parameter(consumer.weight * scales)


def _iterate_layer_groups(model: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Yield each layer whose output channels can be rescaled, with the linear layers that consume them."""
    cross_attentions = [block.layer[1].EncDecAttention for block in model.decoder.block]
    for block in (*model.encoder.block, *model.decoder.block):
        first, last = block.layer[0], block.layer[-1]
        attention, dense = first.SelfAttention, last.DenseReluDense
        projections = [dense.wi_0, dense.wi_1] if hasattr(dense, "wi_1") else [dense.wi]
        yield first.layer_norm, [attention.q, attention.k, attention.v]
        yield attention.v, [attention.o]
        yield last.layer_norm, projections
        if len(projections) == 2 or model.config.dense_act_fn == "relu":
            yield projections[-1], [dense.wo]
    for block, cross_attention in zip(model.decoder.block, cross_attentions, strict=True):
        yield block.layer[1].layer_norm, [cross_attention.q]
        yield cross_attention.v, [cross_attention.o]
    yield (
        model.encoder.final_layer_norm,
        [layer for cross_attention in cross_attentions for layer in (cross_attention.k, cross_attention.v)],
    )
    yield model.decoder.final_layer_norm, [model.lm_head]
