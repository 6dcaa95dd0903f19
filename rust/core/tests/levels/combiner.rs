//! The rules on forecasts, the losses, the intervals and the scores.

use wakeful_core::combiner::{Combiner, Output, Plan, Settings, Table, score};
use wakeful_core::experts::{Chain, Loss, RuleSpec, Schedule, Tuning, Update};
use wakeful_core::{Matrix, Result, Watch};

use crate::{assert_levels_agree, uniform};

const ROWS: usize = 90;
const GRADIENT: Update = Update::Mean { eta: None, gradient: true };

/// Every number that comes of combining three series, and of scoring the result.
fn combined(settings: &Settings, [experts, width]: [usize; 2], gaps: bool) -> Result<Vec<f64>> {
    let (mut values, mut outcomes) = (uniform(0, ROWS * experts * width), uniform(1, ROWS));
    let on_classes = matches!(settings.losses[0], Loss::Log | Loss::Brier);
    if on_classes {
        outcomes.iter_mut().for_each(|class| *class = (*class * width as f64).floor());
    }
    for (cell, forecast) in values.chunks_mut(width).enumerate() {
        let total: f64 = forecast.iter().sum();
        match () {
            () if gaps && cell % 7 == 3 => forecast.fill(f64::NAN),
            () if on_classes => forecast.iter_mut().for_each(|chance| *chance /= total),
            () => forecast.sort_unstable_by(f64::total_cmp),
        }
    }
    let forecasts = Matrix::new(&values, ROWS, experts * width)?;
    let table = Table { forecasts, width, awake: None, outcomes: &outcomes };
    let slots: Vec<_> = (0..experts).collect();
    let tasks: Vec<_> = (0..ROWS as u32).map(|row| row % 3).collect();
    let plan = Plan { slots: &slots, tasks: Some(&tasks), learn: true, ..Plan::default() };

    let mut model = Combiner::new(settings.clone(), &vec![1.0; experts], width)?;
    let calibrated = 2 * usize::from(settings.interval.is_some()) + settings.quantiles.len();
    let mut results = [width, model.levels(), experts * model.ensembles(), calibrated]
        .map(|each| vec![0.0; ROWS * each]);
    let [predictions, offsets, weights, calibrated] = &mut results;
    let output = Output { predictions, offsets, weights, calibrated };
    model.run(table, plan, output, &mut Watch::none())?;
    let (limits, mut by_row) = ((f64::MIN, f64::MAX), vec![0.0; 3 * ROWS]);
    let sums =
        score(&settings.losses, table, predictions, limits, &mut by_row, &mut Watch::none())?;
    Ok([&results.concat(), &by_row, sums.as_flattened()].concat())
}

fn settings(rule: &RuleSpec, losses: &[Loss], update: Update) -> Settings {
    let (rule, losses, quantiles) = (rule.clone(), losses.to_vec(), Vec::new());
    Settings { rule, losses, update, interval: None, quantiles, limits: None, delay: 1 }
}

fn assert_combines_alike(settings: Settings, width: usize, gaps: bool) {
    let what = format!("{:?} under {:?}", settings.rule, settings.losses);
    // Within one vector, and past it.
    for experts in [7, 11] {
        assert_levels_agree(&what, || combined(&settings, [experts, width], gaps));
    }
}

fn fixed_share() -> RuleSpec {
    RuleSpec::Markov(Chain::FixedShare { rate: Schedule::Constant(0.05), to_others: false })
}

#[test]
fn every_rule_combines_alike_under_every_loss() {
    let losses = [
        (vec![Loss::Square { bounds: None }], 1),
        (vec![Loss::Absolute], 1),
        (vec![Loss::Percentage], 1),
        ([0.1, 0.5, 0.9].map(Loss::Pinball).to_vec(), 3),
        (vec![Loss::Log], 3),
        (vec![Loss::Brier], 3),
        (vec![Loss::Crps([0.0, 0.2, 0.7, 1.0].into())], 4),
    ];
    let adaptive = [RuleSpec::MLpol, RuleSpec::MLprod, RuleSpec::MLewa, RuleSpec::Boa];
    for rule in adaptive.into_iter().chain([RuleSpec::Auto(Tuning::default()), fixed_share()]) {
        for (losses, width) in &losses {
            assert_combines_alike(settings(&rule, losses, GRADIENT), *width, true);
        }
    }
    for rule in [RuleSpec::Ogd, RuleSpec::Ridge { penalty: 1.0, forgetting: 0.01 }] {
        assert_combines_alike(settings(&rule, &losses[0].0, GRADIENT), 1, false);
    }
}

#[test]
fn substitution_functions_agree() {
    for (loss, width) in [
        (Loss::Square { bounds: Some((0.0, 1.0)) }, 1),
        (Loss::Log, 3),
        (Loss::Brier, 3),
        (Loss::Crps([0.0, 0.2, 0.7, 1.0].into()), 4),
    ] {
        let update = Update::Substitute { eta: 1.0 };
        assert_combines_alike(settings(&fixed_share(), &[loss], update), width, true);
    }
}

#[test]
fn intervals_agree() {
    let plain = settings(&RuleSpec::MLpol, &[Loss::Square { bounds: None }], GRADIENT);
    assert_combines_alike(
        Settings { interval: Some(0.8), quantiles: vec![0.1, 0.5, 0.9], ..plain },
        1,
        true,
    );
}
