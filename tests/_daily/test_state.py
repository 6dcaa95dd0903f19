"""`wakeful combine --state`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import wakeful
from support import forecast_table, same

COMMAND = "combine in --target y --time t --series s --state state"


def table(times=12):
    forecasts, outcomes = forecast_table(rows=2 * times, experts=2)
    row = np.arange(2 * times)
    keys = {"t": np.datetime64("2024-01-01") + row // 2, "s": np.array(["x", "z"])[row % 2]}
    return pl.DataFrame(keys | {"y": outcomes, "a": forecasts[:, 0], "b": forecasts[:, 1]})


def without_outcomes(frame, rows):
    return frame.with_columns(pl.when(~pl.int_range(pl.len()).is_in(list(rows))).then("y"))


def run(cli, frame, options=""):
    frame.write_csv("in")
    return pl.read_csv(cli(COMMAND, options, "--out -").stdout.encode())


def learned():
    return wakeful.load("state")._engine.pool.core.rows_learned


@pytest.mark.parametrize("options", ["--interval 0.8", "--delay 2 --rule fixed-share"])
def test_day_by_day_equals_one_run(cli, options):
    """Each morning has yesterday's outcomes and today's forecasts, and the job runs twice."""
    whole, mornings = table(), []
    for rows in range(2, 25, 2):
        file = without_outcomes(whole[:rows], [rows - 2, rows - 1])
        assert len(run(cli, file, options if rows == 2 else "")) == min(rows, 4)
        mornings.append(run(cli, file))
    assert learned() == (18 if "delay" in options else 22)
    os.remove("state")
    same(
        pl.concat(mornings, how="vertical_relaxed")["prediction"],
        run(cli, whole, options)["prediction"],
    )


def test_late_outcomes_new_rows_of_old_times_and_ties(cli):
    whole = pl.concat([table(), table()[[5]]])
    assert len(run(cli, without_outcomes(whole[1:24], [3]))) == 23
    assert learned() == 22
    assert run(cli, whole)["t"].to_list() == ["2024-01-01", "2024-01-03", "2024-01-03"]
    before = Path("state").read_bytes()
    assert (len(run(cli, whole)), len(run(cli, whole[-9:-1])), learned()) == (0, 0, 25)
    assert Path("state").read_bytes() == before


def test_experts_and_series_join_and_leave(cli):
    run(cli, table()[:10])
    later = table()[10:].rename({"a": "A ", "b": "c"}).with_columns(pl.col("s").replace("x", "new"))
    assert run(cli, later)["prediction"].null_count() == 0
    assert wakeful.load("state").experts == ["a", "b", "c"]


def test_without_times_rows_are_known_by_number(cli):
    command = "combine - --target y --state state --out -"
    cli(command, stdin="y,a\n1,2\n")
    assert cli(command, stdin="y,a\n1,2\n3,4\n").stdout.splitlines()[1:] == ["3.0,4.0"]
    assert "must keep its old rows" in cli(command, stdin="y,a\n5,6\n", code=2).stderr


@pytest.mark.parametrize(
    "option",
    ["--loss absolute", "--rule boa", "--delay 1", "--every 1w", "--target a"],
)
def test_a_contradiction_is_an_error(cli, option):
    run(cli, table()[:6], "--loss square")
    before = Path("state").read_bytes()
    table().write_csv("in")
    assert f"{option.split()[0]} " in (message := cli(COMMAND, option, code=2).stderr)
    assert ("contradicts state" in message, Path("state").read_bytes()) == (True, before)


def limited(size, *arguments):
    """The command, in a process whose files cannot grow past this size."""
    script = (
        "import resource; from wakeful._cli import main\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size})); main()"
    )
    command = [sys.executable, "-c", script, *COMMAND.split(), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("existed", [False, True])
def test_a_full_disk_loses_nothing(cli, existed):
    if existed:
        run(cli, table(3000)[:6])
    table(3000).write_csv("in")
    failed = limited(150_000)
    assert (failed.returncode, "File too large" in failed.stderr) == (2, True)
    assert (list(Path().glob(".*")), len(run(cli, table(3000)))) == ([], 6000 - 6 * existed)


@pytest.mark.parametrize("moment", ["COMMIT", "INSERT INTO runs"])
def test_a_kill_before_the_commit_loses_nothing(cli, moment):
    run(cli, table()[:6])
    table().write_csv("in")
    script = (
        "import os; from wakeful._cli import main; from wakeful._daily.database import Database\n"
        "run = Database.run\n"
        f"Database.run = lambda s, q, *a, **k: os._exit(9) if {moment!r} in q else run(s, q, *a, "
        "**k)\n"
        "main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *COMMAND.split()]).returncode == 9
    assert (learned(), len(run(cli, table())), learned()) == (6, 18, 24)


def test_runs_at_the_same_time_take_turns(cli):
    table(3000).write_csv("in")
    command = [sys.executable, "-m", "wakeful", *COMMAND.split(), "--out"]
    assert [p.wait() for p in [subprocess.Popen([*command, f"{n}.csv"]) for n in range(3)]] == [
        0
    ] * 3
    assert sorted(len(pl.read_csv(f"{n}.csv")) for n in range(3)) == [0, 0, 6000]
    assert learned() == 6000


def test_a_state_that_is_no_combiner_is_left_alone(cli):
    table().write_csv("in")
    Path("state").write_bytes(content := pickle.dumps([]))
    assert "not a saved wakeful model" in cli(COMMAND, code=2).stderr
    assert Path("state").read_bytes() == content


def test_flusight_month_by_month(cli, shared):
    whole = pl.read_csv(shared / "data" / "flusight_median.csv.gz", infer_schema=False)
    whole, options = whole.rename({"date": "t", "location": "s"}), "--loss absolute --interval 0.9"
    days = whole["t"].unique().sort().to_list()
    weeks = [
        run(cli, whole.filter(pl.col("t").is_in(days[: n + 4][-6:])), options)
        for n in range(0, len(days), 4)
    ]
    os.remove("state")
    columns = ["prediction", "upper"]
    found = pl.concat([week.select(columns).cast(pl.Float64) for week in weeks])
    same(found, run(cli, whole, options).select(columns))
