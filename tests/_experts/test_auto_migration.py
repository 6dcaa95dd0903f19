"""An `Auto` that an earlier release saved goes on with what it had learned.

The files were saved by the releases of formats 1 and 2, from `trained` and `foreseeing`.
"""

from pathlib import Path

import numpy as np
import pytest

import wakeful

FIXTURES, SAVED = Path(__file__).parents[1] / "fixtures", 900
each_format = pytest.mark.parametrize("folder", [FIXTURES / "v1", FIXTURES / "v2"], ids=["1", "2"])
OPTIONS = {
    "points": {},
    "delayed": {"loss": "absolute", "delay": 2},
    "quantiles": {"loss": wakeful.losses.Pinball([0.2, 0.8]), "delay": 1},
}


def table(name):
    """Three series, each with its own best expert and its own bias. The last expert is poor."""
    random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(SAVED + 30), 3)
    outcomes = 100 + 10 * random.normal(size=len(time))
    sizes = np.where(series[:, None] == np.arange(4), 0.3, [3, 3, 3, 8])
    forecasts = (outcomes + 2 * series - 2)[:, None] + sizes * random.normal(size=sizes.shape)
    if name == "quantiles":
        forecasts = forecasts[:, :, None] + [-0.3, 0.3]
    return forecasts, outcomes, time, series


def trained(name):
    model = wakeful.Combiner(**OPTIONS[name])
    model.run(*(column[:SAVED] for column in table(name)))
    return model


def next_rows(model, name):
    return model.run(*(column[SAVED:] for column in table(name)))


@pytest.mark.parametrize("name", OPTIONS)
def test_it_forecasts_as_well_as_one_that_learned_the_same_rows(name):
    models = wakeful.load(FIXTURES / "v1" / f"trained-{name}.wakeful"), trained(name)
    migrated, native, untaught = (
        next_rows(model, name).losses.mean()
        for model in (*models, wakeful.Combiner(**OPTIONS[name]))
    )
    assert migrated < 1.1 * native
    assert migrated < 0.4 * untaught


@pytest.mark.parametrize(
    ("name", "loss"), [("points", 0.081), ("delayed", 0.3365), ("quantiles", 0.5182)]
)
def test_it_loses_no_more_than_under_the_release_that_saved_it(name, loss):
    model = wakeful.load(FIXTURES / "v2" / f"trained-{name}.wakeful")
    assert next_rows(model, name).losses.mean() <= loss


@each_format
def test_it_knows_each_series_its_expert_and_its_bias_at_once(folder):
    result = next_rows(wakeful.load(folder / "trained-points.wakeful"), "points")
    assert result.weights[:3].diagonal().min() > 0.8
    assert result.offsets[:3] == pytest.approx([2, 0, -2], abs=0.4)


@pytest.mark.parametrize("name", OPTIONS)
@each_format
def test_it_sets_a_wild_forecast_aside_at_once_and_saves_again(folder, name, tmp_path):
    wakeful.load(folder / f"trained-{name}.wakeful").save(tmp_path / "again")
    forecasts, outcomes, time, series = (column[SAVED:] for column in table(name))
    forecasts[0, 0] *= 3
    result = wakeful.load(tmp_path / "again").run(forecasts, outcomes, time, series)
    assert result.summary().to_dict()["wild_forecasts"] == 1
    assert np.abs(result.predictions[0] - outcomes[0]).max() < 10


def foreseeing():
    """The first expert alone has foreseen a jump in every twentieth row."""
    random, model = np.random.default_rng(0), wakeful.Combiner()
    outcomes = 100 + random.normal(size=400) + 300 * (np.arange(400) % 20 == 10)
    forecasts = np.c_[outcomes, np.full((400, 3), 100)] + random.normal(size=(400, 4))
    model.run(forecasts, outcomes)
    return model


def test_an_expert_keeps_the_leeway_that_it_had_earned():
    model = wakeful.load(FIXTURES / "v2" / "trained-foreseeing.wakeful")
    assert model.predict_one([400, 100, 100, 100]) > 300
    assert model.predict_one([100, 400, 100, 100]) < 105


def test_a_broken_majority_is_known_at_once():
    model = wakeful.load(FIXTURES / "v2" / "trained-points.wakeful")
    assert abs(model.predict_one([1e5, 1e5, 1e5, 100], series=0) - 100) < 5
