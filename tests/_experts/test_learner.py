"""The mix-loss game against the oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle import mix_loss as oracle
from support import BAYESIAN, INF, NAN, close, each_rule, loss_tables, same
from wakeful import Learner, RateEstimator, _core, rules, schedules

small_tables = loss_tables(experts=[1, 2, 3], rounds=5)
rates = st.sampled_from([0.0, 1e-200, 0.01, 0.3, 0.5])
SCHEMES = [
    ("start", {}),
    ("uniform", {}),
    ("geometric", {"theta": 0.2}),
    ("decaying", {}),
    ("decaying", {"power": 2}),
    ("blocks", {}),
]


def agree(rule, losses, expected, tasks=None, prior=None):
    trace = Learner(rule, len(losses[0]), prior).run(losses, tasks, keep_weights=True)
    close(trace.weights, expected[0])
    close(trace.losses, expected[1])


def tasks_for(data, losses):
    return data.draw(st.lists(st.sampled_from("abc"), min_size=len(losses), max_size=len(losses)))


@given(losses=loss_tables(), share=rates | st.just(1.0), data=st.data())
def test_fixed_share_with_any_prior(simd_level, losses, share, data):
    masses = st.sampled_from([0.0, 1e-300, 0.2, 3.0])
    prior = [1.0, *(data.draw(masses) for _ in losses[0][1:])]
    rule = rules.FixedShare(share=share) if share else rules.AggregatingAlgorithm()
    agree(rule, losses, oracle.fixed_share(losses, lambda t: share, prior), prior=prior)


@pytest.mark.parametrize(
    ("schedule", "alpha"),
    [
        (None, lambda t: 1 / t),
        (0.25, lambda t: 0.25),
        (schedules.InverseTimeLog(), lambda t: 1 / (t * np.log(t))),
        (schedules.Power(0.5), lambda t: t**-1.5),
        ([0.5, 0.0, 0.1, 0.2], lambda t: [0.5, 0.0, 0.1, 0.2][t - 2]),
    ],
)
@given(losses=loss_tables(experts=[2, 3], rounds=5))
def test_fixed_share_is_bayes_over_all_sequences(schedule, alpha, losses):
    experts = len(losses[0])
    paths = oracle.all_sequences(experts, len(losses), lambda t: min(alpha(t), 1 - 1 / experts))
    agree(rules.FixedShare(alpha=schedule), losses, oracle.specialists(losses, paths))


@given(small_tables, st.lists(st.sampled_from([0.0, 0.1, 1.0, 7.0]), min_size=4, max_size=4))
def test_lemma_15_wake_up_prior(losses, later):
    masses = [1.0, *later]
    expected = oracle.specialists(losses, oracle.all_wake_ups(len(losses[0]), masses))
    agree(rules.FixedShare(alpha=schedules.WakeUpPrior(masses)), losses, expected)


@given(st.lists(st.lists(st.floats(0, 5), min_size=3, max_size=3), min_size=1, max_size=8))
def test_lemma_16_follow_the_leading_history(losses):
    trace = Learner(rules.FixedShare(alpha=schedules.FollowLeadingHistory()), 3).run(losses)
    close(trace.losses, oracle.follow_leading_history(losses))


@pytest.mark.parametrize(("name", "options"), SCHEMES)
@given(losses=loss_tables(rounds=14), share=rates)
def test_mixing_past_posteriors(name, options, losses, share):
    gamma = oracle.scheme(name, share, **options)
    expected = oracle.past_posteriors(losses, gamma)
    agree(rules.MixPastPosteriors(share, name, **options), losses, expected)
    agree(rules.MixPastPosteriors(scheme=gamma), losses, expected)


def test_blocks_stay_few_and_right_for_long(simd_level):
    losses = np.random.default_rng(0).random((70, 3)).tolist()
    rule = rules.MixPastPosteriors(0.1, "blocks")
    agree(rule, losses, oracle.past_posteriors(losses, oracle.scheme("blocks", 0.1)))


@pytest.mark.parametrize(("name", "options"), SCHEMES)
@given(losses=small_tables)
def test_theorem_26_past_posteriors_are_specialists(name, options, losses):
    gamma, rounds = oracle.scheme(name, 0.3, **options), len(losses)
    mass = oracle.past_posterior_mass(gamma)
    virtual = oracle.all_circadians(len(losses[0]), rounds, mass)
    agree(
        rules.MixPastPosteriors(0.3, name, **options), losses, oracle.specialists(losses, virtual)
    )


@given(losses=loss_tables(), to_sleep=rates, to_wake=rates)
def test_circadian(simd_level, losses, to_sleep, to_wake):
    expected = oracle.circadian(losses, 0.4, lambda t: to_sleep, lambda t: to_wake)
    agree(rules.Circadian(0.4, to_sleep, to_wake), losses, expected)


@given(small_tables)
def test_theorem_27_circadian_is_bayes_over_all_patterns(losses):
    for rule, mass in [
        (rules.Circadian(0.4, 0.2, 0.1), oracle.markov_mass(0.4, lambda t: 0.2, lambda t: 0.1)),
        (rules.Circadian(), oracle.markov_mass(0.5, oracle.summable, oracle.summable)),
    ]:
        virtual = oracle.all_circadians(len(losses[0]), len(losses), mass)
        agree(rule, losses, oracle.specialists(losses, virtual))


@given(losses=loss_tables(), sigma=st.sampled_from([1e-200, 0.1, 0.5, 0.99]), data=st.data())
def test_multitask(simd_level, losses, sigma, data):
    tasks = tasks_for(data, losses)
    agree(rules.Multitask(sigma), losses, oracle.multitask(losses, tasks, sigma), tasks)


@given(small_tables, st.data())
def test_theorem_29_multitask_is_bayes_over_all_subsets(losses, data):
    tasks = tasks_for(data, losses)

    def enumerated(sigma):
        return oracle.specialists(losses, oracle.all_task_subsets(len(losses[0]), tasks, sigma))

    agree(rules.Multitask("unbounded"), losses, enumerated(oracle.summable), tasks)
    copies = [enumerated(lambda j, copy=copy: 0.5**copy) for copy in range(8)]
    agree(rules.Multitask(1.0), losses, copies[0], tasks)
    agree(rules.Multitask(), losses, oracle.mixture(copies), tasks)


@each_rule({name: rule for name, rule in BAYESIAN.items() if name != "decaying-past"})
@pytest.mark.parametrize("experts", [3, 8, 21])
def test_long_runs_equal_short_ones_on_every_level(rule, experts, simd_level):
    """Long input takes the threaded path, with calm stretches, sleepers and extremes."""
    losses = np.random.default_rng(0).random((200_000 // experts, experts))
    losses[:, 0] += 0.3
    losses[len(losses) // 2 :: 5000, 1], losses[-100, 1], losses[-50, 2] = NAN, 900, INF
    whole = Learner(rule, experts).run(losses).losses
    _core.choose_simd_level("scalar")
    learner = Learner(rule, experts)
    close(whole, np.concatenate([learner.run(part).losses for part in np.array_split(losses, 7)]))


@pytest.mark.parametrize(
    "rule", [rules.AggregatingAlgorithm(), rules.Circadian(0.5, 0.25, 0.25)], ids=str
)
def test_an_expert_recovers_from_far_below_the_range_of_doubles(rule):
    losses = np.repeat([[0.0, 10.0], [10.0, 0.0]], [30_000, 31_000], axis=0)
    learner = Learner(rule, 2)
    learner.run(losses)
    assert learner.weights()[1] > 0.99


def test_a_tiny_share_of_a_tiny_mass_is_not_lost():
    losses = [[0.0, 115.0], [0.0, INF], [INF, 0.0]]
    expected = oracle.circadian(losses, 1.0, lambda t: 1e-300, lambda t: 0.5)
    agree(rules.Circadian(1.0, 1e-300, 0.5), losses, expected)


def test_a_reserve_below_the_range_of_doubles_is_kept_in_a_long_run():
    """The reserve drains into the active weights, and is all that is left after a sure miss."""
    rule, calm = rules.Circadian(0.5, 0.0, 0.5), np.zeros((60_000, 2))
    learner = Learner(rule, 2)
    learner.run(calm)
    learner.learn_one([INF, 0.0])
    close(learner.run([[0.0, 1e6]]).losses, [60_003 * np.log(2)])


def test_eta_scales_losses():
    losses = np.random.default_rng(0).random((40_000, 3))
    scaled = Learner(rules.FixedShare(eta=4), 3).run(losses).losses
    close(scaled, Learner(rules.FixedShare(), 3).run(4 * losses).losses / 4)


def test_other_rules_keep_tasks_apart():
    losses, tasks = np.random.default_rng(0).random((20, 3)), np.arange(20) % 2
    mixed = Learner(rules.FixedShare(), 3).run(losses, tasks).losses
    same(mixed[1::2], Learner(rules.FixedShare(), 3).run(losses[1::2]).losses)


def test_weights_of_those_awake():
    learner = Learner(rules.AggregatingAlgorithm(), 3, prior=[1, 1, 2])
    close(learner.weights([True, False, True]), [1 / 3, 0, 2 / 3])
    assert np.isnan(learner.weights([0, 0, 0])).all()


def test_returning_experts_are_recovered_faster_with_memory():
    random, turn = np.random.default_rng(0), np.arange(3000) // 100 % 3
    losses = np.where(turn[:, None] == np.arange(200), 0.0, random.uniform(0.5, 1.5, (3000, 200)))

    def cost_of_a_return(rule):
        return Learner(rule, 200).run(losses).losses[600:].sum() / 24

    forgetful = cost_of_a_return(rules.FixedShare(share=0.01))
    for rule in [rules.Circadian.tuned(3000, 29, 3), rules.MixPastPosteriors(0.01)]:
        assert cost_of_a_return(rule) < 0.75 * forgetful


def test_rates_per_task_are_krichevsky_trofimov():
    outcomes, tasks = [1, 0, 0, NAN, 1, 0], list("aabaab")
    result = RateEstimator(rules.AggregatingAlgorithm()).run(outcomes, tasks)
    close(result.predictions, [1 / 2, 3 / 4, 1 / 2, 1 / 2, 1 / 2, 1 / 4])
    close(result.losses, -np.log([1 / 2, 1 / 4, 1 / 2, NAN, 1 / 2, 3 / 4]))
    assert result.rates == pytest.approx({"a": 5 / 8, "b": 1 / 6})
    assert result.to_frame().select("task", "rows", "events").rows() == [("a", 3, 2), ("b", 2, 0)]


def test_a_late_bad_outcome_undoes_all_of_a_long_run():
    model, outcomes = RateEstimator(rules.Multitask(0.5), 8), np.zeros(600_000)
    outcomes[-1] = 2
    with pytest.raises(ValueError, match="row 599999: the outcome must be 0 or 1"):
        model.run(outcomes, np.arange(600_000) % 3)
    assert (model.rates, model.predict_one(0)) == ({}, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rules.FixedShare(alpha=0.1, share=0.1), "not both"),
        (lambda: rules.FixedShare(share=1.5), "share must be a number from 0 to 1"),
        (lambda: rules.FixedShare(alpha=[0.1, -1]), r"alpha\[1\]"),
        (lambda: rules.AggregatingAlgorithm(eta=0), "eta must be a positive"),
        (lambda: rules.MixPastPosteriors(0.1, theta=0.1), "theta goes with"),
        (lambda: rules.MixPastPosteriors(0.1, power=2), "power applies only"),
        (lambda: rules.MixPastPosteriors(0.1, "recent"), "scheme must be one of"),
        (lambda: rules.Circadian(awake=0.5), "give all"),
        (lambda: rules.Circadian(0, 0.1, 0.1), "no specialist is awake"),
        (lambda: rules.Multitask(0), "sigma must be"),
        (lambda: Learner(rules.FixedShare(alpha=0.9), 2), "at most"),
        (lambda: Learner(rules.MLpol(), 2), "use a Combiner"),
        (lambda: Learner(rules.FixedShare(), 0), "n_experts"),
        (lambda: Learner(rules.FixedShare(), 2, [1, -1]), "prior of expert 1"),
        (lambda: Learner(rules.FixedShare(), 2).run([[0, 1], [0, -INF]]), "row 1, expert 1"),
        (lambda: Learner(rules.FixedShare(), 2).run([[0, 1], [0, "x"]]), "row 1, column 1.*'x'"),
        (lambda: Learner(rules.FixedShare(), 2).run([[0, 1], [0]]), "row 1"),
        (lambda: Learner(rules.FixedShare(), 2).run([[0, 1, 2]]), "3 columns for 2"),
        (lambda: Learner(rules.FixedShare(), 2).run([[0, 1]], [NAN]), "row 0: the task is missing"),
        (lambda: Learner(rules.FixedShare(alpha=[0.1]), 2).run(np.zeros((3, 2))), "not round 3"),
        (
            lambda: Learner(rules.MixPastPosteriors(scheme=lambda t: [1]), 2).run(np.zeros((3, 2))),
            "must give 2",
        ),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("rule", [rules.FixedShare(), rules.Multitask()], ids=str)
def test_minus_infinity_deep_in_a_long_run_changes_nothing(rule):
    learner, losses = Learner(rule, 4), np.random.default_rng(0).random((50_000, 4))
    losses[49_000, 2] = -INF
    with pytest.raises(ValueError, match="row 49000, expert 2"):
        learner.run(losses)
    assert (learner.rounds, learner.weights().tolist()) == (0, [0.25] * 4)
