"""The size of a trial for a stated gain, or the gain that a stated size can detect."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.progress import log_elapsed_time
from turncraft.turn_taking.inference.power import POWER, TARGET_GAIN, find_minimum
from turncraft.turn_taking.inference.scores import MIN_STUDENTS
from turncraft.turn_taking.inference.tick_statistics import MAX_SESSIONS
from turncraft.turn_taking.planning import documents
from turncraft.turn_taking.planning.assumptions import MAX_ACTIONS_PER_MINUTE, Assumptions
from turncraft.turn_taking.planning.trial_power import TrialPower
from turncraft.turn_taking.runtime.default_policy import check_positive
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.policy_data import BALANCED_DESIGN

_DEFAULT_EDITS_PER_MINUTE = 5
_MAX_SESSION_MINUTES = 1440
# The sizes on the power curve, as multiples of the planned size.
_CURVE_FACTORS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)
_GAIN_RANGE = 1e-3, 5


class PowerPoint(NamedTuple):
    """What a trial that is planned for `student_count` students would detect.

    Attributes:
        student_count: The number of students with an outcome.
        timing_power: The probability that the timing test finds a gain of `gain`.
        rate_power: The probability that the rate test finds a gain of `rate_gain`.
        detectable_timing_gain: The least gain that is found with the requested power, in SDs of
            the outcome. It is None if no gain is.
        detectable_rate_gain: The same for doubling the rate.
    """

    student_count: int
    timing_power: float
    rate_power: float
    detectable_timing_gain: float | None
    detectable_rate_gain: float | None


@dataclass(frozen=True, repr=False)
class TrialPlan:
    """The result of `plan_trial`. Printing it gives a summary and the power curve.

    Attributes:
        student_count: The planned number of students with an outcome.
        timing_power: The probability that the timing test finds a gain of `gain`.
        rate_power: The probability that the rate test finds a gain of `rate_gain`.
        detectable_timing_gain: The least gain that the timing test finds with probability `power`.
        detectable_rate_gain: The same for doubling the rate. Each is None if no gain is found.
        power_curve: The five values above, for smaller and larger trials too.
    """

    student_count: int
    timing_power: float
    rate_power: float
    detectable_timing_gain: float | None
    detectable_rate_gain: float | None
    power_curve: list[PowerPoint]
    policy: Policy
    gain: float
    rate_gain: float
    power: float
    alpha: float
    assumptions: Assumptions

    def __repr__(self) -> str:
        return f"<TrialPlan for {self.student_count:,} students>"

    def __str__(self) -> str:
        return documents.format_sample_size(self)

    def save(
        self,
        directory: str | os.PathLike[str] = ".",
        *,
        target: str | os.PathLike[str] | None = None,
        starter: str | os.PathLike[str] | None = None,
    ) -> list[Path]:
        """Write the policy, config, analysis plan and power curve, and return their paths.

        `target` and `starter` are the paths that `Policy.create` was given, which a policy does not
        record. If any of the files exists, `InputError` is raised and nothing is written.
        """
        return documents.write_plan(self, directory, target, starter)


@log_elapsed_time("planning the trial")
def plan_trial(
    policy: Policy,
    session_minutes: float = 15,
    gain: float = TARGET_GAIN,
    *,
    rate_gain: float | None = None,
    student_count: int | None = None,
    power: float = POWER,
    alpha: float = TurnTakingConfig.model_fields["alpha"].default,
    explained_variance: float = 0,
    messages_per_minute: float = 1,
    edits_per_minute: float | None = None,
) -> TrialPlan:
    """Return the plan of a trial in which `policy` explores, with one outcome for each student.

    Args:
        policy: The policy to run, such as the result of `Policy.create`.
        session_minutes: The time that a student spends with the tutor.
        gain: The gain from better timing that is to be detected, in SDs of the outcome.
        rate_gain: The same for doubling the rate of unprompted moves. The default is `gain`.
        student_count: The number of students with an outcome. The default is the least number at
            which both tests have `power`.
        power: The probability with which a gain is to be detected.
        alpha: The setting of that name. False findings have at most twice this probability.
        explained_variance: The fraction of the outcome's variance that the pretest and the
            covariates explain.
        messages_per_minute: A student's messages.
        edits_per_minute: A student's bursts of edits. The default is 5 if the policy uses
            distances, and otherwise 0.
    """
    _check_policy(policy)
    rate_gain = gain if rate_gain is None else rate_gain
    check_positive(gain=gain, rate_gain=rate_gain, session_minutes=session_minutes)
    _check_range("power", power, 0.5, 0.99)
    _check_range("alpha", alpha, 0.001, 0.5)
    if edits_per_minute is None:
        edits_per_minute = _DEFAULT_EDITS_PER_MINUTE * policy.uses_distance
    assumptions = Assumptions(
        session_minutes, messages_per_minute, edits_per_minute, explained_variance
    )
    _check_assumptions(assumptions, policy.tick)
    if student_count is not None:
        _check_range("student_count", student_count, MIN_STUDENTS, MAX_SESSIONS)

    model = TrialPower(policy, assumptions, alpha)
    tests = (model.compute_timing_power, gain), (model.compute_rate_power, rate_gain)
    if student_count is None:
        student_count = max(
            _find_student_count(name, *test, power)
            for name, test in zip(("gain", "rate_gain"), tests, strict=True)
        )

    def evaluate_size(count: int) -> PowerPoint:
        powers = (compute(effect, count) for compute, effect in tests)
        gains = (
            find_minimum(partial(compute, student_count=count), *_GAIN_RANGE, power)
            for compute, _ in tests
        )
        return PowerPoint._make([count, *powers, *gains])

    counts = (math.ceil(student_count * factor) for factor in _CURVE_FACTORS)
    curve = {n: evaluate_size(n) for n in counts if MIN_STUDENTS <= n <= MAX_SESSIONS}
    planned, points = curve[math.ceil(student_count)], list(curve.values())
    return TrialPlan(*planned, points, policy, gain, rate_gain, power, alpha, assumptions)


def _find_student_count(
    name: str, compute_power: Callable[[float, float], float], gain: float, power: float
) -> int:
    count = find_minimum(partial(compute_power, gain), MIN_STUDENTS, MAX_SESSIONS, power)
    if count is None:
        raise InputError(
            f"{name}={gain:g} needs more than the {MAX_SESSIONS:,} students that one analysis "
            f"takes. Raise {name}, or give student_count to see what that many can detect."
        )
    return math.ceil(count)


def _check_policy(policy: object) -> None:
    if not isinstance(policy, Policy):
        raise InputError(
            f"policy must come from Policy.create or Policy.load, not be {policy!r:.40}."
        )
    if policy.exploration_design != BALANCED_DESIGN or not policy.baseline_rate:
        raise InputError(
            f"policy {policy.id} does not randomise its rate: it makes no unprompted moves, or its "
            "file has format version 1. Make one with Policy.create, or export it again."
        )


def _check_assumptions(assumptions: Assumptions, tick: float) -> None:
    minutes, messages, edits, explained_variance = assumptions
    _check_range("session_minutes", minutes, tick / 6, _MAX_SESSION_MINUTES)
    _check_range("explained_variance", explained_variance, 0, 0.9)
    max_rate = MAX_ACTIONS_PER_MINUTE
    _check_range("messages_per_minute", messages, 0, max_rate)
    _check_range("edits_per_minute", edits, 0, max_rate)
    _check_range("messages_per_minute + edits_per_minute", messages + edits, 0.05, max_rate)


def _check_range(name: str, value: object, low: float, high: float) -> None:
    if not (hasattr(value, "__float__") and low <= float(value) <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r:.40}.")
