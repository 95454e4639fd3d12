"""Ground-truth scenarios: the effects of the tutor's timing, and the confounders of the logs.

States are numbered as in a policy: over `STATE_FEATURES`, with the last feature varying fastest.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from turncraft.mdp.model import FloatArray
from turncraft.turn_taking.timeline.features import FEATURE_NAMES, STATE_FEATURES, FeatureValues

_BIN_COUNTS = [len(feature.labels) for feature in STATE_FEATURES]
# Shape (state_count, feature_count).
STATE_BIN_INDICES = np.array(list(product(*map(range, _BIN_COUNTS))))
# The (feature index, bin index) of each column of `STUDENT_INDICATORS`.
_STUDENT_BINS = [
    (index, bin_index)
    for index, feature in enumerate(STATE_FEATURES)
    for bin_index in range(_BIN_COUNTS[index])
    if feature.of_student
]
# One-hot encoding of each state's student features.
STUDENT_INDICATORS = np.column_stack([STATE_BIN_INDICES[:, i] == b for i, b in _STUDENT_BINS]) * 1.0
# (feature index, edge, stride): a value that reaches the edge adds the stride to the state index.
_STATE_EDGES = tuple(
    (index, float(edge), int(np.prod(_BIN_COUNTS[index + 1 :])))
    for index, feature in enumerate(STATE_FEATURES)
    for edge in feature.edges
)


def compute_state_index(values: FeatureValues) -> int:
    """Return the state of the timeline's unbinned feature `values`. numba can compile this."""
    state = 0
    for index, edge, stride in _STATE_EDGES:
        state += stride * (values[index] >= edge)
    return state


def list_bin_columns(name: str) -> list[int]:
    """Return the columns of `STUDENT_INDICATORS` for the bins of the feature `name`, in order."""
    return [column for column, (i, _) in enumerate(_STUDENT_BINS) if FEATURE_NAMES[i] == name]


def sum_bin_terms(**terms: Sequence[float]) -> FloatArray:
    """Return each state's sum of `terms`, which give one number per bin of the named features."""
    total = np.zeros(len(STATE_BIN_INDICES))
    for name, values in terms.items():
        total += np.array(values)[STATE_BIN_INDICES[:, FEATURE_NAMES.index(name)]]
    return total


LOGGED_LOG_ODDS = -0.95 + sum_bin_terms(
    current_action=(0, -0.3, -0.8),
    task_trajectory=(0, 0.1, 0.3),
    last_action=(-0.2, 0, 1.0),
    idle_time=(0, 0.2, 0.4),
)
# A move helps a student who is idle or regressing, and disturbs one who is progressing. Its mean
# effect under the logged policy is near zero, so only the timing of moves matters.
TIMING_EFFECT = sum_bin_terms(task_trajectory=(-0.5, 0.4, 1.6), idle_time=(-0.4, 0.4, 1.6))
IS_TASK_ACTION = sum_bin_terms(current_action=(0, 1, 0))


