import pandas as pd
import pyarrow as pa
import pytest

from turncraft.tabular.csv_writer import write_csv


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_formula_is_escaped_in_cells_and_headers(tmp_path, text):
    write_csv(pa.table({text: [text], "list": [[text, "b"]]}), tmp_path / "t.csv")
    frame = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert frame.columns[0] == frame.iloc[0, 0] == "'" + text
    assert frame.iloc[0, 1] == f"'{text}, b"


def test_numbers_and_plain_text_round_trip_unchanged(tmp_path):
    table = pa.table({"value": [-8.65, None, float("nan")], "name": ['é "a",\nb', "x", "y"]})
    write_csv(table, tmp_path / "t.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), table.to_pandas())


def test_negative_number_in_a_text_column_is_not_escaped(tmp_path):
    write_csv(pa.table({"value": ["logged", "-0.6841", "-1-1"]}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["value"].tolist() == ["logged", "-0.6841", "'-1-1"]
