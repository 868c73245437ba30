"""ROUGE, quality statistics and significance."""
