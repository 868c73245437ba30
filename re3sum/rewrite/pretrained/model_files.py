"""Fetching, opening and saving Hugging Face models. No code and no pickle that comes with one is ever run."""

import shutil
from pathlib import Path
from typing import Any

from re3sum.errors import InputError
from re3sum.neural.library_logging import suppress_library_logs
from re3sum.neural.model_download import copy_model_files

_LOCAL_OPTIONS: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def fetch_model(name: str, directory: Path) -> None:
    """Copy a model, given its name or directory, and check that it can be used."""
    copy_model_files(name, directory, "rewrite.base_model")
    try:
        open_model(directory)
        tokenizer = open_tokenizer(directory)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1 or tokenizer.eos_token_id is None:
            raise ValueError("Its tokenizer is missing, or has no end token.")
    except Exception as error:  # Each file format has its own error types too.
        raise InputError(
            f"The model {name!r} cannot be used. Choose a sequence-to-sequence model, such as T5 or BART, "
            f"that comes with its tokenizer and needs no code of its own. ({_format_error(error)})"
        ) from error


def open_model(directory: Path, attention: str | None = None) -> Any:
    from transformers import AutoModelForSeq2SeqLM, GenerationConfig

    with suppress_library_logs():
        model, loading_info = AutoModelForSeq2SeqLM.from_pretrained(
            directory,
            use_safetensors=True,
            dtype="float32",
            attn_implementation=attention,
            output_loading_info=True,
            **_LOCAL_OPTIONS,
        )
    if loading_info["missing_keys"]:
        raise ValueError(f"Its weights lack {min(loading_info['missing_keys'])}.")
    # Drop the checkpoint's lengths and penalties, which were tuned for another task.
    token_id_names = ("decoder_start_token_id", "bos_token_id", "eos_token_id", "pad_token_id")
    model.generation_config = GenerationConfig(
        **{name: getattr(model.generation_config, name) for name in token_id_names}
    )
    return model


def open_tokenizer(directory: Path) -> Any:
    from transformers import AutoTokenizer

    with suppress_library_logs():
        return AutoTokenizer.from_pretrained(directory, split_special_tokens=True, **_LOCAL_OPTIONS)


def get_max_positions(model: Any) -> int | None:
    """Return the maximum sequence length, or None for T5, whose positions are relative."""
    configs = [model.config, getattr(model.config, "encoder", None)]
    names = ("max_position_embeddings", "max_decoder_position_embeddings")
    return min(
        (limit for config in configs for name in names if (limit := getattr(config, name, 0))), default=None
    )


def save_tuned(model: Any, base: Path, directory: Path) -> None:
    """Save the fine-tuned weights with the base model's configuration and tokenizer."""
    with suppress_library_logs():
        model.save_pretrained(directory)
    shutil.copytree(base, directory, ignore=shutil.ignore_patterns("*.safetensors*"), dirs_exist_ok=True)


def _format_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
