"""Groups on Dask give what they give on one machine."""

import json
import os
import signal
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, as_completed

import wakeful
from backtests import EXPERTS, backtest, shapes, versioned
from support import close, same
from wakeful import rules

SHOPS = [f"shop {n}" for n in range(5)]
KEYS = {"target": "sales", "issued": "made", "time": "day", "by": "shop"}
SHAPES = shapes(backtest(0, shops=SHOPS))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask.config.set(scheduler="sync"):
        yield


def spread(frame, parts=3):
    return None if frame is None else dd.from_pandas(frame.to_pandas(), parts, sort=False)


def agree(ours, theirs):
    ours, theirs = (x.reset_index(drop=True) for x in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize(
    "name", ["wide", "horizon", "long", "joined", "renamed", "rows", "nixtla", "across"]
)
def test_every_layout(name):
    shape = SHAPES[name]
    options = shape.options | {"series": None, "by": "unique_id" if name == "nixtla" else "shop"}
    options |= {"rule": rules.FixedShare(), "interval": 0.5}
    table = shape.parts
    if "model" in table.columns:
        table = table.filter((pl.col("model") != "oak") | (pl.col("shop") == SHOPS[0]))
    lazy = wakeful.combine(spread(table), outcomes=spread(shape.outcomes, 2), **options).to_frame()
    expected = wakeful.combine(table.to_pandas(), outcomes=shape.outcomes, **options).to_frame()
    found, keys = lazy.compute(), list(expected.columns[:3])
    assert [x.kind for x in lazy.dtypes] == [x.kind for x in found.dtypes]
    agree(found.sort_values(keys), expected.sort_values(keys))


@pytest.mark.parametrize("index", ["day", "shop"])
def test_keys_in_the_index(index):
    table = SHAPES["wide"].parts.to_pandas().set_index(index)
    found = wakeful.combine(dd.from_pandas(table, 2), **KEYS).to_frame().compute()
    close(sorted(found.prediction), sorted(wakeful.combine(table, **KEYS).predictions))


@pytest.mark.parametrize("parts", [1, 3, 8])
@pytest.mark.parametrize("kind", ["pandas", "file", 1, 2, 11])
def test_every_group_meets_its_outcomes_however_they_come(parts, kind):
    whole = backtest(3, issues=4, shops=[f"s{n}" for n in range(12)]).drop("lead")
    table, truth = whole.drop("sales"), whole.select("day", "shop", "sales").unique()
    truth.write_parquet("truth")
    outcomes = {"pandas": truth.to_pandas(), "file": "truth"}.get(kind)
    outcomes = spread(truth, kind) if outcomes is None else outcomes
    found = wakeful.combine(spread(table, parts), outcomes=outcomes, **KEYS).to_frame().compute()
    same(found.sort_index().sales, whole["sales"])
    same(found.sort_index().prediction, wakeful.combine(whole, **KEYS).predictions)


def test_outcomes_that_serve_all_groups_and_have_versions():
    forecasts, reports = versioned(0)
    reports, options = reports.filter(shop="east").drop("shop"), KEYS | {"known_after": "as_of"}
    found = wakeful.combine(spread(forecasts), outcomes=spread(reports), **options).to_frame()
    close(
        found.compute().sort_index().prediction,
        wakeful.combine(forecasts, outcomes=reports, **options).predictions,
    )


def test_scores_coverage_and_the_summary_are_reduced():
    table, options = (
        backtest(1, issues=30, shops=SHOPS).drop("lead"),
        KEYS | {"interval": 0.8, "quantiles": [0.3, 0.9]},
    )
    ours, theirs = (wakeful.combine(x, **options) for x in (spread(table), table.to_pandas()))
    for by in (None, ["horizon", "1w"], "shop"):
        agree(ours.scores(by), theirs.scores(by))
        agree(ours.coverage(by), theirs.coverage(by))
    ours, theirs = (x.summary().to_dict() for x in (ours, theirs))
    for name in ("rows", "scored_rows", "combined", "median", "issues", "p_value"):
        close(ours[name], theirs[name], 1e-9)
    for name in ("experts", "horizons"):
        agree(pd.DataFrame(ours[name]), pd.DataFrame(theirs[name]))


@pytest.mark.parametrize("kind", ["array", "pandas", "dask", "dask array"])
def test_awake_goes_with_its_rows(kind):
    table = SHAPES["shuffled"].parts
    degrees = np.random.default_rng(0).choice([0, 0.5, 1], (len(table), 3))
    named = pl.DataFrame(degrees, EXPERTS).select(*EXPERTS[::-1], note=pl.lit("text"))
    awake = {"array": degrees, "pandas": named.to_pandas(), "dask": spread(named)}.get(kind)
    awake = spread(named[EXPERTS]).values if awake is None else awake
    ours = wakeful.combine(spread(table), **KEYS, awake=awake)
    theirs = wakeful.combine(table.to_pandas(), **KEYS, awake=degrees)
    same(ours.to_frame().compute().sort_index().prediction, theirs.predictions)
    agree(ours.scores(), theirs.scores())


def test_awake_that_does_not_fit_is_refused():
    table = SHAPES["wide"].parts
    ones = pl.DataFrame(np.ones((len(table), 3)), EXPERTS)
    for frame, awake, cause in [
        (spread(table), ones[1:], "a row for each"),
        (spread(table), spread(ones, 2), "partitions"),
        (spread(table), ones.to_pandas()[::-1], "indexes"),
        (table.to_pandas(), ones.to_pandas()[::-1], "indexes"),
        (table.to_pandas(), dd.from_pandas(ones.to_pandas()[::-1], 1, sort=False), "indexes"),
        (spread(table), spread(ones)["elm"], "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            wakeful.combine(frame, **KEYS, awake=awake).scores()


def test_the_measures_of_demand_planning_are_reduced():
    whole = backtest(1, issues=20, shops=SHOPS).drop("lead")
    truth, days = whole.select("day", "shop", "sales").unique(), whole["made"].unique().sort()
    # One shop starts late, and is still scaled by what the first issue of all knew.
    late = (pl.col("shop") == SHOPS[1]) & (pl.col("made") < days[12])
    table = whole.filter(pl.col("made") >= days[6], ~late).drop("sales")
    train = truth.filter(shop=SHOPS[2]).with_columns(price=pl.lit(2.0))
    ours = wakeful.combine(spread(table), outcomes=spread(truth), **KEYS)
    theirs = wakeful.combine(table.to_pandas(), outcomes=truth, **KEYS)
    for by, options in [(None, {}), ("horizon", {"train": spread(train), "weight": "price"})]:
        options |= {"measures": ["mase", "rmsse", "wape", "bias"]}
        agree(ours.scores(by, **options), theirs.scores(by, **options))
    with pytest.raises(ValueError, match="none of the result's series"):
        ours.scores(measures=["mase"], train=train.with_columns(shop=pl.lit("other")))


def test_a_cluster_of_processes_reads_files_and_outlives_a_worker(cli):
    shape = SHAPES["joined"]
    for number, part in enumerate(shape.parts.iter_slices(120)):
        part.write_csv(f"part{number}.csv")
    shape.outcomes.write_parquet("truth.parquet")
    flags = "--forecaster model --target sales --issued made --time day --by shop --json"
    command = ["combine", *flags.split(), "--measures", "wape"]
    command += [os.path.abspath("part*.csv"), "--outcomes", os.path.abspath("truth.parquet")]
    expected = json.loads(cli([*command, "--out", "here.csv"]).stdout)
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        found = cli([*command, "--out", "there.csv", "--scheduler", cluster.scheduler_address])
        close(json.loads(found.stdout)["combined"], expected["combined"], 1e-12)
        agree(*(pd.DataFrame(x["measures"]) for x in (json.loads(found.stdout), expected)))
        assert pl.read_csv("there.csv").equals(pl.read_csv("here.csv"))

        options = shape.options | {"series": None, "by": "shop"}
        mixed = wakeful.combine(
            os.path.abspath("part*.csv"),
            outcomes=spread(shape.outcomes),
            scheduler=cluster.scheduler_address,
            **options,
        )
        close(mixed.summary().to_dict()["combined"], expected["combined"], 1e-12)

        table = backtest(2, shops=[f"s{n}" for n in range(40)]).drop("lead")
        with dask.config.set(scheduler=None), Client(cluster) as client:
            lazy = wakeful.combine(spread(table, 8), **KEYS).to_frame()
            slowly = lazy.map_partitions(lambda part: time.sleep(0.3) or part, meta=lazy._meta)
            futures = client.compute(slowly.to_delayed())
            next(as_completed(futures))
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
            found = pd.concat(client.gather(futures)).sort_index()
        close(found.prediction, wakeful.combine(table, **KEYS).predictions)


def test_what_needs_one_machine_is_refused():
    with pytest.raises(ValueError, match="state= is for one machine"):
        wakeful.combine(spread(SHAPES["wide"].parts), **KEYS, state="s")
    with pytest.raises(ValueError, match="scheduler= needs by="):
        wakeful.combine(SHAPES["wide"].parts, scheduler="tcp://127.0.0.1:1")
