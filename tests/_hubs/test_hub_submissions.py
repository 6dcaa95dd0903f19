"""What a hub publishes: its members, weights and scores, and a submission that it would take."""

import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wakeful
from hub_cases import (
    BIASES,
    CATEGORIES,
    DAYS,
    LEVELS,
    PLACES,
    ROUNDS,
    check_submission,
    forecasts,
    model_task,
    observations,
    runner,
    same,
    season,
    series,
    write_hub,
)

MODEL, VALUE, ID = pl.col("model"), pl.col("value"), pl.col("output_type_id")
Y, HORIZON, PLACE = pl.col("observation"), pl.col("horizon"), pl.col("location")


@pytest.fixture
def run(tmp_path_factory):
    return runner(tmp_path_factory)


def describe(folder, texts):
    (folder / "model-metadata").mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / "model-metadata" / name).write_text(text)


def test_members_are_the_models_designated_for_each_target(tmp_path):
    rows, outcomes = (
        pl.concat([x, x.with_columns(target=pl.lit("deaths"))])
        for x in (forecasts(), observations())
    )
    write_hub(tmp_path, rows, series(outcomes), [season(model_task(target=["cases", "deaths"]))])
    everyone = wakeful.hub(tmp_path)
    describe(tmp_path, {"d-low.yml": "designated_model: false"})
    assert same(wakeful.hub(tmp_path), everyone)

    only = "designated_model: True\ndesignated_targets: [deaths]"
    describe(tmp_path, {"a-good.yaml": only, "b-high.yml": "designated_model: true"})
    result = wakeful.hub(tmp_path, against="a-good")
    for target, models in [("cases", "b-high"), ("deaths", ["a-good", "b-high"])]:
        named = wakeful.hub(tmp_path, target=target, models=models)
        assert_frame_equal(result.to_frame().filter(target=target), named.to_frame())
    assert result.summary().to_dict()["left_out"] == {
        "a-good": "designated only for deaths",
        "c-higher": "it has no file in model-metadata",
        "d-low": "not designated",
    }
    assert result.summary().to_dict()["targets"][0]["against"]["rows"] == 32
    assert "Left out (not designated): d-low." in str(result)
    assert same(wakeful.hub(tmp_path, models="all"), everyone)

    describe(tmp_path, {"c-higher.yml": "designated_model: true\nmethods: [a: b: c"})
    assert "Left out (c-higher.yml cannot be read): c-higher." in str(wakeful.hub(tmp_path))


def test_the_weights_are_those_of_the_rounds_tasks(cli, tmp_path):
    rows = forecasts().filter((MODEL != "d-low") | (PLACE == "US"))
    write_hub(
        tmp_path / "hub", rows.filter((MODEL != "b-high") | (pl.col("reference_date") < DAYS[5]))
    )
    cli(f"hub hub --round {ROUNDS[5]} --weights w.csv")
    table, later = pl.read_csv("w.csv"), wakeful.hub("hub").combinations["cases", "quantile"]
    wanted = dict(zip(later.experts, later.weights[20:24].mean(axis=(0, 2)), strict=True))
    assert wanted.pop("b-high") == 0
    assert table.columns == ["target", "output_type", "model", "weight"]
    assert dict(table.select("model", "weight").rows()) == pytest.approx(wanted)


def test_scores_and_coverage_by_horizon_and_location(cli, tmp_path):
    write_hub(tmp_path / "hub", forecasts(horizons=(-1, 2)))
    printed = cli("hub hub --scores s.csv --coverage c.csv --by horizon,location --json").stdout
    combination = wakeful.hub("hub").combinations["cases", "quantile"]
    rows = combination.to_frame().with_columns(
        loss=2 * combination.losses, covered=pl.col("prediction_0.75") >= Y
    )
    keys, types = ["horizon", "location"], {"location": pl.String}
    wanted = rows.group_by(keys).agg(pl.mean("loss", "covered")).sort(keys)
    scores = pl.read_csv("s.csv", schema_overrides=types).filter(forecaster="combined")
    covered = pl.read_csv("c.csv", schema_overrides=types).filter(level=0.75)["covered"]
    assert scores.columns[:4] == ["target", "output_type", *keys]
    assert_frame_equal(scores.select(*keys, "loss", covered), wanted)
    lines = json.loads(printed)["targets"][0]["horizons"]
    by_horizon = dict(rows.group_by("horizon").agg(pl.mean("loss")).rows())
    assert {x["horizon"]: x["combined"] for x in lines} == pytest.approx(by_horizon)


