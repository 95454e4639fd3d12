import numpy as np
import pyarrow as pa
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.selection.episodes import build_episode_table
from turncraft.turn_taking.selection.turn_study import TurnStudy
from turncraft.turn_taking.states.schemas import RAW_STEPS
from turncraft.turn_taking.timeline.features import STATE_FEATURES


@pytest.fixture
def build_raw_steps():
    """Return a function that builds one session's raw steps. Omitted columns are zero."""

    def build_table(session, **columns):
        step_count = len(columns["action"])
        zeros = dict.fromkeys(RAW_STEPS.names, [0] * step_count)
        return pa.table(zeros | {"session": [session] * step_count} | columns, RAW_STEPS)

    return build_table


@pytest.fixture
def generate_corpus(build_raw_steps):
    """Return a function from a seed to 20 single-session shards and their outcomes by session."""

    def generate_shards(seed):
        rng, shards = np.random.default_rng(seed), []
        for session in range(20):
            step_count = rng.integers(30, 90)
            change = rng.choice([-3.0, 0, 1], step_count)
            shards.append(
                build_raw_steps(
                    f"s{session:02}",
                    action=(rng.random(step_count) < 0.3).astype(int),
                    distance_change=change,
                    task_actions=(change != 0).astype(int),
                    **{
                        feature.name: rng.integers(len(feature.labels), size=step_count)
                        for feature in STATE_FEATURES
                        if not feature.numeric
                    },
                    tutor_moves=np.arange(step_count),
                    edit_distance=-np.cumsum(change[::-1])[::-1],
                    idle_time=rng.exponential(10 + session, step_count),
                )
            )
        return shards, {f"s{session:02}": rng.normal() for session in range(20)}

    return generate_shards


@pytest.fixture
def build_study():
    """Return a function that builds a `TurnStudy`. By default each session has its own student."""

    def build_turn_study(shards, outcomes, students=None, **overrides):
        settings = TurnTakingConfig(**{"simulations": 200, **overrides})
        names = list(outcomes)
        sessions = pa.table(
            {"session": names, "student": students or names, "outcome": list(outcomes.values())}
        )
        return TurnStudy(shards, build_episode_table(shards, sessions, settings.folds, 0), settings)

    return build_turn_study
