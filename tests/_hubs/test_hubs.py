"""A hub's ensemble: what it holds, what it may know, and what its summary says."""

import json
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wakeful
from hub_cases import (
    BIASES,
    CATEGORIES,
    DAYS,
    IDS,
    LEVELS,
    ROUNDS,
    category,
    check_submission,
    forecasts,
    model_task,
    observations,
    oracle,
    runner,
    same,
    season,
    series,
    vintages,
    write_hub,
)

KINDS = tuple(IDS)
END, AS_OF, Y = pl.col("target_end_date"), pl.col("as_of"), pl.col("observation")


@pytest.fixture
def run(tmp_path_factory):
    return runner(tmp_path_factory)


def spoiled(frame, where):
    return frame.with_columns(pl.when(where).then(Y + 12).otherwise(Y))


@pytest.mark.parametrize(
    ("name", "day", "earlier"),
    [("example", "2023-01-14", "2022-12-17"), ("metrocast", "2026-05-23", "2026-01-10")],
)
def test_real_hubs_give_valid_submissions_that_later_files_do_not_change(
    shared, cli, tmp_path, name, day, earlier
):
    folder = shared / "data/hubs" / name
    assert not json.loads(cli("hub", [folder], "--out latest.csv --json").stdout)["missing"]
    check_submission(folder, pl.read_csv("latest.csv", infer_schema=False), day)
    cli("hub", [folder], f"--round {earlier} --out earlier.csv")
    check_submission(folder, pl.read_csv("earlier.csv", infer_schema=False), earlier)

    def later(_, names):
        return [name for name in names if name[:2] == "20" and name[:10] > earlier]

    shutil.copytree(folder, "cut", ignore=later, copy_function=shutil.copyfile)
    for path in tmp_path.glob("cut/target-data/*"):
        pl.read_csv(path, infer_schema=False).filter(earlier > END).write_csv(path)
    cli("hub cut --out cut.csv")
    assert (tmp_path / "cut.csv").read_bytes() == (tmp_path / "earlier.csv").read_bytes()


def test_an_earlier_season_has_its_own_tasks(shared):
    folder = shared / "data/hubs/metrocast"
    frame = wakeful.hub(folder, round=date(2025, 3, 1)).to_frame()
    check_submission(folder, frame.cast(pl.String), "2025-03-01")
    assert set(frame["target"]) == {"ILI ED visits", "Flu ED visits pct"}


def test_it_is_the_ordinary_combination_of_the_long_table(run):
    rows = forecasts(horizons=(-1, 0, 1))
    keys = {"time": "target_end_date", "issued": "reference_date", "series": "location"}
    long = {"forecaster": "model", "value": "value", "level": "output_type_id"}
    plain = wakeful.combine(
        rows, "observation", outcomes=observations(), limits=(0, None), **keys, **long
    )
    result = run(rows)
    np.testing.assert_allclose(
        result.combinations["cases", "quantile"].predictions, plain.predictions
    )
    np.testing.assert_allclose(result.to_frame()["value"], plain.predictions[-6:].ravel())


def test_every_output_type_is_valid_and_learns(tmp_path):
    seasons = [season(model_task(KINDS))]
    folder = write_hub(tmp_path, forecasts(KINDS), {"oracle-output.csv": oracle()}, seasons)
    result = wakeful.hub(folder)
    check_submission(folder, result.to_frame().cast(pl.String), ROUNDS[-1])
    entries = result.summary().to_dict()["targets"]
    assert [entry["output_type"] for entry in entries] == list(KINDS)
    assert all(entry["combined"] < entry["average"] for entry in entries)


def test_a_cdf_of_one_point_is_scored_as_an_event(run):
    rows = forecasts(["cdf"]).filter(output_type_id="50")
    seasons = [season(model_task(["cdf"], ids={"cdf": [50]}))]
    for outcomes in (None, {"oracle-output.csv": oracle()}):
        result = run(rows, outcomes, seasons).combinations["cases", "cdf"]
        y = result.to_frame().drop("observation").cast(pl.String)
        y = y.join(observations(), on=["target_end_date", "location"], maintain_order="left")
        errors = result.predictions[:, 0] - (y["observation"] <= 50).to_numpy()
        np.testing.assert_allclose(result.losses, errors**2, atol=1e-12)


