"""A Hugging Face chat model in this process."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from re3sum.errors import InputError
from re3sum.neural.devices import select_device, supports_bfloat16
from re3sum.neural.library_logging import suppress_library_logs
from re3sum.rewrite.prompted.base import SAMPLING_TEMPERATURE, ChatRequest, ChatResponse, Choice, Message

_LOAD_ARGUMENTS: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_SAMPLING_ARGUMENTS = {"do_sample": True, "temperature": SAMPLING_TEMPERATURE, "top_k": 20}
# Ranking by log probability per token would favour an endless copy of the text.
_BEAM_ARGUMENTS = {"length_penalty": 0.0, "early_stopping": True}


class LocalBackend:
    concurrency = 1  # One request already uses every core.

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        with suppress_library_logs():
            self._tokenizer: Any = AutoTokenizer.from_pretrained(directory, **_LOAD_ARGUMENTS)
            config = AutoConfig.from_pretrained(directory, **_LOAD_ARGUMENTS).get_text_config()
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)
        # Some tokenizers add runs of white space or plain words as tokens, which are no control tokens.
        self.special_tokens: Sequence[str] = [
            token for token in self._tokenizer.get_added_vocab() if token[0] in "<["
        ]

    def validate_model(self) -> None:
        """Raise an exception unless the weights load and the chat template accepts our roles."""
        if not self._tokenizer.chat_template:
            raise ValueError("Its tokenizer has no chat template.")
        roles = ("system", "user", "assistant", "user")
        self.complete_chat(ChatRequest([{"role": role, "content": "a"} for role in roles], 1, 2))

    def count_tokens(self, messages: list[Message]) -> int:
        return len(self._encode_messages(messages))

    @torch.inference_mode()
    def complete_chat(self, request: ChatRequest) -> ChatResponse:
        model, count = self._model, request.choice_count
        input_ids = torch.tensor([self._encode_messages(request.messages)], device=model.device)  # (1, n)
        search = _SAMPLING_ARGUMENTS if request.is_sampled else {"num_beams": count, **_BEAM_ARGUMENTS}
        gpus = [model.device] if model.device.type == "cuda" else []
        try:
            with suppress_library_logs(), torch.random.fork_rng(gpus):
                torch.manual_seed(0)
                # `generate` alone would encode the prompt once per choice.
                cache = model(input_ids[:, :-1], use_cache=True, logits_to_keep=1).past_key_values
                cache.reorder_cache(input_ids.new_zeros(count))
                output = model.generate(
                    input_ids,
                    attention_mask=torch.ones_like(input_ids),
                    past_key_values=cache,
                    max_new_tokens=request.max_output_tokens,
                    num_return_sequences=count,
                    return_dict_in_generate=True,
                    output_logits=True,
                    **search,
                )
        except torch.OutOfMemoryError:
            raise InputError(
                f"A prompt of {input_ids.numel():,} tokens runs out of GPU memory. Lower prompt.max_tokens."
            ) from None
        log_probs = model.compute_transition_scores(  # (count, new tokens)
            output.sequences, output.logits, output.get("beam_indices"), normalize_logits=True
        )
        end_ids, choices, output_token_count = model.generation_config.eos_token_id, [], 0
        for ids, row in zip(output.sequences[:, input_ids.shape[1] :].tolist(), log_probs, strict=True):
            length = next((index for index, token_id in enumerate(ids) if token_id in end_ids), len(ids))
            text = self._tokenizer.decode(ids[:length], skip_special_tokens=True)
            choices.append(Choice(text, float(row[: length + 1].sum()), length < len(ids)))
            output_token_count += length
        return ChatResponse(choices, input_ids.numel(), output_token_count)

    def _encode_messages(self, messages: list[Message]) -> list[int]:
        text = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        return self._tokenizer.encode(text, add_special_tokens=False, verbose=False)

    @cached_property
    def _model(self) -> Any:
        device = select_device()
        dtype = torch.bfloat16 if supports_bfloat16(device) else torch.float32
        with suppress_library_logs():
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self._directory,
                use_safetensors=True,
                dtype=dtype,
                output_loading_info=True,
                **_LOAD_ARGUMENTS,
            )
        model, report = loaded
        if report["missing_keys"]:
            raise ValueError(f"Its weights lack {min(report['missing_keys'])}.")
        # The model's own sampling settings and penalties are for conversation.
        stored_ids = model.generation_config.eos_token_id
        end_ids = [
            self._tokenizer.eos_token_id,
            *(stored_ids if isinstance(stored_ids, list) else [stored_ids]),
        ]
        end_ids = [token_id for token_id in end_ids if token_id is not None]
        model.generation_config = GenerationConfig(eos_token_id=end_ids, pad_token_id=end_ids[0])
        return model.to(device).eval()
