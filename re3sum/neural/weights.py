"""A model on disk: safetensors weights and JSON metadata. Loading executes no code from either."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor, nn

from re3sum import distributed
from re3sum.atomic_io import replace_file
from re3sum.neural.devices import select_device

METADATA_FILE = "model.json"
_WEIGHTS_FILENAME = "weights.safetensors"
# A module's attribute name -> its name in the weights file.
_STORED_NAMES = {
    "truecaser": "speller",
    "context_attention": "look",
    "copy_attention": "point",
    "flag_projection": "marks",
    "query_projection": "ask",
}


def save_model(directory: Path, model: nn.Module, metadata: Mapping[str, Any]) -> None:
    if not distributed.is_main_process():
        return
    directory.mkdir(parents=True, exist_ok=True)
    weights = {_to_stored_name(name): tensor for name, tensor in model.state_dict().items()}
    save_tensors(directory / _WEIGHTS_FILENAME, weights)
    (directory / METADATA_FILE).write_text(json.dumps(metadata))


def load_metadata(directory: Path) -> dict[str, Any]:
    return json.loads((directory / METADATA_FILE).read_text())


def load_weights(directory: Path, model: nn.Module) -> None:
    """Also moves `model` to the best device and sets evaluation mode."""
    names = {_to_stored_name(name): name for name in model.state_dict()}
    weights = load_file(directory / _WEIGHTS_FILENAME)
    model.load_state_dict({names.get(name, name): tensor for name, tensor in weights.items()})
    model.to(select_device()).eval()


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Replace `path` atomically."""
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    replace_file(path, save(copies, metadata))


def _to_stored_name(name: str) -> str:
    return ".".join(_STORED_NAMES.get(part, part) for part in name.split("."))