def test_on_the_log_scale_it_is_the_ensemble_of_the_logarithms(run):
    logs = run(
        forecasts().with_columns(VALUE.log1p()), series(observations().with_columns(Y.log1p()))
    )
    result = run(scale="log")
    np.testing.assert_allclose(result.to_frame()["value"].log1p(), logs.to_frame()["value"])
    assert_frame_equal(result.scores(), logs.scores())
    unbounded = [season(model_task(value={"type": "double"}))]
    with pytest.raises(
        ValueError, match="scale='log' takes log.1 . x., and 'cases' has the value -"
    ):
        run(forecasts().with_columns(VALUE - 50), None, unbounded, scale="log")
    with pytest.raises(ValueError, match="scale= is for quantiles"):
        run(forecasts(["pmf"]), None, [season(model_task(["pmf"]))], scale="log")


def test_labels_are_those_of_the_hub_letter_for_letter(cli, tmp_path):
    labels = ["-10% or less", "=", "+10% or more"]
    rows = forecasts(["pmf"]).with_columns(ID.replace(CATEGORIES, labels))
    write_hub(tmp_path / "hub", rows, None, [season(model_task(["pmf"], ids={"pmf": labels}))])
    cli("hub hub --out s.csv")
    assert pl.read_csv("s.csv")["output_type_id"].to_list() == 4 * labels


def test_arrow_is_written_and_a_format_that_the_hub_refuses_is_named(cli, tmp_path):
    write_hub(tmp_path / "hub")
    (tmp_path / "hub/hub-config/admin.json").write_text('{"file_format": ["arrow"]}')
    assert not cli("hub hub --out s.arrow").stderr
    assert_frame_equal(pl.read_ipc("s.arrow"), wakeful.hub("hub").to_frame())
    assert "the hub takes only arrow files" in cli("hub hub --out s.csv").stderr


def test_columns_have_one_type_over_the_whole_hub(run):
    rows, whole = forecasts(["median"]), {"type": "integer", "minimum": 0}
    task = model_task(["median"], value=whole, horizon=[0.0, 1.0])
    schema = run(rows, None, [season(task)]).to_frame().schema
    assert [schema[x] for x in ("horizon", "output_type_id", "value")] == [
        pl.Float64,
        pl.String,
        pl.Int64,
    ]
    task["output_type"]["mean"] = {"is_required": False, "value": {"type": "double"}}
    values = run(rows, None, [season(task)]).to_frame()["value"]
    assert values.dtype == pl.Float64 and (values % 1 == 0).all()


def test_a_submission_says_which_required_tasks_it_lacks(run):
    def lacking(rows, kinds=("quantile",), **required):
        task = model_task(kinds)
        for name, values in required.items():
            task["task_ids"][name]["required"] = values
        result = run(rows, None, [season(task)])
        found = result.summary().to_dict()["missing"]
        tasks = [(x["output_type"], y["horizon"], y["location"]) for x in found for y in x["tasks"]]
        return tasks, str(result)

    tasks, text = lacking(forecasts(), location=["Capital"])
    assert tasks == [("quantile", "0", "Capital"), ("quantile", "1", "Capital")]
    assert "requires the quantile output of 2 more tasks: location Capital." in text
    ragged = forecasts().filter((HORIZON == 0) | (PLACE == "US"))
    assert lacking(ragged)[0] == []
    assert lacking(ragged, horizon=[0, 1])[0] == [("quantile", "1", "01")]
    assert lacking(ragged, location=["US"])[0] == []
    assert [x[0] for x in lacking(ragged, ["quantile", "mean"])[0]] == 3 * ["mean"]


