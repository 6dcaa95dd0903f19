"""Every result draws, and shows in a notebook."""

import numpy as np
import pytest
from matplotlib import pyplot

import wakeful
from models import CASES
from support import blobs, close, forecast_table
from wakeful import losses, rules


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    figure.canvas.draw()
    pyplot.close("all")


def lines(ax):
    return {line.get_label(): line.get_ydata() for line in ax.lines}


def test_forecasts_and_regret(ax):
    forecasts, outcomes = forecast_table()
    result = wakeful.Combiner(interval=0.9).run(forecasts, outcomes, series=np.arange(60) % 2)
    assert result.plot(series=1, ax=ax) is ax
    close(lines(ax)["combined"], result.predictions[1::2])
    figures, drawn = result.summary().to_dict(), lines(result.plot("regret"))
    close(drawn["combined"][-1], figures["average_regret"])
    close(drawn["bound at the end"], figures["average_regret_bound"])
    with pytest.raises(ValueError, match="holds only"):
        result.plot("bound")


@pytest.mark.parametrize("experts", [3, 250])
def test_weights_show_sleepers(ax, experts):
    forecasts, outcomes = forecast_table(experts=experts)
    forecasts[:30, 0] = np.nan
    wakeful.Combiner().run(forecasts, outcomes).plot("weights", ax=ax)
    drawn = (
        np.ma.filled(ax.images[0].get_array(), np.nan)
        if ax.images
        else np.array([*lines(ax).values()])
    )
    assert (len(drawn), np.isnan(drawn).sum()) == (min(experts, 19), 30)


def test_regret_stays_under_its_bound(ax):
    forecasts, outcomes = forecast_table(gaps=0.1)
    result = wakeful.Combiner(rules.FixedShare(), losses.Square((0, 40))).run(forecasts, outcomes)
    trace = wakeful.Learner(rules.Circadian(), 4).run(forecasts, keep_weights=True)
    for record, drawn in [
        (result, lines(result.plot("bound", ax=ax))),
        (trace, lines(trace.plot())),
    ]:
        figures = record.summary().to_dict()
        close(
            [drawn["regret"][-1], drawn["bound"][-1]], [figures["regret"], figures["regret_bound"]]
        )
    assert len(trace.plot("weights").lines) == 4


@pytest.mark.parametrize("name", ["combiner-quantiles", "combiner-log", "combiner-crps"])
@pytest.mark.parametrize("kind", ["forecasts", "weights", "regret"])
def test_forecasts_of_several_values(ax, name, kind):
    model = CASES[name].new()
    parts = {
        "combiner-quantiles": [0.2, 0.8],
        "combiner-log": [0.2, 0.8],
        "combiner-crps": [0, 0.2, 0.8, 1],
    }[name]
    assert model.run([[parts] * 2] * 5, [0, 1, 1, 0, None]).plot(kind, ax=ax).lines


def test_conformal_runs_and_rates(ax):
    X, y = blobs(rows=200)
    record = wakeful.ConformalClassifier().run(X, y)
    errors = lines(record.plot(epsilon=0.1, ax=ax))["errors"][-1]
    assert errors == round(200 * record.summary(0.1).to_dict()["error_rate"])
    assert lines(record.plot("confidence"))["recent median"][-1] > 0.5
    screened = lines(wakeful.OneSidedClassifier(0).run(X, y).plot())
    assert screened["others"][40] > screened["protected: 0"][40]
    rates = wakeful.RateEstimator().run(y == 0, np.arange(200) % 3)
    close(lines(rates.plot())["estimate"], list(rates.rates.values()))


def test_results_are_tables_in_a_notebook():
    for result in [
        wakeful.Combiner().run({"<b>": [1, 2]}, [1, 2]),
        wakeful.RateEstimator().run([1], ["<b>"]),
        wakeful.ConformalClassifier().run([[0], [1]], ["<b>", "c"]),
    ]:
        page = result._repr_html_()
        assert ("<table>" in page, "&lt;b&gt;" in page, "<b>" in page) == (True, True, False)


def test_with_horizons_each_time_shows_its_last_forecast_and_the_fan_the_last_issue(ax):
    issued, ahead = np.indices((30, 3)).reshape(2, -1)
    time, forecasts = issued + ahead + 1, forecast_table(rows=90)[0][:, :, None] + [-2, -1, 0, 1, 2]
    result = wakeful.Combiner(loss=losses.Pinball([0.1, 0.25, 0.5, 0.75, 0.9])).run(
        forecasts, np.where(time < 30, time / 2, np.nan), time, issued=issued
    )
    close(
        lines(result.plot(ax=ax))["combined"], result.predictions[(ahead == 0) | (issued == 29), 2]
    )
    close(lines(fan := result.plot("fan"))["combined"], result.predictions[-3:, 2])
    outer, inner = (band.get_paths()[0].vertices[:, 1] for band in fan.collections)
    close(
        [outer.min(), inner.max()],
        [result.predictions[-3:, 0].min(), result.predictions[-3:, 3].max()],
    )
    close(lines(result.plot("coverage"))["quantiles"], result.coverage()["covered"])


def test_hours_as_series_make_one_line(ax):
    forecasts, outcomes = forecast_table(rows=72)
    time = np.datetime64("2024-01-01T00") + np.arange(72)
    result = wakeful.Combiner().run(forecasts, outcomes, time, np.arange(72) % 24, every="1d")
    close(lines(result.plot("fan", ax=ax))["combined"], result.predictions[-24:])
    assert ax.get_title("left") == "The latest forecast"
    assert result.plot(series=0).get_title("left") == "series 0: forecasts and outcomes"


def test_the_gain_is_over_the_last_tenth_of_the_times(ax):
    forecasts, outcomes = forecast_table(rows=100)
    result = wakeful.Combiner(loss="absolute").run(forecasts, outcomes)
    median = np.abs(np.median(forecasts, axis=1) - outcomes)
    gain = 1 - result.losses[-10:].sum() / median[-10:].sum()
    close(lines(result.plot("gain", ax=ax))["over the median"][-1], gain)
