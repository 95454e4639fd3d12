"""Analyse, deploy with exploration, log, and analyse again, on simulated students.

python examples/close_the_loop.py [SEED ...]
"""

import sys

import pandas as pd

import turncraft

SIMULATION = {"world": "timing_matters", "snapshots": "burst"}


def simulate_term(
    term: str, seed: int, sessions: int, tutors=None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a term's events and grades, for new students. `tutors=None` uses the logged tutors."""
    events, grades = (
        table.to_pandas()
        for table in turncraft.simulate(seed, tutors, sessions=sessions, **SIMULATION)
    )
    for table, column in ((events, "session"), (grades, "session"), (grades, "student")):
        table[column] += f"-{term}"
    return events, grades


def measure_true_gain(policy: turncraft.Policy, seed: int, session_count: int) -> float:
    """Return the policy's gain over the logged tutors on the same students, in outcome SDs."""
    gains = []
    for tutors in (lambda name: policy.start(seed=seed, session=name), None):
        _, grades = simulate_term("check", seed, session_count, tutors)
        gains.append((grades["posttest"] - grades["pretest"]) / (100 - grades["pretest"]))
    return (gains[0] - gains[1]).mean() / gains[1].std()


def run_cycle(seed: int, session_count: int = 1000, check_count: int = 150) -> dict[str, object]:
    """Analyse one term, explore for `session_count` sessions, and return both findings.

    The final policy's true gain is measured on `check_count` further sessions.
    """
    autumn = simulate_term("autumn", 3 * seed, 66)
    first = turncraft.analyse(*autumn)

    def start_exploring_tutor(name: str):
        return first.policy.start(seed=seed, session=name, explore=True)

    spring = simulate_term("spring", 3 * seed + 1, session_count, start_exploring_tutor)
    second = turncraft.analyse(*(pd.concat(tables) for tables in zip(autumn, spring, strict=True)))
    return {
        "seed": seed,
        "first": first.verdict["outcome"]["finding"],
        "second": second.verdict["outcome"]["finding"],
        **{key: second.verdict["policy"][key] for key in ("gain", "ci_low", "ci_high")},
        "true_gain": round(float(measure_true_gain(second.policy, 3 * seed + 2, check_count)), 2),
    }


if __name__ == "__main__":
    for seed in sys.argv[1:] or [1]:
        print("simulated:", run_cycle(int(seed)), flush=True)
