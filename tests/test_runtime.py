"""Forks, threads, Ctrl-C, very long runs and imports."""

import _thread
import math
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse

import wakeful
from support import blobs, close, forecast_table, same
from wakeful import _limits, graph, metrics, rules
from wakeful._scores import skill


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, text=True, env=os.environ | environment, timeout=120)


CROWDED = {"time": "time", "issued": "issued", "series": "series"}


def crowded_table():
    """Issues of 300 rows, with all that makes one row's lesson depend on the rows before it."""
    random = np.random.default_rng(0)
    issued, series, horizon = np.indices((12, 100, 3)).reshape(3, -1)
    truth = random.normal(5, 2, (16, 100))
    values = truth[issued + horizon + 1, series, None] + random.normal(size=(len(issued), 9))
    values[random.random(values.shape) < 0.1] = np.nan
    values[random.random(len(values)) < 0.01] = np.nan
    values[random.random(len(values)) < 0.3, 0] *= 4
    values[(issued > 5) & (series % 3 == 0), 1] = 9999
    truth[random.random(truth.shape) < 0.02] *= 1000
    truth[11:] = np.nan
    keys = {"issued": issued, "time": issued + horizon + 1, "series": series, "g": series // 50}
    experts = {f"m{m}": column for m, column in enumerate(values.T)}
    return keys | experts | {"y": truth[keys["time"], series]}


def crowded_runs():
    """Every number of the results and the models."""
    table, levels = crowded_table(), [0.1, 0.5, 0.9]
    points = np.column_stack([table[f"m{m}"] for m in range(9)])
    sets, pinball = points[:, :, None] + [-1, 0, 1], wakeful.losses.Pinball(levels)
    runs = [
        (wakeful.Combiner(interval=0.8, quantiles=levels), points, table["y"]),
        (wakeful.Combiner(loss=pinball), sets, table["y"]),
        (wakeful.Combiner(loss="brier"), 1 / (1 + np.abs(points)), np.floor(table["y"] % 2)),
    ]
    for model, forecasts, outcomes in runs:
        result = model.run(forecasts, outcomes, **{key: table[key] for key in CROWDED})
        numbers = result.predictions, result.weights, result.offsets, result.lower, result.quantiles
        yield pickle.dumps((model, numbers, result.summary().to_dict()))
    # A model of format 1 has a rule for each level.
    old = wakeful.load(
        os.path.join(os.path.dirname(__file__), "fixtures/v1/trained-quantiles.wakeful")
    )
    yield old.run(
        sets[:, :4, :2], table["y"], table["issued"], np.arange(len(sets)) % 300
    ).predictions


def threaded_work():
    losses = np.random.default_rng(0).random((30_000, 9))
    X, y = blobs(rows=700)
    return np.concatenate(
        [
            wakeful.Learner(rules.FixedShare(), 9).run(losses).losses,
            wakeful.ConformalClassifier().run(X, y).p_values.ravel(),
            *(graph.geodesic_distances(X, method=method)[0] for method in ("dijkstra", "floyd")),
        ]
    )


def grouped_work():
    return wakeful.combine(crowded_table(), by="g", **CROWDED).predictions


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_use_after_fork():
    expected, _ = threaded_work(), grouped_work()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        same(pool.apply_async(threaded_work).get(timeout=60), expected)
        with pytest.raises((ValueError, RuntimeError), match="spawn"):
            pool.apply_async(grouped_work).get(timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_tables_are_combined_after_a_fork_that_came_before_polars():
    script = (
        "import multiprocessing, wakeful\n"
        "def work(): return wakeful.combine({'y': [1, None], 'a': [1, 2]}).predictions[1]\n"
        "print(multiprocessing.get_context('fork').Pool(1).apply_async(work).get(timeout=60))"
    )
    assert float(python(script)) == 2


def test_the_number_of_threads_changes_nothing():
    script = (
        "import zlib, test_runtime as t\n"
        "print(*map(zlib.crc32, [t.threaded_work(), t.grouped_work(), *t.crowded_runs()]))"
    )
    folder = os.path.dirname(__file__)
    assert len({python(script, RAYON_NUM_THREADS=n, PYTHONPATH=folder) for n in "125"}) == 1


def test_issues_that_threads_share_know_nothing_of_their_future():
    table = crowded_table()
    spoiled = table | {"y": np.where(table["time"] > 6, -table["y"], table["y"])}
    spoiled["m2"] = np.where(table["issued"] > 6, 1e6, table["m2"])
    true, other = (wakeful.combine(x, ignore="g", **CROWDED).predictions for x in (table, spoiled))
    early = table["issued"] <= 6
    same(true[early], other[early])
    assert np.nanmean(np.abs(true - other)[table["issued"] == 7]) > 1e-3


def test_two_threads_on_one_model():
    learner, combiner = wakeful.Learner(rules.AggregatingAlgorithm(), 3), wakeful.Combiner()
    classifier, (X, y) = wakeful.ConformalClassifier(), blobs(rows=400)
    losses, (forecasts, outcomes) = np.tile([0, 1e-6, 0], (30_000, 1)), forecast_table()

    def work(part):
        for row in range(part, 400, 2):
            learner.run(losses) if row % 40 == part else learner.learn_one(losses[0])
            combiner.run(forecasts, outcomes)
            classifier.learn_one(X[row], y[row]).predict_p(X[:1])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [0, 1]))
    assert learner.rounds == 20 * 30_000 + 380
    close(learner.weights()[1] / learner.weights()[0], math.exp(-1e-6 * learner.rounds))
    same(classifier.predict_p(X + 0.1), wakeful.ConformalClassifier().fit(X, y).predict_p(X + 0.1))
    assert combiner._engine.pool.core.rows_learned == 400 * 60


