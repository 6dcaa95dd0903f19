"""Every kind of model behind one face, with rows for it to learn."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import wakeful
from support import BAYESIAN, EVERY_RULE, INF, WITH_SLEEPERS, blobs, forecast_table
from wakeful import calibration, losses, metrics, rules

ROWS = 36
TASKS = [("north", 1), "south", 7] * (ROWS // 3)


@dataclass(frozen=True)
class Case:
    """`run` takes a model and a slice of rows; the others take a model and a row."""

    new: Callable
    run: Callable
    predict: Callable
    learn: Callable
    spoil: Callable
    grows: bool = False


def learner(rule):
    table = forecast_table(rows=ROWS, gaps=0.2)[0] % 3
    table[5, 1] = 900
    return Case(
        lambda: wakeful.Learner(rule, 4, [1, 2, 3, 4]),
        lambda model, rows: model.run(table[rows], TASKS[rows], True).weights,
        lambda model, row: model.weights(~np.isnan(table[row]), TASKS[row]),
        lambda model, row: model.learn_one(table[row], TASKS[row]),
        lambda model: model.run([[0, 1, 2, 3], [0, 1, 2, -INF]], ["new", "newer"]),
        getattr(rule, "scheme", "") in ("decaying", "blocks"),
    )


def rate_estimator():
    outcomes = np.arange(ROWS) % 5 == 0
    return Case(
        lambda: wakeful.RateEstimator(n_experts=12),
        lambda model, rows: model.run(outcomes[rows], TASKS[rows]).predictions,
        lambda model, row: model.predict_one(TASKS[row]),
        lambda model, row: model.learn_one(outcomes[row], TASKS[row]),
        lambda model: model.run([1, 3], ["new", "newer"]),
    )


def combiner(rule, loss="square", **options):
    table, outcomes = forecast_table(rows=ROWS, gaps=0.2 if rule in WITH_SLEEPERS.values() else 0)
    if loss in ("log", "brier"):
        table, outcomes = table % 1, outcomes // 1 % 2
    elif isinstance(loss, losses.CRPS):
        table = 1 / (1 + np.exp(table[:, :, None] - loss.grid))
    elif isinstance(loss, losses.Pinball):
        table = table[:, :, None] + loss.level

    def named(rows):
        return dict(zip("abcd", np.swapaxes(table, 0, 1)[:, rows], strict=True))

    return Case(
        lambda: wakeful.Combiner(rule, loss, **options),
        lambda model, rows: model.run(named(rows), outcomes[rows], series=TASKS[rows]).predictions,
        lambda model, row: model.predict_one(named(row), TASKS[row]),
        lambda model, row: model.learn_one(named(row), outcomes[row], TASKS[row]),
        lambda model: model.run(
            {"a": table[:2, 0], "e": table[:2, 0]}, [1, INF], series=["x", "y"]
        ),
        getattr(rule, "scheme", "") in ("decaying", "blocks"),
    )


def classifier(new, pooled=False):
    X, y = blobs(rows=ROWS)
    X, y = (X + 9).round(1), np.array(["ash", "elm", "oak"])[y]

    def started():
        return new().fit(X[-9:] + 0.05, y[-9:], X if pooled else None)

    return Case(
        started,
        lambda model, rows: model.run(X[rows], y[rows]).p_values,
        lambda model, row: model.predict_p(X[[row]])[0],
        lambda model, row: model.learn_one(X[row], y[row]),
        lambda model: model.partial_fit([[1, 1], [1, INF]], ["new", "newer"]),
        grows=True,
    )


def regressor(**options):
    X, y = blobs(rows=ROWS + 9, columns=3)
    y = y + X[:, 0] ** 2

    def run(model, rows):
        record = model.run(X[9:][rows], y[9:][rows], 0.4)
        return np.column_stack([record.lower, record.upper])

    return Case(
        lambda: wakeful.ConformalRegressor(**options).fit(X[:9], y[:9]),
        run,
        lambda model, row: model.predict_interval(X[[9 + row]], 0.4)[0],
        lambda model, row: model.learn_one(X[9 + row], y[9 + row]),
        lambda model: model.partial_fit(X[:2], [1, INF]),
        grows=True,
    )


def calibrator(new, ask, spoil):
    """These are fitted once, so there is nothing to learn from a row."""
    return Case(
        new, ask, lambda model, row: ask(model, slice(row, row + 1))[0], lambda *_: None, spoil
    )


def residuals():
    errors, predictions = forecast_table(rows=ROWS, experts=1)
    errors, scales = errors[:, 0] - predictions, 1 + np.arange(ROWS) % 4
    return calibrator(
        lambda: calibration.Residuals().fit(errors, scales, TASKS),
        lambda model, rows: model.predict_interval(
            predictions[rows], 0.2, scales[rows], TASKS[rows]
        ),
        lambda model: model.fit([1, INF]),
    )


def probabilities():
    logits, labels = blobs(rows=ROWS, columns=3)
    table, weights = np.exp(logits) / np.exp(logits).sum(axis=1)[:, None], 1 + np.arange(ROWS) % 4
    return calibrator(
        lambda: calibration.Probabilities("aps", mondrian=True).fit(
            table, labels, bins=TASKS, weights=weights
        ),
        lambda model, rows: model.predict_p(
            table[rows, ::-1], bins=TASKS[rows], weights=weights[rows]
        ),
        lambda model: model.fit([[0.5, 0.6]], [0]),
    )


def intervals():
    forecasts, outcomes = forecast_table(rows=ROWS, experts=2)
    low, high = np.sort(forecasts).T
    return calibrator(
        lambda: calibration.Intervals().fit(low, high, outcomes, bins=TASKS),
        lambda model, rows: model.predict_interval(low[rows], high[rows], 0.2, bins=TASKS[rows]),
        lambda model: model.fit([0], [1], [INF]),
    )


def venn_abers():
    scores, labels = blobs(rows=ROWS, classes=2)
    return calibrator(
        lambda: calibration.VennAbers().fit(scores[:, 0].round(), labels),
        lambda model, rows: model.predict_bounds(scores[rows, 1].round(1)),
        lambda model: model.fit([1, 2], [0, 2]),
    )


def jumper():
    p_values = np.random.default_rng(0).random(ROWS) ** 2
    return Case(
        lambda: calibration.SimpleJumper(0.05, [-1, 0, 1.5]),
        lambda model, rows: model.run(p_values[rows]).log_values,
        lambda model, row: copy.deepcopy(model).learn_one(p_values[row]),
        lambda model, row: model.learn_one(p_values[row]),
        lambda model: model.run([0.5, 2]),
    )


# Saved fixtures are named after these, so add new cases under new names.
CASES = {
    **{f"learner-{name}": learner(rule) for name, rule in BAYESIAN.items()},
    **{f"combiner-{name}": combiner(rule) for name, rule in EVERY_RULE.items()},
    "combiner-intervals": combiner(rules.Auto(), "absolute", interval=0.9, delay=2),
    "combiner-quantiles": combiner(rules.Auto(), losses.Pinball([0.1, 0.9]), delay=1),
    "combiner-calibrated": combiner(
        rules.MLpol(), interval=0.8, quantiles=[0.1, 0.6], limits=(0, 22), delay=1
    ),
    "combiner-log": combiner(rules.Auto(), "log"),
    "combiner-auto-3": combiner(rules.Auto(), quantiles=[0.2, 0.9], delay=1),
    "combiner-quantiles-3": combiner(rules.Auto(), losses.Pinball([0.1, 0.9]), delay=1),
    "combiner-auto-4": combiner(rules.Auto(), quantiles=[0.2, 0.9], delay=3),
    "combiner-quantiles-4": combiner(rules.Auto(), losses.Pinball([0.1, 0.9]), delay=3),
    "combiner-brier": combiner(rules.FixedShare(alpha=[0.1] * 200), "brier"),
    "combiner-crps": combiner(rules.Circadian(), losses.CRPS([0, 15, 20, 40])),
    "combiner-bounded": combiner(rules.Multitask(), losses.Square((0, 40)), prior=[1, 2, 3, 4]),
    "combiner-percentage": combiner(rules.BOA(), "percentage", gradient=False),
    "rates": rate_estimator(),
    "classifier": classifier(wakeful.ConformalClassifier),
    "classifier-smoothed": classifier(
        lambda: wakeful.ConformalClassifier("count", 3, "cosine", True, True, 5)
    ),
    "classifier-geodesic": classifier(
        lambda: wakeful.ConformalClassifier(metric=metrics.Geodesic(12)), pooled=True
    ),
    "classifier-diffusion": classifier(
        lambda: wakeful.ConformalClassifier("ridge", metric=metrics.Diffusion(6)), pooled=True
    ),
    "classifier-both-kernels": classifier(
        lambda: wakeful.ConformalClassifier("ridge", metric=metrics.Diffusion(6)), pooled=True
    ),
    "classifier-ridge": classifier(lambda: wakeful.ConformalClassifier("ridge")),
    "regressor": regressor(),
    "regressor-studentised": regressor(penalty=0, studentised=True, fit_intercept=False),
    "residuals": residuals(),
    "probabilities": probabilities(),
    "intervals": intervals(),
    "venn-abers": venn_abers(),
    "jumper": jumper(),
    "one-sided": classifier(
        lambda: wakeful.OneSidedClassifier(
            "elm", metric=metrics.Mixed(mismatch=[0], log_absolute=[1])
        )
    ),
}
