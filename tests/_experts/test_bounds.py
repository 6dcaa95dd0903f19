"""Every bound against the worst comparator, and hindsight against enumeration."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle import mix_loss as oracle
from support import BAYESIAN, INF, NAN, close, forecast_table, loss_tables
from wakeful import Learner, bounds, hindsight, losses, rules, schedules

TRACKERS = [rule for rule in BAYESIAN.values() if not isinstance(rule, rules.Multitask)]
TRACKERS.append(rules.MixPastPosteriors(scheme=oracle.scheme("decaying", 0.2)))
SCHEDULES = [
    0.1,
    None,
    schedules.InverseTimeLog(),
    schedules.Power(1),
    schedules.FollowLeadingHistory(),
]
paths = st.lists(st.integers(0, 3), min_size=1, max_size=12)


def shape(path):
    return len(path), sum(a != b for a, b in itertools.pairwise(path)), len(set(path))


def only(path, experts):
    """The adversary's data: everyone off the path loses infinitely."""
    return np.where(np.array(path)[:, None] == np.arange(experts), 0.0, INF)


def regret(rule, table, path, tasks=None):
    own = Learner(rule, table.shape[1]).run(table, tasks).losses
    with np.errstate(invalid="ignore"):
        return np.nansum(own - table[np.arange(len(table)), path])


@pytest.mark.parametrize("rule", TRACKERS, ids=lambda rule: type(rule).__name__)
@given(path=paths, seed=st.integers(0, 99))
def test_tracking_bounds_hold(rule, path, seed):
    bound = bounds.tracking(rule, 5, *shape(path))
    random = np.random.default_rng(seed)
    mild = np.where(
        random.random((len(path), 5)) < 0.2,
        NAN,
        only(path, 5).clip(0, 9) * random.random((len(path), 5)),
    )
    assert max(regret(rule, only(path, 5), path), regret(rule, mild, path)) <= bound + 1e-9


@given(paths)
def test_tuned_rules_meet_their_published_bounds(path):
    def entropy(count, of):
        return sum(-n * math.log(n / of) for n in (count, of - count) if n)

    T, k, N = shape(path)
    theorem_28 = (
        N * math.log(9 / N) + entropy(1, N) + entropy(k, T - 1) + entropy(k, (N - 1) * (T - 1))
    )
    robinson_herbster = N * math.log(9) + entropy(k, T - 1) + entropy(k - N + 1, (N - 1) * (T - 2))
    for kind, bound in [
        (rules.Circadian, theorem_28),
        (rules.MixPastPosteriors, robinson_herbster),
    ]:
        rule = kind.tuned(T, k, N)
        close(bounds.tracking(rule, 9, T, k, N), bound)
        assert regret(rule, only(path, 9), path) <= bound + 1e-9


