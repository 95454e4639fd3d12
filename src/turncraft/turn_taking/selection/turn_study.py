"""The paper's turn-taking study: outcome rewards, and evaluation with simulated students."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.turn_taking.selection.episodes import EpisodeTable, split_at_median
from turncraft.turn_taking.selection.schemas import TableRow
from turncraft.turn_taking.selection.simulated_student import SimulatedStudent, simulate_dialogues
from turncraft.turn_taking.selection.study import FoldSplit, SelectionStudy
from turncraft.turn_taking.selection.transitions import DISTANCE_CHANGE, TASK_ACTIONS, CodeArray
from turncraft.turn_taking.states.binning import compute_bin_indices, fit_features
from turncraft.turn_taking.timeline.features import ACTIONS, Feature

POLICIES = ("learned", "anti", "logged", "never", "always")
_TUTOR_MOVE = ACTIONS.index("tutor_move")


class TurnStudy(SelectionStudy):
    """The selection procedure on shards of `RAW_STEPS` and their `build_episode_table` result.

    `seed` seeds the simulated dialogues, and `policies` names the `POLICIES` to evaluate.
    """

    def __init__(
        self,
        steps: Iterable[pa.Table],
        episode_table: EpisodeTable,
        settings: TurnTakingConfig,
        seed: int = 0,
        *,
        until_sparse: bool = False,
        policies: Sequence[str] = POLICIES,
    ) -> None:
        super().__init__(steps, episode_table, settings, until_sparse)
        self.seed, self.policies, self.actions = seed, policies, ACTIONS
        self.summed_columns = {DISTANCE_CHANGE: "distance_change", TASK_ACTIONS: "task_actions"}

    def _fit_features(self, shards: Iterable[pa.Table]) -> tuple[Feature, ...]:
        return fit_features(shards, self.settings)

    def _bin_steps(self, shard: pa.Table, features: Sequence[Feature]) -> CodeArray:
        return compute_bin_indices(shard, features).T

    def _compute_final_rewards(self, is_training: BoolArray) -> FloatArray:
        # Held-out episodes are classified by the threshold of the training episodes.
        outcomes = self.episodes["outcome"].to_numpy()
        median_split = split_at_median(outcomes[is_training])
        is_high = outcomes > median_split.median
        is_high |= outcomes >= outcomes[is_training][median_split.is_high].min(initial=np.inf)
        is_high[is_training] = median_split.is_high
        return np.where(is_high, self.settings.reward, -self.settings.reward)

    def _compute_returns(self, is_training: BoolArray, discount: float) -> FloatArray:
        discount_factors: FloatArray = discount ** (self.episodes["steps"].to_numpy() - 1.0)
        return discount_factors * self._compute_final_rewards(is_training)

    def _evaluate_on_fold(self, split: FoldSplit, subset: list[int]) -> Iterator[TableRow]:
        policy, model = self._fit_split(split, subset)
        episodes = self.episodes.take(split.held_out.episodes)
        student = SimulatedStudent(
            model.mdp,
            model.cell_states[split.held_out.initial_cells],
            episodes["distance_removed"].to_numpy(),
            model.compute_transition_means(split.held_out, DISTANCE_CHANGE),
            model.compute_transition_means(split.held_out, TASK_ACTIONS),
            np.ascontiguousarray(model.compute_logged_policy()[:, _TUTOR_MOVE]),
            int(self.settings.max_dialogue_factor * self.episodes["steps"].to_numpy().max()),
        )
        # The learned policy is silent in states that are absent from the training episodes.
        learned = (policy == _TUTOR_MOVE).astype(np.float64)
        policies = {
            "learned": learned,
            "anti": 1 - learned,
            "logged": student.logged_policy,
            "never": np.zeros(len(policy)),
            "always": np.ones(len(policy)),
        }
        observed_mean = float(episodes["task_actions"].to_numpy().mean())
        # One seed per fold gives every policy the same students (common random numbers).
        seed = [self.seed, split.number]
        for name in self.policies:
            row = simulate_dialogues(student, policies[name], self.settings, seed)
            yield {"policy": name, "real_task_actions": observed_mean, **row}
