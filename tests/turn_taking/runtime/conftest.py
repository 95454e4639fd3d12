import pytest

import turncraft


@pytest.fixture(scope="session")
def analysis():
    """The analysis of 30 simulated sessions with a snapshot per keystroke."""
    return turncraft.analyse(*turncraft.simulate(seed=5, sessions=30), simulations=20)


@pytest.fixture(scope="session")
def policy(analysis):
    return analysis.policy


@pytest.fixture(scope="session")
def policy_file(policy, tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.json"
    policy.save(path)
    return path
