"""What a deployed manager learns about its users and its recogniser, by online EM.

Each finished dialogue gives a posterior over the user's goal. Its expected counts update a
Dirichlet posterior of the items' popularity, and the estimates of the error rates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.online.dialogue.domain import Domain
from turncraft.online.dialogue.evidence import CONFIDENCE_BIN_COUNT, Evidence

# The configured rates weigh as much as this many replies, and the pooled rate as much in a slot.
POOLED_PRIOR_WEIGHT, GROUP_PRIOR_WEIGHT = 20, 50
# Per dialogue, so that the rates follow a recogniser that changes.
FORGETTING_FACTOR = 0.999
MAX_RATE = 0.95
# Candidates for the Dirichlet prior's weight per item. The best predictor so far is used.
CONCENTRATIONS = np.array([1, 0.3, 0.1, 0.03, 0.01, 0.003, 3, 10, 100])


@dataclass
class RateEstimate:
    """How far error rates exceed their assumed values, by group, with partial pooling."""

    trial_counts: FloatArray
    excess_errors: FloatArray

    def add_trial(self, group: int, error: float, assumed_rate: float) -> None:
        """Count a trial that was an error with probability `error`."""
        self.trial_counts[group] += 1
        self.excess_errors[group] += error - assumed_rate

    def compute_shifts(self) -> FloatArray:
        """Return by group what to add to the assumed rate: a Beta posterior's mean minus that."""
        pooled = self.excess_errors.sum() / (self.trial_counts.sum() + POOLED_PRIOR_WEIGHT)
        weights = self.trial_counts + GROUP_PRIOR_WEIGHT
        return np.asarray((self.excess_errors + GROUP_PRIOR_WEIGHT * pooled) / weights)


@dataclass
class Estimates:
    """The sufficient statistics of all the dialogues so far."""

    goal_counts: FloatArray
    """By item."""
    log_losses: FloatArray
    """By entry of `CONCENTRATIONS`: the cumulative loss of predicting each goal."""
    missed: RateEstimate
    misheard: RateEstimate
    confidence: RateEstimate
    """By confidence bin."""

    @classmethod
    def create(cls, domain: Domain) -> Self:
        """Return the statistics of no dialogues."""
        group_counts = len(domain.missed), len(domain.missed), CONFIDENCE_BIN_COUNT
        rates = (RateEstimate(np.zeros(count), np.zeros(count)) for count in group_counts)
        return cls(np.zeros(len(domain.popularity)), np.zeros(len(CONCENTRATIONS)), *rates)

    def list_arrays(self) -> dict[str, FloatArray]:
        """Return every statistic by name, not copied."""
        arrays = {"goal_counts": self.goal_counts, "log_losses": self.log_losses}
        for name in ("missed", "misheard", "confidence"):
            arrays |= {f"{name}_{key}": array for key, array in vars(getattr(self, name)).items()}
        return arrays

    def restore_arrays(self, stored: Mapping[str, list[float]]) -> None:
        """Copy the result of `list_arrays` back. Raise `ValueError` if it does not fit."""
        for name, array in self.list_arrays().items():
            values = stored.get(name, [])
            if len(values) != len(array) or (name.endswith("counts") and min(values) < 0):
                raise ValueError(f"estimates.{name} must hold {len(array)} valid numbers")
            array[:] = values

    def update_domain(self, configured: Domain) -> Domain:
        """Return `configured` with the estimated popularity and error rates."""
        prior_weight = CONCENTRATIONS[self.log_losses.argmin()] * len(self.goal_counts)
        popularity = self.goal_counts + prior_weight * configured.popularity
        misheard = (configured.misheard + self.misheard.compute_shifts()).clip(0, MAX_RATE)
        return configured._replace(
            popularity=popularity / popularity.sum(),
            missed=(configured.missed + self.missed.compute_shifts()).clip(0, MAX_RATE),
            misheard=misheard * (np.diff(configured.offsets) > 1),
        )

    def add_goal(self, configured: Domain, posterior: FloatArray) -> None:
        """Count one goal, whose distribution over the items is `posterior`."""
        weights = CONCENTRATIONS * len(self.goal_counts)
        observed = _sum_products(posterior, self.goal_counts)
        predicted = observed + weights * _sum_products(posterior, configured.popularity)
        self.log_losses -= np.log(predicted / (self.goal_counts.sum() + weights))
        self.goal_counts += posterior

    def add_replies(
        self, configured: Domain, evidence: Evidence, posterior: FloatArray, free_slots: set[int]
    ) -> None:
        """Count the errors in `evidence`, given the `posterior` of the goal.

        The goal says nothing about what the user meant in `free_slots`.
        """
        for estimate in (self.missed, self.misheard, self.confidence):
            estimate.trial_counts *= FORGETTING_FACTOR
            estimate.excess_errors *= FORGETTING_FACTOR
        observations = [*evidence.superseded, *evidence.observations]
        confirmed_values = {each.values[0] for each in observations if each.kind == "yes"}
        for observation in observations:
            kind, slot, values, confidences = observation
            if kind == "turn":
                self.missed.add_trial(slot, 0, configured.missed[slot])
            elif kind == "silence":
                self.missed.excess_errors[slot] += 1
            elif kind == "heard" and slot not in free_slots and _has_alternatives(configured, slot):
                # A confirmed value was heard correctly, even if the goal changed afterwards.
                is_other = configured.item_values[slot] != values[0]
                error = 0.0 if values[0] in confirmed_values else _sum_products(posterior, is_other)
                # Scored replies count too, since the rate predicts what a request will gain.
                self.misheard.add_trial(slot, error, configured.misheard[slot])
                if confidences:
                    self.confidence.add_trial(observation.confidence_bin, error, 1 - confidences[0])


def _has_alternatives(domain: Domain, slot: int) -> bool:
    return bool(domain.offsets[slot + 1] - domain.offsets[slot] > 1)


def _sum_products(left: FloatArray, right: FloatArray | BoolArray) -> float:
    """Return the dot product without BLAS, whose idle threads would double a bot's CPU time."""
    return float(np.einsum("i,i", left, right))
