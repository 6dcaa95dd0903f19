"""The output of Nixtla's libraries."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsforecast import StatsForecast
from statsforecast.models import HistoricAverage, Naive, SeasonalNaive

import wakeful
from support import close, same
from wakeful import losses

MODELS = ["Naive", "SeasonalNaive", "HistoricAverage"]
KEYS = {"issued": "cutoff", "time": "ds", "series": "unique_id"}


@pytest.fixture(scope="module", params=["D", "ME"])
def output(request):
    times, random = (
        pd.date_range("2015-01-01", periods=60, freq=request.param),
        np.random.default_rng(0),
    )
    sales = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 60), "ds": np.tile(times, 2)})
    sales["y"] = 50 + 9 * (sales.index % 4) + random.normal(size=120)
    library = StatsForecast([Naive(), SeasonalNaive(4), HistoricAverage()], freq=request.param)
    past = library.cross_validation(df=sales, h=3, n_windows=20, step_size=1, level=[80])
    return past, library.forecast(df=sales, h=3, level=[80])


def spelled_out(past, future):
    return pd.concat([past, future.assign(cutoff=past.ds.max())], ignore_index=True)


def test_future_rows_are_issued_at_the_last_outcome(output, cli):
    expected = wakeful.combine(spelled_out(*output), **KEYS, experts=MODELS).to_frame()
    for given in [list(output), pd.concat(output, ignore_index=True)]:
        result = wakeful.combine(given, layout="nixtla")
        pd.testing.assert_frame_equal(result.to_frame(), expected, check_dtype=False)
        assert (result.experts, result.weights[-6:, 1].min() > 0.6) == (MODELS, True)
    same(
        wakeful.combine([pl.from_pandas(x) for x in output], layout="nixtla").predictions,
        result.predictions,
    )
    output[0].to_csv("cv.csv", index=False)
    output[1].to_csv("future.csv")
    found = pl.read_csv(cli("combine cv.csv future.csv --layout nixtla --out -").stdout.encode())
    close(found["prediction"], result.predictions)
    assert found["cutoff"][-1] == f"{output[0].ds.max():%F}"


def test_the_future_alone_goes_on_from_a_state(output, tmp_path):
    expected = wakeful.combine(list(output), layout="nixtla").predictions[-6:]
    wakeful.combine(output[0], layout="nixtla", state=tmp_path / "s")
    close(wakeful.combine(output[1], state=tmp_path / "s").predictions, expected)


def test_under_pinball_loss_the_intervals_are_quantiles(output):
    past, loss = output[0], losses.Pinball([0.1, 0.5, 0.9])
    options = {"value": ["-lo-80", "-mid", "-hi-80"], "experts": MODELS, "loss": loss}
    expected = wakeful.combine(
        past.rename(columns={m: f"{m}-mid" for m in MODELS}), **KEYS, **options
    )
    same(wakeful.combine(past, layout="nixtla", loss=loss).predictions, expected.predictions)
    # As neuralforecast names them.
    neural = past.rename(columns={"Naive": "Naive-median", "Naive-hi-80": "Naive-hi-80.0"})
    close(wakeful.combine(neural, layout="nixtla", loss=loss).predictions, expected.predictions)
    assert sorted(wakeful.combine(neural, layout="nixtla").experts) == sorted(MODELS)
    upper = wakeful.combine(
        past, layout="nixtla", loss=losses.Pinball(0.9), rule=wakeful.rules.MLpol()
    )
    close(upper.predictions[0], past.filter(like="-hi-80").iloc[0].mean())
    with pytest.raises(ValueError, match="intervals give 0.1, 0.5, 0.9.*quantiles="):
        wakeful.combine(past, layout="nixtla", loss=losses.Pinball([0.05, 0.95]))


def test_without_the_option_it_is_named(output, cli):
    output[0].to_csv("cv.csv", index=False)
    assert "--layout" in cli("combine cv.csv --time ds --series unique_id", code=2).stderr
    with pytest.raises(ValueError, match="layout='nixtla'"):
        wakeful.combine(output[1])


def test_the_future_with_outcomes_from_elsewhere(output, cli):
    past, future = (x.rename(columns={"Naive": "rolling-mean"}) for x in output)
    future.to_csv("future.csv", index=False)
    past[["unique_id", "ds", "y"]].to_csv("truth.csv", index=False)
    printed = cli("combine future.csv --layout nixtla --outcomes truth.csv").stdout
    assert "experts: rolling-mean, SeasonalNaive, HistoricAverage" in printed


@pytest.mark.parametrize("spelled", [str.upper, lambda name: name.replace("-", " ").title()])
def test_the_layout_is_plain_from_its_columns_however_they_are_typed(output, spelled):
    expected = wakeful.combine(output[0], layout="nixtla")
    close(wakeful.combine(output[0].rename(columns=spelled)).predictions, expected.predictions)