def test_a_combiner_does_not_wait_for_a_pool_that_is_busy():
    """The pool's only thread is held until the other run has ended."""
    script = """
import threading, wakeful, test_runtime as t
held, done = threading.Event(), threading.Event()
def scheme(round):
    held.set()
    assert done.wait(60)
    return [1 / round] * round
table = {"y": [1, 2, 3], "a": [1, 2, 3], "g": [0, 0, 0]}
rule = wakeful.rules.MixPastPosteriors(scheme=scheme)
holder = threading.Thread(target=lambda: wakeful.combine(table, by="g", rule=rule))
holder.start()
assert held.wait(60)
wakeful.combine(t.crowded_table(), ignore="g", **t.CROWDED)
print(holder.is_alive())
done.set()
"""
    folder = os.path.dirname(__file__)
    assert python(script, RAYON_NUM_THREADS="1", PYTHONPATH=folder).strip() == "True"


@contextmanager
def interrupted(after=0.3):
    """The work inside takes many seconds unless it is stopped."""
    timer = threading.Timer(after, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt) as stop:
            yield stop
    finally:
        timer.cancel()


def steps(stop, total):
    done = stop.value.steps_done
    assert 0 <= done < total
    assert f"stopped after {done:,} of {total:,}" in stop.value.__notes__[0]
    return done


@pytest.mark.parametrize(
    "rule", [rules.Multitask(), rules.MixPastPosteriors(0.1, "decaying")], ids=str
)
def test_ctrl_c_in_a_learner(rule):
    losses = np.random.default_rng(0).random((5_000_000, 2))
    learner, twin = wakeful.Learner(rule, 2), wakeful.Learner(rule, 2)
    with interrupted() as stop:
        learner.run(losses)
    twin.run(losses[: steps(stop, len(losses))])
    assert pickle.dumps(learner) == pickle.dumps(twin)


def test_ctrl_c_in_a_rate_estimator():
    outcomes = np.arange(10**6) % 9 == 0
    model, twin = (wakeful.RateEstimator(n_experts=1024) for _ in range(2))
    with interrupted() as stop:
        model.run(outcomes)
    twin.run(outcomes[: steps(stop, len(outcomes))])
    assert model.rates == twin.rates


