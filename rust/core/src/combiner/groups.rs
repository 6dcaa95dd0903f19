//! Independent groups of rows, each on its own copy of a model, on all cores.

use std::collections::HashMap;

use rayon::prelude::*;

use super::model::Combiner;
use super::run::{Output, Plan};
use super::table::Table;
use crate::error::ensure;
use crate::{Result, Watch, threads};

impl<'a> Output<'a> {
    /// Splits off the first `steps` of the `remaining` steps.
    fn split_off(&mut self, steps: usize, remaining: usize) -> Self {
        let front = |values: &mut &'a mut [f64]| {
            let size = values.len() / remaining * steps;
            values.split_off_mut(..size).unwrap_or_default()
        };
        Self {
            predictions: front(&mut self.predictions),
            offsets: front(&mut self.offsets),
            weights: front(&mut self.weights),
            intervals: front(&mut self.intervals),
        }
    }
}

/// The groups are consecutive runs of the plan's steps, of the given sizes.
pub fn run_groups(
    model: &Combiner,
    table: Table,
    plan: Plan,
    sizes: &[usize],
    mut output: Output,
    watch: &mut Watch,
) -> Result<()> {
    model.check_run(&table, &plan, &output)?;
    let order = plan.order.unwrap_or_default();
    ensure!(
        sizes.iter().sum::<usize>() == order.len() && !sizes.contains(&0),
        "the groups do not fit the plan"
    );
    ensure!(
        output.weights.is_empty() || output.weights.len() == output.offsets.len() * table.columns(),
        "groups keep the weights of all steps or none"
    );
    let mut start = 0;
    let mut groups = Vec::with_capacity(sizes.len());
    for &size in sizes {
        groups.push((start..start + size, output.split_off(size, order.len() - start)));
        start += size;
    }
    threads::watched(watch, |progress| {
        groups.into_par_iter().try_for_each(|(steps, output)| {
            let series = plan.series.map(|series| renumber(&series[steps.clone()]));
            let plan = Plan {
                order: Some(&order[steps.clone()]),
                closes: plan.closes.map(|closes| &closes[steps.clone()]),
                series: series.as_deref(),
                ..plan
            };
            let mut counted = 0;
            let mut count =
                |done: usize| Ok(progress.advance(done - std::mem::replace(&mut counted, done))?);
            model.clone().play_checked(table, plan, output, &mut Watch::new(&mut count))?;
            progress.advance(steps.len() - counted)
        })
    })
}

/// Numbers the values from 0 in order of first sight.
fn renumber(values: &[u32]) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |value: &u32| {
        let next = numbers.len() as u32;
        *numbers.entry(*value).or_insert(next)
    };
    values.iter().map(number).collect()
}
