"""The HTTP API and its page, the template inspector."""
