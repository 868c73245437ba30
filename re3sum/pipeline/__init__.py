"""The step graph, its cache and the stages."""
