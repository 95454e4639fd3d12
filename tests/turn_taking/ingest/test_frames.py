"""Column types that occur in data frames."""

import numpy as np
import pandas as pd
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events

EVENTS = pd.DataFrame(
    {
        "session": "a",
        "time": [0, 10],
        "actor": ["student", "tutor"],
        "event": ["edit", "message"],
        "text": "x",
    }
)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("typing_unit", ["seconds", "milliseconds"])
def test_duration_columns_are_read_as_seconds(unit, typing_unit):
    durations = pd.to_timedelta([None, "1.5s"]).as_unit(unit)
    corpus = read_events(
        {
            "path": EVENTS.assign(typing_duration=durations, wait=durations),
            "typing_unit": typing_unit,
        },
        pd.DataFrame({"session": ["a"], "outcome": durations[1:]}),
        TurnTakingConfig.parse_values({"extra_features": [{"name": "wait"}]}),
    )
    assert corpus.events["time"].to_pylist() == [0, 8.5, 10]
    assert corpus.events["wait"].to_pylist() == [None, None, 1.5]
    assert corpus.sessions["outcome"].to_pylist() == [1.5]


def test_interval_columns_are_categories_and_sparse_columns_are_numbers(select_rows):
    sessions = pd.DataFrame(
        {"session": ["a"], "band": pd.cut([1], [0, 2]), "outcome": pd.arrays.SparseArray([0.5])}
    )
    corpus = read_events(EVENTS, sessions, TurnTakingConfig(covariates=["band"]))
    assert select_rows(corpus.sessions, "band", "outcome") == [("(0, 2]", 0.5)]


def test_series_is_accepted_and_ndarray_is_rejected():
    outcomes = pd.Series({"a": 2.0}, name="outcome").rename_axis("session")
    assert read_events(EVENTS, outcomes).sessions["outcome"].to_pylist() == [2]
    with pytest.raises(InputError, match="sessions is a ndarray"):
        read_events(EVENTS, np.zeros(3))
