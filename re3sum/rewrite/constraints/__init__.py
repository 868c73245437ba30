"""Constraints on what a summary may contain, shared by all rewriters."""
