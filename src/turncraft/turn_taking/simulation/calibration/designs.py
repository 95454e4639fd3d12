"""The designs of the calibration: who runs a corpus's sessions, and how many there are."""

import numpy as np

from turncraft.config.simulation import CalibrationCell, Design
from turncraft.errors import InputError
from turncraft.turn_taking.simulation.calibration.logs import Phase
from turncraft.turn_taking.simulation.calibration.scenario import Scenario
from turncraft.turn_taking.simulation.worlds import TIMING_EFFECT

RANDOMISED_DESIGNS = ("randomised", "planned", "advised", "looks", "mixed", "exploration_cost")
PLANNED_DESIGNS = ("planned", "advised")
_MIXED_ORDINARY_FRACTION = 0.6
# In SDs of learning, between the students of the two policy versions.
_COHORT_DIFFERENCE = 0.3


def list_phases(scenario: Scenario, design: Design, session_count: int) -> list[Phase]:
    """Return the phases of a corpus of `session_count` sessions under `design`."""
    half = session_count // 2
    match design:
        case "ordinary":
            return [Phase(session_count)]
        case "mixed":
            count = round(_MIXED_ORDINARY_FRACTION * session_count)
            return [Phase(count), Phase(session_count - count, scenario.policy, explores=True)]
        case "drifting":
            return [
                Phase(half),
                Phase(session_count - half, scenario.build_tilted_policy(-TIMING_EFFECT)),
            ]
        case "two_versions":
            second = scenario.build_tilted_policy(TIMING_EFFECT)
            return [
                Phase(half, scenario.policy),
                Phase(session_count - half, second, learning_shift=_COHORT_DIFFERENCE),
            ]
        case _:
            return [Phase(session_count, scenario.policy, explores=True)]


def choose_session_count(
    scenario: Scenario, cell: CalibrationCell, rng: np.random.Generator
) -> int:
    """Return the size of `cell`'s corpora: for `advised`, the advice of an ordinary corpus."""
    if cell.design != "advised":
        return cell.sessions
    pipeline = scenario.simulate_phases([Phase(cell.sessions)], rng, has_steps=False)
    power = pipeline.policy_builder.evidence.estimate_power()
    if not (power and power.sessions_needed_exploring):
        raise InputError(
            f"calibration.cells: with world={cell.world} and sessions={cell.sessions}, the verdict "
            "advises no size. Use design=planned."
        )
    return power.sessions_needed_exploring
