"""A user looks for one item of a table of any size. Dialogues are sampled, and nothing is solved.

Four sets of dialogues have separate seeds. A learner trains on the `training` set, and its best
run is chosen on the `validation` set. The export is chosen on the `selection` set. Only the `test`
set is reported. All policies get the same dialogues of each set.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from turncraft.config.experiments import DialogueConfig
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.mdp.model import IntArray
from turncraft.online.agent_arrays import count_array_bytes
from turncraft.online.agents.baselines import FixedPreferences
from turncraft.online.dialogue.assessment import ACTION_KINDS
from turncraft.online.dialogue.domain import build_domain
from turncraft.online.dialogue.learner import LearnerState
from turncraft.online.dialogue.manager_file import ManagerState
from turncraft.online.dialogue.measures import (
    MEASURES_DTYPE,
    measure_dialogues,
    summarise_dialogues,
)
from turncraft.online.dialogue.phase import DialoguePhase, read_dialogue_table
from turncraft.online.dialogue.planners import create_planner
from turncraft.online.dialogue.simulator import create_simulator
from turncraft.online.dialogue.summary_space import build_action_mask, build_task
from turncraft.online.divergence import Diverged
from turncraft.online.episodes import EpisodeRecords, run_episodes_without_allocation
from turncraft.online.interface import Agent, Algorithm, Parameters
from turncraft.online.randomness import derive_seed
from turncraft.online.records import Record, Records, format_planner_key
from turncraft.online.runs import AlgorithmRunner, RunBatch, RunSetup
from turncraft.progress import log_progress

DEFAULT_TEST_EPISODES = 500
# A learning curve has a point after 1/64, 1/32, ... and all of the training dialogues.
CURVE_POINT_COUNT = 7


class DialogueEnvironment:
    """Simulates the dialogues of `config`, and evaluates policies on them."""

    def __init__(self, config: DialogueConfig) -> None:
        self._config = config
        self._table, self._settings = read_dialogue_table(config)
        domain = build_domain(self._table, self._settings)
        self.task = build_task(self._settings, config.episodes)
        self.simulator = create_simulator(domain, self._settings, config.user)
        mask = build_action_mask(domain)
        self._phase = DialoguePhase(self.task, self.simulator, config.episodes, mask)
        self._test_count = config.test_episodes or min(DEFAULT_TEST_EPISODES, config.episodes)
        halvings = range(CURVE_POINT_COUNT)
        self._curve_episodes = sorted({max(config.episodes >> count, 1) for count in halvings})

    def iter_phases(self, seed: int) -> Iterator[DialoguePhase]:
        """Yield the training dialogues."""
        yield self._phase

    def create_planner(self, name: str) -> Agent:
        """Return the planner `name`, bound to this environment's belief."""
        simulator = self.simulator
        return create_planner(name, simulator.domain, simulator.belief, simulator.assessment)

    def simulate_dialogues(self, agent: Agent, count: int, seed: int) -> EpisodeRecords:
        """Run `count` dialogues with an `agent` that does not learn, and may take any action."""
        return self._run_fixed_agent(agent, count, seed).episodes.ravel()

    def _run_fixed_agent(self, agent: Agent, count: int, seed: int) -> RunBatch:
        available = np.ones_like(self._phase.available)
        phase = replace(self._phase, episode_count=count, available=available)
        runner = AlgorithmRunner("", Algorithm(lambda *_: agent), run_episodes_without_allocation)
        return runner.run_batch([RunSetup(phase, seed)], [{}])

    def evaluate_planners(self, seed: int) -> Records:
        """Return the cell of each planner, and under the experiment's name its items."""
        config = self._config
        state = ManagerState.from_table(self._table, policy="look_ahead", settings=self._settings)
        records: dict[str, Record] = {config.name: {"manager": np.array(state.model_dump_json())}}
        for name in DIALOGUE_PLANNERS:
            planner = self.create_planner(name)
            # First, so that the measured runs include no compilation.
            selection = _stack_episodes(self._simulate_set(planner, seed, "selection"))
            runs = self._simulate_set(planner, seed, "test")
            dialogues = _stack_episodes(runs)
            cell = self._build_cell([dialogues] * len(self._curve_episodes), runs, {})
            cell |= {"selection_returns": selection["total"], "export": cell["curve"][-1:]}
            records[format_planner_key(config.name, name)] = cell
        return records

    def evaluate_algorithm(self, runner: AlgorithmRunner, values: Parameters, seed: int) -> Record:
        """Train the algorithm with the parameter `values` in every run, and return its cell."""
        curve: list[list[RunBatch]] = [[] for _ in self._curve_episodes]
        runs, best_return = [], -np.inf
        for number in self._iter_run_numbers():
            # A shorter run with the same seed is the start of the longer one.
            for episode_count, point in zip(self._curve_episodes, curve, strict=True):
                phase = replace(self._phase, episode_count=episode_count)
                setup = RunSetup(phase, derive_seed(seed, self._config.name, "training", number))
                run = runner.run_batch([setup], [values], extract_policy=True)
                if cause := run.divergences[0]:
                    raise Diverged(f"after run {number}, {cause}")
                policy = _create_fixed_agent(run.policies[0])
                point.append(self._simulate_run(policy, seed, "test", number))
            runs.append(run)
            mean_return = self._simulate_run(policy, seed, "validation", 0).episodes["total"].mean()
            if mean_return > best_return:
                best_return, best_number = mean_return, number
        cell = self._build_cell(list(map(_stack_episodes, curve)), runs, values)
        cell["runs"]["training_return"] = [run.episodes["total"].mean() for run in runs]

        best = runs[best_number - 1]
        policy = _create_fixed_agent(best.policies[0])
        selection = _stack_episodes(self._simulate_set(policy, seed, "selection"))
        test = _stack_episodes(self._simulate_set(policy, seed, "test"))
        state = LearnerState.from_agent(
            best.agents[0], best.policies[0], values, self._config.episodes
        )
        return cell | {
            "selection_returns": selection["total"],
            "export": np.array([summarise_dialogues(test)], MEASURES_DTYPE),
            "export_run": np.array(best_number),
            "learner": np.array(state.model_dump_json()),
        }

    def _iter_run_numbers(self) -> Iterator[int]:
        return log_progress(range(1, self._config.runs + 1), "runs", self._config.runs)

    def _simulate_run(self, agent: Agent, seed: int, set_name: str, number: int) -> RunBatch:
        run_seed = derive_seed(seed, self._config.name, set_name, number)
        return self._run_fixed_agent(agent, self._test_count, run_seed)

    def _simulate_set(self, agent: Agent, seed: int, set_name: str) -> list[RunBatch]:
        return [self._simulate_run(agent, seed, set_name, run) for run in self._iter_run_numbers()]

    def _build_cell(
        self, curve: list[EpisodeRecords], runs: list[RunBatch], values: Parameters
    ) -> dict[str, Any]:
        """`curve` holds the test dialogues at each point, and `runs` gives the costs."""
        measures = measure_dialogues(curve[-1])
        metrics = np.full(
            len(runs), np.nan, [(key, "f8") for key in (*measures, "training_return")]
        )
        for name, by_dialogue in measures.items():
            metrics[name] = by_dialogue.mean(axis=1)
        return {
            "values": np.array(json.dumps(values)),
            "returns": curve[-1]["total"],
            "runs": metrics,
            "curve": np.array(list(map(summarise_dialogues, curve)), MEASURES_DTYPE),
            "curve_episodes": np.array(self._curve_episodes),
            "steps": np.array(sum(int(run.episodes["steps"].sum()) for run in runs)),
            "cpu_seconds": np.array(sum(run.cpu_seconds for run in runs)),
            "memory_bytes": np.array(count_array_bytes(runs[0].agents[0])),
        }


def _create_fixed_agent(policy: IntArray) -> Agent:
    return FixedPreferences((policy[:, None] == np.arange(len(ACTION_KINDS))).astype(float))


def _stack_episodes(runs: list[RunBatch]) -> EpisodeRecords:
    return np.concatenate([run.episodes for run in runs])
