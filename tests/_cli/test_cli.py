"""The commands."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import wakeful
from support import blobs, close, forecast_table, same
from wakeful import losses, rules, schedules


@pytest.fixture
def table(cli):
    forecasts, outcomes = forecast_table(rows=90, experts=3)
    row = np.arange(90)
    keys = {"t": row // 3, "s": row % 3 * 5, "y": np.where(row < 87, outcomes, np.nan)}
    table = pl.DataFrame(keys | dict(zip("abc", forecasts.T, strict=True)), nan_to_null=True)
    table.write_csv("wide.csv")
    return table


def output(cli, *arguments):
    return pl.read_csv(cli(*arguments, "--out -").stdout.encode())


def test_the_demo(cli):
    assert "simulated" in cli("demo --save sales.csv").stdout
    figures = json.loads(cli("demo --json").stdout)
    assert figures["combined"] < min(figures["average"], *(e["own"] for e in figures["experts"]))
    assert "new file" in cli("demo --save sales.csv", code=2).stderr


@pytest.mark.parametrize("command", ["", "demo", "combine", "classify", "rates"])
def test_help_has_an_example(cli, command):
    assert f"wakeful {command}" in cli(command, "--help").stdout.split("Example:")[1]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--interval 0.8 --delay 1", {"interval": 0.8, "delay": 1}),
        (
            "--rule aa:eta=0.1 --no-gradient",
            {"rule": rules.AggregatingAlgorithm(0.1), "gradient": False},
        ),
        ("--rule FixedShare:alpha=1/tlnt", {"rule": rules.FixedShare(schedules.InverseTimeLog())}),
        (
            "--rule mpp:share=0.1,scheme=geometric,theta=0.2",
            {"rule": rules.MixPastPosteriors(0.1, "geometric", 0.2)},
        ),
        (
            "--rule circadian --loss square:0,50",
            {"rule": rules.Circadian(), "loss": losses.Square((0, 50))},
        ),
        ("--rule multitask --loss percentage", {"rule": rules.Multitask(), "loss": "percentage"}),
        ("--rule mlpol --loss pinball:0.9", {"rule": rules.MLpol(), "loss": losses.Pinball(0.9)}),
        ("--rule boa --loss absolute", {"rule": rules.BOA(), "loss": "absolute"}),
        ("--rule ogd --experts c,a", {"rule": rules.OGD(), "experts": ["c", "a"]}),
        ("--rule ridge:penalty=9 --ignore a", {"rule": rules.Ridge(9), "experts": ["b", "c"]}),
    ],
)
def test_combine_is_the_python_call(cli, table, words, options):
    expected = wakeful.combine(table, time="t", series="s", **options).to_frame()
    found = output(cli, "combine wide.csv --target y --time t --series s", words)
    assert found.columns == expected.columns
    same(found, expected.with_columns(pl.col(pl.Float64).replace([np.inf, -np.inf], None)))


def test_long_form_second_files_and_groups(cli, table):
    expected = output(cli, "combine wide.csv --target y --time t --series s")
    long = table.unpivot(index=["t", "s", "y"], variable_name="model")
    long.write_csv("long.csv")
    long.drop("y").write_csv("bare.csv")
    table.select("y", "s", "t").drop_nulls().reverse().write_parquet("truth")
    for source in ("long.csv", "bare.csv --outcomes truth"):
        same(
            output(cli, "combine --target y --time t --series s --forecaster model", source),
            expected,
        )
    assert (
        "'a' has two forecasts"
        in cli(
            "combine long.csv --target y --time t --forecaster model --value value", code=2
        ).stderr
    )
    grouped = output(cli, "combine wide.csv --target y --time t --by s")
    same(grouped["prediction"], wakeful.combine(table, time="t", by="s").predictions)


@pytest.mark.parametrize(
    ("loss", "made", "outcomes"),
    [
        ("brier", "brier", ["win", "lose"]),
        ("crps:0,1", losses.CRPS([0, 1]), [0, 1]),
        ("pinball:.2,.8", losses.Pinball([0.2, 0.8]), [0, 1]),
    ],
)
def test_forecasts_of_several_values(cli, loss, made, outcomes):
    rows = "".join(f"{outcomes[n % 2]},0.1,0.9,0.4,0.6\n" for n in range(9))
    Path("in").write_text("y,a_win,a_lose,b_win,b_lose\n" + rows)
    expected = wakeful.Combiner(loss=made).run([[[0.1, 0.9], [0.4, 0.6]]] * 9, np.arange(9) % 2)
    same(
        output(cli, "combine in --target y --value _win,_lose --loss", loss)[:, 1:],
        expected.predictions,
    )


def test_hourly_rows(cli):
    forecasts, outcomes = forecast_table(rows=72, experts=2)
    hours = np.datetime64("2024-01-01T00", "ms") + np.arange(72) * 3_600_000
    pl.DataFrame({"t": hours, "y": outcomes, "a": forecasts[:, 0], "b": forecasts[:, 1]}).write_csv(
        "in"
    )
    assert "--every 1d" in cli("combine in --target y --time t").stdout
    expected = wakeful.Combiner().run(forecasts, outcomes, np.arange(72) // 24).predictions
    same(output(cli, "combine in --target y --time t --every 1d")["prediction"], expected)
    pl.read_csv("in").reverse().write_csv("in")
    assert "not in the order of column 't'" in cli("combine in --target y", code=2).stderr


def test_columns_are_accounted_for(cli, table):
    table.with_columns(note=pl.lit("ok"), height=pl.lit(900)).write_csv("in")
    command = "combine in --target y --time t --series s"
    assert cli(command, code=2).stderr.endswith(f"Run: wakeful {command} --ignore height\n")
    assert (
        "experts: a, b, c. Left out as not numbers: note" in cli(command, "--ignore height").stdout
    )


def test_an_expert_for_the_largest_rows_alone_is_no_suspect(cli):
    rows = "1,1.1,\n2,2.1,\n" * 200 + "900,,700\n" * 30
    assert not cli("combine - --target y", stdin="y,small,large\n" + rows).stderr


def test_a_missing_option_is_suggested(cli, table):
    assert "give --series s" in cli("combine wide.csv --target y --time t", code=2).stderr
    assert not cli("combine wide.csv --target y --time t --series s").stderr
    quantiles = "y,a_hi,a_lo\n2,3,1\n2,4,1\n"
    command = "combine - --target y --loss pinball:.1,.9"
    assert "with --value" in cli(command, stdin=quantiles, code=2).stderr
    assert "order of the levels" in cli(command, "--value _hi,_lo", stdin=quantiles, code=2).stderr
    assert not cli(command, "--value _lo,_hi", stdin=quantiles).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--out wide.csv", "would overwrite"),
        ("--out no/where.csv", "does not exist"),
        ("--out out.xlsx", "CSV or Parquet"),
        ("--report r.pdf", "an HTML file"),
        ("--rule best", "--rule must be one of"),
        ("--rule mlpol:eta=1", "takes no settings"),
        ("--loss absolute:2", "takes no settings"),
        ("--every 1d", "needs --time"),
        ("--time t --every daily", "every must be like"),
        ("--experts a,y", "two roles"),
        ("--experts a,d", "no column 'd'"),
        ("--interval 90", "between 0 and 1"),
        ("--sheet one", "workbooks"),
        ("--outcomes none.csv --time t", "none.csv: No such file"),
    ],
)
def test_a_bad_option_gets_one_message(cli, table, words, message):
    assert message in cli("combine wide.csv --target y", words, code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["wide.csv"]


@pytest.mark.parametrize("name", ["out.csv.gz", "out.parquet"])
def test_other_formats_out(cli, table, name):
    cli("combine wide.csv --target y --time t --series s --out", name)
    read = pl.read_parquet if "parquet" in name else pl.read_csv
    same(read(name)["prediction"], wakeful.combine(table, time="t", series="s").predictions)


def test_text_stays_text(cli):
    name = "<script>$x^$</script>"
    table = f't,=s,y,{name},_b\n1,"=1+1",1,1,2\n1,-5,1,1,2\n2,@a,-1,1,2\n'
    out = cli(
        "combine - --target y --time t --series =s --out - --report r.html", stdin=table
    ).stdout
    assert [line.split(",")[1] for line in out.splitlines()] == ["'=s", "'=1+1", "-5", "'@a"]
    page = Path("r.html").read_text()
    assert ("<script" in page, "&lt;script&gt;" in page, "http" in page) == (False, True, False)


@pytest.fixture
def plants(cli):
    X, y = blobs(rows=150)
    labels = [["ash", "elm", "oak"][label] if n % 3 else None for n, label in enumerate(y)]
    pl.DataFrame(
        {"id": [f"p{n}" for n in range(150)], "u": X[:, 0], "v": X[:, 1], "kind": labels}
    ).write_csv("in")
    known = np.arange(150) % 3 > 0
    return X[known], np.array(labels)[known].astype(str), X[~known]


@pytest.mark.parametrize("geodesic", [False, True])
def test_classify(cli, plants, geodesic):
    X, y, tests = plants
    options = {"metric": "geodesic"} if geodesic else {"nonconformity": "ridge"}
    model = wakeful.ConformalClassifier(**options)
    sets = model.fit(X, y, tests if geodesic else None).predict_set(tests, 0.1)
    found = output(
        cli, "classify in --label kind --epsilon 0.1 --report r.html", "--geodesic" * geodesic
    )
    assert found["id"].to_list() == [f"p{n}" for n in range(0, 150, 3)]
    assert found["set"].to_list() == ["|".join(model.classes_[chosen]) for chosen in sets]
    same(found["prediction"], model.predict(tests))
    close(found["confidence"], model.predict_confidence(tests).confidence)
    figures = json.loads(cli("classify in --label kind --epsilon 0.1 --json").stdout)
    assert (figures["examples"], figures["unlabelled"]) == (100, 50)
    assert figures["error_rate"] < 0.2


def test_screening(cli, plants):
    X, y, tests = plants
    found = output(cli, "classify in --label kind --protect ash --report r.html")
    same(found["flag"], wakeful.OneSidedClassifier("ash", "ridge").fit(X, y).flag(tests))
    assert (
        "'ash', 'elm', 'oak', not 'fir'"
        in cli("classify in --label kind --protect fir", code=2).stderr
    )
    assert (
        "line 3, column 'u'" in cli("classify - --label k", stdin="u,k\n1,a\n,b\n", code=2).stderr
    )


def test_rates(cli):
    table = "a,b,y\nx,01,yes\nx,02,no\nx,01,no\nw,01,\n"
    out = cli(
        "rates - --target y --bucket a,b --rule aa --out - --report r.html", stdin=table
    ).stdout
    rows = [line.rsplit(",", 1) for line in out.splitlines()]
    assert [row[0] for row in rows] == ["a,b,rows,events", "w,01,0,0", "x,01,2,1", "x,02,1,0"]
    close([float(row[1]) for row in rows[1:]], [0.5, 0.5, 0.25])
    assert json.loads(cli("rates - --target y --json", stdin=table).stdout)["events"] == 1
    assert (
        "line 3: the outcome must be 0 or 1"
        in cli("rates - --target y", stdin="y\n1\n2\n", code=2).stderr
    )


def test_public_tables(cli, shared):
    def figures(name, options):
        result = cli("combine --target y --json", [shared / "data" / f"{name}.csv.gz"], options)
        return json.loads(result.stdout), result.stderr

    prices, _ = figures("epf_DE", "--time time --every 1d")
    assert prices["combined"] < min(expert["own"] for expert in prices["experts"])
    refusal = cli("combine --time date --series station", [shared / "data/srft.csv.gz"], code=2)
    assert refusal.stderr.endswith("--ignore latitude,longitude,elevation\n")
    options = "--time date --series location --forecaster model --value q05,q50,q95"
    options += " --loss pinball:.05,.5,.95"
    flu, _ = figures("flusight_quantiles", options)
    assert (flu["rows"], flu["combined"] < flu["average"]) == (4664, True)
