"""Results that other tools and publications give on public data."""

import json
import math

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

from forecast_sets import other_sets
from support import NAN, close
from wakeful import (
    Combiner,
    ConformalClassifier,
    Learner,
    OneSidedClassifier,
    RateEstimator,
    hindsight,
    losses,
    metrics,
    rules,
)


def reference(shared, name):
    return json.loads((shared / "reference" / name).read_text())


def floats(values):
    if isinstance(values, list):
        return [floats(value) for value in values]
    return NAN if values is None else float(values)


def rule_of(algorithm, options):
    if algorithm == "fixed_share":
        return rules.FixedShare(options.get("alpha_from_round_2", options.get("alpha")))
    if algorithm == "mpp":
        extras = {name: options[name] for name in ("theta", "power") if name in options}
        return rules.MixPastPosteriors(options["alpha"], options["scheme"], **extras)
    if algorithm == "circadian":
        return rules.Circadian(*(options[f"theta_{n}"] for n in ("w", "s_given_w", "w_given_s")))
    return {
        "aa": rules.AggregatingAlgorithm(),
        "circadian_time_varying": rules.Circadian(),
        "multitask": rules.Multitask(options.get("sigma_w", 1)),
        "multitask_unbounded": rules.Multitask("unbounded"),
    }[algorithm]


def traced(case, table, tasks):
    learner = Learner(
        rule_of(case["algorithm"], case["params"]), len(table[0]), case["params"].get("prior")
    )
    return learner.run(table, tasks, keep_weights=True)


def test_fifty_digit_enumeration(shared, simd_level):
    cases = reference(shared, "experts.json")
    for case in cases["cases"]:
        trace = traced(case, floats(case["losses"]), case.get("tasks"))
        close(trace.losses, floats(case["mix_loss"]), 1e-11)
        close(
            trace.weights, [row or [NAN] * trace.weights.shape[1] for row in case["weights"]], 1e-11
        )
    for case in cases["numerics"]:
        runs = [run for run in case["runs"] for _ in range(run["repeat"])]
        trace = traced(
            case, floats([run["losses"] for run in runs]), [run.get("task") for run in runs]
        )
        close(trace.losses.sum(), case["total_loss"], 1e-10)
        close(trace.weights[-1], case["last_weights"], 1e-10)


def test_substitution_functions(shared):
    for case in reference(shared, "experts.json")["substitution"]:
        loss = case["loss"]
        if loss in ("square", "crps"):
            loss = losses.Square(case["range"]) if loss == "square" else losses.CRPS(range(4))
        model = Combiner(rules.AggregatingAlgorithm(), loss, prior=case["weights"])
        close(model.predict_one(case["forecasts"]), case["prediction"], 1e-11)


@pytest.fixture
def load(shared):
    table = pl.read_csv(shared / "data" / "load_weekly.csv")
    return table.drop("y").to_numpy(), table["y"].to_numpy()


def test_opera(shared, load):
    for case in reference(shared, "opera/cases.json"):
        options = case["parameters"] or {}
        rule = {
            "EWA": rules.AggregatingAlgorithm(options.get("eta")),
            "FS": rules.FixedShare(share=options.get("alpha"), eta=options.get("eta")),
            "Ridge": rules.Ridge(options.get("lambda", 1)),
        }.get(case["model"]) or getattr(rules, case["model"])()
        loss = case["loss"]["name"]
        loss = losses.Pinball(case["loss"].get("tau", 0.5)) if loss == "pinball" else loss
        awake = case["awake"] and pl.read_csv(shared / "reference/opera" / case["awake"]).to_numpy()
        model = Combiner(rule, loss, None if case["model"] == "Ridge" else case["loss_gradient"])
        close(model.run(*load, awake=awake).predictions, case["predictions"])
        close(model.run([[1, 2, 3]], [NAN]).weights[0], case["final_weights"])


def test_operas_hindsight(shared, load):
    expected, table = reference(shared, "opera/oracles.json"), hindsight.expert_losses(*load)
    for name, found in [
        ("convex", hindsight.best_convex(*load)),
        ("linear", hindsight.best_linear(*load)),
    ]:
        close(math.sqrt(found.loss / found.rounds), expected[name]["rmse"])
        close(found.weights, expected[name]["coefficients"], 1e-5)
    close(math.sqrt(hindsight.best_expert(table).loss / 112), expected["expert"]["rmse"])
    shifting = [math.sqrt(hindsight.best_sequence(table, m).loss / 112) for m in range(112)]
    close(shifting, expected["shifting"]["rmse"])