def test_a_time_series_teaches_what_the_oracle_does(run):
    rows, seasons = forecasts(KINDS), [season(model_task(KINDS))]
    named = Y.map_batches(lambda ys: pl.Series([CATEGORIES[category(y)] for y in ys]), pl.String)
    wanted = run(rows, {"oracle-output.csv": oracle()}, seasons).to_frame()
    for frame, pmf in [(observations(), False), (observations().with_columns(named), True)]:
        own = (pl.col("output_type") == "pmf") == pmf
        assert_frame_equal(
            run(rows, series(frame), seasons).to_frame().filter(own), wanted.filter(own)
        )


@pytest.mark.parametrize(
    ("horizons", "due", "first_unknown"),
    [((0, 1), 0, 0), ((-1, 1), 2, -1), ((1, 2), 0, 1), ((1, 2), -3, 0)],
)
def test_without_as_of_a_round_knows_only_earlier_outcomes(run, horizons, due, first_unknown):
    rows, seasons = forecasts(horizons=horizons), [season(due=due)]
    edge = DAYS.index(ROUNDS[5]) + first_unknown
    clean, future, past = (
        run(rows, series(spoiled(observations(), where)), seasons, round=ROUNDS[5])
        for where in (pl.lit(False), DAYS[edge] <= END, DAYS[edge - 1] == END)
    )
    assert same(clean, future)
    assert not same(clean, past)


@pytest.mark.parametrize(
    ("due", "deadline"), [(0, "2024-02-17"), (9, "2024-02-17"), (-5, "2024-02-12")]
)
def test_with_as_of_a_round_knows_only_what_was_published(run, due, deadline):
    day, seasons, published = ROUNDS[5], [season(due=due)], vintages()
    newest = published.filter(deadline >= AS_OF)["as_of"].max()
    clean = run(None, series(published), seasons, round=day)
    for frame in (spoiled(published, deadline < AS_OF), published.filter(deadline >= AS_OF)):
        assert same(clean, run(None, series(frame), seasons, round=day))
    revision = (newest == AS_OF) & (DAYS[4] > END)
    assert not same(clean, run(None, series(spoiled(published, revision)), seasons, round=day))


def test_with_as_of_it_is_the_ordinary_backtest_on_versions(run):
    published = vintages(lags=(7, 14, 21))
    plain = wakeful.combine(
        forecasts(),
        "observation",
        "target_end_date",
        "location",
        issued="reference_date",
        forecaster="model",
        value="value",
        level="output_type_id",
        outcomes=published,
        known_after="as_of",
        limits=(0, None),
    )
    result = run(None, {"time-series.csv": published, "oracle-output.csv": oracle()})
    np.testing.assert_allclose(
        result.combinations["cases", "quantile"].predictions, plain.predictions
    )


def _unruly(published):
    """Some outcomes are withdrawn, for a while or for good, and one is revised weeks later."""
    withdrawn = (pl.int_range(pl.len()) * 7 % 11 < 2) & (END != AS_OF)
    late = observations()[4:6].with_columns(Y + 9, as_of=pl.lit(DAYS[6]))
    return pl.concat([published.with_columns(pl.when(~withdrawn).then(Y)), late])


@pytest.mark.parametrize(
    ("outcomes", "options"),
    [
        (_unruly(vintages()), {}),
        # A change since the round's day is another outcome at each horizon.
        (
            pl.concat(
                _unruly(vintages()).with_columns(Y + 2 * n, horizon=n) for n in (-3, -1, 0, 1)
            ),
            {"scale": "log"},
        ),
        (observations(), {}),
    ],
)
def test_each_round_of_the_summary_is_that_rounds_submission(tmp_path, outcomes, options):
    kinds, day = ["quantile", "median"], pl.col("reference_date")
    rows = forecasts(kinds, (-1, 0, 1)).filter(
        (pl.col("model") != "a-good") | (day > ROUNDS[2]),
        (pl.col("model") != "c-higher") | (day < ROUNDS[5]),
        (pl.col("location") != "01") | (day > ROUNDS[1]),
        day != ROUNDS[3],
    )
    # One round looks further back than those before it, and so may know less.
    further = forecasts(kinds, [-3]).filter(day == ROUNDS[5], model="d-low")
    task = model_task(kinds, horizon=[-3, -1, 0, 1], value={"type": "double", "minimum": 0})
    task["output_type"]["median"]["value"] = {"type": "integer", "minimum": 0}
    write_hub(tmp_path, pl.concat([rows, further]), series(outcomes), [season(task)])
    combinations = wakeful.hub(tmp_path, **options).combinations
    for day in (*ROUNDS[:3], *ROUNDS[4:]):
        submission = wakeful.hub(tmp_path, round=day, **options).to_frame()
        for kind in kinds:
            combination = combinations["cases", kind]
            own = (combination.to_frame()["reference_date"].cast(str) == day).to_numpy()
            wanted = submission.filter(output_type=kind)["value"].to_numpy()
            wanted = np.log1p(wanted) if options else wanted
            np.testing.assert_allclose(combination.predictions[own].ravel(), wanted, rtol=1e-12)


