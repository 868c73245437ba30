"""The rewriter that is trained from scratch, and its beam search."""
