"""The policy for a tutor without logs: equally likely to speak in every state of the student."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from turncraft.config.turn_taking import ExtraFeatureConfig, TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.runtime.policy_data import BALANCED_DESIGN, PolicyData
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.features import (
    STATE_FEATURES,
    Feature,
    count_states,
    create_categorical_feature,
    create_numeric_feature,
)
from turncraft.turn_taking.timeline.task_files import (
    list_tasks,
    read_files_by_task,
    read_starter_code,
)
from turncraft.turn_taking.timeline.tokenizer import DEFAULT_LANGUAGE, TOKEN_RULES, Tokenizer

# If moves and their minimum gaps take a larger fraction of the ticks, the timing cannot vary.
_MAX_BUSY_FRACTION = 0.7
_MAX_DEFAULT_GAP = 10
# The assumed fraction of ticks in each bin; other features have equal fractions. They only give
# the first estimate of an exploring session's odds, which the rate controller then corrects.
_BIN_FRACTIONS = {"current_action": (0.6, 0.3, 0.1), "task_trajectory": (0.5, 0.25, 0.25)}
_UNKNOWN_DISTANCE_FRACTIONS = {"task_trajectory": (0, 1, 0), "edit_distance": (0, 0, 1)}


def create_default_policy[P: PolicyData](
    policy_type: type[P],
    moves_per_minute: float,
    session_minutes: float,
    seed: int,
    options: Mapping[str, Any],
) -> P:
    """Return the result of `Policy.create`. `options` are keys of `turn_taking`, or None."""
    check_positive(moves_per_minute=moves_per_minute, session_minutes=session_minutes)
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"seed must be an integer of 0 or more, not {seed!r:.40}.")
    settings = _parse_settings(options)
    tick = settings.tick
    max_rate = settings.max_moves_per_minute or 2 * moves_per_minute
    min_gap = settings.min_gap
    if min_gap is None:
        min_gap = round(min(_MAX_DEFAULT_GAP, 20 / max_rate), 3)
    _check_rates(moves_per_minute, max_rate, tick, min_gap)

    features = (*STATE_FEATURES, *map(_create_extra_feature, settings.extra_features))
    count_states(features)  # The analysis must be able to read the log.
    fractions = _BIN_FRACTIONS | (_UNKNOWN_DISTANCE_FRACTIONS if settings.target == "peers" else {})
    shares = [fractions.get(f.name, [1 / len(f.labels)] * len(f.labels)) for f in features]
    occupancy = [round(1e6 * math.prod(bins), 3) for bins in product(*shares)]
    move_rate = round(moves_per_minute * tick / 60, 8)
    # No move is possible at the ticks within `min_gap` of the previous one.
    blocked_ticks = max(math.ceil(min_gap / tick) - 1, 0)
    probabilities = [round(move_rate / (1 - move_rate * blocked_ticks), 6)] * len(occupancy)
    return policy_type(
        basis="default",
        note=f"Made without logs. Unprompted moves per minute: {moves_per_minute:g}.",
        features=features,
        **select_policy_settings(settings),
        tick=tick,
        references=read_references(settings),
        probabilities=probabilities,
        logged_probabilities=probabilities,
        support=[0] * len(occupancy),
        fallback=[False] * len(occupancy),
        occupancy=occupancy,
        move_rate=move_rate,
        min_gap=min_gap,
        session_ticks=session_minutes * 60 / tick,
        # The rate could not follow a feature that is slow and not listed. The reverse is harmless.
        slow_features=["edit_distance", *(extra.name for extra in settings.extra_features)],
        reply_probabilities=[1.0] * len(occupancy),
        exploration_design=BALANCED_DESIGN,
        randomisation_seed=seed,
        max_move_rate=round(max_rate * tick / 60, 8),
    )


def select_policy_settings(settings: TurnTakingConfig) -> dict[str, Any]:
    """Return the fields with which a live tutor computes states as the analysis does."""
    return {
        "initial": {extra.name: extra.initial_value for extra in settings.extra_features},
        "burst_gap": settings.burst_gap,
        "away_after": settings.away_after,
        "typing_timeout": settings.typing_timeout,
        "language": settings.language or DEFAULT_LANGUAGE,
        "token_rules": TOKEN_RULES,
    }


def check_positive(**values: object) -> None:
    """Raise `InputError` unless each of `values`, by parameter name, is a positive number."""
    for name, value in values.items():
        if not (hasattr(value, "__float__") and 0 < float(value) < math.inf):
            raise InputError(f"{name} must be a positive number, not {value!r:.40}.")


def _parse_settings(options: Mapping[str, Any]) -> TurnTakingConfig:
    """Return the settings, after every check that the analysis of the log will apply."""
    explicit_options = {key: value for key, value in options.items() if value is not None}
    try:
        settings = TurnTakingConfig.parse_values(explicit_options)
    except InputError as error:
        raise InputError(str(error).replace("config.", "")) from None
    if settings.target == "peers" and settings.language == "words":
        raise InputError('language="words" needs a target: a directory of solutions, or "own".')
    if settings.target not in ("peers", "own") and "language" not in explicit_options:
        raise InputError(f"target={settings.target!r} needs the language of its solutions.")
    corpus = CorpusSettings.parse_values({"name": "trial", "events": "log.parquet"})
    return corpus.resolve_settings(settings)


def _check_rates(rate: float, max_rate: float, tick: float, min_gap: float) -> None:
    if max_rate < rate:
        raise InputError(f"max_moves_per_minute={max_rate:g} is below moves_per_minute={rate:g}.")
    if max_rate / 60 * tick * max(math.ceil(min_gap / tick), 1) > _MAX_BUSY_FRACTION:
        raise InputError(
            f"max_moves_per_minute={max_rate:g} (by default twice moves_per_minute) is too high "
            f"for tick={tick:g} and min_gap={min_gap:g}. Lower one of them."
        )


def _create_extra_feature(extra: ExtraFeatureConfig) -> Feature:
    if extra.categories:
        return create_categorical_feature(extra.name, extra.labels)
    if isinstance(extra.bins, str):
        raise InputError(
            f'extra_features: "{extra.name}" needs bins, as in [1, 3], or categories, because '
            "there is no log to compute tertiles from."
        )
    return create_numeric_feature(extra.name, extra.bins)


def read_references(settings: TurnTakingConfig) -> dict[str, TaskReference]:
    """Return the tokenized solutions and starter code, by task, if `settings.target` is a path."""
    if settings.target in ("peers", "own"):
        return {}
    tokenize = Tokenizer(settings.language, by_class=True).tokenize_text
    solutions: Mapping[str, Sequence[str]] = read_files_by_task(
        settings.target, list_tasks(settings.target)
    )
    if not solutions:
        raise InputError(f"target: {settings.target} is empty. Add a solution file for each task.")
    starters = read_starter_code(settings.starter, solutions)
    return {
        task: TaskReference(list(map(tokenize, texts)), tokenize(starters.get(task, "")))
        for task, texts in solutions.items()
    }
