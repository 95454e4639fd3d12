import gzip
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from turncraft.config.grid import parse_experiment
from turncraft.errors import InputError
from turncraft.online.environments.items import read_items
from turncraft.online.item_values import MISSING_VALUE, fold_value

ROWS = [
    {"tea": "Oolong", "grams": 50},
    {"tea": " oolong", "grams": 50.0},
    {"tea": None, "grams": 7.5},
]


def read_table(path, **settings):
    entry = {"name": "teas", "environment": "database", "slots": ["tea", "grams"]}
    return read_items(parse_experiment(entry | {"path": str(path)} | settings))


def write_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database:
        frame.to_sql("teas", database, index=False)


def write_parts(frame, path):
    path.mkdir()
    frame[:1].to_csv(path / "a.csv", index=False)
    frame[1:].to_parquet(path / "b.parquet")


WRITERS = {
    "teas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "teas.json": lambda frame, path: path.write_text(json.dumps(ROWS)),
    "keyed.json": lambda frame, path: frame.to_json(path, orient="index"),
    "teas.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "teas.json.gz": lambda frame, path: path.write_bytes(gzip.compress(json.dumps(ROWS).encode())),
    "teas.parquet": lambda frame, path: frame.to_parquet(path),
    "teas.db": write_sqlite,
    "parts": write_parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_items(tmp_path, name):
    WRITERS[name](pd.DataFrame(ROWS), tmp_path / name)
    columns = read_table(tmp_path / name)
    assert columns["tea"] == ["Oolong", "Oolong", MISSING_VALUE]
    assert list(map(float, columns["grams"])) == [50, 50, 7.5]
    assert len(set(columns["grams"])) == 2


def test_nested_items_are_read_with_records(tmp_path):
    (tmp_path / "shop.json").write_text(json.dumps({"shop": "corner", "stock": ROWS}))
    assert len(read_table(tmp_path / "shop.json", records="stock")["tea"]) == 3
    with pytest.raises(InputError, match="records: stock"):
        read_table(tmp_path / "shop.json")


def test_values_are_equal_across_case_and_number_notation():
    groups = [
        ["Straße", "STRASSE ", "strasse"],
        [1000, 1000.0, "1000.00", "1e3", "1,000", "+1000"],
        [0.5, ".50", "0,5"],
        [0, "-0.0"],
        [True, "TRUE"],
        [None, float("nan"), " ", MISSING_VALUE],
        ["1" * 40 + "2"],
        ["1" * 40 + "3"],
        ["10:00"],
        [10],
    ]
    keys = [set(map(fold_value, group)) for group in groups]
    assert [len(group) for group in keys] == [1] * len(groups)
    assert len(set.union(*keys)) == len(groups)
