"""The `ChatBackend` protocol and the types that it exchanges."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

SAMPLING_TEMPERATURE = 0.7

type Message = dict[str, str]  # `role` and `content`.


class ChatRequest(NamedTuple):
    messages: list[Message]
    max_output_tokens: int
    choice_count: int
    is_sampled: bool = False  # Else the likeliest choices, of which a server gives only one.


class Choice(NamedTuple):
    text: str
    log_probability: float | None
    is_complete: bool  # False if the output limit cut it off.


class ChatResponse(NamedTuple):
    choices: list[Choice]  # Best first. Empty if the model refused.
    input_token_count: int
    output_token_count: int


class ContextOverflowError(Exception):
    """The prompt and the output limit exceed the model's context length."""


class ChatBackend(Protocol):
    concurrency: int  # How many threads may call `complete_chat` at once.
    context_length: int | None  # In tokens, if known.
    special_tokens: Sequence[str]  # The tokenizer's control tokens, if known.

    def count_tokens(self, messages: list[Message]) -> int:
        """Return the prompt's token count, or an estimate that is usually higher."""

    def complete_chat(self, request: ChatRequest) -> ChatResponse: ...
