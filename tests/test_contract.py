"""What every model must do."""

import copy
import pickle

import numpy as np
import pytest

import wakeful
from models import CASES, ROWS
from support import close, same

pytestmark = [
    pytest.mark.parametrize("case", CASES.values(), ids=CASES),
    pytest.mark.filterwarnings("ignore:the neighbour graph", "ignore:some classes"),
]
ALL, EARLY, LATE = slice(None), slice(20), slice(20, None)


def trained(case):
    model = case.new()
    case.run(model, EARLY)
    return model


def test_a_run_equals_one_row_at_a_time(case):
    model, stepwise = case.new(), []
    for row in range(ROWS):
        stepwise.append(case.predict(model, row))
        case.learn(model, row)
    close(stepwise, case.run(case.new(), ALL), 1e-12)


def test_any_split_gives_the_same(case):
    model = case.new()
    parts = [case.run(model, slice(a, b)) for a, b in [(0, 1), (1, 1), (1, 17), (17, ROWS)]]
    same(np.concatenate(parts), case.run(case.new(), ALL))


def test_predicting_changes_nothing(case):
    for model in (case.new(), trained(case)):
        before = pickle.dumps(model)
        same(case.predict(model, 21), case.predict(model, 21))
        assert pickle.dumps(model) == before


def test_bad_input_changes_nothing(case):
    model = trained(case)
    before = pickle.dumps(model)
    with pytest.raises(ValueError):
        case.spoil(model)
    assert pickle.dumps(model) == before
    same(case.run(model, LATE), case.run(trained(case), LATE))


def test_saving_pickling_and_copying_lose_nothing(case, tmp_path):
    for model, rows in [(case.new(), ALL), (trained(case), LATE)]:
        model.save(tmp_path / "model")
        twins = [
            wakeful.load(tmp_path / "model"),
            pickle.loads(pickle.dumps(model)),
            copy.deepcopy(model),
        ]
        assert (tmp_path / "model").read_bytes() in pickle.dumps(model)
        expected = case.run(model, rows)
        for twin in twins:
            same(case.run(twin, rows), expected)
            assert pickle.dumps(twin) == pickle.dumps(model)


def test_the_saved_size_grows_only_where_history_is_needed(case):
    model, sizes = case.new(), []
    for _ in range(5):
        case.run(model, ALL)
        sizes.append(len(pickle.dumps(model)))
    assert (sizes[-1] > sizes[0]) == case.grows
