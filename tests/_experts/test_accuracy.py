"""The default rule on public tables, all of which had a part in its design."""

from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest

from forecast_sets import daily_load_set, further_sets, issued_sets, main_sets, nixtla_set
from support import same

HUBS = ["metrocast", "flusight_2526", "respicast_ili"]


@pytest.fixture(scope="module")
def issued(shared):
    return {data.name: (data, data.run().predictions) for data in issued_sets(shared / "data")}


def test_it_beats_the_median_on_hubs_and_loses_on_no_issued_table(issued):
    ratios = {name: data.relative(predictions) for name, (data, predictions) in issued.items()}
    assert geometric_mean(ratios[name] for name in HUBS) <= 0.95
    assert max(ratios.values()) <= 1


@pytest.mark.parametrize("name", HUBS)
def test_its_intervals_cover_no_less_than_the_medians(issued, name):
    data, predictions = issued[name]
    ends, outcomes = [data.loss.level.index(level) for level in (0.025, 0.975)], data.outcomes

    def coverage(quantiles):
        lower, upper = quantiles[:, ends].T
        return np.mean(((lower <= outcomes) & (outcomes <= upper))[data.judged])

    assert coverage(data.baseline) <= coverage(predictions) <= 0.975


@pytest.mark.parametrize("name", ["metrocast", "enso"])
def test_spoiling_the_future_changes_nothing(issued, name):
    data, predictions = issued[name]
    moment = np.sort(data.issued)[len(data.issued) // 2]
    unknown = data.time + np.timedelta64(int(data.known_after[:-1]), "D") > moment
    spoiled = replace(data, outcomes=data.outcomes + unknown).run().predictions
    same(spoiled[data.issued <= moment], predictions[data.issued <= moment])
    assert (spoiled != predictions).any()


def test_it_finds_a_clearly_best_model_fast(shared):
    data = nixtla_set(shared / "data")
    assert data.ratio() <= 1.02 * min(map(data.relative, data.forecasts.T))


def test_tables_without_issue_times(shared):
    assert geometric_mean(data.ratio() for data in main_sets(shared / "data")) <= 0.91
    assert daily_load_set(shared / "data").ratio() <= 0.61


def test_it_beats_the_median_on_weather_wildlife_and_retail_tables(shared):
    sets = further_sets(shared / "data")
    results = [data.run() for data in sets]
    ratios = [data.relative(result.predictions) for data, result in zip(sets, results, strict=True)]
    assert geometric_mean(ratios) <= 0.915
    assert max(ratios) <= 1.01
    for result in results[-2:]:
        assert len(result.alerts()) < len(result.predictions) / 5000
