"""The latent traits of simulated students and tutors, and the test scores that they determine."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from turncraft.config.simulation import SIMULATED_PREFIX
from turncraft.mdp.model import FloatArray, IntArray
from turncraft.turn_taking.simulation.worlds import STUDENT_INDICATORS, World, list_bin_columns
from turncraft.turn_taking.timeline.features import TRAJECTORIES

TUTOR_COUNT = 8
SECTION_COUNT = 20
MEDIAN_TASK_TOKENS = 120


class SessionTotals(NamedTuple):
    """What the tutor and the student did, as far as it affects the posttest, by session."""

    benefit: FloatArray  # the total effect on learning of the moves' timing
    correct_fraction: FloatArray  # of the task actions
    move_count: FloatArray
    interruption_count: FloatArray  # moves during a task action

    @classmethod
    def create_empty(cls, session_count: int) -> Self:
        """Return zeros for `session_count` sessions."""
        return cls(*np.zeros((len(cls._fields), session_count)))


# The approximate means under the logged tutors.
_MEAN_CORRECT_FRACTION, _MEAN_MOVE_COUNT, _MEAN_INTERRUPTION_COUNT = 0.6, 85, 8


class Cohort(NamedTuple):
    """A sample of sessions from `world`. Every array has one row per session."""

    world: World
    student: IntArray
    tutor: IntArray
    ability: FloatArray  # in SDs
    task_tokens: IntArray
    # Added to the logged tutor's log-odds of a move, by column of `STUDENT_INDICATORS`.
    log_odds_offsets: FloatArray
    pretest: FloatArray  # 0 to 100
    baseline_learning: FloatArray  # independent of the tutor's timing
    section: IntArray
    # The log-odds of skipping the posttest, plus logistic noise: it is skipped above zero.
    dropout_score: FloatArray

    @classmethod
    def draw_sample(cls, world: World, session_count: int, rng: np.random.Generator) -> Self:
        """Draw the students, tutors and tasks of `session_count` sessions."""
        student = np.arange(session_count) // world.sessions_per_student
        student_count, bin_count = student[-1] + 1, STUDENT_INDICATORS.shape[1]
        ability, pretest_noise, learning_noise = rng.normal(size=(3, student_count))[:, student]
        tutor = rng.integers(TUTOR_COUNT, size=student_count)[student]
        sizes = MEDIAN_TASK_TOKENS * np.exp(world.log_task_size_sd * rng.normal(size=session_count))

        offsets = world.tutor_offset_sd * rng.normal(size=(TUTOR_COUNT, bin_count))[tutor]
        offsets += world.student_offset_sd * rng.normal(size=(student_count, bin_count))[student]
        # An offset on every bin of one feature applies to every state.
        intercepts = 0.25 * rng.normal(size=session_count) - world.weakness_log_odds * ability
        offsets[:, list_bin_columns("current_action")] += intercepts[:, None]
        idle_columns = list_bin_columns("idle_time")[1:]
        offsets[:, idle_columns] -= world.idle_weakness_log_odds * ability[:, None]
        stuck_column = list_bin_columns("task_trajectory")[TRAJECTORIES.index("no_change")]
        offsets[:, stuck_column] -= world.stuck_weakness_log_odds * ability

        mean, sd = (75, 16) if world.is_skewed else (60, 17) if world.is_additive else (50, 12)
        pretest = np.clip(np.rint(mean + sd * 0.7 * (ability + pretest_noise)), 0, 100)
        # Where edits drive learning, ability and noise act mostly through them.
        weight = 0.5 if world.learning_from_edits else 1
        baseline = weight * (0.6 * ability + 0.8 * learning_noise)
        baseline += world.tutor_quality_sd * rng.normal(size=TUTOR_COUNT)[tutor]
        task_tokens = np.clip(np.rint(sizes), 20, 800).astype(np.int64)

        # Only the worlds that need these draw them, so the other worlds' samples do not shift.
        section, dropout = student % SECTION_COUNT, np.full(session_count, -np.inf)
        if world.section_sd:
            offsets += world.section_sd * rng.normal(size=(SECTION_COUNT, bin_count))[section]
            baseline += world.section_sd * rng.normal(size=SECTION_COUNT)[section]
        if world.dropout_log_odds:
            dropout = -1.4 - ability + rng.logistic(size=student_count)[student]
        return cls(
            world,
            student,
            tutor,
            ability,
            task_tokens,
            offsets,
            pretest,
            baseline,
            section,
            dropout,
        )

    def list_session_names(self) -> list[str]:
        """Return the session names, which begin with `SIMULATED_PREFIX`."""
        return [f"{SIMULATED_PREFIX}{index:07}" for index in range(len(self.student))]

    def list_student_names(self) -> list[str]:
        """Return the name of each session's student."""
        return [f"student-{index}" for index in self.student]

    def slice_sessions(self, sessions: slice) -> Cohort:
        """Return the cohort of the `sessions` slice."""
        arrays: list[Any] = [array[sessions] for array in self[1:]]
        return Cohort(self.world, *arrays)

    def compute_posttest(self, totals: SessionTotals) -> FloatArray:
        """Return each session's posttest score (0 to 100), even if the student skips the test.

        A student's sessions share one score.
        """
        world = self.world
        learning = self.baseline_learning + totals.benefit
        learning += world.learning_from_edits * (totals.correct_fraction - _MEAN_CORRECT_FRACTION)
        learning += world.benefit_per_move * (totals.move_count - _MEAN_MOVE_COUNT)
        learning = (np.bincount(self.student, learning) / np.bincount(self.student))[self.student]
        gain = 0.4 * np.exp(0.6 * learning) if world.is_skewed else 0.42 + 0.2 * learning
        points = 10 + 8 * learning if world.is_additive else gain * (100 - self.pretest)
        posttest: FloatArray = np.clip(np.rint(self.pretest + points), 0, 100)
        return posttest

    def observe_posttest(self, totals: SessionTotals) -> FloatArray:
        """Return the scores of `compute_posttest`, with NaN for the students who skip the test."""
        excess_count = totals.interruption_count - _MEAN_INTERRUPTION_COUNT
        is_skipped = self.dropout_score + self.world.dropout_log_odds * excess_count > 0
        return np.where(is_skipped, np.nan, self.compute_posttest(totals))

    def compute_gain(self, posttest: FloatArray) -> FloatArray:
        """Return the normalised gain of `posttest`, or NaN where the pretest is 100."""
        max_gain = np.where(self.pretest < 100, 100 - self.pretest, np.nan)
        return (posttest - self.pretest) / max_gain

    def build_session_table(self, posttest: FloatArray) -> pa.Table:
        """Return a sessions table with the students, tutors, pretests and `posttest` scores."""
        columns = {
            "session": self.list_session_names(),
            "student": self.list_student_names(),
            "tutor": [f"tutor-{index}" for index in self.tutor],
            "pretest": self.pretest,
            "posttest": pa.array(posttest, mask=np.isnan(posttest)),
        }
        if self.world.section_sd:
            columns["section"] = [f"section-{index}" for index in self.section]
        return pa.table(columns)
