"""The dialogue environment and its manager, with simulated users.

Usage: python benchmarks/dialogue.py [speed | quality | deployment]
`speed`, the default, uses generated tables. The others read the public tables under
TURNCRAFT_DATA, and `quality` takes several minutes.
"""

import os
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from peers.dialogue import NumpyDialogue, train_numpy_learner
from timing import measure_cpu_seconds, print_table

import turncraft
from turncraft.config.grid import AlgorithmConfig, parse_experiment
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.online.dialogue.belief import observe_hypotheses, reset_belief
from turncraft.online.factory import create_environment, create_runner
from turncraft.online.runs import RunSetup

SEED = 2000
# The implementations draw different random numbers, so their means agree only statistically.
MAX_STANDARD_ERRORS = 4.5
PUBLIC_TABLES = {
    "CamRestaurants": ("cam-restaurants/CamRestaurants-dbase.db", "area food pricerange"),
    "SFRestaurants": (
        "pydial/SFRestaurants-dbase.db",
        "allowedforkids area food goodformeal near pricerange",
    ),
    "Laptops11": (
        "pydial/Laptops11-dbase.db",
        "batteryrating driverange family isforbusinesscomputing platform pricerange "
        "processorclass sysmemory utility warranty weightrange",
    ),
    "MultiWOZ trains": ("multiwoz/train_db.json", "day departure destination leaveAt"),
    "MultiWOZ hotels": ("multiwoz/hotel_db.json", "area internet parking pricerange stars type"),
    "MultiWOZ restaurants": ("multiwoz/restaurant_db.json", "area food pricerange"),
}


def generate_table(directory, row_count, slot_count):
    """Write a table whose slots have from 2 to 12 values, and return its settings."""
    sizes = np.resize([2, 3, 5, 3, 12], slot_count)
    rows = np.random.default_rng(SEED).integers(sizes, size=(row_count, slot_count))
    path, slots = Path(directory, f"{row_count}.csv"), [f"s{slot}" for slot in range(slot_count)]
    np.savetxt(path, rows, "%d", ",", header=",".join(slots), comments="")
    return {"path": str(path), "slots": slots, "misheard": 0.15}


def locate_public_table(name):
    path, slots = PUBLIC_TABLES[name]
    return {"path": str(Path(os.environ["TURNCRAFT_DATA"], path)), "slots": slots.split()}


def check_equal_updates(simulator):
    domain, belief, peer = simulator.domain, simulator.belief, NumpyDialogue(simulator.domain, SEED)
    reset_belief(belief, domain.popularity)
    peer.start_dialogue()
    for slot, value in enumerate(domain.item_values[:, 0].tolist()):
        observe_hypotheses(domain, belief, slot, np.array([value]), peer.match[[slot]])
        peer.update_belief(slot, value, peer.match[slot], peer.mismatch[slot])
    np.testing.assert_allclose(belief.probabilities, peer.belief)


def compare_training(settings, episode_count, run_count=6):
    """Return the dialogues per CPU second of turncraft and of NumPy, and their ratio."""
    entry = {"name": "timed", "environment": "dialogue", "episodes": episode_count}
    environment = create_environment(parse_experiment(entry | settings))
    check_equal_updates(environment.simulator)
    runner = create_runner(AlgorithmConfig(name="q_learning"))
    parameters = {**runner.algorithm.defaults, "alpha": 0.1, "discount": 0.99}

    def train_learner(seed):
        return runner.run_episodes(RunSetup(environment, seed), parameters).episodes["total"]

    train_learner(0)
    train_peer = partial(
        train_numpy_learner, environment.simulator.domain, parameters, episode_count
    )
    seconds, means = np.empty((2, 2, run_count))
    for run in range(run_count):
        for index, train in enumerate((train_learner, train_peer)):
            seconds[index, run], returns = measure_cpu_seconds(partial(train, SEED + run), 1)
            means[index, run] = np.mean(returns)
    standard_error = np.sqrt(means.var(axis=1, ddof=1).sum() / run_count)
    assert abs(means[0].mean() - means[1].mean()) <= MAX_STANDARD_ERRORS * standard_error
    ours, theirs = episode_count / seconds.mean(axis=1)
    return ours, theirs, ours / theirs


