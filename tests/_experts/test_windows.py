"""Backtests whose windows do not overlap. The core learns each without letting its rows wait."""

import pickle

import numpy as np
import polars as pl
import pytest

import wakeful
from support import close, same
from wakeful import Combiner, losses, rules

WINDOWS, HORIZONS = 5, 7
# Small windows are held, and large ones are forecast by a copy of the model.
SIZES = pytest.mark.parametrize("series", [3, 60, 1500])


def windows(series, experts=6):
    """Counts with gaps, wild values and returns, in no order."""
    random = np.random.default_rng(series)
    keys = np.indices((WINDOWS, series, HORIZONS)).reshape(3, -1)
    window, item, ahead = random.permutation(keys, axis=1)
    rates = random.lognormal(1, 1, series)[item] * (1 + ahead % 7 / 5)
    outcomes = random.poisson(rates) * random.choice([1, -1, 500], len(item), p=[0.98, 0.01, 0.01])
    outcomes = np.where(random.random(len(item)) < 0.05, np.nan, outcomes)
    forecasts = rates[:, None] * random.lognormal(0, 0.3, (len(item), experts)) - 0.5
    forecasts[random.random(forecasts.shape) < 0.1] = np.nan
    forecasts[random.random(len(item)) < 0.02] = np.nan
    forecasts[(window > 1) & (item % 3 == 0), 0] = 9999
    issued = np.datetime64("2024-01-01") + HORIZONS * window
    return forecasts, outcomes, issued + ahead + 1, item, issued


def run(model, table, rows=slice(None), **options):
    *columns, issued = (column[rows] for column in table)
    return model.run(*columns, issued=issued, **options)


@SIZES
@pytest.mark.parametrize(
    ("experts", "options"),
    [
        (6, {}),
        (6, {"quantiles": [0.1, 0.9], "interval": 0.5}),
        (25, {}),
        (6, {"loss": "absolute"}),
        (3, {"loss": losses.Pinball([0.2, 0.8])}),
        (6, {"rule": rules.MLpol()}),
    ],
    ids=["few", "calibrated", "many", "absolute", "quantiles", "mlpol"],
)
def test_one_run_gives_what_a_run_for_each_window_gives(series, experts, options):
    table = windows(series, experts)
    if isinstance(options.get("loss"), losses.Pinball):
        table = (table[0][:, :, None] + [-1, 1], *table[1:])
    whole, stepwise = run(model := Combiner(**options), table), Combiner(**options)
    for issue in np.unique(table[-1]):
        own = run(stepwise, table, rows := table[-1] == issue)
        for name in ["predictions", "weights", *["lower", "quantiles"] * ("interval" in options)]:
            same(getattr(own, name), getattr(whole, name)[rows])
        stepwise = pickle.loads(pickle.dumps(stepwise))
    assert model._engine.pool.core.rows_learned == stepwise._engine.pool.core.rows_learned > 0


@SIZES
def test_a_window_knows_nothing_of_its_own_outcomes(series):
    forecasts, outcomes, time, item, issued = table = windows(series)
    third, fourth = np.unique(issued)[2:4]
    spoiled = np.where(issued >= third, -7 * outcomes - 1, outcomes)
    true, other = (
        run(Combiner(interval=0.8), x) for x in (table, (forecasts, spoiled, time, item, issued))
    )
    for name in ("predictions", "weights", "lower", "upper"):
        same(getattr(true, name)[issued <= third], getattr(other, name)[issued <= third])
    assert np.nanmean(np.abs(true.predictions - other.predictions)[issued == fourth]) > 1e-3


@SIZES
def test_combine_keeps_no_row_of_the_last_window_and_still_judges_it(series):
    forecasts, outcomes, time, item, issued = table = windows(series)
    keys = {"time": time, "series": item, "issued": issued}
    frame = pl.DataFrame(keys | {"y": outcomes} | dict(zip("abcdef", forecasts.T, strict=True)))
    once = wakeful.combine(frame, missing="", **{name: name for name in keys})
    lasting = run(Combiner(), table)
    same(once.predictions, lasting.predictions)
    assert once.summary().to_dict()["alert_counts"] == lasting.summary().to_dict()["alert_counts"]


def test_experts_that_never_speak_change_nothing_though_the_rule_is_compiled_apart_for_few():
    forecasts, *rest = table = windows(60, 24)
    wider = np.c_[forecasts, np.full((len(forecasts), 3), np.nan)]
    close(run(Combiner(), (wider, *rest)).predictions, run(Combiner(), table).predictions)


def test_ctrl_c_in_a_large_window_leaves_whole_windows(monkeypatch):
    def stop_at_once(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.auto.tqdm.update", stop_at_once)
    table, model = windows(25_000), Combiner()
    with pytest.raises(KeyboardInterrupt) as stop:
        run(model, table, progress=True)
    done, rest = divmod(stop.value.steps_done, 25_000 * HORIZONS)
    assert not rest
    issues, twin, few = np.unique(table[-1]), Combiner(), table[3] < 50
    run(twin, table, table[-1] < issues[done])
    later = few & (table[-1] >= issues[done])
    same(run(model, table, later).predictions, run(twin, table, later).predictions)
