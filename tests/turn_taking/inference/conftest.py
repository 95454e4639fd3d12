import numpy as np
import pytest

import turncraft
from turncraft.turn_taking.simulation.calibration.scenario import Scenario


@pytest.fixture(scope="session")
def corpus():
    """The events and sessions of a small corpus without an effect, as data frames."""
    return [table.to_pandas() for table in turncraft.simulate(3, sessions=30, snapshots="distance")]


@pytest.fixture(scope="session")
def simulate_pipeline():
    """A function that returns the pipeline on a seeded corpus of the named world."""

    def simulate_corpus(world, session_count, randomised=False):
        scenario = Scenario(world, randomised, [0])
        return scenario.simulate_corpus(session_count, np.random.default_rng(11))

    return simulate_corpus
