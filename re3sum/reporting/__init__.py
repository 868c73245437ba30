"""Presentation of results: comparisons of runs, examples, plots and the HTML report."""
