"""A rewriter that needs no training: a chat model is shown the retrieved pairs as examples."""
