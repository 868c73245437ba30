"""The Python interface to a trained model."""
