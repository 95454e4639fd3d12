"""The sign-flip test of the largest standardised score statistic over the candidate models.

If timing has no effect, a student's whole contribution is equally likely to have either sign,
however their ticks depend on each other. Taking the maximum corrects for the search over models.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turncraft.turn_taking.inference.state_space import FloatArray, IntArray

FLIP_COUNT = 1999
_BLOCK_SIZE = 128
# Statistics within this of the observed one count as ties, so rounding never favours a finding.
_TIE_TOLERANCE = 1e-4


class SignFlipResult(NamedTuple):
    """The p-value, the maximum statistic under each sign flip, and each model's χ² and rank."""

    p_value: float
    null_statistics: FloatArray
    chi_squares: FloatArray
    ranks: FloatArray


def run_sign_flip_test(
    contributions: FloatArray,
    inflation: FloatArray,
    models: Sequence[IntArray],
    rng: np.random.Generator,
) -> SignFlipResult:
    """Test whether the rows of `contributions`, shape (student, contrast), have mean zero.

    `inflation` scales each student's row in the null distribution. Each of `models` lists the
    columns of one candidate. The smallest possible p-value is 1 / (`FLIP_COUNT` + 1).
    """
    inflated = contributions * inflation[:, None]
    totals = np.zeros((FLIP_COUNT + 1, inflated.shape[1]))
    for start in range(0, len(inflated), _BLOCK_SIZE):
        block = inflated[start : start + _BLOCK_SIZE]
        random_bytes = rng.integers(256, size=(len(totals) // 8, len(block)), dtype="u1")
        bits = np.unpackbits(random_bytes, axis=0)
        totals += 2 * (bits.astype(np.float32) @ block.astype(np.float32)) - block.sum(axis=0)
    totals[0] = contributions.sum(axis=0)

    covariance = inflated.T @ inflated
    min_variance = 1e-6 * np.diag(covariance).max()
    maxima, observed = np.full(len(totals), -np.inf), []
    for columns in models:
        variances, axes = np.linalg.eigh(covariance[np.ix_(columns, columns)])
        if rank := int((varies := variances > min_variance).sum()):
            whitened = totals[:, columns] @ (axes[:, varies] / np.sqrt(variances[varies]))
            chi_square = np.einsum("ij,ij->i", whitened, whitened)
            maxima = np.maximum(maxima, to_normal_score(chi_square, rank))
            observed.append((chi_square[0], rank))
    p_value = float(np.mean(maxima >= maxima[0] - _TIE_TOLERANCE))
    return SignFlipResult(p_value, maxima[1:], *np.array(observed or [(0.0, 1)]).T)


def to_normal_score(chi_square: FloatArray, degrees_of_freedom: FloatArray | int) -> FloatArray:
    """Return the Wilson–Hilferty transform, which puts models of any size on one normal scale."""
    variance = 2 / (9 * degrees_of_freedom)
    return np.asarray((np.cbrt(chi_square / degrees_of_freedom) - 1 + variance) / np.sqrt(variance))
