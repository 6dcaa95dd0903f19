//! What happens to a forecast after its issue: it is looked up, gets its outcome, or expires.

use super::model::{Combiner, Issue};
use super::plan::{Plan, Wild};
use super::row::Row;
use super::table::{Table, largest_for};
use super::waiting::{Block, Entry};
use crate::error::{ensure, intact};
use crate::experts::Turn;
use crate::simd::*;
use crate::{Error, Result};

/// Outcomes, with one entry in each slice.
#[derive(Clone, Copy, Default)]
pub struct Arrivals<'a> {
    pub series: &'a [u32],
    pub times: &'a [i64],
    /// Without it, an outcome goes to every forecast of its series and time.
    pub issued: Option<&'a [i64]>,
    pub outcomes: &'a [f64],
    pub known: &'a [i64],
}

/// The rows of a table that are waiting for their outcome, as they were issued.
#[derive(Default)]
pub struct Recalled {
    pub steps: Vec<usize>,
    /// Whether the table now has other forecasts for the row.
    pub changed: Vec<bool>,
    /// For every expert of the pool; NaN for sleepers.
    pub forecasts: Vec<f64>,
    /// The prediction, offsets, calibrated values, and the weights by expert and blend.
    pub reports: Vec<f64>,
}

/// Working space for [`Combiner::release`].
#[derive(Default)]
pub(super) struct Lesson {
    row: Row,
    blocks: Vec<Block>,
    /// A block and a row in it.
    order: Vec<(u32, u32)>,
    /// For each horizon, the turn's rows and those of them that have been learned.
    by_horizon: Vec<(usize, usize)>,
}

/// Whether `given` has no forecast that `stored` lacks. One that has gone from the table was issued
/// all the same, and text or single precision does not give back the last digits.
fn repeats(given: &Row, stored: &Row) -> bool {
    (0..given.awake.len()).filter(|&expert| given.awake[expert] > 0.0).all(|expert| {
        let mut pairs = given.components.iter().zip(&stored.components);
        given.awake[expert] == stored.awake[expert]
            && pairs
                .all(|(now, then)| (now[expert] - then[expert]).abs() <= 2e-7 * then[expert].abs())
    })
}

