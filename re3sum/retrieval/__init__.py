"""Candidate lists: fusion, leak exclusion and the template types."""
