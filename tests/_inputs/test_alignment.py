"""What has labels is matched by them or refused, and a null is a null."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wakeful
from wakeful._inputs.arrays import as_floats
from wakeful._inputs.frames import Frame, require_aligned
from wakeful._inputs.labels import encode

DAYS = pd.date_range("2024-01-01", periods=3, name="day")
CHANCES = pd.DataFrame({"home": [0.5, 0.6], "draw": [0.3, 0.3], "away": [0.2, 0.1]})


@pytest.mark.parametrize("index", [DAYS[::-1], DAYS + pd.Timedelta("1D"), list("abc")])
def test_series_with_other_labels_are_refused(index):
    experts = {"a": pd.Series([1.0, 2, 3], DAYS), "b": pd.Series([1.0, 2, 3], index)}
    with pytest.raises(ValueError, match="indexes of 'a' and 'b' differ: row 0"):
        wakeful.Combiner().run(experts, [1, 2, 3])


def test_an_index_that_only_counts_is_no_label_beside_other_labels():
    counted = pd.Series([1, 2, 3])
    for index in (DAYS, [80, 81, 82], [0.0, 1.0, 2.0]):
        require_aligned(counted, pd.Series([1, 2, 3], index), [1, 2, 3], None)
    require_aligned(counted.set_axis(DAYS), Frame(pd.DataFrame({"a": 1}, DAYS.as_unit("s"))))
    for index in ([2, 1, 0], [1, 2, 3]):
        with pytest.raises(ValueError, match="differ"):
            require_aligned(counted, pd.Series([1, 2, 3], index))


@pytest.mark.parametrize(
    "convert",
    [lambda f: f, pl.from_pandas, pa.Table.from_pandas, lambda f: pl.from_pandas(f).to_struct()],
)
def test_each_experts_columns_are_matched_by_name(convert):
    def run(other):
        experts = {"a": convert(CHANCES), "b": convert(other)}
        return wakeful.Combiner(loss="brier").run(experts, [0, 1]).predictions

    np.testing.assert_allclose(run(CHANCES[["away", "home", "draw"]]), CHANCES)
    with pytest.raises(ValueError, match="labels do not match"):
        run(CHANCES.rename(columns={"draw": "tie"}))
    with pytest.warns(UserWarning, match="taken in order"):
        run(CHANCES.add_prefix("b_"))


def test_labelled_rows_are_matched_by_name():
    rows = [CHANCES.iloc[0], CHANCES.iloc[1][::-1]]
    np.testing.assert_array_equal(as_floats(rows, "forecasts"), CHANCES)


def test_a_null_in_an_arrow_dictionary_is_a_null():
    coded = pa.chunked_array([pa.array([1.0, None, 3.0]).dictionary_encode()])
    in_pandas = pd.Series(coded, dtype=pd.ArrowDtype(coded.type))
    for column in (coded, coded.chunk(0), in_pandas, pa.table({"a": coded})):
        np.testing.assert_array_equal(as_floats(column, "x").ravel(), [1, np.nan, 3])
        with pytest.raises(ValueError, match="row 1: the series is missing"):
            encode(column, "series").complete("series")


def test_levels_of_an_index_are_found_and_come_back_as_columns():
    table = pd.DataFrame({"day": DAYS, "shop": list("aba"), "y": [1.0, 2, 3]})
    frame = Frame(table.set_index(["shop", "day"]))
    assert (frame.names, frame.levels) == (["y"], ["shop", "day"])
    assert frame["day"].tolist() == frame.dated_index().tolist() == DAYS.tolist()
    assert Frame(table).dated_index() is None
    result = frame.take([2, 0]).keep(["day"]).native(["day"], {"p": np.array([5.0, 6.0])})
    expected = table.iloc[[2, 0]].set_index("shop")[["day"]].assign(p=[5.0, 6.0])
    pd.testing.assert_frame_equal(result, expected)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_new_frames_are_of_the_users_kind(make):
    table = make({"a": [1, 2, 3]})
    new = Frame(table).like({"name": np.array(["x", "y"], object), "n": np.array([1, np.nan])})
    assert type(new) is type(Frame(table).take([True, False, True]).as_given()) is type(table)
    assert pl.DataFrame(new).rows() == [("x", 1), ("y", None)]


def test_a_matrix_of_many_tiles():
    values = np.random.default_rng(0).normal(size=(2100, 70))
    frame = Frame(pl.DataFrame(values))
    np.testing.assert_array_equal(frame.matrix(frame.names[::-1]), values[:, ::-1])


@pytest.mark.parametrize("make", [pl.Series, pd.Series, np.array])
@pytest.mark.parametrize("values", [["b", "a", "b", "c"], [7, -2, 7, 3], [10**12, 0, 10**12]])
def test_every_library_codes_labels_alike(make, values):
    column = encode(make(values), "series")
    assert column.labels == sorted(set(values))
    assert [column.labels[code] for code in column.codes] == values
