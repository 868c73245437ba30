"""Optimisations that make fine-tuning cheaper."""

from typing import Any

import torch
from torch import nn

from re3sum.neural.devices import select_device, supports_bfloat16


def freeze_layers(model: Any, fraction: float) -> None:
    """Freeze the embeddings and the lowest `fraction` of encoder layers. A frozen layer costs a third."""
    if not fraction:
        return
    encoder = model.get_encoder().requires_grad_(False)
    for module in (model.get_input_embeddings(), model.get_output_embeddings()):
        module.requires_grad_(False)
    layers = next(module for module in encoder.modules() if isinstance(module, nn.ModuleList))
    layers[int(fraction * len(layers)) :].requires_grad_(True)


def add_adapters(model: Any, rank: int, seed: int) -> Any:
    """Replace the training of each unfrozen linear layer by that of a LoRA adapter (Hu et al. 2022).

    The base weights then need no gradients, optimizer state or float32 copy. Returns peft's wrapper.
    """
    from peft import LoraConfig, get_peft_model
    from peft.tuners.lora import LoraLayer

    names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear)
        and module.weight.requires_grad
        and module is not model.get_output_embeddings()
    ]
    if supports_bfloat16(select_device()):
        model.to(torch.bfloat16)
    torch.manual_seed(seed)
    wrapper = get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names))
    for module in wrapper.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False  # Autocast would only convert the input back.
    return wrapper


def fuse_activations(model: nn.Module) -> None:
    """Replace transformers' GELU of eight operations by torch's fused equivalent."""
    from transformers.activations import NewGELUActivation

    for name, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation):
            model.set_submodule(name, nn.GELU("tanh"))