def test_published_wealth_on_the_nyse(shared):
    table = -np.log(np.load(shared / "data" / "portfolio_relatives.npz")["nyse_o"])
    for rule, wealth in [
        (rules.AggregatingAlgorithm(), 14.4973),
        (rules.FixedShare(share=1), 27.0752),
    ]:
        assert math.exp(-Learner(rule, 36).run(table).losses.sum()) == pytest.approx(
            wealth, abs=5e-5
        )


def test_cancelled_flights(shared):
    table = pl.read_csv(shared / "data" / "flights_cancelled.csv.gz")

    def total(rule):
        return RateEstimator(rule).run(table["y"], table["carrier", "origin", "dest"]).losses.sum()

    assert total(rules.Multitask(0.1)) == pytest.approx(35660.179, abs=1e-3)
    assert total(rules.AggregatingAlgorithm()) == pytest.approx(36782.577, abs=1e-3)
    assert total(None) < 15 + min(
        total(rules.Multitask(s)) for s in (0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
    )


def test_bookmakers_under_brier_loss(shared):
    table = pl.read_csv(shared / "data" / "tennis.csv.gz")
    forecasts, model = table.drop("date", "y"), Combiner(rules.AggregatingAlgorithm(), "brier")
    own, theirs = (
        model.run(forecasts, table["y"]).losses,
        hindsight.expert_losses(forecasts, table["y"], "brier"),
    )
    assert (own[:, None] - theirs).cumsum(axis=0).max() == pytest.approx(1.2021, abs=5e-5)
    football = next(other_sets(shared / "data"))
    result = Combiner(rules.AggregatingAlgorithm(), "brier").run(
        football.forecasts, football.outcomes
    )
    figures = result.summary().to_dict()
    assert figures["regret"] <= figures["regret_bound"] == pytest.approx(math.log(13))


@pytest.mark.parametrize(
    "name", ["knn_digits_batch", "knn_digits_online", "geodesic_digits_4v9_online"]
)
def test_online_cp(shared, name):
    (X, y), file = load_digits(return_X_y=True), reference(shared, f"online-cp/{name}.json")
    for case in file["cases"]:
        for key in {"p", "p_mondrian"} & set(case):
            model = ConformalClassifier(n_neighbors=case["k"], mondrian=key == "p_mondrian")
            if "test_rows" in file:
                found = model.fit(X[file["train_rows"]], y[file["train_rows"]]).predict_p(
                    X[file["test_rows"]]
                )
            else:
                pool, rows = (
                    X[file["graph_rows"]] if "graph_rows" in file else None,
                    file["stream_rows"],
                )
                model.metric = "euclidean" if pool is None else metrics.Geodesic(weighted=False)
                found = model.run(X[rows], y[rows], file["labels"], pool).p_values
            close(found, case[key])


def test_usps(shared):
    usps, random = np.load(shared / "data" / "usps.npz"), np.random.default_rng(0)
    X, y = usps["X"] / 1000, usps["y"]
    order = random.permutation(len(y))
    summary = ConformalClassifier().run(X[order], y[order]).summary(0.01)
    assert summary.to_dict()["error_rate"] == pytest.approx(0.01, abs=0.003)

    X, y = X[np.isin(y, [4, 9])], y[np.isin(y, [4, 9])]
    shuffles = [random.permutation(len(y))[:100] for _ in range(30)]
    for metric, expected in [
        ("euclidean", [0.932, 0.158, 0.371]),
        (metrics.Geodesic(weighted=False), [0.933, 0.147, 0.414]),
        (metrics.Geodesic(), [0.947, 0.109, 0.258]),
    ]:
        figures = []
        for rows in shuffles:
            pool = None if metric == "euclidean" else X
            p = ConformalClassifier(metric=metric).run(X[rows], y[rows], [4, 9], pool).p_values
            wrong = np.array([4, 9])[p.argmax(axis=1)] != y[rows]
            figures.append(
                [
                    np.median(1 - p[10:50].min(axis=1)),
                    wrong[10:50].mean(),
                    (p[20:] > 0.05).all(axis=1).mean(),
                ]
            )
        # Three standard errors of the difference between two such means.
        assert (
            abs(np.mean(figures, axis=0) - expected) < 3 * np.std(figures, axis=0) / 15**0.5
        ).all()


def test_cattle_screening(shared):
    table = pl.read_csv(shared / "data" / "cattle_screen.csv.gz").sample(
        fraction=1, shuffle=True, seed=0
    )
    metric = metrics.Mixed(
        mismatch={"herd": 100}, absolute={"scc": 0.001}, log_absolute=["age_months"]
    )
    record = OneSidedClassifier(1, "count", 50, metric).run(table, table["confirmed"])
    for level in record.summary().to_dict()["levels"]:
        assert level["protected_rate"] <= level["epsilon"] + 3 * math.sqrt(level["epsilon"] / 8130)
        assert level["others_rate"] > level["protected_rate"]
