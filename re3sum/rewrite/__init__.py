"""Sequence-to-sequence rewriters and their beam search."""
