"""The analysis of a platform's own trial, for programs and for the workflow."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
lazy from pandas import DataFrame

from turncraft.progress import log_elapsed_time
from turncraft.turn_taking.excursion.effects import build_effects_table
from turncraft.turn_taking.excursion.estimators import ESTIMATORS
from turncraft.turn_taking.excursion.trial import load_trial
from turncraft.turn_taking.excursion.verdict import build_trial_verdict
from turncraft.turn_taking.ingest.settings import CorpusSettings


class TrialResult:
    """The result of `analyse_trial`. Printing it gives the verdict's summary."""

    def __init__(self, effects: pa.Table, verdict: dict[str, Any]) -> None:
        self._effects, self._verdict = effects, verdict

    def __repr__(self) -> str:
        return f"<TrialResult of {self._verdict['population']}>"

    def __str__(self) -> str:
        return str(self._verdict["summary"])

    @cached_property
    def effects(self) -> DataFrame:
        """The intercept and each moderator's coefficient, with 95% intervals and p-values."""
        return DataFrame(self._effects.to_pydict())

    @cached_property
    def checks(self) -> DataFrame:
        """The design checks, each with its subject, its p-value and whether it passed."""
        return DataFrame(self._verdict["checks"])

    @property
    def verdict(self) -> dict[str, Any]:
        """The content of `verdict.json`, including `causal`, `population` and `unit`."""
        return self._verdict


def analyse_trial(
    table: Any,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    outcome: str = "outcome",
    estimator: Literal["wcls", "emee", "dcee"] = "wcls",
    moderators: Sequence[str] = (),
    controls: Sequence[str] = (),
    numerator_probability: float = 0.5,
    **options: Any,
) -> TrialResult:
    """Check the design of a micro-randomised trial, and estimate its causal excursion effects.

    `table` is a data frame, an Arrow table, a list of rows or a path, with one row for each
    decision. `columns` maps `student`, `action`, `probability` and the optional `available` to its
    column names. `outcome` is a number after each decision for `wcls`, 0 or 1 for `emee`, and one
    number for each student for `dcee`. Effects are in its units, or log relative risks for `emee`.

    The effect is linear in `moderators`, and `controls` reduce its variance. Both must be known
    before the decision. `numerator_probability` is the numerator of the weights. `options` are the
    other keys of `format: trial`, such as `sheet`. Invalid input, and a table that contradicts its
    stated probabilities, raise `InputError`.
    """
    is_path = isinstance(table, str | os.PathLike)
    corpus = CorpusSettings.parse_values(
        options
        | {"name": "trial", "format": "trial", "path": os.fspath(table) if is_path else "table"}
        | {"columns": columns or {}, "outcome": outcome, "estimator": estimator}
        | {"moderators": moderators, "controls": controls}
        | {"numerator_probability": numerator_probability}
    )
    return TrialResult(*estimate_effects(corpus, None if is_path else table))


@log_elapsed_time("analysing the trial")
def estimate_effects(corpus: CorpusSettings, frame: Any = None) -> tuple[pa.Table, dict[str, Any]]:
    """Return the effects and the verdict of `corpus`. `frame` replaces its files, if given."""
    trial = load_trial(corpus, frame)
    fit = ESTIMATORS[corpus.estimator](trial.design, corpus.numerator_probability)
    return build_effects_table(trial.design, fit), build_trial_verdict(corpus, trial, fit)