def test_no_round_of_the_summary_sees_a_later_revision(run):
    results = [run(None, series(x)) for x in (vintages(), spoiled(vintages(), ROUNDS[4] < AS_OF))]
    clean, other = (result.combinations["cases", "quantile"] for result in results)
    early = (clean.to_frame()["reference_date"].cast(str) <= ROUNDS[4]).to_numpy()
    np.testing.assert_array_equal(clean.predictions[early], other.predictions[early])
    np.testing.assert_array_equal(clean.weights[early], other.weights[early])
    np.testing.assert_array_equal(clean.predictions[-4:].ravel(), results[0].to_frame()["value"])
    assert not same(*results)
    assert clean.to_frame()["observation"].min() == observations()[2:]["observation"].min()


def test_a_combination_with_revisions_gives_its_evidence(run):
    combination = run(None, series(vintages())).combinations["cases", "quantile"]
    assert combination.scores(by="series").filter(forecaster="combined")["rows"].to_list() == [
        16,
        16,
    ]
    changes = dict(combination.contributions().rows())
    without = run(None, series(vintages()), exclude="a-good").combinations["cases", "quantile"]
    assert changes["a-good"] == pytest.approx(without.losses.mean() / combination.losses.mean() - 1)


def test_a_seasonal_target_is_scored_but_never_learned_early(run):
    blank = {"horizon": None, "target_end_date": None}
    peak = forecasts(horizons=[0]).with_columns(target=pl.lit("peak"), **blank)
    rows = pl.concat([forecasts(), peak], how="vertical_relaxed")
    seasons = [season(model_task(), model_task(target=["peak"], **blank))]
    peaks = observations()[:2].with_columns(target=pl.lit("peak"), target_end_date=None)
    one, other = (
        run(rows, series(pl.concat([observations(), frame], how="vertical_relaxed")), seasons)
        for frame in (peaks, peaks.with_columns(Y + 12))
    )
    assert same(one, other)
    assert one.to_frame().filter(target="peak")["horizon"].to_list() == [None] * 10
    assert one.summary().to_dict()["targets"][1]["scored_rows"] == 16
    assert_frame_equal(one.to_frame().filter(target="cases"), run().to_frame())
    alone = run(rows, None, seasons, target="id of cases")
    assert_frame_equal(alone.to_frame(), run().to_frame())


def test_a_teams_wild_values_are_named_and_do_no_harm(run):
    wild = pl.when(model="d-low").then(1e70).otherwise(1) * pl.col("value")
    result = run(forecasts().with_columns(value=wild))
    assert result.to_frame()["value"].max() < forecasts()["value"].max()
    assert "32 forecasts as wild, of d-low" in str(result)


def test_the_summary_has_wis_as_hubs_define_it(run):
    result = run(exclude="d-low", against="d-low")
    assert same(result, run(forecasts().filter(pl.col("model") != "d-low")))
    y = result.combinations["cases", "quantile"].to_frame()["observation"].to_numpy()
    given = forecasts()["value"].to_numpy().reshape(len(BIASES), -1, len(LEVELS))
    quantiles = {
        "combined": result.combinations["cases", "quantile"].predictions,
        "average": given[:3].mean(axis=0),
        "median": np.median(given[:3], axis=0),
        "against": given[3],
    }
    (entry,) = result.summary().to_dict()["targets"]
    entry["against"] = entry["against"]["own"]
    for name, q in quantiles.items():
        total = np.abs(y - q[:, 2]) / 2
        for alpha, low, high, line in zip(
            (0.5, 0.1), q.T[1::-1], q.T[3:], entry["coverage"], strict=True
        ):
            total += alpha / 2 * (high - low) + np.maximum(low - y, 0) + np.maximum(y - high, 0)
            assert line[name] == pytest.approx(np.mean((low <= y) & (y <= high)))
        assert entry[name] == pytest.approx(total.mean() / 2.5)


