"""Search ranges shared by the algorithms of Papangelis (2012), by parameter name."""

from collections.abc import Callable, Mapping

from turncraft.online.interface import (
    Agent,
    Algorithm,
    Parameters,
    Range,
    Task,
    between,
    log_between,
    near_one,
    within_rewards,
)
from turncraft.online.randomness import Stream

SEARCH_RANGES: dict[str, Range] = {
    "alpha": log_between(0.03, 1),
    "beta": log_between(0.003, 1),
    "discount": near_one(0.7, 0.9999),
    "trace_decay": between(0, 1),
    "epsilon": log_between(1e-5, 0.2),
    "decay": near_one(0.98, 0.99999),
    "largest_step": log_between(0.2, 5),
    "initial": within_rewards,
    "scatter": lambda unit, task: (task.rewards[1] - task.rewards[0]) * unit**3,
}


def define_algorithm(
    create: Callable[[Task, Parameters, Stream], Agent],
    ranges: Mapping[str, Range] = {},
    **defaults: float,
) -> Algorithm:
    """Return an algorithm with `defaults`, which come from the paper's Table 2 where it has them.

    A parameter is tuned if it is in `ranges` or, failing that, in `SEARCH_RANGES`.
    """
    defaults = {"decay": 0.995, "initial": 0.0, **defaults}
    ranges = {**SEARCH_RANGES, **ranges}
    return Algorithm(create, defaults, {name: ranges[name] for name in ranges if name in defaults})
