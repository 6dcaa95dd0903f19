//! Any bytes are refused, or give a model that is safe to use. CONTRIBUTING.md has the command.
#![no_main]

use wakeful_core::combiner::{Combiner, Output, Plan, Table};
use wakeful_core::experts::Learner;
use wakeful_core::snapshot::{self, Saved};
use wakeful_core::{Matrix, Result, Watch};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(snapshot::open(bytes));
    // The same under a valid checksum, which an attacker can work out.
    let mut sealed = bytes[..bytes.len().saturating_sub(4)].to_vec();
    snapshot::append_checksum(&mut sealed);
    for (_, _, state) in snapshot::open(&sealed).unwrap_or_default() {
        let upgraded = snapshot::upgrade_learner(state);
        drop(upgraded.and_then(|state| Learner::from_bytes(&state)).and_then(use_learner));
        drop(Combiner::from_format1(state).and_then(use_combiner));
        drop(Learner::from_bytes(state).and_then(use_learner));
        drop(Combiner::from_bytes(state).and_then(use_combiner));
    }
});

fn use_learner(mut learner: Learner) -> Result<()> {
    for (task, loss) in [(0, 0.5), (3, 900.0), (1, f64::NAN), (0, 0.0)] {
        let mut losses = vec![1.0; learner.experts()];
        losses[0] = loss;
        learner.weights(task, None)?;
        learner.learn_one(task, &losses)?;
    }
    learner.to_bytes().map(drop)
}

fn use_combiner(mut model: Combiner) -> Result<()> {
    // The Python side refuses rows that wait for a series which it has no name for.
    if model.waiting_extent().iter().any(|&extent| extent > 1000) {
        return Ok(());
    }
    let (rows, width, ensembles) = (4, model.width(), model.ensembles());
    for columns in [model.experts(), model.experts() + 1] {
        let value = |index: usize| if width == 1 { (index % 7) as f64 } else { 1.0 / width as f64 };
        let forecasts: Vec<_> = (0..rows * columns * width).map(value).collect();
        let forecasts = Matrix::new(&forecasts, rows, columns * width)?;
        let table = Table { forecasts, width, awake: None, outcomes: &[1.0; 4] };
        let (slots, tasks): (Vec<_>, _) = ((0..columns).collect(), Some(&[0, 1, 2, 0][..]));
        let plan = Plan { tasks, slots: &slots, learn: true, ..Plan::default() };
        let output = Output {
            predictions: &mut vec![0.0; rows * width],
            offsets: &mut vec![0.0; rows * model.levels()],
            weights: &mut vec![0.0; rows * ensembles * columns],
            calibrated: &mut vec![0.0; rows * model.calibrated()],
        };
        model.run(table, plan, output, &mut Watch::none())?;
    }
    model.to_bytes().map(drop)
}