@pytest.mark.parametrize("levels", [LEVELS, [0.25, 0.75]])
def test_a_median_agrees_with_its_quantiles(run, levels):
    kinds = ["quantile", "median"]
    rows = forecasts(kinds, levels=levels).with_columns(VALUE + 15)
    result = run(rows, None, [season(model_task(kinds, ids={"quantile": levels, "median": None}))])
    quantiles, medians = (result.combinations["cases", kind].predictions for kind in kinds)
    low, high = quantiles[:, (len(levels) - 1) // 2], quantiles[:, len(levels) // 2]
    assert ((low <= medians) & (medians <= high)).all()
    assert result.to_frame().filter(output_type="median")["value"].to_list() == [*medians[-4:]]


def compositions():
    """Shares of three clades, which each team tilts in its own way."""
    random, clades, rows, outcomes = np.random.default_rng(1), ["x", "y", "other"], [], []
    for (n, day), place in product(enumerate(ROUNDS), PLACES):
        counts = np.array([10 + 3 * n, 40, random.integers(10, 20)])
        outcomes += [(day, place, *pair) for pair in zip(clades, counts.tolist(), strict=True)]
        for model, tilt in zip(BIASES, [(1, 2, 0.5), (2, 1, 0.5), (0.5, 1, 2)], strict=False):
            sizes = counts * np.array(tilt) * random.uniform(0.8, 1.25, 3)
            rows += [
                (model, day, day, place, *x) for x in zip(clades, sizes / sizes.sum(), strict=True)
            ]
    keys = ["target_end_date", "location", "clade"]
    rows = pl.DataFrame(rows, ["model", "reference_date", *keys, "value"], orient="row")
    task = model_task(["mean"], value={"minimum": 0, "maximum": 1}, clade=clades)
    task["target_metadata"][0]["target_type"] = "compositional"
    rows = rows.with_columns(target=pl.lit("cases"), horizon=0, output_type=pl.lit("mean"))
    return rows, pl.DataFrame(outcomes, [*keys, "observation"], orient="row"), [season(task)]


def test_shares_sum_to_one_and_are_learned_from_counts_too(run):
    rows, counts, seasons = compositions()
    shares = counts.with_columns(Y / Y.sum().over("target_end_date", "location"))
    result = run(rows, series(shares), seasons)
    np.testing.assert_allclose(result.to_frame().group_by("location").agg(VALUE.sum())["value"], 1)
    np.testing.assert_allclose(
        result.combinations["cases", "mean"].predictions.reshape(-1, 3).sum(1), 1
    )
    assert_frame_equal(run(rows, series(counts), seasons).to_frame(), result.to_frame())

    # Only one part is revised, which changes the shares of all.
    day = pl.col("target_end_date").str.to_date().dt.offset_by
    first = counts.with_columns(Y + 30 * (pl.col("clade") == "y"), as_of=day("1d"))
    versions = pl.concat([first, counts.filter(clade="y").with_columns(as_of=day("2d"))])
    assert_frame_equal(run(rows, series(versions), seasons).to_frame(), result.to_frame())


def sampled(kinds=("quantile",), required=True, **asked):
    """A sample's value spells its model, place and number, and its horizon in the hundredths."""
    task = model_task(kinds)
    asked = {"type": "character", "min_samples_per_task": 5, "max_samples_per_task": 40} | asked
    task["output_type"]["sample"] = {
        "output_type_id_params": {"compound_taskid_set": ["reference_date", "location"]} | asked,
        "is_required": required,
        "value": {"type": "double", "minimum": 0},
    }
    rows = forecasts(["mean"]).join(pl.DataFrame({"n": range(10)}), how="cross")
    model = MODEL.replace_strict(list(BIASES), range(4))
    rows = rows.with_columns(
        output_type=pl.lit("sample"),
        output_type_id=pl.format("{}s{}", "location", "n"),
        value=1000 * model + 100 * (PLACE == "US") + pl.col("n") + HORIZON / 100,
    )
    return rows.drop("n"), [season(task)]


def test_samples_are_a_weighted_pool_of_whole_trajectories(tmp_path, run):
    samples, seasons = sampled()
    rows = pl.concat([forecasts(), samples])
    result = wakeful.hub(write_hub(tmp_path, rows, None, seasons))
    check_submission(tmp_path, result.to_frame().cast(pl.String), ROUNDS[-1])
    pool = result.to_frame().filter(output_type="sample")
    assert len(pool) == 40 * 4
    assert pool.group_by(ID).agg(VALUE.floor().n_unique())["value"].max() == 1
    assert ((pool["value"] % 1000 >= 100) == (pool["location"] == "US")).all()

    models = (pool["value"] // 1000).cast(int)
    weights = result.combinations["cases", "quantile"].weights[-4:].mean(axis=2)
    for place, rows_of_place in zip(PLACES, ([0, 2], [1, 3]), strict=True):
        counts = np.bincount(models.filter(pool["location"] == place), minlength=4) / 2
        assert np.abs(counts - 40 * weights[rows_of_place].mean(axis=0)).max() < 1
    shares = dict(result.weights().filter(output_type="sample").select("model", "weight").rows())
    assert shares["a-good"] == pytest.approx((models == 0).mean())
    assert same(result, run(rows.sample(fraction=1, shuffle=True, seed=0), None, seasons))


def test_samples_are_given_where_required_or_asked_for(run):
    samples, seasons = sampled(required=False, max_length=3, max_samples_per_task=600)
    hub = pl.concat([forecasts(), samples]), None, seasons
    assert same(run(*hub), run(forecasts(), None, seasons))
    ids = run(*hub, samples=600).to_frame().filter(output_type="sample")["output_type_id"]
    assert (ids.n_unique(), ids.str.len_chars().max()) == (1200, 3)
    with pytest.raises(
        ValueError, match="the hub takes from 5 to 600 for each task of 'cases', not 4"
    ):
        run(*hub, samples=4)
    lacking = run(forecasts(), None, sampled()[1]).summary().to_dict()["missing"]
    assert [(x["output_type"], len(x["tasks"])) for x in lacking] == [("sample", 4)]


def test_model_tasks_have_their_own_sample_ids(tmp_path):
    samples, (one,) = sampled(max_samples_per_task=20)
    (other,) = sampled(max_samples_per_task=30)[1][0]["model_tasks"]
    one["model_tasks"].append(json.loads(json.dumps(other).replace("cases", "deaths")))
    rows = pl.concat([forecasts(), samples])
    rows = pl.concat([rows, rows.with_columns(target=pl.lit("deaths"))])
    frame = wakeful.hub(write_hub(tmp_path, rows, None, [one])).to_frame()
    check_submission(tmp_path, frame.cast(pl.String), ROUNDS[-1])
    assert frame.filter(output_type="sample")["output_type_id"].n_unique() == 2 * 2 * 20


def test_a_faulty_or_partial_trajectory_is_set_aside(tmp_path):
    samples, seasons = sampled()
    longer = samples.filter(model="b-high", horizon=1).with_columns(
        HORIZON + 1, pl.col("target_end_date").replace(DAYS[:-1], DAYS[1:])
    )
    samples = samples.filter((MODEL != "d-low") | (HORIZON == 0)).with_columns(
        pl.when((MODEL == "a-good") & (ID == "USs3") & (HORIZON == 1))
        .then(-1)
        .otherwise(VALUE)
        .alias("value")
    )
    result = wakeful.hub(
        write_hub(tmp_path, pl.concat([forecasts(), samples, longer]), None, seasons)
    )
    check_submission(tmp_path, result.to_frame().cast(pl.String), ROUNDS[-1])
    values = result.to_frame().filter(output_type="sample")["value"]
    assert values.max() < 3000 and 103.0 not in values
    faults = [(x["model"], x["forecasts"]) for x in result.summary().to_dict()["set_aside"]]
    assert faults == [("a-good", 1), ("d-low", 20)]
    assert "20 samples were cut to the tasks that the others have" in str(result)


def test_a_hub_of_only_samples_learns_whose_to_draw(tmp_path):
    samples = forecasts().with_columns(output_type=pl.lit("sample"), output_type_id=PLACE + ID)
    result = wakeful.hub(write_hub(tmp_path, samples, None, sampled(())[1]))
    check_submission(tmp_path, result.to_frame().cast(pl.String), ROUNDS[-1])
    assert result.weights()["model"][0] == "a-good" and result.weights()["weight"][0] > 0.4
    result.report(tmp_path / "r.html")
    assert "Each task has 40 samples" in (tmp_path / "r.html").read_text("utf-8")
