"""The core's numbering and sorting of keys, against Python's own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeful._inputs.ordering import gathered, numbered, scattered, sorted_order

DAY = 86_400_000_000
KINDS = [
    (np.int64, st.integers(-3, 3)),
    (np.int64, st.integers(-(2**63), 2**63 - 1)),
    (np.int64, st.sampled_from([-(2**63), -1, 0, 2**53 + 1, 2**53 + 2, 2**63 - 1])),
    (np.int64, st.integers(19_000, 19_020).map(lambda day: day * DAY)),
    (np.int64, st.tuples(st.integers(0, 9), st.integers(0, 1)).map(lambda x: x[0] * DAY + x[1])),
    (np.int32, st.integers(-1, 3)),
    (np.uint32, st.sampled_from([0, 1, 7, 2**32 - 1])),
    (np.uint64, st.sampled_from([0, 2**63, 2**64 - 1])),
    (np.float64, st.sampled_from([-np.inf, -0.0, 0.0, 0.1, 1e300])),
    ("M8[us]", st.integers(-5, 5).map(lambda day: day * DAY)),
    (bool, st.booleans()),
]


@st.composite
def key_columns(draw):
    rows = draw(st.sampled_from([0, 1, 2, 30, 3000]))
    random, columns = np.random.default_rng(draw(st.integers(0, 99))), []
    for dtype, cells in draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=5)):
        values = np.array(draw(st.lists(cells, min_size=1, max_size=25)), dtype)
        column = random.choice(values, rows)
        columns.append(np.sort(column) if draw(st.booleans()) else column)
    return columns


@settings(max_examples=300)
@given(key_columns())
def test_rows_are_numbered_by_first_sight_and_sorted_stably(columns):
    rows, seen = list(zip(*(column.tolist() for column in columns), strict=True)), {}
    firsts, numbers = numbered(columns)
    assert numbers.tolist() == [seen.setdefault(row, len(seen)) for row in rows]
    assert [rows[row] for row in firsts] == list(seen)
    assert firsts.tolist() == np.unique(numbers, return_index=True)[1].tolist()
    assert sorted_order(columns).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


def test_keys_with_more_combinations_than_a_word_holds():
    columns = list(np.random.default_rng(0).integers(-(2**62), 2**62, (7, 5000)))
    columns = [np.r_[column, column] for column in columns]
    assert numbered(columns)[1].tolist() == [*range(5000)] * 2
    assert sorted_order(columns).tolist() == np.lexsort(columns[::-1]).tolist()


@pytest.mark.parametrize("rows", [0, 5, 2**18 + 1])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 1)])
def test_columns_move_into_an_order_and_back(rows, shape):
    random = np.random.default_rng(0)
    values, order = random.random((rows, *shape)), random.permutation(rows)
    assert np.array_equal(gathered(values, order), values[order])
    assert np.array_equal(scattered(values[order], order), values)
