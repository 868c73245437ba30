"""Hugging Face revisions of the default models, so that an upstream commit cannot change a result."""

from pathlib import Path

PINNED_REVISIONS = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "facebook/bart-base": "aadd2ab0ae0c8268c7c9693540e9904811f36177",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


def get_pinned_revision(model_name: str) -> str | None:
    """Return the commit to pass as `revision=`, or None for a local directory or an unpinned model."""
    return None if Path(model_name).is_dir() else PINNED_REVISIONS.get(model_name)
