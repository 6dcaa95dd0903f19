//! The mix-loss game, and rates of 0/1 outcomes.

use wakeful_core::experts::{
    Chain, Inclusion, Learner, Mixing, RuleSpec, Schedule, bernoulli_rates, estimate_rates,
};
use wakeful_core::snapshot::Saved;
use wakeful_core::{Matrix, Result, Watch};

use crate::{assert_close, assert_levels_agree, on_each_level, uniform};

const EXPERTS: usize = 11;
const SHARE: Schedule = Schedule::Constant(0.01);

fn chains() -> [RuleSpec; 7] {
    [
        Chain::Bayes,
        Chain::FixedShare { rate: SHARE, to_others: false },
        Chain::FixedShare { rate: Schedule::InverseTime, to_others: true },
        Chain::UniformPast { rate: SHARE },
        Chain::GeometricPast { rate: SHARE, theta: 0.0 },
        Chain::Circadian { awake: 0.3, to_sleep: 0.01, to_wake: 0.02 },
        Chain::VaryingCircadian,
    ]
    .map(RuleSpec::Markov)
}

fn multitask_rules() -> Vec<RuleSpec> {
    let fixed = [1.0, 1.0 - 1e-15, 0.5, 1e-200].map(Inclusion::Fixed);
    let single = fixed.into_iter().chain([Inclusion::Unbounded]).map(RuleSpec::Multitask);
    single.chain([RuleSpec::MultitaskMixture]).collect()
}

fn learner(rule: &RuleSpec, eta: f64) -> Result<Learner> {
    Learner::new(rule.clone(), &uniform(9, EXPERTS), eta)
}

/// The mix losses, and then the weights of every round.
fn played(mut learner: Learner, losses: &[f64], tasks: &[u32]) -> Result<Vec<f64>> {
    let mut results = vec![0.0; tasks.len() + losses.len()];
    let (mix_losses, weights) = results.split_at_mut(tasks.len());
    let losses = Matrix::new(losses, tasks.len(), EXPERTS)?;
    learner.run(losses, Some(tasks), mix_losses, Some(weights), &mut Watch::none())?;
    Ok(results)
}

#[test]
fn every_rule_plays_alike_through_sleepers_and_extremes() {
    let awkward = |(cell, loss): (usize, f64)| match cell {
        _ if cell % 7 == 0 => f64::NAN,
        500 => f64::INFINITY,
        _ if cell > 600 && cell % 5 == 0 => 2000.0 * (loss - 0.3),
        _ => loss,
    };
    let losses: Vec<_> = uniform(0, 120 * EXPERTS).into_iter().enumerate().map(awkward).collect();
    let tasks: Vec<_> = (0..120).map(|round| round % 3).collect();
    let decaying = [false, true].map(|blocks| {
        RuleSpec::PastPosteriors(Mixing::Decaying { rate: SHARE, power: 1.0, blocks })
    });
    for rule in chains().into_iter().chain(multitask_rules()).chain(decaying) {
        assert_levels_agree(&format!("{rule:?}"), || played(learner(&rule, 1.0)?, &losses, &tasks));
    }
}

#[test]
fn a_long_run_equals_its_rounds_one_by_one() {
    const ROUNDS: usize = 9000;
    let mut losses = uniform(0, ROUNDS * EXPERTS);
    // The first block is calm, the second calm but steep, and the third has a sleeper.
    losses[4000 * EXPERTS..4200 * EXPERTS].iter_mut().for_each(|loss| *loss = *loss * 120.0 - 60.0);
    losses[7000 * EXPERTS] = f64::NAN;
    for rule in chains() {
        on_each_level(|level| {
            let (mut whole, mut stepwise) = (learner(&rule, 2.0)?, learner(&rule, 2.0)?);
            let (table, mut found) = (Matrix::new(&losses, ROUNDS, EXPERTS)?, vec![0.0; ROUNDS]);
            whole.run(table, None, &mut found, None, &mut Watch::none())?;
            let rounds = losses.chunks(EXPERTS).map(|row| stepwise.learn_one(0, row));
            let (expected, what) =
                (rounds.collect::<Result<Vec<_>>>()?, format!("{rule:?} on {level}"));
            assert_close(&what, &found, &expected, 1e-11);
            assert_close(&what, whole.weights(0, None)?, stepwise.weights(0, None)?, 1e-11);
            assert_eq!(whole.rounds(), stepwise.rounds());
            Ok(())
        });
    }
}

/// Tasks at opposite rates, which swap halfway: weights fall far out of range, and come back.
fn bernoulli_rounds() -> (Vec<f64>, Vec<u32>) {
    let tasks: Vec<_> = uniform(0, 1600).iter().map(|draw| (draw.powi(3) * 40.0) as u32).collect();
    let outcome = |(round, &task): (usize, &u32)| match round % 50 {
        0 => f64::NAN,
        _ => f64::from((task % 2 == 0) == (round < 800)),
    };
    (tasks.iter().enumerate().map(outcome).collect(), tasks)
}

/// The predictions, made `size` rounds at a time.
fn estimated(learner: &mut Learner, size: usize) -> Result<Vec<f64>> {
    let (outcomes, tasks) = bernoulli_rounds();
    let mut predictions = vec![0.0; tasks.len()];
    let parts = outcomes.chunks(size).zip(tasks.chunks(size)).zip(predictions.chunks_mut(size));
    for ((outcomes, tasks), predictions) in parts {
        let (losses, watch) = (&mut vec![0.0; tasks.len()], &mut Watch::none());
        estimate_rates(learner, outcomes, Some(tasks), predictions, losses, watch)?;
    }
    Ok(predictions)
}

#[test]
fn rates_are_those_of_the_mix_loss_game() -> Result<()> {
    let ((outcomes, tasks), rates) = (bernoulli_rounds(), bernoulli_rates(EXPERTS));
    // Equal losses teach nothing, as a missing outcome does.
    let loss = |outcome: f64, rate: f64| match outcome {
        0.0 | 1.0 => -(1.0 - outcome - rate).abs().ln(),
        _ => 0.0,
    };
    let losses: Vec<_> =
        outcomes.iter().flat_map(|&y| rates.iter().map(move |&rate| loss(y, rate))).collect();
    let mean = |weights: &[f64]| weights.iter().zip(&rates).map(|(w, rate)| w * rate).sum::<f64>();
    // At 20 one round takes up the whole drift of the mantissas, and at 22 more than that.
    for (rule, eta) in
        multitask_rules().iter().flat_map(|rule| [1.0, 20.0, 22.0].map(|eta| (rule, eta)))
    {
        let results = on_each_level(|_| estimated(&mut learner(rule, eta)?, usize::MAX));
        let game = played(learner(rule, eta)?, &losses, &tasks)?;
        let expected: Vec<_> = game[tasks.len()..].chunks(EXPERTS).map(mean).collect();
        for found in results {
            assert_close(&format!("{rule:?} at {eta}"), &found, &expected, 1e-9);
        }
    }
    Ok(())
}

#[test]
fn rates_do_not_depend_on_where_a_run_is_cut() {
    for rule in multitask_rules() {
        on_each_level(|level| {
            let (mut whole, mut cut) = (learner(&rule, 1.0)?, learner(&rule, 1.0)?);
            let what = format!("{rule:?} on {level}");
            assert_close(&what, &estimated(&mut cut, 7)?, &estimated(&mut whole, usize::MAX)?, 0.0);
            assert!(cut.to_bytes()? == whole.to_bytes()?, "{what}");
            Ok(())
        });
    }
}
