"""Intervals and tests over runs, which are independent and paired across algorithms."""

import numpy as np
from scipy.special import stdtr, stdtrit

from turncraft.mdp.model import FloatArray

SIGNIFICANCE_LEVEL = 0.05
RESAMPLE_COUNT = 2000
# Resampled indices are drawn in chunks of about this many, which fit a processor's cache.
CHUNK_SIZE = 30_000


def compute_bootstrap_intervals(samples: FloatArray, seed: list[int]) -> FloatArray:
    """Return the percentile interval (low, high) of the mean of each row of `samples`.

    All rows share their `RESAMPLE_COUNT` resamples. With a single column, the bounds are NaN.
    """
    sample_count, size = samples.shape
    if size < 2:
        return np.full((sample_count, 2), np.nan)
    rng, means = np.random.default_rng(seed), np.empty((sample_count, RESAMPLE_COUNT))
    for chunk in np.array_split(means, RESAMPLE_COUNT * size // CHUNK_SIZE + 1, axis=1):
        indices = rng.integers(size, size=(chunk.shape[1], size))
        for sample, sample_means in zip(samples, chunk, strict=True):
            sample.take(indices).mean(axis=1, out=sample_means)
    tail = SIGNIFICANCE_LEVEL / 2
    return np.asarray(np.quantile(means, [tail, 1 - tail], axis=1).T)


def _compute_standard_errors(values: FloatArray) -> FloatArray:
    if len(values) < 2:
        return np.full(values.shape[1], np.nan)
    return np.asarray(values.std(axis=0, ddof=1) / np.sqrt(len(values)))


def compute_margins(values: FloatArray) -> FloatArray:
    """Return the half-width of Student's t interval for the mean of each column of `values`."""
    quantile = stdtrit(len(values) - 1, 1 - SIGNIFICANCE_LEVEL / 2)
    return np.asarray(quantile * _compute_standard_errors(values))


def compute_paired_p_values(differences: FloatArray) -> FloatArray:
    """Return the two-sided t test's p-value that each column of `differences` has mean 0."""
    means, errors = differences.mean(axis=0), _compute_standard_errors(differences)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = np.where(means == 0, 0, np.abs(means) / errors)
    return np.asarray(2 * stdtr(len(differences) - 1, -statistics))


def apply_holm_correction(p_values: FloatArray) -> FloatArray:
    """Return `p_values` adjusted to control the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