@pytest.mark.parametrize("sigma", [0.3, 1.0, "auto", "unbounded"])
@given(allocation=st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_multitask_bounds_hold(sigma, allocation):
    rule, tasks = rules.Multitask(sigma), list(range(len(allocation))) * 2
    bound = bounds.multitask(rule, 6, len(allocation), len(set(allocation)))
    assert regret(rule, only(allocation * 2, 6), allocation * 2, tasks) <= bound + 1e-9


def test_theorem_30():
    entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    close(
        bounds.multitask(rules.Multitask(0.25), 128, 449, 4), 4 * math.log(32) + 449 * 4 * entropy
    )
    thesis = 4 * math.log(32) + 449 * math.log(449) + 16 + 898 * math.log(math.log(449))
    assert bounds.multitask(rules.Multitask("unbounded"), 128, 449, 4) < thesis


@given(loss_tables(experts=[3]))
def test_theorems_11_to_13(table):
    prior, mix = [0.5, 0.3, 0.2], np.array([0.1, 0.6, 0.3])
    trace = Learner(rules.AggregatingAlgorithm(), 3, prior).run(table)
    if not np.isinf(table).any():
        regrets = hindsight.regret(trace.losses, table)
        assert all(regrets[m] <= bounds.aggregating(prior, m) + 1e-9 for m in range(3))
        assert mix @ regrets <= bounds.aggregating(prior, mix) + 1e-9


@pytest.mark.parametrize("alpha", SCHEDULES, ids=str)
@given(experts=st.integers(2, 5), first=st.integers(1, 6), length=st.integers(0, 6))
def test_appendix_b_attains_theorem_17(alpha, experts, first, length):
    rule, last = rules.FixedShare(alpha=alpha), first + length
    table = np.zeros((last, experts))
    table[first - 1 :, 1:] = INF
    if first > 1:
        table[first - 2, 0] = INF
    own = Learner(rule, experts).run(table).losses
    close(hindsight.regret(own, table, first - 1)[0], bounds.interval(rule, experts, first, last))


@pytest.mark.parametrize("alpha", SCHEDULES, ids=str)
@given(table=loss_tables(experts=[2, 3, 9]))
def test_theorem_17_holds_on_every_interval(alpha, table):
    rule, experts = rules.FixedShare(alpha=alpha), len(table[0])
    own = Learner(rule, experts).run(table).losses
    for start, stop in itertools.combinations(range(len(table) + 1), 2):
        bound = bounds.interval(rule, experts, start + 1, stop)
        assert hindsight.regret(own, table, start, stop).max() <= bound + 1e-9


def test_the_closed_forms_for_each_schedule():
    ln = math.log

    def worst(alpha, first, last):
        return bounds.interval(rules.FixedShare(alpha=alpha), 5, first, last)

    close(worst(0.1, 3, 10), ln(4) - ln(0.1) - 7 * ln(0.9))
    close([worst(None, 3, 10), worst(None, 1, 10)], [ln(4) + ln(10), ln(5) + ln(10)])
    assert worst(schedules.InverseTimeLog(), 3, 1000) <= ln(4) + ln(3) + ln(ln(1000)) + 1.28
    assert worst(schedules.InverseTimeLog(), 1, 1000) <= ln(5) + ln(ln(1000)) + 1.65
    close(worst(schedules.Power(1), 1, None), ln(5) + ln(2))
    assert worst(schedules.Power(0.5), 1, None) == pytest.approx(ln(5) + 1.7376, abs=1e-4)
    assert worst(0.1, 1, None) == INF


def test_theorem_22_and_corollary_23():
    def wish(first, last):
        return math.log(3) + 2 * math.log(first) + math.log(2)

    rule = bounds.fixed_share_for(wish, 3, 12)
    for first, last in itertools.combinations_with_replacement(range(1, 13), 2):
        assert bounds.interval(rule, 3, first, last) <= wish(first, last) + 1e-9
    # Loose on single rounds, so it breaks (3.12b) as it stands; yet a stronger one is realisable.
    assert bounds.is_realisable(lambda a, b: 99 if a == b else wish(a, b), 3, 12)
    assert not bounds.is_realisable(lambda a, b: math.log(3) + 0.1, 3, 12)
    with pytest.raises(ValueError, match="no algorithm"):
        bounds.fixed_share_for(lambda a, b: 1.0, 3, 2)


def test_a_summary_shows_a_bound_only_where_one_holds():
    table, learner = np.random.default_rng(0).random((30, 4)), Learner(rules.FixedShare(), 4)
    first, later = (learner.run(table).summary().to_dict() for _ in range(2))
    close(first["regret_bound"], math.log(4 * 30))
    assert first["regret"] <= first["regret_bound"]
    assert first["interval_regret"] <= first["interval_bound"]
    assert not any("bound" in name for name in later)
    skewed = Learner(rules.AggregatingAlgorithm(), 2, [9, 1]).run([[50, 0]]).summary().to_dict()
    close([skewed["regret"], skewed["regret_bound"]], math.log(10))


@given(loss_tables(experts=[1, 2, 3], rounds=5), st.integers(0, 4))
def test_the_best_sequence_by_enumeration(table, switches):
    rows = [row for row in table if not np.isnan(row).all()]
    totals = [
        sum(row[m] for row, m in zip(rows, path, strict=True))
        for path in itertools.product(range(len(table[0])), repeat=len(rows))
        if shape(path)[1] <= switches
    ]
    if possible := [total for total in totals if not math.isnan(total)]:
        found = hindsight.best_sequence(table, switches)
        close(found.loss, min(possible))
        assert shape(found.experts)[1] <= switches
    else:
        with pytest.raises(ValueError, match="no sequence"):
            hindsight.best_sequence(table, switches)


@given(st.integers(0, 99))
def test_the_worst_interval_by_enumeration(seed):
    table, own = forecast_table(seed, 12, 3, gaps=0.3)
    spans = itertools.combinations(range(13), 2)
    largest = max(np.nansum(own[a:b, None] - table[a:b], axis=0).max() for a, b in spans)
    found = hindsight.worst_interval(own, table)
    close(max(found.regret, 0), max(largest, 0))
    close(hindsight.regret(own, table, found.start, found.stop)[found.expert], found.regret)


def test_the_worst_interval_has_its_expert_awake():
    found = hindsight.worst_interval([1, 1], [[NAN, 3], [2, 3]])
    assert (found.regret, found.start, found.stop, found.expert) == (-1, 1, 2, 0)


def test_a_sleeper_is_not_best_for_sleeping_through_hard_rounds():
    table = [[0.1, 0.0, 0.2], [NAN, 5, 7], [NAN, 5, 6]]
    assert hindsight.best_expert(table).expert == 1
    best = hindsight.best_per_task([[0, 1], [1, 0], [0, 1]], ["a", "b", "a"])
    assert {task: (b.expert, b.rounds) for task, b in best.items()} == {"a": (0, 2), "b": (1, 1)}


@pytest.mark.parametrize("loss", ["square", "absolute", losses.Pinball(0.8)], ids=str)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_no_mean_on_a_grid_beats_the_best_convex(loss, gaps):
    table, outcomes = forecast_table(1, 80, 3, gaps)
    best, awake = hindsight.best_convex(table, outcomes, loss), ~np.isnan(table)
    for weights in itertools.product([0.001, 0.1, 0.3, 1], repeat=3):
        with np.errstate(invalid="ignore"):
            mixed = np.nan_to_num(table) @ weights / (awake @ weights)
        assert (
            best.loss <= np.nansum(hindsight.expert_losses(mixed[:, None], outcomes, loss)) + 1e-6
        )
