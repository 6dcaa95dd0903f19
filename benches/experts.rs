//! Weight updates and the combiner.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use wakeful_core::combiner::{Combiner, Output, Plan, Settings, Table};
use wakeful_core::experts::{
    Chain, Inclusion, Learner, Loss, Mixing, RuleSpec, Schedule, Tuning, Update,
};
use wakeful_core::{Matrix, Result, Watch};

fn uniform(count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..count).map(|_| random.f64()).collect()
}

fn learn(
    rule: &RuleSpec,
    losses: &[f64],
    experts: usize,
    tasks: Option<&[u32]>,
) -> Result<Vec<f64>> {
    let mut mix_losses = vec![0.0; losses.len() / experts];
    let losses = Matrix::new(losses, mix_losses.len(), experts)?;
    let mut learner = Learner::new(rule.clone(), &vec![1.0; experts], 1.0)?;
    learner.run(losses, tasks, &mut mix_losses, None, &mut Watch::none())?;
    Ok(mix_losses)
}

fn learners(criterion: &mut Criterion) {
    let (losses, rate) = (uniform(1_280_000), Schedule::Constant(0.01));
    let fixed_share = RuleSpec::Markov(Chain::FixedShare { rate: rate.clone(), to_others: false });
    let circadian =
        RuleSpec::Markov(Chain::Circadian { awake: 0.1, to_sleep: 0.01, to_wake: 0.001 });
    let blocks = RuleSpec::PastPosteriors(Mixing::Decaying { rate, power: 1.0, blocks: true });
    let tasks: Vec<u32> = (0..10_000).map(|round| round % 449).collect();
    let mut group = criterion.benchmark_group("learner");
    group.throughput(Throughput::Elements(losses.len() as u64));
    for (name, rule, experts, tasks) in [
        ("fixed_share", &fixed_share, 10, None),
        ("fixed_share", &fixed_share, 100, None),
        ("fixed_share", &fixed_share, 1000, None),
        ("circadian", &circadian, 100, None),
        ("blocks", &blocks, 100, None),
        ("multitask", &RuleSpec::Multitask(Inclusion::Fixed(0.1)), 128, Some(&tasks[..])),
        ("mixture", &RuleSpec::MultitaskMixture, 128, Some(&tasks[..])),
    ] {
        let run = || learn(rule, &losses, experts, tasks).expect("the input is valid");
        assert!(run().iter().all(|loss| (0.0..1.0).contains(loss)));
        group.bench_function(format!("{name}/{experts}"), |bencher| bencher.iter(run));
    }
}

fn combine(rule: &RuleSpec, forecasts: &[f64], outcomes: &[f64]) -> Result<Vec<f64>> {
    let (rows, experts) = (outcomes.len(), forecasts.len() / outcomes.len());
    let (losses, update) =
        (vec![Loss::Square { bounds: None }], Update::Mean { eta: None, gradient: true });
    let (rule, quantiles) = (rule.clone(), Vec::new());
    let settings =
        Settings { rule, losses, update, interval: None, quantiles, limits: None, delay: 0 };
    let table = Table {
        forecasts: Matrix::new(forecasts, rows, experts)?,
        width: 1,
        awake: None,
        outcomes,
    };
    let (slots, mut predictions): (Vec<_>, _) = ((0..experts).collect(), vec![0.0; rows]);
    let plan = Plan { slots: &slots, learn: true, ..Plan::default() };
    let output = Output {
        predictions: &mut predictions,
        offsets: &mut vec![0.0; rows],
        weights: &mut [],
        calibrated: &mut [],
    };
    Combiner::new(settings, &vec![1.0; experts], 1)?.run(
        table,
        plan,
        output,
        &mut Watch::none(),
    )?;
    Ok(predictions)
}

fn combiners(criterion: &mut Criterion) {
    let values = uniform(101 * 5000);
    let (outcomes, forecasts) = values.split_at(5000);
    let mut group = criterion.benchmark_group("combiner");
    group.throughput(Throughput::Elements(outcomes.len() as u64));
    for (name, rule) in [("auto", RuleSpec::Auto(Tuning::default())), ("mlpol", RuleSpec::MLpol)] {
        let run = || combine(&rule, forecasts, outcomes).expect("the input is valid");
        assert!(run().iter().all(|prediction| prediction.is_finite()));
        group.bench_function(format!("{name}/100"), |bencher| bencher.iter(run));
    }
}

criterion_group!(benches, learners, combiners);
criterion_main!(benches);
