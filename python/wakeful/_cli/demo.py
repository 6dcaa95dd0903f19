"""`wakeful demo`."""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from wakeful._cli.combine import combine
from wakeful._io.writing import write_table

_OPTIONS = ["--target", "sales", "--issued", "issued", "--time", "date", "--interval", "0.9"]
_DAYS, _HORIZONS = 730, 3


def simulated_sales() -> list[pl.Series]:
    """Two years of daily forecasts for the next three days, by four who change and have gaps."""
    random, days = np.random.RandomState(7), np.arange(_DAYS + _HORIZONS)
    seasons = 200 + 30 * np.sin(2 * np.pi * days / 365) + 12 * np.isin(days % 7, [4, 5])
    drift = random.normal(0, 1.5, len(days)).cumsum()
    sales = (seasons + drift + random.normal(0, 4, len(days))).round()
    day, ahead = np.repeat(days[:_DAYS], _HORIZONS), np.tile(1 + days[:_HORIZONS], _DAYS)

    def forecaster(error: Any, bias: Any, away: Any) -> Any:
        values = seasons[day + ahead] + drift[day] + random.normal(0, 1, len(day)) * error + bias
        return np.where(away, np.nan, values.round(1))

    columns = {
        "issued": np.datetime_as_string(np.datetime64("2024-01-01") + day),
        "date": np.datetime_as_string(np.datetime64("2024-01-01") + day + ahead),
        "sales": np.where(day + ahead < _DAYS, sales[day + ahead], np.nan),
        "trend": forecaster(np.where(day < 300, 3, 14), np.where(day < 300, 0, 12), False),
        "seasonal": forecaster(9, 4, (random.rand(_DAYS) < 0.05)[day]),
        "neural": forecaster(np.where(day < 380, 16, 2 * ahead), 0, day < 150),
        "planner": forecaster(np.where(day // 90 % 2, 5, 15), 6, day % 7 >= 5),
    }
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]


@click.command()
@click.option("--save", metavar="FILE", help="Keep the example table, to try commands on.")
@click.option("--report", metavar="FILE", help="Write one HTML page with pictures.")
@click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON.")
def demo(save: str | None, report: str | None, as_json: bool) -> None:
    """Combine four forecasters of simulated daily sales.

    \b
    Example:
      wakeful demo --save sales.csv --report sales.html
    """
    with tempfile.TemporaryDirectory() as folder:
        path = save or str(Path(folder, "simulated sales.csv"))
        if Path(path).exists() or path == "-":
            raise ValueError(f"--save needs the name of a new file, not {path}")
        write_table(simulated_sales(), path)
        click.echo(
            "The data is simulated: two years of sales, forecast each day for the next three by\n"
            "four forecasters who change in quality and have gaps. The command is\n\n"
            f"  wakeful combine {save or 'sales.csv'} {' '.join(_OPTIONS)}\n",
            err=as_json,
        )
        extras = [*(["--report", report] if report else []), *(["--json"] if as_json else [])]
        with combine.make_context("combine", [*_OPTIONS, *extras, "--", path]) as context:
            combine.invoke(context)