def run_bot(manager, goals, misheard, rng, reveals_goal=False, learns=True):
    """Return the cost and the success of a dialogue with a user for each row of `goals`."""
    slots, outcomes = manager.slots, []
    for goal in goals:
        dialogue, item, turn_count = manager.start_dialogue(), manager.get_item(goal), 0
        while (action := dialogue.select_action()).kind != "answer":
            value, turn_count = item[action.slot], turn_count + 1
            if action.kind == "confirm":
                dialogue.observe_confirmation(action.slot, action.value, action.value == value)
                continue
            if rng.random() < misheard:
                value = rng.choice([other for other in slots[action.slot] if other != value])
            dialogue.observe_slot(action.slot, value)
        success = goal in action.item_indices
        if learns:
            dialogue.record_outcome(success, goal if reveals_goal else None)
        outcomes.append((turn_count + 100 * (not success), success, turn_count + 1))
    return np.array(outcomes, float)


def measure_speed():
    with tempfile.TemporaryDirectory() as directory:
        rows = []
        for row_count, episode_count in ((1000, 200), (10_000, 30), (100_000, 10)):
            manager = turncraft.DialogueManager.create(**generate_table(directory, row_count, 15))
            play = partial(run_bot, manager, misheard=0.15, rng=np.random.default_rng(SEED))
            play(range(5))
            seconds, outcomes = measure_cpu_seconds(partial(play, range(episode_count)), 1)
            milliseconds = 1000 * seconds / outcomes[:, 2].sum()
            rows.append([f"{row_count:,} × 15", milliseconds, 1e6 * milliseconds / row_count])
        print_table(["rows × slots", "CPU ms a live turn", "ns a row"], rows)
        rows = [
            [
                f"{size:,} × {slots}",
                *compare_training(generate_table(directory, size, slots), count),
            ]
            for size, slots, count in ((120, 11, 2000), (3000, 6, 500), (100_000, 15, 15))
        ]
        print_table(["rows × slots", "training dialogues/s", "NumPy loop", "ratio"], rows)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


def measure_quality():
    rows = []
    for name in PUBLIC_TABLES:
        for misheard in (0, 0.15, 0.3):
            experiment = {"environment": "dialogue", "matches": 3, "misheard": misheard}
            experiment["runs"] = 4 if name == "MultiWOZ trains" else 10  # the largest table
            result = turncraft.run_experiment(
                experiment | locate_public_table(name),
                ["q_learning"],
                parameters=["paper"],
                seed=SEED,
            )
            returns = result.summary.set_index("algorithm").mean_return
            export = result.exports.iloc[0]
            row = [name, f"{misheard:.0%}", *(f"{returns[key]:.2f}" for key in DIALOGUE_PLANNERS)]
            margin = export.ci_high - export.mean_return
            row += [f"{returns['q_learning']:.2f}", export.label]
            rows.append(
                [*row, f"{export.mean_return:.2f} ± {margin:.2f}", f"{export.success_rate:.1%}"]
            )
    header = ["table", "misheard", *DIALOGUE_PLANNERS.values(), "Q-learning"]
    print_table([*header, "export", "its return", "its success"], rows)


def measure_deployment(bot_count=5, dialogue_count=1000):
    """Bots configured for 10% errors meet users with Zipf demand and 25% errors."""
    settings, rows = locate_public_table("Laptops11") | {"misheard": 0.1}, []
    for label, policy, options in (
        ("entropy rule", "entropy_rule", {"learns": False}),
        ("look-ahead, not learning", "look_ahead", {"learns": False}),
        ("look-ahead, told success only", "look_ahead", {}),
        ("look-ahead, also told the item", "look_ahead", {"reveals_goal": True}),
    ):
        outcomes, estimates = [], []
        for seed in range(SEED, SEED + bot_count):
            manager = turncraft.DialogueManager.create(policy, **settings)
            rng = np.random.default_rng(seed)
            demand = 1 / (1 + rng.permutation(len(manager.popularity)))
            goals = rng.choice(len(demand), (2, dialogue_count), p=demand / demand.sum())
            if options.get("learns", True):
                run_bot(manager, goals[0], 0.25, rng, **options)
            estimates.append(np.mean(list(manager.misheard.values())))
            outcomes.append(run_bot(manager, goals[1], 0.25, rng, **options).mean(axis=0))
        cost, success, _ = np.mean(outcomes, axis=0)
        error = np.std(outcomes, axis=0, ddof=1)[0] / np.sqrt(bot_count)
        rows.append(
            [label, f"{cost:.2f} ({error:.2f})", f"{success:.1%}", f"{np.mean(estimates):.1%}"]
        )
    print_table(["manager", "cost (standard error)", "success", "its misheard"], rows)


if __name__ == "__main__":
    sections = {
        "speed": measure_speed,
        "quality": measure_quality,
        "deployment": measure_deployment,
    }
    sections[sys.argv[1] if len(sys.argv) > 1 else "speed"]()
