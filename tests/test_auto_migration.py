"""An `Auto` saved in format 1 goes on with what it had learned.

The files were saved by the release of that format, from `trained`.
"""

from pathlib import Path

import numpy as np
import pytest

import wakeful

FOLDER, SAVED = Path(__file__).parent / "fixtures" / "v1", 900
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
    models = wakeful.load(FOLDER / f"trained-{name}.wakeful"), trained(name)
    migrated, native, untaught = (
        next_rows(model, name).losses.mean()
        for model in (*models, wakeful.Combiner(**OPTIONS[name]))
    )
    assert migrated < 1.1 * native
    assert migrated < 0.4 * untaught


def test_it_knows_each_series_its_expert_and_its_bias_at_once():
    result = next_rows(wakeful.load(FOLDER / "trained-points.wakeful"), "points")
    assert result.weights[:3].diagonal().min() > 0.8
    assert result.offsets[:3] == pytest.approx([2, 0, -2], abs=0.4)


@pytest.mark.parametrize("name", OPTIONS)
def test_it_sets_a_wild_forecast_aside_at_once_and_saves_again(name, tmp_path):
    wakeful.load(FOLDER / f"trained-{name}.wakeful").save(tmp_path / "again")
    forecasts, outcomes, time, series = (column[SAVED:] for column in table(name))
    forecasts[0, 0] *= 3
    result = wakeful.load(tmp_path / "again").run(forecasts, outcomes, time, series)
    assert result.summary().to_dict()["wild_forecasts"] == 1
    assert np.abs(result.predictions[0] - outcomes[0]).max() < 10