def test_levels_and_limits_are_those_of_the_rounds_season(tmp_path):
    few, whole = [0.25, 0.5, 0.75], {"type": "integer", "minimum": 0, "maximum": 90}
    seasons = [
        season(model_task(reference_date=ROUNDS[:3], ids={"quantile": [0.1, 0.9]})),
        season(model_task(reference_date=ROUNDS[3:6])),
        season(model_task(reference_date=ROUNDS[6:], ids={"quantile": few}, value=whole)),
    ]
    parts = [([0.1, 0.9], ROUNDS[:3]), (LEVELS, ROUNDS[3:6]), (few, ROUNDS[6:])]
    rows = pl.concat(
        forecasts(levels=levels).filter(pl.col("reference_date").is_in(days))
        for levels, days in parts
    )
    folder = write_hub(tmp_path, rows, None, seasons)
    for day in (ROUNDS[2], ROUNDS[5], ROUNDS[7]):
        result = wakeful.hub(folder, round=day)
        check_submission(folder, result.to_frame().cast(pl.String), day)
    assert result.to_frame()["value"].dtype == pl.Float64
    assert len(result.combinations["cases", "quantile"].predictions) == 5 * 4
    assert "left out 48 forecasts with another set" in str(result)


def test_optional_ids_are_combined_where_all_give_them(run):
    task = model_task(["quantile", "pmf"])
    task["output_type"]["quantile"]["output_type_id"] = {"required": [0.5], "optional": LEVELS[::4]}
    task["output_type"]["pmf"]["output_type_id"] = {
        "required": None,
        "optional": ["x", *CATEGORIES],
    }
    lacking = (pl.col("model") == "d-low") & (pl.col("output_type_id") == "0.95")
    result = run(forecasts(["quantile", "pmf"]).filter(~lacking), None, [season(task)])
    assert set(result.to_frame()["output_type_id"]) == {"0.05", "0.5", *CATEGORIES}
    assert not result.summary().to_dict()["set_aside"]
    assert "256 rows were left out for an output_type_id" in str(result)


def test_the_command_writes_and_says_the_same(cli, tmp_path):
    samples = forecasts().with_columns(output_type=pl.lit("sample"), output_type_id=pl.lit("s1"))
    write_hub(tmp_path / "hub", pl.concat([forecasts(), samples]))
    flags = f"--round {ROUNDS[4]} --target cases --exclude b-high,d-low --against d-low"
    printed = cli(f"hub hub {flags} --out s.parquet --report r.html --json").stdout
    result = wakeful.hub("hub", round=ROUNDS[4], exclude=["b-high", "d-low"], against="d-low")
    assert_frame_equal(pl.read_parquet("s.parquet"), result.to_frame())
    assert json.loads(printed) == result.summary().to_dict()
    assert json.loads(printed)["sample_rows"] == 2 * 5 * 20
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Is it better?" in page and "200 sample rows were left out" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere", "no hub-config/tasks.json"),
        (
            "hub --round 2024-01-14",
            "is not in tasks.json; the latest that can be made are 2024-03-02",
        ),
        ("hub --target deaths", "no target 'deaths' among 'cases'"),
        ("hub --exclude e", "--exclude: there is no model 'e' among a-good"),
        ("hub --against e", "--against: there is no model 'e'"),
        (f"hub --exclude {','.join(BIASES)}", "--exclude leaves no model"),
        ("hub --models a-good,e", "--models: there is no model 'e'"),
        ("hub --samples 5", "--samples: this round takes no samples"),
        ("hub --outcomes nowhere", "--outcomes: there is no file or folder nowhere"),
        ("hub --by location", "--by splits the tables of --scores and --coverage"),
        ("hub --scores x.csv --by place", "not 'place'"),
        ("hub --weights s.csv", "--weights would overwrite s.csv"),
    ],
)
def test_bad_options_get_one_message(cli, tmp_path, words, message):
    write_hub(tmp_path / "hub")
    assert message in cli(f"hub {words} --out s.csv", code=2).stderr
    assert not (tmp_path / "s.csv").exists()