class World(NamedTuple):
    """The parameters of a scenario. The defaults give no effect and no confounding.

    Compiled kernels take it as an argument, so a `float` field must not hold an int: that would
    compile a second specialisation.
    """

    # By state: a move's effect on learning, and on the log-odds that the next edits are correct.
    benefit: FloatArray = sum_bin_terms()
    relief: FloatArray = sum_bin_terms()
    # Learning per unit of the fraction of correct task actions.
    learning_from_edits: float = 0.0
    # How much recent beneficial moves reduce the benefit of the next one.
    fatigue_weight: float = 0.0
    # The effect on learning of each move beyond the logged tutors' mean count, in any state.
    benefit_per_move: float = 0.0
    # Added to the log-odds of skipping the posttest, for each move during a task action.
    dropout_log_odds: float = 0.0

    # Added to the logged tutors' log-odds of a move: per SD of ability below the mean, the same
    # but only in idle states or after an edit that changed nothing, and during confusion.
    weakness_log_odds: float = 0.0
    idle_weakness_log_odds: float = 0.0
    stuck_weakness_log_odds: float = 0.0
    confusion_log_odds: float = 0.0
    # SDs of the per-bin log-odds offsets of each tutor and of each student.
    tutor_offset_sd: float = 0.0
    student_offset_sd: float = 0.0
    # SD of a tutor's effect on learning, which is independent of timing.
    tutor_quality_sd: float = 0.0
    # The SD of both a class section's per-bin log-odds offsets and its effect on learning.
    section_sd: float = 0.0
    # Whether the logged tutors answer each message of the student, and make no other move.
    only_replies: bool = False
    # Whether able students ask after a step back, and the others after a step forward.
    seeks_help: bool = False
    # Whether the times of the logged tutors' chats are floored to the minute.
    has_coarse_clock: bool = False

    # The sessions of a student share one outcome.
    sessions_per_student: int = 1
    is_skewed: bool = False
    # Whether learning adds points to the pretest, instead of a fraction of the points left.
    is_additive: bool = False
    log_task_size_sd: float = 0.08

    @property
    def has_effect(self) -> bool:
        """Whether the timing of moves affects learning or progress."""
        return bool(self.benefit.any() or self.relief.any())

    @property
    def true_features(self) -> set[str]:
        """The names of the features on which the effect of a move depends."""
        effects = (self.benefit + self.relief).reshape(_BIN_COUNTS)
        return {name for axis, name in enumerate(FEATURE_NAMES) if np.ptp(effects, axis).any()}

    def scale_effects(self, strength: float) -> Self:
        """Return a copy whose effects on learning are multiplied by `strength`."""
        return self._replace(
            benefit=self.benefit * strength,
            learning_from_edits=self.learning_from_edits * strength,
            benefit_per_move=self.benefit_per_move * strength,
        )


_WEAK_STUDENTS = World(weakness_log_odds=0.5)
_TIMING_MATTERS = World(benefit=0.026 * TIMING_EFFECT)
# The effects are scaled so that the best policy gains about one SD, which the calibration measures.
WORLDS = {
    "no_effect": World(),
    "weak_students": _WEAK_STUDENTS,
    "hidden_confusion": World(confusion_log_odds=1.2),
    "tutor_habits": World(tutor_offset_sd=0.5, tutor_quality_sd=0.5),
    "idle_prompts": World(idle_weakness_log_odds=0.6),
    "repeat_students": _WEAK_STUDENTS._replace(sessions_per_student=3, student_offset_sd=0.4),
    "skewed_outcomes": _WEAK_STUDENTS._replace(is_skewed=True),
    "unequal_sessions": _WEAK_STUDENTS._replace(log_task_size_sd=0.7),
    "attrition": World(dropout_log_odds=0.2),
    "reply_only": World(only_replies=True),
    "help_seeking": World(only_replies=True, seeks_help=True),
    "sections": World(section_sd=0.5),
    "timing_matters": _TIMING_MATTERS,
    "edits_drive_learning": World(relief=1.8 * TIMING_EFFECT, learning_from_edits=18.0),
    "wears_off": World(benefit=0.036 * TIMING_EFFECT, fatigue_weight=0.2),
    "interacting": World(
        0.02 * sum_bin_terms(task_trajectory=(-1, 1, 1)) * sum_bin_terms(idle_time=(-1, 1, 1))
    ),
    "distance_matters": World(benefit=0.075 * sum_bin_terms(edit_distance=(1.5, 0.6, -0.63))),
    "untidy": World(
        benefit=0.02 * TIMING_EFFECT,
        weakness_log_odds=0.5,
        sessions_per_student=3,
        is_skewed=True,
        log_task_size_sd=0.7,
    ),
    "action_and_distance": World(
        0.033 * sum_bin_terms(current_action=(0.4, -1.4, 0), edit_distance=(1.5, 0.6, -0.63))
    ),
    "action_and_trajectory": World(
        0.033 * sum_bin_terms(current_action=(0.4, -1.4, 0), task_trajectory=(-0.6, 0.3, 1.5))
    ),
    "reversed_confounding": World(
        0.007 * sum_bin_terms(task_trajectory=(-0.2, 1, -0.2)), stuck_weakness_log_odds=0.5
    ),
    "coarse_clock": _TIMING_MATTERS._replace(has_coarse_clock=True),
    "course_grade": _TIMING_MATTERS._replace(sessions_per_student=10),
    "additive_learning": _TIMING_MATTERS._replace(is_additive=True),
    "more_is_better": World(benefit_per_move=0.01),
    "less_is_better": World(benefit_per_move=-0.013),
}
