"""The settings under `prompt`. A server's URL and key are not settings: they come from the environment."""

from typing import Literal

from pydantic import Field

from re3sum.options import Options

DEFAULT_CHAT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class PromptOptions(Options):
    model: str = Field(
        default=DEFAULT_CHAT_MODEL,
        min_length=1,
        description="prompted: the local chat model, as a Hugging Face name or a directory.",
    )
    server_model: str = Field(
        default="",
        description="prompted: a model of the server at RE3SUM_CHAT_URL, which then replaces `prompt.model`.",
    )
    instruction: str = Field(
        default="", max_length=4_000, description="prompted: house rules, appended to the system message."
    )
    max_tokens: int = Field(
        default=3_000, ge=256, description="prompted: the most tokens in a prompt and its summary together."
    )
    example_words: int = Field(
        default=80, ge=10, description="prompted: an example's text is reduced to this many words."
    )
    selection: Literal["set", "top"] = Field(
        default="set",
        description="prompted: choose the examples as a set that covers the likely wording, or the top ones.",
    )
