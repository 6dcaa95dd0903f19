"""States of every released format."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import wakeful
from history_cases import HISTORY_CASES, SAVED
from support import close

FIXTURES = Path(__file__).parents[1] / "fixtures"
STATES = sorted(FIXTURES.glob("*/history-*.wakeful"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copied(state, history=True):
    shutil.copy(state, "s")
    if history and (folder := Path(f"{state}.history")).exists():
        shutil.copytree(folder, "s.history")
    return HISTORY_CASES[state.stem.removeprefix("history-")]


def files():
    return {x: x.read_bytes() for x in Path().rglob("*") if x.is_file() and x.suffix != ".lock"}


def options_of(case):
    """Those that format 2 did not remember."""
    return {name: x for name, x in case.options.items() if name in ("forecaster", "value")}


@pytest.mark.parametrize("state", STATES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_state_keeps_its_history_and_goes_on(state):
    case, before = copied(state), files()
    expected = pl.read_csv(state.with_suffix(".csv"), try_parse_dates=True)
    keys = [name for name in ("made", "shop", "for") if name in expected.columns]
    history = wakeful.history("s").to_frame()
    assert history.sort(keys).equals(expected.sort(keys))
    assert files() == before
    assert np.allclose(wakeful.history("s").weights.sum(axis=1), 1)

    # An outcome from before the migration is corrected after it.
    table = list(case.mornings())[SAVED + 1]
    table = table.with_columns(pl.col("y") + 3 * (pl.col("for") == table["for"].unique().sort()[7]))
    ours = wakeful.combine(table, state="s", **options_of(case)).to_frame()
    close(
        ours[-2:, -3:].drop(keys, strict=False),
        wakeful.combine(table, **case.keys).to_frame()[-2:, -3:].drop(keys, strict=False),
        1e-9,
    )
    shutil.rmtree("s.history", ignore_errors=True)
    issued = [*keys, *(name for name in history.columns if name.startswith("prediction"))]
    assert (
        wakeful.history("s").to_frame()[issued].join(history, keys, "semi").equals(history[issued])
    )


@pytest.mark.parametrize("name", ["base", "delay"])
def test_a_state_without_its_history_becomes_a_base(name):
    case = copied(FIXTURES / f"v2/history-{name}.wakeful", history=False)
    with pytest.raises(ValueError, match="no history log"):
        wakeful.history("s")
    table = list(case.mornings())[SAVED]
    with pytest.warns(UserWarning, match="cannot be corrected"):
        first = wakeful.combine(table, state="s")
    assert len(first.predictions) == len(wakeful.history("s").predictions) < len(table) / 2
    # Rows that waited in it can be corrected.
    table = list(case.mornings())[-1]
    table = table.with_columns(pl.col("y") + 3 * (pl.col("for") == first.to_frame()["for"].min()))
    close(
        wakeful.combine(table, state="s").predictions[-2:],
        wakeful.combine(table, **case.keys).predictions[-2:],
        1e-9,
    )


def test_a_failed_run_leaves_an_old_state_as_it_was():
    case, before = copied(FIXTURES / "v2/history-quantiles.wakeful"), files()
    with pytest.raises(ValueError, match="finite"):
        wakeful.combine(list(case.mornings())[-1].with_columns(near=float("inf")), state="s")
    assert files() == before


def test_a_saved_model_serves_as_a_first_state_and_a_state_gives_its_model():
    case = HISTORY_CASES["base"]
    first, *_, last = list(case.mornings())[4:]
    wakeful.combine(first, **case.keys, state="first")
    wakeful.load("first").save("s")
    ours = wakeful.combine(last, **case.keys, state="s")
    close(ours.predictions[-6:], wakeful.combine(last, **case.keys).predictions[-6:], 1e-9)
    with pytest.raises(ValueError, match="history would be lost"):
        wakeful.load("s").save("s")
