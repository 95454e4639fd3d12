"""The instruments of the randomised test: the exposures that a session's random draws predict.

Any function of the draws is randomised, so these predictions affect only the power of the test.
"""

import json
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from turncraft.errors import InputError
from turncraft.turn_taking.inference.state_space import (
    FloatArray,
    IntArray,
    StateSpace,
    build_bin_contrasts,
)

# The guards, and the shifts of the other features, attenuate a feature's shifts by about this.
_ATTENUATION = 0.2


def parse_styles(styles: Sequence[str | None], space: StateSpace) -> FloatArray:
    """Return the log-odds shifts of `styles`, padded or truncated to the bins of `space`."""
    try:
        parsed, blocks = [json.loads(style or "{}") for style in styles], []
        for feature in space.student_features:
            size = len(feature.labels)
            blocks.append([[*style.get(feature.name, ()), *[0] * size][:size] for style in parsed])
        return np.hstack([np.array(block, float) for block in blocks])
    except ValueError, TypeError, AttributeError:
        raise InputError(
            "a decision row's style is not the JSON object that the live tutor wrote. Leave the "
            "style column unchanged."
        ) from None


def predict_exposures(
    styles: FloatArray,
    rate_ratios: FloatArray,
    policy_indices: IntArray,
    moves: FloatArray,
    space: StateSpace,
) -> FloatArray:
    """Return the predicted main-effect exposures, shape (session, contrast), up to a scale.

    `styles` are flattened shifts, `rate_ratios` are each session's rate over the baseline's, and
    `moves` are the baseline's moves by state. The predictions are centred within each of the
    `policy_indices`, so that they are uncorrelated with the rate whether or not it is a covariate.
    """
    blocks, start = [], 0
    # Timing varies more among more moves, until the guards limit it. Replies vary at any rate.
    scales = np.minimum(0.25 + 0.75 * rate_ratios, 1)
    for feature in space.student_features:
        size = len(feature.labels)
        fractions = np.bincount(space.bins[feature.name], moves, size) / moves.sum()
        shifts, start = styles[:, start : start + size], start + size
        shifted = softmax(np.log(fractions + 1e-12) + _ATTENUATION * shifts, axis=1)
        blocks.append((shifted - fractions) @ build_bin_contrasts(feature))
    exposures = np.hstack(blocks)
    for index in np.unique(policy_indices):
        exposures[policy_indices == index] -= exposures[policy_indices == index].mean(axis=0)
    return np.asarray(exposures * scales[:, None])
