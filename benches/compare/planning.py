"""Prints the tables of docs/planning.md. The peer's rows need hierarchicalforecast."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import polars as pl

import wakeful
from harness import data_folder, print_table

ROLES = {"time": "time", "issued": "issued", "series": "series", "forecaster": "model"}
LEVELS = [0.5, 0.8, 0.95]


def table(name: str) -> pl.DataFrame:
    return pl.read_parquet(data_folder() / "retail" / f"{name}.parquet")


def min_trace(method: str, sums: np.ndarray, base: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Refitted at each issue on the known one-step errors. Axes: issue, series, horizon."""
    from hierarchicalforecast.methods import MinTrace

    found = base.copy()
    for issue in range(len(base)):
        # It needs a few errors, and until then weighs all series alike.
        model = MinTrace(method=method if issue > 3 else "ols")
        past = {"y_insample": outcomes[:issue, :, 0].T, "y_hat_insample": base[:issue, :, 0].T}
        found[issue] = model.fit_predict(S=sums, y_hat=base[issue], **past)["mean"]
    return found


def reconciliation() -> Iterator[list[str]]:
    forecasts, parents = table("oj"), table("oj_hierarchy")
    levels = [parents[name].unique(maintain_order=True) for name in reversed(parents.columns)]
    names = pl.Enum(pl.concat(levels))
    sums = np.vstack(
        [x.to_numpy()[:, None] == parents[x.name].to_numpy() for x in levels], dtype=float
    )

    def arrays(**options: object) -> list[np.ndarray]:
        frame = wakeful.combine(forecasts, **ROLES, **options).to_frame()
        frame = frame.sort("issued", pl.col("series").cast(names), "time")
        shape = frame["issued"].n_unique(), len(sums), -1
        return [frame[x].to_numpy().reshape(shape) for x in ("prediction", "y")]

    base, outcomes = arrays()
    found = {"Unreconciled": base, "`hierarchy=`": arrays(hierarchy=parents)[0]}
    for method in ["ols", "wls_var", "mint_shrink"] * bool(find_spec("hierarchicalforecast")):
        found[f"MinTrace, {method}"] = min_trace(method, sums, base, outcomes)
    edges = np.cumsum([len(x) for x in levels])[:-1]

    def errors(values: np.ndarray) -> np.ndarray:
        return np.sqrt([(x**2).mean() for x in np.split(values - outcomes, edges, axis=1)])

    for name, values in found.items():
        ratios = errors(values) / errors(base)
        gap = np.abs(sums @ values[:, edges[-1] :] - values).max()
        cells = (f"{x:.3f}" for x in [*ratios, np.exp(np.log(ratios).mean())])
        yield [name, *cells, f"{gap:.1e}", f"{(values < 0).sum():,}"]


def lead_times() -> Iterator[list[str]]:
    each = "issued", "series"
    for name in ("oj", "carparts"):
        forecasts = table(name)
        result = wakeful.combine(forecasts, **ROLES, cumulative=True, quantiles=LEVELS)
        train = table(f"{name}_history").filter(pl.col("time") <= forecasts["issued"].min())
        scales = train.sort("time").group_by("series").agg(scale=pl.col("y").diff().abs().mean())
        rows = (
            result.to_frame()
            .sort("time")
            .with_columns(pl.col("^(y|quantile_.*)$").cum_sum().over(each))
            .filter(pl.col("issued").rank("dense") > 10)
            .join(scales, "series")
        )
        last = rows.filter(pl.col("time") == pl.col("time").max().over(each))
        for title, part in {"every horizon": rows, "the last horizon": last}.items():
            covered = (part["y"] <= part["cumulative_0.95"]).mean()
            ratios = (
                pinball(part, f"cumulative_{x}", x) / pinball(part, f"quantile_{x}", x)
                for x in LEVELS
            )
            yield [name, title, f"{covered:.1%}", *(f"{ratio:.4f}" for ratio in ratios)]


def pinball(rows: pl.DataFrame, column: str, level: float) -> float:
    errors = rows.filter(pl.col("scale") > 0).select(
        (pl.col("y") - pl.col(column)) / pl.col("scale")
    )
    return float(np.maximum(level * errors.to_numpy(), (level - 1) * errors.to_numpy()).mean())


if __name__ == "__main__":
    levels = ["Total", "Brands", "Stores", "Bottom", "Geometric mean"]
    print_table(["Forecasts", *levels, "Largest gap", "Negative"], reconciliation())
    print_table(
        ["Table", "Totals up to", "0.95 covers", *(f"Loss at {x}" for x in LEVELS)], lead_times()
    )
