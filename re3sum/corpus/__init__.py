"""Records, reading and writing files, tokens and sentences, the example data."""
