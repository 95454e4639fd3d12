"""Token-level Levenshtein distance from a snapshot to the nearest of several solutions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from rapidfuzz.distance import Levenshtein

from turncraft.turn_taking.timeline.tokenizer import Tokenizer


@dataclass(frozen=True)
class TaskReference:
    """A task's solutions and starter code, as tokens from a `Tokenizer` with `by_class=True`."""

    solutions: Sequence[Sequence[str]]
    starter: Sequence[str] = ()

    def exclude_solution(self, index: int) -> Self:
        """Return a copy without `solutions[index]`."""
        return replace(self, solutions=[*self.solutions[:index], *self.solutions[index + 1 :]])


class EditDistanceCalculator:
    """Measures one session's snapshots in order. Each distance is a hint that speeds up the next.

    `solutions` and `starter` are encoded by `tokenizer`. `initial_distance` is that of `starter`.
    """

    def __init__(self, tokenizer: Tokenizer, solutions: Sequence[str], starter: str) -> None:
        self._tokenizer = tokenizer
        self._solutions = list(dict.fromkeys(solutions))
        self._previous_distance = 0
        self.initial_distance = self._measure_encoded(starter)

    @classmethod
    def from_final_snapshot(cls, tokenizer: Tokenizer, snapshot: str, starter: str = "") -> Self:
        """Return a calculator of the distance to the student's own final `snapshot`."""
        return cls(tokenizer, [tokenizer.encode_text(snapshot)], tokenizer.encode_text(starter))

    @classmethod
    def from_reference(cls, tokenizer: Tokenizer, reference: TaskReference) -> Self:
        """Return a calculator of the distance to the nearest solution in `reference`."""
        solutions = [tokenizer.encode_tokens(solution) for solution in reference.solutions]
        return cls(tokenizer, solutions, tokenizer.encode_tokens(reference.starter))

    def measure_distance(self, snapshot: str) -> int:
        """Return the distance in tokens from the source text `snapshot` to the nearest solution."""
        return self._measure_encoded(self._tokenizer.encode_text(snapshot))

    def _measure_encoded(self, encoded: str) -> int:
        solutions = self._solutions
        best = Levenshtein.distance(encoded, solutions[0], score_hint=self._previous_distance + 8)
        for index in range(1, len(solutions)):
            if abs(len(encoded) - len(solutions[index])) < best:
                distance = Levenshtein.distance(encoded, solutions[index], score_cutoff=best - 1)
                if distance < best:
                    best = distance
                    # The nearest solution goes first, to give the next call a low cutoff.
                    solutions[0], solutions[index] = solutions[index], solutions[0]
        self._previous_distance = best
        return best
