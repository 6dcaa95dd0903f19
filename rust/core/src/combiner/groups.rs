//! Independent groups of rows, each on its own copy of a model, on all cores.

use std::collections::HashMap;

use rayon::prelude::*;

use super::model::Combiner;
use super::plan::{Clock, Output, Plan, Wild};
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
            calibrated: front(&mut self.calibrated),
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
) -> Result<Wild> {
    model.check_run(&table, &plan, &output)?;
    let order = plan.order.unwrap_or_default();
    ensure!(
        sizes.iter().sum::<usize>() == order.len() && !sizes.contains(&0),
        "the groups do not fit the plan"
    );
    ensure!(
        output.weights.is_empty()
            || output.weights.len() == order.len() * table.columns() * model.ensembles(),
        "groups keep the weights of all steps or none"
    );
    let (mut start, mut issue) = (0, 0);
    let mut groups = Vec::with_capacity(sizes.len());
    for &size in sizes {
        let closes = plan.closes.map(|closes| &closes[start..start + size]);
        let issues = closes.map_or(size, |closes| closes.iter().filter(|&&last| last).count());
        let output = output.split_off(size, order.len() - start);
        groups.push((start..start + size, issue..issue + issues, closes, output));
        (start, issue) = (start + size, issue + issues);
    }
    let parts: Vec<Wild> = threads::watched(watch, |progress| {
        let play = |(steps, issues, closes, output): (std::ops::Range<usize>, _, _, _)| {
            let (own, _counted) = (Renumbered::of(&plan, steps.clone()), threads::Loop::start());
            let clock = match plan.clock {
                Clock::Dated { cutoffs, known, .. } => {
                    Clock::Dated { cutoffs: &cutoffs[issues], known, ranks: &own.ranks }
                }
                _ => Clock::Counting,
            };
            let (order, tasks) = (Some(&order[steps.clone()]), Some(&own.tasks[..]));
            let plan = Plan { order, closes, tasks, cells: &own.cells, clock, ..plan };
            let (wild, counted) = progress.watch_part(|watch| {
                model.clone().play_checked(table, plan, output, rayon::current_num_threads(), watch)
            });
            let mut wild = wild?;
            wild.forecasts.iter_mut().for_each(|[step, _]| *step += steps.start as i64);
            wild.outcomes.iter_mut().for_each(|[step, ..]| *step += steps.start as i64);
            progress.advance(steps.len() - counted).map(|()| wild)
        };
        let groups: Vec<(_, std::ops::Range<usize>, _, _)> = groups;
        groups.into_par_iter().map(play).collect()
    })?;
    let (forecasts, outcomes): (Vec<_>, Vec<_>) =
        parts.into_iter().map(|wild| (wild.forecasts, wild.outcomes)).unzip();
    Ok(Wild { forecasts: forecasts.concat(), outcomes: outcomes.concat() })
}

/// A group's tasks, series and horizons, numbered from 0 in order of first sight.
#[derive(Default)]
struct Renumbered {
    tasks: Vec<u32>,
    cells: Vec<[u32; 2]>,
    ranks: Vec<u32>,
}

impl Renumbered {
    fn of(plan: &Plan, steps: std::ops::Range<usize>) -> Self {
        let ranks = if let Clock::Dated { ranks, .. } = plan.clock { ranks } else { &[] };
        let mut own = Self::default();
        let [mut tasks, mut series, mut horizons] = [(); 3].map(|()| HashMap::new());
        let number = |numbers: &mut HashMap<usize, u32>, value| {
            let next = numbers.len() as u32;
            *numbers.entry(value).or_insert(next)
        };
        for cell in steps.map(|step| plan.cell(step)) {
            let task = number(&mut tasks, cell.task);
            own.tasks.push(task);
            if task as usize == own.cells.len() {
                own.cells
                    .push([number(&mut series, cell.series), number(&mut horizons, cell.horizon)]);
                own.ranks.resize(series.len(), ranks.get(cell.series).copied().unwrap_or(0));
            }
        }
        own
    }
}
