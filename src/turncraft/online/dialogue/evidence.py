"""What a real user has said in one dialogue, and its replay through the belief update.

A dialogue stores observations and no belief. An open dialogue is therefore small whatever the size
of the table, and a correction only has to remove what it supersedes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray
from turncraft.online.dialogue.belief import (
    Belief,
    advance_turn,
    observe_confirmation,
    observe_dontcare,
    observe_hypotheses,
    reset_belief,
)
from turncraft.online.dialogue.domain import Domain

# A recogniser's score is never trusted as certain.
MAX_CONFIDENCE = 0.999
CONFIDENCE_BIN_COUNT = 5


class Observation(NamedTuple):
    """One thing that the user said, or the `turn` that starts with a question about `slot`."""

    kind: Literal["turn", "silence", "heard", "yes", "no", "dontcare"]
    slot: int
    values: tuple[int, ...] = ()
    """The value that was confirmed or denied, or those that were heard, best first."""
    confidences: tuple[float, ...] = ()
    """Empty if the recogniser gave no scores."""

    @property
    def confidence_bin(self) -> int:
        return min(int(self.confidences[0] * CONFIDENCE_BIN_COUNT), CONFIDENCE_BIN_COUNT - 1)


@dataclass
class Evidence:
    """The observations of one dialogue in their order, and the items that the user rejected."""

    observations: list[Observation] = field(default_factory=list)
    superseded: list[Observation] = field(default_factory=list)
    volunteered_values: set[int] = field(default_factory=set)
    rejected_items: set[int] = field(default_factory=set)

    def add_observation(self, observation: Observation, is_correction: bool = False) -> None:
        """Append `observation`. A correction supersedes the earlier statements about its slot.

        "I do not care" is always a correction, and so is any statement that follows it, and a value
        that the user volunteers against one that they confirmed.
        """
        earlier = self.list_statements(observation.slot) if _is_statement(observation) else []
        is_correction |= any(each.kind == "dontcare" for each in (*earlier, observation))
        if observation.kind == "heard" and not self._is_awaiting_reply(observation.slot):
            confirmed = [each.values[0] for each in earlier if each.kind == "yes"]
            is_correction |= bool(confirmed) and confirmed[-1] != observation.values[0]
            self.volunteered_values.add(observation.values[0])
        if is_correction:
            self.superseded += earlier
            self.observations = [each for each in self.observations if each not in earlier]
        self.observations.append(observation)

    def iter_insisted_values(self) -> Iterator[tuple[int, int]]:
        """Yield each slot's latest value if it was heard twice since any yes or no to it.

        Once is enough for a value that was volunteered, and never confirmed or denied.
        """
        latest = {each.slot: each for each in self.observations if _is_statement(each)}
        for kind, slot, values, _ in latest.values():
            if kind == "heard":
                kinds = [each.kind for each in self.observations if each.values[:1] == values[:1]]
                is_volunteered = kinds == ["heard"] and values[0] in self.volunteered_values
                if is_volunteered or kinds[-2:] == ["heard", "heard"]:
                    yield slot, values[0]

    def list_statements(self, slot: int) -> list[Observation]:
        """Return what the user said about `slot`, without what was superseded."""
        return [each for each in self.observations if each.slot == slot and _is_statement(each)]

    def _is_awaiting_reply(self, slot: int) -> bool:
        """Return whether the latest question was about `slot`, and is still unanswered."""
        for each in reversed(self.observations):
            if each.kind == "turn" or each.slot == slot:
                return each.kind == "turn" and each.slot == slot
        return False


class BeliefTracker(NamedTuple):
    """Computes the belief of any dialogue in one shared `belief`."""

    domain: Domain
    belief: Belief
    confidence_shifts: FloatArray  # by bin: how much the recogniser overstates its confidence

    def replay_evidence(self, evidence: Evidence, merges_items: bool = True) -> list[int]:
        """Set `belief` to the posterior of `evidence`, and return the slots that were relaxed.

        If no item fits all the observations, the later ones prevail. A slot whose latest value
        is overruled is relaxed: any of its values is acceptable. Without `merges_items`, items
        that are interchangeable keep their own probabilities.
        """
        prior = self.domain.popularity.copy()
        prior[list(evidence.rejected_items)] = 0
        prior /= prior.sum() or 1
        if self._apply_observations(prior, evidence.observations, merges_items):
            return []
        retained: list[Observation] = []
        relaxed_slots: list[int] = []
        for observation in reversed(evidence.observations):
            slot = observation.slot
            if slot in relaxed_slots and _is_statement(observation):
                continue
            if self._apply_observations(prior, [observation, *retained], False):
                retained.insert(0, observation)
            elif observation.kind != "no" and not any(
                each.slot == slot and _is_statement(each) for each in retained
            ):
                relaxed_slots.append(slot)
                retained.insert(0, Observation("dontcare", slot))
        self._apply_observations(prior, retained, merges_items)
        return sorted(relaxed_slots)

    def _apply_observations(
        self, prior: FloatArray, observations: Sequence[Observation], merges_items: bool
    ) -> bool:
        """Return False at the first observation that has probability 0."""
        domain, belief = self.domain, self.belief
        reset_belief(belief, prior)
        for observation in observations:
            kind, slot, values, _ = observation
            is_possible = True
            if kind == "turn":
                advance_turn(domain, belief)
            elif kind == "dontcare" and merges_items:
                observe_dontcare(domain, belief, slot)
            elif kind == "heard":
                confidences = self._calibrate_confidences(observation)
                hypotheses = np.array(values[: len(confidences)], np.int64)
                is_possible = observe_hypotheses(domain, belief, slot, hypotheses, confidences)
            elif kind in ("yes", "no"):
                is_possible = observe_confirmation(domain, belief, slot, values[0], kind == "yes")
            if not is_possible:
                return False
        return True

    def _calibrate_confidences(self, observation: Observation) -> FloatArray:
        """Return the probabilities of the leading hypotheses, corrected by what was learned."""
        if not observation.confidences:
            return np.array([1 - self.domain.misheard[observation.slot]])
        value_count = (
            self.domain.offsets[observation.slot + 1] - self.domain.offsets[observation.slot]
        )
        best, *others = observation.confidences
        calibrated = best - self.confidence_shifts[observation.confidence_bin]
        # Hearing a value is never evidence against it, however low its score.
        calibrated = max(min(calibrated, MAX_CONFIDENCE), 1 / value_count)
        scaled = (
            np.array(others) * (1 - calibrated) / max(1 - best, sum(others) / MAX_CONFIDENCE, 1e-9)
        )
        unlisted = (1 - calibrated - scaled.sum()) / max(value_count - len(others) - 1, 1)
        return np.array([calibrated, *scaled[scaled > unlisted]])


def _is_statement(observation: Observation) -> bool:
    return observation.kind not in ("turn", "silence")
