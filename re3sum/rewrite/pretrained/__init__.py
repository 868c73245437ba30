"""A rewriter fine-tuned from a Hugging Face sequence-to-sequence model."""
