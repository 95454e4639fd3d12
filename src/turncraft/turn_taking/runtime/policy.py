"""The public policy class, and its versioned JSON file."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

from turncraft.errors import InputError
from turncraft.tabular.atomic import write_atomically
from turncraft.turn_taking.runtime.policy_data import PolicyData, compute_digest
from turncraft.turn_taking.runtime.session_state import SessionState, verify_checksum
from turncraft.turn_taking.runtime.tutor import Tutor
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.features import FEATURE_NAMES, Feature
from turncraft.turn_taking.timeline.tokenizer import TOKEN_RULES
lazy from turncraft.turn_taking.runtime.default_policy import create_default_policy

FORMAT, FORMAT_VERSION = "turncraft-policy", 2
_FIELD_NAMES = [field.name for field in fields(PolicyData)]
_VERSION_2_FIELDS = set(_FIELD_NAMES[_FIELD_NAMES.index("simulated") + 1 :])


class Policy(PolicyData):
    """A turn-taking policy: when a tutor should speak. It is immutable and thread-safe."""

    @classmethod
    def create(
        cls,
        moves_per_minute: float,
        *,
        tick: float = 3,
        language: str | None = None,
        target: str | os.PathLike[str] | None = None,
        starter: str | os.PathLike[str] | None = None,
        extra_features: Sequence[Mapping[str, Any]] = (),
        max_moves_per_minute: float | None = None,
        min_gap: float | None = None,
        session_minutes: float = 15,
        seed: int = 0,
    ) -> Self:
        """Return a policy made without logs. It replies at once, and favours no state.

        Args:
            moves_per_minute: The mean rate of unprompted moves.
            tick: Seconds between decisions.
            language: The language of the students' work.
            target: A directory with the solutions of each task, or "own" if the platform gives
                each edit's distance. With None, the tutor measures no distance.
            starter: A file with the code that students start from, or a directory of them.
            extra_features: As in the config. Each needs `bins` or `categories`.
            max_moves_per_minute: The highest rate that exploring draws; default: twice the rate.
            min_gap: Seconds before an unprompted move may follow a move; default: at most 10.
            session_minutes: The length of a short session, by whose end the rate is met.
            seed: With a student's identifier, it determines that student's draws.
        """
        options: dict[str, Any] = {"tick": tick, "language": language, "target": target}
        limits = {"max_moves_per_minute": max_moves_per_minute, "min_gap": min_gap}
        options |= limits | {"starter": starter, "extra_features": extra_features}
        return create_default_policy(cls, moves_per_minute, session_minutes, seed, options)

    def start(
        self,
        task: str | None = None,
        seed: int | None = None,
        explore: bool = False,
        reply_within: float | EllipsisType | None = ...,
        session: str | None = None,
        student: str | None = None,
    ) -> Tutor:
        """Return the tutor for one session.

        Args:
            task: Selects the reference solutions. It is optional if the policy has one task.
            seed: Together with `session`, determines the random draws. None is unseeded.
            explore: Whether to draw a random timing style and rate of unprompted moves.
            reply_within: Seconds within which a student's message gets a move. The default is the
                policy's own `reply_within`. None leaves replies to the platform.
            session: The session's name in the log. The default is a random name.
            student: The student's identifier in the log. It gives the student the same draws in
                every session, whatever `seed` is, and makes the student the unit of analysis.
        """
        deadline = self.reply_within if reply_within is ... else reply_within
        reference = self.get_reference(task)
        state = SessionState.create(
            self, reference, seed, explore, deadline, session, task, student
        )
        return Tutor(self, reference, state)

    def resume_tutor(self, state: Mapping[str, Any]) -> Tutor:
        """Return a tutor that continues from `state`, the result of `Tutor.get_state`.

        Its log starts empty. Raise `InputError` if `state` is damaged, too new or another policy's.
        """
        verify_checksum(state)
        return Tutor.from_dict(self, state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to `path` as JSON, atomically, so a reader never sees a partial file."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.to_json())

    def to_json(self) -> str:
        """Return the content of the policy's file."""
        content = self.to_dict()
        # A policy without the later fields is still a version 1 file.
        version = FORMAT_VERSION if content.keys() & _VERSION_2_FIELDS else 1
        items = ({"format": FORMAT, "format_version": version, "id": self.id} | content).items()
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items)
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the policy in `path`. Raise `InputError` if it is damaged, edited or too new."""
        try:
            text = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        return cls.from_json(text, str(path))

    @classmethod
    def from_json(cls, text: str | bytes, path: str = "the policy") -> Self:
        """Return the policy whose file has the content `text`. Errors name `path`."""
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or not a policy file: {error}.") from None
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise InputError(f"{path} is not a turncraft policy file.")
        if (version := content.pop("format_version", None)) not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{path} has format version {version}, and this turncraft reads up to version "
                f"{FORMAT_VERSION}. If the file is newer, upgrade turncraft."
            )
        damage = InputError(f"{path} was damaged or edited after it was saved. Export it again.")
        if content.pop("id", None) != compute_digest(content):
            raise damage
        try:
            features = [Feature.from_json(entry) for entry in content.pop("features")]
            tasks = content.pop("references").items()
            references = {task: TaskReference(**entry) for task, entry in tasks}
            policy = cls(features=features, references=references, **content)
            if len(policy.probabilities) != math.prod(len(feature.labels) for feature in features):
                raise damage
            unknown = {feature.name for feature in features} - {*FEATURE_NAMES, *policy.initial}
        except TypeError, KeyError, AttributeError:
            raise damage from None
        if unknown:
            raise InputError(f'{path} has the unknown feature "{min(unknown)}". Upgrade turncraft.')
        if policy.token_rules > TOKEN_RULES:
            raise InputError(
                f"{path} has token_rules={policy.token_rules}, and this turncraft reads up to "
                f"{TOKEN_RULES}. Upgrade turncraft."
            )
        return policy
