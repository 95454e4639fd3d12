"""Measures snapshots with calculators that all sessions share, so a tutor is cheap to resume."""

from threading import Lock

from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator, TaskReference
from turncraft.turn_taking.timeline.tokenizer import Tokenizer

# A tokenizer caches the lines that it has read. These limits bound that memory.
_MAX_CALCULATOR_COUNT, _MAX_CHARACTER_COUNT = 256, 2**24


class _CalculatorCache:
    def __init__(self) -> None:
        self._lock = Lock()
        self._character_count = 0
        # An entry holds its reference, so that no other object can have the `id` in its key.
        self._entries: dict[object, tuple[EditDistanceCalculator, TaskReference]] = {}

    def measure_distance(
        self, policy: PolicyData, reference: TaskReference, snapshot: str | None
    ) -> int:
        """Return the distance in tokens of `snapshot`, or of the starter code if it is None."""
        key = policy.language, policy.token_rules, id(reference)
        with self._lock:
            self._character_count += len(snapshot or "")
            is_full = len(self._entries) > _MAX_CALCULATOR_COUNT
            if is_full or self._character_count > _MAX_CHARACTER_COUNT:
                self._entries, self._character_count = {}, 0
            if key not in self._entries:
                tokenizer = Tokenizer(policy.language, by_class=True, rules=policy.token_rules)
                calculator = EditDistanceCalculator.from_reference(tokenizer, reference)
                self._entries[key] = calculator, reference
            calculator = self._entries[key][0]
            if snapshot is None:
                return calculator.initial_distance
            return calculator.measure_distance(snapshot)


measure_distance = _CalculatorCache().measure_distance
