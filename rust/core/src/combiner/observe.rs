//! What happens to a forecast after its issue: it is looked up, gets its outcome, or expires.

use std::collections::BTreeMap;

use super::model::Combiner;
use super::plan::{Arrivals, Plan};
use super::row::Row;
use super::table::{Table, largest_for};
use super::waiting::Block;
use crate::error::ensure;
use crate::simd::*;
use crate::{Error, Result};

/// The rows of a table that are waiting for their outcome, as they were issued.
#[derive(Default)]
pub struct Recalled {
    pub steps: Vec<usize>,
    /// Whether the table now has other forecasts for the row.
    pub changed: Vec<bool>,
    /// For every expert of the pool; NaN for sleepers.
    pub forecasts: Vec<f64>,
    /// The prediction, offsets, calibrated values, and the weights by expert and ensemble.
    pub reports: Vec<f64>,
}

impl Combiner {
    /// The length of one of [`Recalled::reports`] for a pool of this size.
    pub fn report_size(&self, experts: usize) -> usize {
        self.width + self.levels() + self.calibrated() + experts * self.ensembles()
    }

    /// The series, time and issue of every row that waits for its outcome.
    pub fn open_keys(&self) -> Vec<[i64; 3]> {
        let entries = self.waiting.open.values().flat_map(Block::live);
        entries.map(|(_, entry)| [entry.series.into(), entry.time, entry.issued]).collect()
    }

    /// Drops the rows that forecast a time before this one and have no outcome, and counts them.
    pub fn expire(&mut self, before: i64) -> usize {
        let kept = self.waiting.open.split_off(&before);
        std::mem::replace(&mut self.waiting.open, kept).values().flat_map(Block::live).count()
    }

    /// Looks up the plan's rows among those that wait. The saved state does not change.
    pub fn recall(&mut self, table: Table, plan: Plan) -> Result<Recalled> {
        self.check_input(&table, &plan)?;
        let mut found = Recalled::default();
        let Some(keys) = plan.keys.filter(|_| !self.waiting.open.is_empty()) else {
            return Ok(found);
        };
        let mut shape = self.shape();
        shape.experts =
            plan.slots.iter().fold(shape.experts, |experts, slot| experts.max(slot + 1));
        let (size, loss, largest) =
            (self.report_size(shape.experts), self.loss().clone(), largest_for(self.rule()));
        let (mut stored, mut given, mut space) =
            (Row::default(), Row::default(), Vector::default());
        for step in 0..plan.steps(&table) {
            let (row, series) = (plan.row(step), plan.cell(step).series as u32);
            let Some(block) = self.waiting.open.get_mut(&keys.times[row]) else { continue };
            let Some(&at) = block.find(series, Some(keys.issued[row])).first() else { continue };
            let numbers = block.numbers(at as usize, &mut space);
            let report = stored.unpack(numbers, shape).unwrap_or_default();
            dispatch!(simd => given.load(simd, &table, row, Some(plan.slots), shape.experts, &loss, largest));
            found.steps.push(step);
            found.changed.push(!given.repeats(&stored));
            found.reports.extend_from_slice(report);
            found.reports.resize(found.steps.len() * size, 0.0);
            for expert in 0..shape.experts {
                let awake = stored.awake[expert] > 0.0;
                let value = |values: &Vector| if awake { values[expert] } else { f64::NAN };
                found.forecasts.extend(stored.components.iter().map(value));
            }
        }
        Ok(found)
    }

    pub(super) fn check_arrivals(&self, arrivals: &Arrivals) -> Result<()> {
        let Arrivals { series, times, issued, outcomes, known } = *arrivals;
        let lengths = [series.len(), times.len(), known.len(), issued.unwrap_or(times).len()];
        ensure!(lengths == [outcomes.len(); 4], "the outcomes do not fit their keys");
        outcomes.iter().try_for_each(|&outcome| self.check_outcome(outcome).map_err(Error::Invalid))
    }

    /// Hands outcomes to the rows that wait for them, and counts those. They are learned before
    /// the first issue that may know them.
    pub fn observe(&mut self, arrivals: Arrivals) -> Result<usize> {
        self.check_arrivals(&arrivals)?;
        let mut arrived = BTreeMap::<i64, Vec<_>>::new();
        for (index, &outcome) in arrivals.outcomes.iter().enumerate() {
            let time = arrivals.times[index];
            let Some(block) =
                (!outcome.is_nan()).then(|| self.waiting.open.get_mut(&time)).flatten()
            else {
                continue;
            };
            for row in
                block.find(arrivals.series[index], arrivals.issued.map(|issued| issued[index]))
            {
                // Of several outcomes for one row, the first stands.
                let own = &mut block.entries[row as usize].outcome;
                if own.is_nan() {
                    *own = outcome;
                    arrived.entry(time).or_default().push((row, arrivals.known[index]));
                }
            }
        }
        arrived.iter().for_each(|(&time, rows)| self.waiting.make_due(time, rows));
        Ok(arrived.values().map(Vec::len).sum())
    }
}
