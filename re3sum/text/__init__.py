"""Text normalisation, tokenisation and token arrays."""
