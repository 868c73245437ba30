import numpy as np
import pytest
from scipy import stats

from re3sum.eval.significance import RESAMPLES, interval, paired_test


def test_the_interval_agrees_with_resampling_rows():
    values = np.random.default_rng(0).exponential(20, 60)
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    assert interval(values) == pytest.approx(tuple(expected), abs=0.5)


def test_the_interval_of_many_rows_agrees_with_the_normal_one():
    values = 100 * np.random.default_rng(0).beta(2, 5, 100_000)
    error = stats.sem(values)
    assert (np.array(interval(values)) - values.mean()) / error == pytest.approx([-1.96, 1.96], abs=0.15)


def test_interval_is_deterministic_for_a_seed():
    values = np.random.default_rng(0).random(200)
    assert interval(values) == interval(values) != interval(values, seed=1)


@pytest.mark.parametrize("row_count", [1, 50])
def test_constant_values_give_a_zero_width_interval(row_count):
    assert interval(np.full(row_count, 40.0)) == (40, 40)
    assert paired_test(np.arange(row_count), np.arange(row_count)) == (0, (0, 0), 1)


@pytest.mark.parametrize("seed", range(4))
def test_p_value_agrees_with_the_exact_permutation_test(seed):
    a, b = np.random.default_rng(seed).random((2, 10)) + np.array([[0.15], [0]])
    expected = stats.permutation_test((a - b,), np.mean, permutation_type="samples").pvalue
    assert paired_test(a, b).p_value == pytest.approx(expected, abs=0.035)


def test_single_row_is_not_significant():
    assert paired_test(np.array([90.0]), np.array([10.0])).p_value == 1


def test_paired_test_detects_a_small_consistent_gain():
    rng = np.random.default_rng(0)
    baseline = 100 * rng.random(400)
    difference, (low, high), p_value = paired_test(baseline + rng.normal(1, 1, 400), baseline)
    assert 0.7 < low < difference < high < 1.3
    assert p_value == 1 / (RESAMPLES + 1)


@pytest.mark.parametrize(("a", "b"), [([], []), ([1.0], [1.0, 2.0]), ([np.nan], [1.0])])
def test_empty_unequal_or_nan_values_raise(a, b):
    with pytest.raises(ValueError, match="needs"):
        paired_test(np.array(a), np.array(b))
