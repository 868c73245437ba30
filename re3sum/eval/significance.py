"""Bootstrap confidence intervals and paired permutation tests for means over rows.

Both sample counts per bin of quantised values instead of rows, so that the cost of a resample does not grow
with the number of rows.
"""

from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
_BIN_COUNT = 1024


class PairedTest(NamedTuple):
    difference: float  # Mean of a - b.
    interval: tuple[float, float]
    p_value: float  # Two-sided, and never under 1 / (RESAMPLES + 1).


def interval(values: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean of (rows,) values."""
    row_bins, bin_means = _quantize_values(values)
    row_count = len(row_bins)
    draws = np.random.default_rng(seed).multinomial(row_count, np.bincount(row_bins) / row_count, RESAMPLES)
    low, high = np.percentile((draws / row_count * bin_means).sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def paired_test(a: np.ndarray, b: np.ndarray, seed: int = 0) -> PairedTest:
    """Compare two systems' (rows,) scores. The p value is from swapping the systems on random rows."""
    if len(a) != len(b):
        raise ValueError(f"A paired test needs the same rows on both sides, not {len(a):,} and {len(b):,}")
    differences = np.subtract(a, b, dtype=np.float64)
    row_bins, bin_means = _quantize_values(np.abs(differences))
    counts = np.bincount(row_bins)
    observed = abs((np.sign(differences) * bin_means[row_bins]).sum())
    positive_counts = np.random.default_rng(seed).binomial(counts, 0.5, (RESAMPLES, len(counts)))
    permuted = np.abs(((2 * positive_counts - counts) * bin_means).sum(axis=1))
    tolerance = 1e-9 * np.abs(differences).sum()  # A tie must count, whatever the summation order.
    p_value = (np.count_nonzero(permuted >= observed - tolerance) + 1) / (RESAMPLES + 1)
    return PairedTest(float(differences.mean()), interval(differences, seed), float(p_value))


def _quantize_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's bin (rows,) and each bin's mean (bins,). A bin spans 1/_BIN_COUNT of the range."""
    values = np.asarray(values, np.float64)
    if len(values) == 0 or not np.isfinite(values).all():
        raise ValueError("Resampling needs at least one value, and only finite ones")
    quantized = np.round((values - values.min()) / (np.ptp(values) or 1) * _BIN_COUNT)
    _, row_bins, counts = np.unique(quantized, return_inverse=True, return_counts=True)
    return row_bins, np.bincount(row_bins, values) / counts
