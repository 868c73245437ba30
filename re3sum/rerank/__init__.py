"""The scorer that predicts a template's ROUGE."""