impl Combiner {
    /// The length of one of [`Recalled::reports`] for a pool of this size.
    pub fn report_size(&self, experts: usize) -> usize {
        self.width + self.levels() + self.calibrated() + experts * self.blends()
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

    /// Keeps a row that was just issued without an outcome. If it is waiting already with the same
    /// forecasts, the first issue stands.
    pub(super) fn keep_open(&mut self, entry: Entry, row: &mut Row, issue: &Issue) {
        let shape = self.shape();
        let block = self.waiting.open.entry(entry.time).or_default();
        if let Some(&before) = block.find(entry.series, Some(entry.issued)).first() {
            let mut stored = Row::default();
            stored.unpack(block.values(before as usize), shape);
            if repeats(row, &stored) {
                return;
            }
            block.remove(before);
        }
        // A copy of the model may have made this forecast.
        row.learned_before = f64::NAN;
        block.push(entry, |values| {
            row.pack(values);
            values.extend(issue.prediction.iter().chain(&*issue.offsets).chain(&*issue.calibrated));
            for expert in 0..shape.experts {
                values.extend(self.blends.iter().map(|blend| blend.weights()[expert]));
            }
        });
        self.waiting.tidy(entry.time);
    }

    /// Looks up the plan's rows among those that wait. The saved state does not change.
    pub fn recall(&mut self, table: Table, plan: Plan) -> Result<Recalled> {
        self.check_input(&table, &plan)?;
        let mut found = Recalled::default();
        let Some(keys) = plan.keys else { return Ok(found) };
        let mut shape = self.shape();
        shape.experts =
            plan.slots.iter().fold(shape.experts, |experts, slot| experts.max(slot + 1));
        let (size, loss, largest) =
            (self.report_size(shape.experts), self.loss().clone(), largest_for(self.rule()));
        let (mut stored, mut given) = (Row::default(), Row::default());
        for step in 0..plan.steps(&table) {
            let (row, series) = (plan.row(step), plan.cell(step).series as u32);
            let Some(block) = self.waiting.open.get_mut(&keys.times[row]) else { continue };
            let Some(&at) = block.find(series, Some(keys.issued[row])).first() else { continue };
            let report = stored.unpack(block.values(at as usize), shape).unwrap_or_default();
            dispatch!(simd => given.load(simd, &table, row, Some(plan.slots), shape.experts, &loss, largest));
            found.steps.push(step);
            found.changed.push(!repeats(&given, &stored));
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
        let mut count = 0;
        for (index, &outcome) in arrivals.outcomes.iter().enumerate() {
            let time = arrivals.times[index];
            let Some(block) = self.waiting.open.get_mut(&time).filter(|_| !outcome.is_nan()) else {
                continue;
            };
            for row in
                block.find(arrivals.series[index], arrivals.issued.map(|issued| issued[index]))
            {
                let entry = Entry { outcome, ..block.entries[row as usize] };
                let due = self.waiting.due.entry(arrivals.known[index]).or_default();
                due.push(entry, |values| values.extend_from_slice(block.values(row as usize)));
                block.remove(row);
                count += 1;
            }
            self.waiting.tidy(time);
        }
        Ok(count)
    }

    /// Learns the outcomes that are known by `cutoff`. `first` is the serial of the run's first row.
    #[inline(always)]
    pub(super) fn release<S: Simd>(
        &mut self,
        simd: S,
        cutoff: i64,
        ranks: &[u32],
        lesson: &mut Lesson,
        (wild, first): (&mut Wild, u64),
    ) -> Result<()> {
        while self.next_turn(cutoff, ranks, lesson) {
            let Lesson { row, blocks, order, by_horizon } = lesson;
            for (index, &(block, at)) in order.iter().enumerate() {
                let (block, at) = (&blocks[block as usize], at as usize);
                let entry = block.entries[at];
                intact(row.unpack(block.values(at), self.shape()).is_some(), "waiting row")?;
                (row.cell, row.outcome) = (entry.cell(), entry.outcome);
                let (rows, done) = &mut by_horizon[row.cell.horizon];
                *done += 1;
                let turn = Turn { rows: order.len(), last: index + 1 == order.len() };
                self.learn(simd, row, turn, Turn { rows: *rows, last: done == rows })?;
                if self.scratch.wild_outcome {
                    let step = entry.serial.wrapping_sub(first) as i64;
                    wild.outcomes.push([step, entry.series.into(), entry.time]);
                }
            }
            // A large one would hold all its memory while it fills up again.
            if let Some(mut block) = blocks.pop().filter(|block| block.entries.len() <= 1024) {
                block.clear();
                self.waiting.spare = block;
            }
        }
        Ok(())
    }

    /// Takes the rows that are to be learned together, and says whether there were any.
    #[inline(always)]
    fn next_turn(&mut self, cutoff: i64, ranks: &[u32], lesson: &mut Lesson) -> bool {
        let Lesson { blocks, order, by_horizon, .. } = lesson;
        blocks.clear();
        while let Some(due) = self.waiting.due.first_entry().filter(|due| *due.key() <= cutoff) {
            blocks.push(due.remove());
            if !self.dated {
                break;
            }
        }
        order.clear();
        by_horizon.clear();
        for (index, block) in blocks.iter().enumerate() {
            for (row, entry) in block.entries.iter().enumerate() {
                order.push((index as u32, row as u32));
                by_horizon.resize(by_horizon.len().max(entry.horizon as usize + 1), (0, 0));
                by_horizon[entry.horizon as usize].0 += 1;
            }
        }
        let entry = |&(block, row): &(u32, u32)| &blocks[block as usize].entries[row as usize];
        if self.dated {
            let rank = |series: u32| ranks.get(series as usize).copied().unwrap_or(series);
            order.sort_by_key(|at| (entry(at).issued, rank(entry(at).series), entry(at).time));
        } else {
            order.sort_by_key(|at| entry(at).serial);
        }
        !blocks.is_empty()
    }
}
