"""The interface of a deployed bot: `DialogueManager`, and the `Dialogue` of each user."""

import os
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from turncraft.config.experiments import DialogueConfig
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.errors import InputError
from turncraft.online.dialogue.assessment import ACTION_KINDS, ANSWER, CONFIRM
from turncraft.online.dialogue.evidence import Evidence, Observation
from turncraft.online.dialogue.manager_file import (
    ManagerState,
    build_damage_error,
    read_manager_file,
    write_manager_file,
)
from turncraft.online.dialogue.model import Decision, DialogueModel
from turncraft.online.dialogue.vocabulary import Vocabulary
from turncraft.online.interface import Algorithm, NotApplicable

# It loads the table readers, which a bot that loads a file does not need.
lazy from turncraft.online.dialogue.phase import read_dialogue_table


class DialogueAction(NamedTuple):
    """What the bot should say next."""

    kind: str
    """`request`, `confirm` or `answer`."""
    slot: str | None
    """The slot to request or confirm."""
    value: str | None
    """The value to confirm, spelled as in the table. The user may not have said it."""
    item_indices: list[int]
    """The rows to offer in an answer, best first, counted from 0. Empty if all were rejected."""
    success_probability: float
    """The probability that answering now satisfies the user."""
    relaxed_slots: list[str]
    """Slots whose stated values are ignored, because no item has them with the later ones."""


