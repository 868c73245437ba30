"""How long fine-tuning runs. Imports no torch."""


def choose_epoch_count(row_count: int, uses_lora: bool) -> int:
    """Return 1 for 15,000 pairs, and more for fewer. Adapters take a higher rate, and overfit sooner."""
    exponent, max_count = (0.2, 3) if uses_lora else (0.5, 8)
    return min(max(round((15_000 / row_count) ** exponent), 1), max_count)


def choose_dev_row_count(uses_lora: bool) -> int:
    """The maximum number of dev rows that select the epoch."""
    return 40 if uses_lora else 300
