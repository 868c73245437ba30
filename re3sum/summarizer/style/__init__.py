"""Style rules: edits that recur in added pairs, applied to new summaries without training."""
