"""Ranks the rewriters for an archive and a machine, before any is trained."""

from typing import Any, NamedTuple

from re3sum.pipeline.archive_profile import ArchiveProfile
from re3sum.rewrite.pretrained.schedule import choose_epoch_count

_MAX_TITLE_LENGTH = 12  # In words. Longer summaries are sentences.
_MAX_FORMULAIC_NOVELTY = 0.45  # Vulnerability names have about 0.3, and headlines and commit subjects 0.7.
_MIN_SCRATCH_PAIRS = 10_000
_MAX_LORA_SECONDS = 1_800  # On a larger archive, a sample is trained on.
_MIN_SAMPLE_SIZE = 300
_TOKENS_PER_WORD, _MAX_PROMPT_TOKENS = 1.6, 320
# Training time per token of one epoch, on one x86 core with bfloat16 instructions.
_SECONDS_PER_TOKEN = {"lora": 1.3e-3, "default": 5e-5}
_SCRATCH_EPOCHS = 7  # For 15,000 pairs.


class Hardware(NamedTuple):
    thread_count: int
    supports_bfloat16: bool
    has_gpu: bool

    @property
    def speed(self) -> float:
        """A rough multiple of one core with bfloat16 instructions."""
        return (
            30 if self.has_gpu else min(self.thread_count, 8) ** 0.85 / (1 if self.supports_bfloat16 else 3)
        )


class Proposal(NamedTuple):
    preset: str
    overrides: dict[str, Any]
    reason: str
    training_seconds: float

    def format_message(self) -> str:
        download = "a 560 MB download" if self.preset == "lora" else "no further download"
        sample_size = self.overrides.get("rewrite.pairs")
        sample = f" on a sample of {sample_size:,} pairs" if sample_size else ""
        return (
            f"Rewriter: `{self.preset}`, because {self.reason}. It needs {download} and roughly "
            f"{round(self.training_seconds / 60) + 1} min of training{sample}. --preset names another."
        )


def rank_proposals(profile: ArchiveProfile, hardware: Hardware) -> list[Proposal]:
    """The first is trained. A second is trained only if the first fails its check on dev."""
    pair_count, is_title = profile.pair_count, profile.summary_length <= _MAX_TITLE_LENGTH
    overrides: dict[str, Any] = {} if is_title else {"rewrite.templates": 1}
    summary_tokens = _TOKENS_PER_WORD * max(profile.summary_length, 1)
    prompt_tokens = _TOKENS_PER_WORD * profile.text_length + (3 if is_title else 1) * summary_tokens
    lora_seconds = (
        pair_count
        * choose_epoch_count(pair_count, uses_lora=True)
        * (min(prompt_tokens, _MAX_PROMPT_TOKENS) + 2 * summary_tokens)
        * _SECONDS_PER_TOKEN["lora"]
        / hardware.speed
    )
    if (
        sample_size := max(int(pair_count * _MAX_LORA_SECONDS / lora_seconds), _MIN_SAMPLE_SIZE)
    ) < pair_count:
        overrides["rewrite.pairs"] = sample_size
        lora_seconds *= sample_size / pair_count
    scratch_tokens = pair_count * (prompt_tokens + 2 * summary_tokens) * _SCRATCH_EPOCHS
    scratch_seconds = (
        scratch_tokens * (15_000 / pair_count) ** 0.3 * _SECONDS_PER_TOKEN["default"] / hardware.speed
    )
    second_reason = "the first choice failed its check on dev"
    scratch = Proposal("default", {}, second_reason, scratch_seconds)
    lora = Proposal("lora", overrides, second_reason, lora_seconds)
    if not profile.is_english:
        return [scratch._replace(reason="the pretrained model reads only English, which the texts are not")]
    if is_title and profile.novelty < _MAX_FORMULAIC_NOVELTY:
        reason = f"the summaries follow a formula ({profile.novelty:.0%} of their word pairs are new)"
        return [scratch._replace(reason=reason), lora]
    if is_title and pair_count >= _MIN_SCRATCH_PAIRS:
        return [
            scratch._replace(reason=f"{pair_count:,} short summaries suffice to train from scratch"),
            lora,
        ]
    reason = (
        f"{pair_count:,} pairs are too few to learn free wording from scratch"
        if is_title
        else f"summaries of about {profile.summary_length:.0f} words need a pretrained model's grammar"
    )
    return [lora._replace(reason=reason), scratch]
