"""Meeting the controls with any rewriter: a pool of hypotheses, edits of them, and selection."""
