"""Runs: in each, a new agent learns through all the episodes of an environment."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from turncraft.config.experiments import ExperimentConfig
from turncraft.mdp.model import IntArray
from turncraft.online.divergence import Diverged, DivergenceCheck
from turncraft.online.environments.base import Environment, Phase
from turncraft.online.episodes import EPISODE_DTYPE, EpisodeRecords
from turncraft.online.interface import Agent, Algorithm, Context, Parameters
from turncraft.online.published import find_paper_experiment
from turncraft.online.randomness import Stream, derive_seed

# The run length for which the built-in algorithms' default `decay` was chosen.
REFERENCE_EPISODES = 300
# The episodes and state-action pairs of a batch of runs, which then fits a processor's cache.
BATCH_ENTRIES = 60_000


@dataclass(frozen=True)
class RunSetup:
    """The phases and episode seeds of one run, shared by all algorithms (common random numbers)."""

    environment: Environment
    seed: int

    @cached_property
    def phases(self) -> list[Phase]:
        return list(self.environment.iter_phases(self.seed))

    @cached_property
    def episode_seeds(self) -> Stream:
        phases = self.phases
        episode_count = sum([phase.episode_count for phase in phases])
        if len(phases) == 1 and isinstance(phases[0], Phase) and phases[0].is_deterministic:
            return np.zeros(episode_count, np.uint64)  # seeding costs as much as 700 steps
        return np.random.PCG64(derive_seed(self.seed, "callers")).random_raw(episode_count)


class RunResult(NamedTuple):
    agent: Agent
    episodes: EpisodeRecords
    policy: IntArray
    """The final action in each state, without exploration. Empty unless `extract_policy`."""


class RunBatch(NamedTuple):
    """The results of several runs. Every field but `cpu_seconds` is indexed by run first."""

    agents: list[Agent]
    episodes: EpisodeRecords
    policies: IntArray
    divergences: list[str]
    """Why each run counts as diverged, or an empty string."""
    cpu_seconds: float
    """The time spent in the episode loop."""


def compute_batch_size(environment: Environment) -> int:
    """Return the number of runs on `environment` to pass to `run_batch` at once."""
    phases = environment.iter_phases(0)
    entry_count = sum(phase.episode_count + phase.available.size for phase in phases)
    return max(BATCH_ENTRIES // entry_count, 1)


@dataclass(frozen=True)
class AlgorithmRunner:
    """An algorithm, the name that seeds its runs, and the episode loop that executes it."""

    name: str
    algorithm: Algorithm
    episode_loop: Callable[..., None]
    scales_decay: bool = False
    """Whether the default `decay` follows the length of a run."""

    def adapt_defaults(self, experiment: ExperimentConfig) -> AlgorithmRunner:
        """Return the runner whose default `decay` suits the length of `experiment`.

        A constant decay would stop learning early in a long run. So above `REFERENCE_EPISODES`,
        and outside the paper's experiments, the final step size is proportional to 1 / episodes.
        """
        ratio, defaults = REFERENCE_EPISODES / experiment.episodes, self.algorithm.defaults
        if not self.scales_decay or ratio >= 1 or find_paper_experiment(experiment) is not None:
            return self
        decay = (defaults["decay"] ** REFERENCE_EPISODES * ratio) ** (1 / experiment.episodes)
        # Rounded, since the last bits of a power differ between platforms.
        algorithm = replace(self.algorithm, defaults={**defaults, "decay": round(decay, 10)})
        return replace(self, algorithm=algorithm, scales_decay=False)

    def run_episodes(
        self,
        setup: RunSetup,
        parameters: Parameters,
        check_optimality: bool = False,
        extract_policy: bool = False,
    ) -> RunResult:
        """Return the result of one run, as in `run_batch`. Raises `Diverged` if its agent does."""
        batch = self.run_batch([setup], [parameters], check_optimality, extract_policy)
        if batch.divergences[0]:
            raise Diverged(batch.divergences[0])
        return RunResult(batch.agents[0], batch.episodes[0], batch.policies[0])

    def run_batch(
        self,
        setups: Sequence[RunSetup],
        parameters: Sequence[Parameters],
        check_optimality: bool = False,
        extract_policy: bool = False,
    ) -> RunBatch:
        """Run a new agent for each of `setups`, of one environment, with its entry of `parameters`.

        `check_optimality` compares the actions with the solved MDP; otherwise every episode that
        terminates is marked optimal. `extract_policy` fills `RunBatch.policies`. A run's result
        does not depend on the other runs.
        """
        # Each stage covers all runs, since alternating between stages makes Python twice as slow.
        task, create = setups[0].environment.task, self.algorithm.create
        streams = list(
            np.array([[derive_seed(each.seed, self.name)] for each in setups], np.uint64)
        )
        agents = [create(task, *pair) for pair in zip(parameters, streams, strict=True)]
        check = DivergenceCheck(agents)
        episode_seeds = np.array([setup.episode_seeds for setup in setups])
        episodes = np.empty(episode_seeds.shape, EPISODE_DTYPE)
        policies = np.empty((len(setups), task.states if extract_policy else 0), np.int64)
        runs = zip(
            agents, setups, parameters, streams, episode_seeds, episodes, policies, strict=True
        )
        calls = [call for run in runs for call in _iter_loop_arguments(check_optimality, *run)]
        start_time = time.thread_time()
        for arguments in calls:
            self.episode_loop(*arguments)
        cpu_seconds = time.thread_time() - start_time
        return RunBatch(agents, episodes, policies, check.find_causes(), cpu_seconds)


def _iter_loop_arguments(
    check_optimality: bool,
    agent: Agent,
    setup: RunSetup,
    parameters: Parameters,
    stream: Stream,
    episode_seeds: Stream,
    episodes: EpisodeRecords,
    policy: IntArray,
) -> Iterator[tuple[Any, ...]]:
    """Yield the arguments of the episode loop for each phase of a run."""
    decay, start, last_reset = parameters.get("decay", 1.0), 0, 0
    for phase in setup.phases:
        stop = start + phase.episode_count
        last_reset = start if phase.resets_step_sizes else last_reset
        context = Context(
            parameters.get("alpha", 0.0) * decay ** (start - last_reset),
            parameters.get("beta", 0.0) * decay ** (start - last_reset),
            parameters.get("epsilon", 0.0) * decay**start,
            True,
            phase.available,
            phase.available_bits,
            stream,
        )
        yield (
            agent,
            phase.dynamics,
            episode_seeds[start:stop],
            phase.max_steps,
            phase.truncation_reward,
            phase.best_actions if check_optimality else phase.available,
            context,
            decay,
            episodes[start:stop],
            policy if stop == len(episodes) else policy[:0],
        )
        start = stop
