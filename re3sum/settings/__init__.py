"""The settings schema and the presets. Imports no torch, numba or Arrow."""
