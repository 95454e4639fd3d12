"""Parameter tuning with the same budget for every algorithm, on runs that are never reported.

The search has four rounds. The first samples candidates from the whole ranges and includes the
defaults. Each later round samples around the best candidates so far, with a smaller standard
deviation. Every candidate is screened on a fifth of the runs, and the best fifth of each round
are evaluated on the remaining runs.
"""

import math
from itertools import batched
from typing import NamedTuple

import numpy as np

from turncraft.config.experiments import TuningBudget
from turncraft.mdp.model import FloatArray
from turncraft.online.environments.base import Environment
from turncraft.online.interface import Parameters
from turncraft.online.randomness import derive_seed
from turncraft.online.runs import AlgorithmRunner, RunSetup, compute_batch_size

# Each round's fraction of the candidates, and their standard deviation as a fraction of a range.
ROUND_FRACTIONS = (0.4, 0.2, 0.2, 0.2)
ROUND_DEVIATIONS = (math.inf, 0.2, 0.12, 0.07)
SCREENING_RATIO = 5
PARENT_COUNT = 3


class TuningCandidate(NamedTuple):
    mean_return: float
    """Measured on the tuning runs, so selection biases it upwards."""
    parameters: Parameters
    point: FloatArray | None
    """Coordinates in the unit cube of the search ranges; None for the defaults."""


def tune_parameters(
    runner: AlgorithmRunner, environment: Environment, budget: TuningBudget, seed: int
) -> TuningCandidate:
    """Return the candidate with the highest mean return within `budget`.

    `seed` determines the tuning runs, so algorithms that share it are tuned on the same runs.
    A candidate that diverges in any run has the mean return −∞.
    """
    search, defaults = runner.algorithm.search, runner.algorithm.defaults
    rng = np.random.default_rng(derive_seed(seed, runner.name))
    screening_runs = math.ceil(budget.runs / SCREENING_RATIO)
    batch_size = compute_batch_size(environment)

    def sum_returns(candidates: list[Parameters], runs: range) -> FloatArray:
        sums = np.zeros(len(candidates))
        for run in runs:
            setup = RunSetup(environment, derive_seed(seed, run))
            for indices in batched(range(len(candidates)), batch_size, strict=False):
                parameters = [candidates[index] for index in indices]
                batch = runner.run_batch([setup] * len(indices), parameters)
                means = batch.episodes["total"].mean(axis=1)
                sums[list(indices)] += np.where(list(map(bool, batch.divergences)), -np.inf, means)
        return sums

    def decode_point(point: FloatArray | None) -> Parameters:
        parameters = dict(defaults)
        if point is not None:
            for name, coordinate in zip(search, point.tolist(), strict=True):
                # Rounded, so that the reported values are exactly those that ran.
                parameters[name] = float(f"{search[name](coordinate, environment.task):.6g}")
        return parameters

    ranking: list[TuningCandidate] = []
    stops = np.ceil(np.cumsum(ROUND_FRACTIONS).round(6) * budget.candidates).astype(int)
    for count, deviation in zip(np.diff(stops, prepend=0), ROUND_DEVIATIONS, strict=True):
        parents = [entry.point for entry in ranking if entry.point is not None][:PARENT_COUNT]
        points: list[FloatArray | None] = [
            np.clip(rng.normal(parents[index % len(parents)], deviation), 0, 1)
            if parents
            else rng.random(len(search))
            for index in range(count)
        ]
        if not ranking:
            points[0] = None
        candidates = [decode_point(point) for point in points]
        screening_sums = sum_returns(candidates, range(screening_runs))
        selected = np.argsort(-screening_sums, kind="stable")[: math.ceil(count / SCREENING_RATIO)]
        finalists = [candidates[index] for index in selected]
        sums = screening_sums[selected] + sum_returns(finalists, range(screening_runs, budget.runs))
        for index, mean_return in zip(selected, (sums / budget.runs).tolist(), strict=True):
            ranking.append(TuningCandidate(mean_return, candidates[index], points[index]))
        ranking.sort(key=lambda entry: -entry.mean_return)
    return ranking[0]