def test_ctrl_c_in_a_combiner_keeps_whole_times():
    (forecasts, outcomes), days = forecast_table(rows=300_000), np.arange(300_000) // 7
    model, twin = (wakeful.Combiner(rules.MixPastPosteriors(0.1, "decaying")) for _ in range(2))
    with interrupted() as stop:
        model.run(forecasts, outcomes, days)
    done = steps(stop, 300_000)
    twin.run(forecasts[:done], outcomes[:done], days[:done])
    assert done % 7 == 0
    assert pickle.dumps(model) == pickle.dumps(twin)
    with interrupted():
        wakeful.combine({"y": outcomes, "a": outcomes + 1, "g": days % 2}, by="g", rule=model.rule)


def test_ctrl_c_in_issues_that_threads_share_keeps_whole_issues(monkeypatch):
    (forecasts, outcomes), rows = forecast_table(rows=1_000_000), 1_000_000
    days, series = np.divmod(np.arange(rows), 10_000)

    def stop_at_once(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.auto.tqdm.update", stop_at_once)
    model, twin = wakeful.Combiner(), wakeful.Combiner()
    with pytest.raises(KeyboardInterrupt) as stop:
        model.run(forecasts, outcomes, days, series, progress=True)
    done = stop.value.steps_done
    assert done % 10_000 == 0
    twin.run(forecasts[:done], outcomes[:done], days[:done], series[:done])
    after = forecasts[:10_000], outcomes[:10_000], days[:10_000] + 100, series[:10_000]
    same(model.run(*after).predictions, twin.run(*after).predictions)


@pytest.mark.parametrize("metric", ["euclidean", metrics.Geodesic(9)], ids=["plain", "geodesic"])
def test_ctrl_c_in_a_classifier(metric):
    X, y = blobs(rows=200_000 if metric == "euclidean" else 15_000, classes=2, columns=4)
    pool = None if metric == "euclidean" else X
    model, twin = (
        wakeful.ConformalClassifier(metric=metric).fit(X[:9], y[:9], pool) for _ in range(2)
    )
    with interrupted(0.5) as stop:
        model.run(X[9:], y[9:])
    done = 9 + steps(stop, len(X) - 9)
    same(model.predict_p(X[-3:]), twin.partial_fit(X[9:done], y[9:done]).predict_p(X[-3:]))
    with interrupted():
        model.predict_p(np.tile(X, (10, 1)) if pool is None else X[done:])
    same(model.predict_p(X[-3:]), twin.predict_p(X[-3:]))


def test_ctrl_c_in_graphs():
    random = np.random.default_rng(0)
    objects = random.normal(size=(300_000, 16))
    edges = sparse.random_array((9000, 9000), density=0.02, rng=random).tocsr()
    for call, total in [
        (lambda: graph.neighbor_graph(objects), 300_000),
        (lambda: graph.shortest_paths(edges, "dijkstra"), 9000),
        (lambda: graph.shortest_paths(edges, "floyd", sources=range(100)), 100),
    ]:
        with interrupted() as stop:
            call()
        steps(stop, total)


@pytest.mark.parametrize(
    "rule", [rules.AggregatingAlgorithm(), rules.Circadian(0.5, 0.1, 0.1)], ids=str
)
def test_a_hundred_million_rounds_neither_drift_nor_grow(rule):
    """Two experts take turns, so the weights come back to where they were."""
    losses, learner = np.tile([[0.0, 1.0], [1.0, 0.0]], (500_000, 1)), wakeful.Learner(rule, 2)
    learner.run(losses)
    weights, size, total = (
        learner.weights(),
        len(pickle.dumps(learner)),
        learner.run(losses).losses.sum(),
    )
    for _ in range(98):
        last = learner.run(losses).losses.sum()
    assert (learner.rounds, len(pickle.dumps(learner))) == (10**8, size)
    close([*learner.weights(), last], [*weights, total], 1e-8)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_fifty_thousand_rows_online_need_no_matrix():
    script = (
        "import numpy as np, wakeful; r = np.random.default_rng(0)\n"
        "X, y = r.normal(size=(50_000, 4)), r.integers(2, size=50_000)\n"
        "wakeful.ConformalClassifier().run(X, y)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(python(script)) < 500_000


def test_importing_loads_only_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import wakeful\n"
        "wakeful.Combiner().run([[1, 2]], [1]).summary()\n"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(loaded - sys.stdlib_module_names - {'numpy'})"
    )
    assert python(script).strip() == "{'wakeful'}"


def test_a_progress_bar_counts_rounds_on_standard_error(capsys):
    def slow(t):
        time.sleep(0.05)
        return [1 / t] * t

    wakeful.Learner(rules.MixPastPosteriors(scheme=slow), 2).run(np.zeros((20, 2)), progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "rounds/s" in printed.err) == ("", True)


def test_an_array_that_changes_during_a_run_leaves_a_model_that_works():
    forecasts, outcomes = forecast_table(rows=20)

    def scheme(t):
        forecasts[-5:, 1] = np.inf
        return [1 / t] * t

    model = wakeful.Combiner(rules.MixPastPosteriors(scheme=scheme))
    with pytest.raises(ValueError, match="inf"):
        model.run(forecasts, outcomes)
    assert np.isfinite(model.predict_one([1, 2, 3, 4]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_lock_held_at_a_fork_is_free_in_the_child():
    model, inside, done = wakeful.Combiner(), threading.Event(), threading.Event()

    def hold():
        with model._lock:
            inside.set()
            done.wait()

    threading.Thread(target=hold).start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=model.predict_one, args=[[1, 2]])
    child.start()
    child.join(20)
    done.set()
    child.kill()
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_table_past_a_cap_on_memory_gets_a_message():
    script = """
import resource, numpy as np, wakeful
def run(series):
    n = np.arange(2 * series)
    table = {"t": n // series, "shop": n % series, "y": n % 3.0}
    experts = {f"e{k}": n % (k + 4.0) for k in range(10)}
    wakeful.combine(table | experts, time="t", series="shop", experts=list(experts))
run(500)
now = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (now + 600 * 2**20,) * 2)
try:
    run(400_000)
except MemoryError as error:
    print(error)
"""
    assert "GB is free" in python(script)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_under_any_cap_the_command_gives_its_result_or_one_message(tmp_path):
    forecasts, outcomes = forecast_table(rows=300_000, experts=8)
    table = np.c_[outcomes, forecasts]
    np.savetxt(tmp_path / "in", table, "%.2f", ",", header=",".join("yabcdefgh"), comments="")
    pages = python("import wakeful; print(open('/proc/self/statm').read().split()[0])")
    codes, said = [], ""
    for spare in (250, 350, 450, 64_000):
        cap = int(pages) * os.sysconf("SC_PAGE_SIZE") // 1024 + 1000 * spare
        command = f"ulimit -c 0 -v {cap}; exec {sys.executable} -m wakeful combine in --target y"
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        codes.append(done.returncode)
        if done.returncode:
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
            said += done.stderr
        else:
            assert "300,000 rows" in done.stdout
    assert (codes[0], codes[-1]) == (2, 0)
    assert "memory" in said


def test_rows_that_would_wait_count_against_free_memory(monkeypatch):
    monkeypatch.setattr(_limits, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(_limits, "_free_memory", lambda: 3_000_000)
    window, series, ahead = np.indices((20, 50, 30)).reshape(3, -1)
    forecasts, outcomes = forecast_table(rows=len(window))
    wakeful.Combiner().run(forecasts, outcomes, 30 * window + ahead + 1, series, issued=30 * window)
    model = wakeful.Combiner()
    with pytest.raises(ValueError, match="combining 30,000 rows of 50 series would take"):
        model.run(forecasts, 0 * outcomes, window + ahead + 1, series, issued=window)
    assert pickle.dumps(model) == pickle.dumps(wakeful.Combiner())


def test_scores_of_many_experts_are_the_same_in_blocks(monkeypatch):
    result = wakeful.Combiner().run(*forecast_table(experts=7), series=np.arange(60) % 3)
    whole = result.scores("series")
    monkeypatch.setattr(skill, "_BLOCK_PAIRS", 30)
    close(result.scores("series")["relative"], whole["relative"], 1e-12)
    assert result.scores("series").drop("relative").equals(whole.drop("relative"))
