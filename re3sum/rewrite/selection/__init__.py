"""Selecting one hypothesis from an n-best list."""
