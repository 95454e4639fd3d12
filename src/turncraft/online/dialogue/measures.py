"""Return, success rate and turns of held-out dialogues, with 95% intervals."""

import numpy as np
from scipy.special import betaincinv

from turncraft.mdp.model import FloatArray
from turncraft.online.episodes import EpisodeRecords
from turncraft.online.statistics import SIGNIFICANCE_LEVEL, compute_margins

# Each measure's columns in the result tables: the mean, and the limits of its interval.
MEASURE_COLUMNS = {
    "mean_return": ("mean_return", "ci_low", "ci_high"),
    "success_rate": ("success_rate", "success_low", "success_high"),
    "turns": ("turns", "turns_low", "turns_high"),
}
MEASURES_DTYPE = [(name, "f8") for columns in MEASURE_COLUMNS.values() for name in columns]


def measure_dialogues(dialogues: EpisodeRecords) -> dict[str, FloatArray]:
    """Return each measure of each dialogue. A turn is a request or a confirmation."""
    return {
        "mean_return": dialogues["total"],
        "success_rate": (dialogues["last_reward"] >= 0).astype(float),
        "turns": dialogues["steps"] - 1.0,
    }


def summarise_dialogues(dialogues: EpisodeRecords) -> tuple[float, ...]:
    """Return the fields of `MEASURES_DTYPE` for `dialogues`, by run and dialogue.

    An interval is the wider of Student's over the runs, which covers the variance of training, and
    one over all dialogues, which remains valid with few runs. For the success rate the latter is
    Clopper and Pearson's, since failures are rare.
    """
    fields: list[float] = []
    for name, values in measure_dialogues(dialogues).items():
        mean = float(values.mean())
        margin = compute_margins(values.mean(axis=1, keepdims=True))[0]
        if name == "success_rate":
            tail, successes, failures = SIGNIFICANCE_LEVEL / 2, values.sum(), (1 - values).sum()
            low = betaincinv(successes, failures + 1, tail) if successes else 0.0
            high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
            low, high = max(np.fmin(low, mean - margin), 0), min(np.fmax(high, mean + margin), 1)
        else:
            margin = np.fmax(margin, compute_margins(values.reshape(-1, 1))[0])
            # A count of turns is never negative, and a return never positive.
            limits = (0, np.inf) if name == "turns" else (-np.inf, 0)
            low, high = np.clip([mean - margin, mean + margin], *limits)
        fields += [mean, float(low), float(high)]
    return tuple(fields)