class DialogueManager:
    """Manages any number of open dialogues, and learns from their outcomes. It is thread-safe."""

    def __init__(self, model: DialogueModel) -> None:
        self._model, self._vocabulary = model, Vocabulary(model.table)
        self._lock = threading.Lock()

    @classmethod
    def load(cls, path: str | os.PathLike[str], algorithm: Algorithm | None = None) -> Self:
        """Read the manager at `path`, without running any code from it.

        If its policy is a plugin, pass the plugin's `ALGORITHM` as `algorithm` to let its values go
        on learning. Raises `InputError` if the file is missing, damaged or of a later version.
        """
        state = read_manager_file(path)
        try:
            model = DialogueModel(state, algorithm)
        except (ValueError, NotApplicable) as error:
            raise build_damage_error(path, str(error)) from None
        model.load_kernels()
        return cls(model)

    @classmethod
    def create(cls, policy: str = "look_ahead", **settings: Any) -> Self:
        """Return a manager that follows a planner, without running an experiment.

        `policy` is `look_ahead`, `information_gain`, `entropy_rule` or `ask_everything`. `settings`
        are the keys of a `dialogue` experiment, such as `path`, `slots` and `misheard`.
        """
        if policy not in DIALOGUE_PLANNERS:
            raise InputError(f"policy={policy!r} is not one of: {', '.join(DIALOGUE_PLANNERS)}.")
        config = DialogueConfig.parse_values(
            {"name": "manager", "environment": "dialogue"} | settings
        )
        table, dialogue_settings = read_dialogue_table(config)
        state = ManagerState.from_table(table, policy=policy, settings=dialogue_settings)
        model = DialogueModel(state)
        model.load_kernels()
        return cls(model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the items, the policy and all that was learned to `path` as JSON, atomically."""
        with self._lock:
            write_manager_file(self._model.get_state(), path)

    def start_dialogue(self) -> Dialogue:
        """Return a new dialogue. One that is abandoned needs no clean-up."""
        return Dialogue(self._model, self._vocabulary, self._lock)

    def get_item(self, item_index: int) -> dict[str, str]:
        """Return the value of each slot in the table's row `item_index`, counted from 0."""
        item = self._vocabulary.find_item(item_index, "item_index")
        values = self._model.table.item_values[:, item]
        return dict(
            zip(
                self._model.table.slots,
                map(self._vocabulary.value_names.__getitem__, values),
                strict=True,
            )
        )

    @property
    def slots(self) -> dict[str, list[str]]:
        """The values of each slot."""
        return {name: list(values) for name, values in self._model.table.slots.items()}

    @property
    def policy(self) -> str:
        """The name of the planner or algorithm that selects the actions."""
        return self._model.policy

    @property
    def dialogue_count(self) -> int:
        """The number of outcomes recorded since the export."""
        return self._model.dialogue_count

    @property
    def misheard(self) -> dict[str, float]:
        """By slot, the estimated probability that a heard value is wrong."""
        return dict(zip(self._model.table.slots, self._model.domain.misheard.tolist(), strict=True))

    @property
    def missed(self) -> dict[str, float]:
        """By slot, the estimated probability that a question gets no usable reply."""
        return dict(zip(self._model.table.slots, self._model.domain.missed.tolist(), strict=True))

    @property
    def popularity(self) -> list[float]:
        """By row, the estimated probability that a user wants it."""
        table = self._model.table
        return list((self._model.domain.popularity / table.row_counts)[table.row_items].tolist())


class Dialogue:
    """One user's conversation. A call that raises `InputError` leaves it unchanged."""

    def __init__(self, model: DialogueModel, vocabulary: Vocabulary, lock: threading.Lock) -> None:
        self._model, self._vocabulary, self._lock = model, vocabulary, lock
        self._evidence, self._is_finished = Evidence(), False
        # The selected action that the user has not responded to, and the latest answer.
        self._pending: Decision | None = None
        self._answer: Decision | None = None
        self._trajectory: list[tuple[int, int]] = []

    def select_action(self) -> DialogueAction:
        """Return the bot's next action. It stays the same until something is observed."""
        with self._lock:
            self._check_open()
            decision = self._pending = self._pending or self._model.select_decision(self._evidence)
            is_answer, slot_names = decision.action == ANSWER, self._vocabulary.slot_names
            self._answer = decision if is_answer else None
        row_items = self._model.table.row_items
        rows = [np.flatnonzero(row_items == item).tolist() for item in decision.items if is_answer]
        return DialogueAction(
            kind=ACTION_KINDS[decision.action],
            slot=None if is_answer else slot_names[decision.slot],
            value=self._vocabulary.value_names[decision.value]
            if decision.action == CONFIRM
            else None,
            item_indices=[row for item_rows in rows for row in item_rows],
            success_probability=decision.success_probability,
            relaxed_slots=[slot_names[slot] for slot in decision.relaxed_slots],
        )

    def observe_slot(
        self, slot: str, value: object, confidence: float | None = None, correction: bool = False
    ) -> None:
        """Record a value that was heard for `slot`, whether it was requested or volunteered.

        Args:
            slot: The name of a slot, in any letter case.
            value: One of the slot's values in any letter case, or `"dontcare"`, or an n-best list
                of (value, confidence) pairs.
            confidence: The recogniser's probability that `value` is right.
            correction: Whether this replaces what the user said about `slot` before. That is
                assumed if the user volunteers a value against one that they confirmed.
        """
        index = self._vocabulary.find_slot(slot)
        self._add_observation(
            self._vocabulary.parse_statement(index, value, confidence), correction
        )

    def observe_confirmation(self, slot: str, value: object, confirmed: bool) -> None:
        """Record that the user said yes (`confirmed=True`) or no to this `value` of `slot`."""
        _check_flag("confirmed", confirmed)
        index = self._vocabulary.find_slot(slot)
        values = (self._vocabulary.find_value(index, value),)
        self._add_observation(Observation("yes" if confirmed else "no", index, values))

    def observe_dontcare(self, slot: str) -> None:
        """Record that the user accepts any value of `slot`."""
        self._add_observation(Observation("dontcare", self._vocabulary.find_slot(slot)))

    def observe_silence(self) -> None:
        """Record that the latest question got no usable reply. It counts towards `max_steps`."""
        with self._lock:
            self._check_open()
            if self._pending and self._pending.action != ANSWER:
                slot = self._pending.slot
                self._end_turn()
                self._evidence.add_observation(Observation("silence", slot))

    def observe_rejection(self, item_indices: Iterable[int] | None = None) -> None:
        """Record that the user declined these rows, by default the latest answer, and continues."""
        with self._lock:
            self._check_open()
            if item_indices is None and self._answer is None:
                raise InputError("The latest action is not an answer. Pass item_indices.")
            offered = self._answer.items if self._answer else []
            items = (
                offered
                if item_indices is None
                else [self._vocabulary.find_item(row, "item_indices") for row in item_indices]
            )
            self._end_turn()
            self._evidence.rejected_items.update(items)
            if self._evidence.rejected_items.issuperset(offered):
                self._end_episode(success=False)

    def record_outcome(self, success: bool, item_index: int | None = None) -> None:
        """End the dialogue, and let the manager learn from it.

        `success` says whether the latest answer satisfied the user. `item_index` is the row that
        the user wanted, if it is known, even after a failure. Otherwise the manager infers it.
        """
        _check_flag("success", success)
        goal = None if item_index is None else self._vocabulary.find_item(item_index, "item_index")
        with self._lock:
            self._check_open()
            offered = self._answer.items if self._answer else []
            self._model.learn_outcome(self._evidence, offered, bool(success), goal)
            self._end_episode(bool(success))
            self._is_finished = True

    def _add_observation(self, observation: Observation, is_correction: bool = False) -> None:
        with self._lock:
            self._check_open()
            self._end_turn()
            self._evidence.add_observation(observation, is_correction)

    def _end_turn(self) -> None:
        decision, self._pending = self._pending, None
        if decision and decision.action != ANSWER:
            self._evidence.add_observation(Observation("turn", decision.slot))
            if decision.state is not None:
                self._trajectory.append((decision.state, decision.action))

    def _end_episode(self, success: bool) -> None:
        """Let a learner learn from the latest answer, and the questions that led to it."""
        answer, self._answer = self._answer, None
        if answer and answer.state is not None and self._model.learner:
            trajectory, self._trajectory = [*self._trajectory, (answer.state, ANSWER)], []
            self._model.learner.learn_episode(trajectory, success, self._model.dialogue_count)

    def _check_open(self) -> None:
        if self._is_finished:
            raise InputError(
                "record_outcome has ended this dialogue. Call start_dialogue for a new one, or "
                "observe_rejection instead of record_outcome to continue after a wrong answer."
            )


def _check_flag(parameter: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"{parameter}={value!r} must be True or False.")
