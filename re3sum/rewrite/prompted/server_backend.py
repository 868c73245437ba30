"""An OpenAI-compatible chat server, which only the caller's environment can name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import openai

from re3sum.errors import ChatServerError, InputError
from re3sum.progress import log
from re3sum.rewrite.prompted.base import (
    SAMPLING_TEMPERATURE,
    ChatRequest,
    ChatResponse,
    Choice,
    ContextOverflowError,
    Message,
)

URL_VARIABLE, KEY_VARIABLE, CONCURRENCY_VARIABLE = (
    f"RE3SUM_CHAT_{name}" for name in ("URL", "API_KEY", "CONCURRENCY")
)
_DEFAULT_CONCURRENCY, _MAX_CONCURRENCY = 4, 256
_MAX_RETRIES = 5
_TIMEOUT = openai.Timeout(300, connect=10)  # In seconds.
_BYTES_PER_TOKEN, _TOKENS_PER_MESSAGE = 3, 6  # English has about 4 bytes per token.
_REASONING_TOKENS = 4_096
_CONTEXT_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum model length", re.IGNORECASE)


class ServerBackend:
    context_length: int | None = None
    special_tokens: Sequence[str] = ()

    def __init__(self, model_name: str) -> None:
        self._model_name, self._api_key = model_name, os.environ.get(KEY_VARIABLE, "").strip()
        self._url, self._origin = _read_server_url(model_name)
        self.concurrency = _read_concurrency()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has a character that no API key has. Set it again.")
        self._clients: dict[int, openai.OpenAI] = {}
        self._get_client()
        # What the server's replies have shown it to need.
        self._rejected_parameters: set[str] = set()
        self._reasoning_token_count = 0
        log.warning(f"Texts and archived pairs are sent to {self._origin} ({URL_VARIABLE}).")

    def count_tokens(self, messages: list[Message]) -> int:
        return sum(
            len(message["content"].encode()) // _BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE for message in messages
        )

    def complete_chat(self, request: ChatRequest) -> ChatResponse:
        """One HTTP request per choice, as several servers ignore or reject `n`."""
        seeds = range(1, request.choice_count + 1) if request.is_sampled else [0]
        choices, input_token_count, output_token_count = [], 0, 0
        for seed in seeds:
            for completion in self._request_completions(request, seed):
                input_token_count += getattr(completion.usage, "prompt_tokens", None) or 0
                output_token_count += getattr(completion.usage, "completion_tokens", None) or 0
            message, reason = completion.choices[0].message, completion.choices[0].finish_reason
            if reason in ("stop", "length") and isinstance(message.content, str) and not message.refusal:
                choices.append(Choice(message.content, None, reason == "stop"))
        return ChatResponse(choices, input_token_count, output_token_count)

    def _request_completions(self, request: ChatRequest, seed: int) -> Iterator[Any]:
        """Yield a second completion if reasoning used up the output limit of the first."""
        extra_token_count = self._reasoning_token_count
        yield (completion := self._create_completion(request, seed, extra_token_count))
        choice = completion.choices[0]
        text = str(choice.message.content or "").strip()
        if choice.finish_reason == "length" and not extra_token_count and (not text or "<think>" in text):
            self._reasoning_token_count = _REASONING_TOKENS
            yield self._create_completion(request, seed, _REASONING_TOKENS)

    def _create_completion(self, request: ChatRequest, seed: int, extra_token_count: int) -> Any:
        rejected = set(self._rejected_parameters)
        # Ollama reads only `max_tokens`, which OpenAI's reasoning models reject.
        limit_name = "max_completion_tokens" if "max_tokens" in rejected else "max_tokens"
        parameters: dict[str, Any] = {
            limit_name: request.max_output_tokens + extra_token_count,
            "temperature": SAMPLING_TEMPERATURE if request.is_sampled else 0,
            "seed": seed,
        }
        parameters = {name: value for name, value in parameters.items() if name not in rejected}
        try:
            completion = self._get_client().chat.completions.create(
                model=self._model_name,
                messages=request.messages,  # type: ignore[arg-type]
                **parameters,
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if _CONTEXT_OVERFLOW.search(str(error.body)):
                raise ContextOverflowError from None
            if error.code == "content_filter":
                return openai.types.chat.ChatCompletion.construct(choices=[{"message": {}}])
            if names := {
                name for name in parameters.keys() - {"max_completion_tokens"} if name in str(error.body)
            }:
                self._rejected_parameters |= names
                return self._create_completion(request, seed, extra_token_count)
            raise self._translate_error(error) from None
        except (openai.OpenAIError, ValueError) as error:  # ValueError: a body that is not JSON.
            raise self._translate_error(error) from None
        choices = getattr(completion, "choices", None)
        if not (
            isinstance(choices, list) and choices and hasattr(getattr(choices[0], "message", None), "content")
        ):
            raise self._translate_error(ValueError("The response is not a chat completion."))
        return completion

    def _translate_error(self, error: Exception) -> ChatServerError:
        remedy = (
            f"Check that it is running, and that {URL_VARIABLE} is its base URL, which usually ends in /v1."
        )
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # The body is omitted, as some servers quote part of the key.
            detail, remedy = f"HTTP {error.status_code}", f"Put a key for that server in {KEY_VARIABLE}."
        elif isinstance(error, openai.APIStatusError):
            detail = f"HTTP {error.status_code} {error.body}"
        else:
            detail = str(error)
        if isinstance(error, openai.RateLimitError):
            remedy = f"Check the quota, or lower {CONCURRENCY_VARIABLE}."
        elif isinstance(error, openai.NotFoundError | openai.BadRequestError):
            remedy += f" Check that it has prompt.server_model, {self._model_name!r}."
        detail = detail.replace(self._api_key, "***") if self._api_key else detail
        return ChatServerError(f"The chat server at {self._origin} failed: {detail!r:.300}. {remedy}")

    def _get_client(self) -> openai.OpenAI:
        """One per process, as connections must not be shared across a fork."""
        if os.getpid() not in self._clients:
            with _hide_openai_variables():
                self._clients[os.getpid()] = openai.OpenAI(
                    base_url=self._url,
                    api_key=self._api_key or "none",
                    max_retries=_MAX_RETRIES,
                    timeout=_TIMEOUT,
                    # A redirect would send the texts to a host that the caller has not named.
                    http_client=openai.DefaultHttpxClient(follow_redirects=False),
                )
        return self._clients[os.getpid()]


def _read_server_url(model_name: str) -> tuple[str, str]:
    """Return the base URL, and its scheme, host and port, which are safe to show."""
    url = os.environ.get(URL_VARIABLE, "").strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        state = "not an HTTP URL" if url else "not set"
        raise InputError(
            f"prompt.server_model is {model_name!r}, but {URL_VARIABLE} is {state}. Set it to the base URL "
            "of a server that may receive your texts, such as http://localhost:11434/v1."
        )
    if "@" in parts.netloc:
        raise InputError(f"{URL_VARIABLE} holds credentials. Remove them, and put the key in {KEY_VARIABLE}.")
    return url, f"{parts.scheme}://{parts.netloc}"


def _read_concurrency() -> int:
    value = os.environ.get(CONCURRENCY_VARIABLE, "").strip() or str(_DEFAULT_CONCURRENCY)
    if not (value.isdecimal() and 1 <= int(value) <= _MAX_CONCURRENCY):
        raise InputError(f"{CONCURRENCY_VARIABLE} is {value!r}. Use an integer from 1 to {_MAX_CONCURRENCY}.")
    return int(value)


@contextmanager
def _hide_openai_variables() -> Iterator[None]:
    """The client would send the keys, organisation and headers in OPENAI_* to any server."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
