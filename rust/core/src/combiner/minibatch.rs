//! Learning the outcomes that became known together.

use std::ops::Range;

use super::model::Combiner;
use super::plan::Wild;
use super::row::{Row, Shape, components_of};
use super::waiting::{Block, Entry};
use super::workers::Workers;
use crate::Result;
use crate::cell::{HorizonBatch, Minibatch, grown};
use crate::error::intact;
use crate::experts::{FrozenRule, PendingUpdate, Round};
use crate::relay::Relay;
use crate::simd::*;

/// For each value in a forecast. Part of every row is learned in order, so more would only wait.
const MOST_THREADS: usize = 4;

/// Working space for [`Combiner::release`].
#[derive(Default)]
pub(super) struct Minibatches {
    rows: MinibatchRows,
    /// For each horizon, the minibatch's rows.
    by_horizon: Vec<usize>,
    /// For each context and horizon, those and how many of them have been learned.
    batches: Vec<Vec<(usize, usize)>>,
    /// For each series that has any, the minibatch's rows.
    by_series: Vec<u32>,
    relay: Relay<Vec<(Row, PendingUpdate)>>,
}

#[derive(Default)]
struct MinibatchRows {
    blocks: Vec<Block>,
    /// A block and a row in it.
    order: Vec<(u32, u32)>,
}

impl MinibatchRows {
    #[inline(always)]
    fn entry(&self, index: usize) -> &Entry {
        let (block, at) = self.order[index];
        &self.blocks[block as usize].entries[at as usize]
    }

    /// Unpacks rows and, with a frozen rule, prepares their updates.
    #[simd]
    fn prepare<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        shape: Shape,
        frozen_rule: Option<&FrozenRule>,
        desk: &mut Vec<(Row, PendingUpdate)>,
    ) -> Result<()> {
        if desk.len() < rows.len() {
            desk.resize_with(rows.len(), Default::default);
        }
        for (index, (row, pending_update)) in rows.zip(desk) {
            let ((block, at), entry) = (self.order[index], self.entry(index));
            let values = self.blocks[block as usize].values(at as usize);
            intact(row.unpack(values, shape).is_some(), "waiting row")?;
            (row.cell, row.outcome) = (entry.cell(), entry.outcome);
            if let Some(frozen_rule) = frozen_rule {
                let round = Round::at(row.cell, row.forecasts(0..shape.width), frozen_rule.loss());
                frozen_rule.pending_update(
                    simd,
                    &round,
                    &row.memos[0],
                    row.outcome,
                    pending_update,
                )?;
            }
        }
        Ok(())
    }
}

impl Combiner {
    /// Learns the outcomes that are known by `cutoff`. `first` is the serial of the run's first
    /// row.
    pub(super) fn release(
        &mut self,
        cutoff: i64,
        ranks: &[u32],
        (minibatches, workers): (&mut Minibatches, Workers),
        (wild, first): (&mut Wild, u64),
    ) -> Result<()> {
        while self.next_minibatch(cutoff, ranks, minibatches) {
            let (Minibatches { rows, by_horizon, batches, by_series, relay }, shape) =
                (&mut *minibatches, self.shape());
            let count = rows.order.len();
            let mut shares = workers.share(0..count);
            shares.threads = shares.threads.min(MOST_THREADS * shape.width);
            let frozen_rule =
                if shares.threads > 1 { self.ensembles[0].frozen_rule() } else { None };
            let frozen_rule = frozen_rule.as_ref();
            let prepare = |desk: &mut _, block| dispatch!(simd => rows.prepare(simd, shares.block(block), shape, frozen_rule, desk));
            let learn = |desk: &mut Vec<(Row, PendingUpdate)>, block| {
                if count > 1 {
                    let cells = shares.block(block).map(|index| rows.entry(index).cell());
                    dispatch!(simd => self.ensembles[0].prefetch(simd, cells));
                }
                for (index, (row, pending_update)) in shares.block(block).zip(desk) {
                    let (in_batch, done) = &mut batches[row.cell.context][row.cell.horizon];
                    *done += 1;
                    let minibatch = Minibatch {
                        rows: count,
                        alike: [by_horizon[row.cell.horizon], by_series[row.cell.series] as usize],
                        last: index + 1 == count,
                        batch: HorizonBatch { rows: *in_batch, last: done == in_batch },
                    };
                    self.learn(row, frozen_rule.map(|_| &*pending_update), minibatch)?;
                    if self.scratch.wild_outcome {
                        wild.outcomes.push(rows.entry(index).place(first));
                    }
                }
                Ok(())
            };
            relay.run(shares.threads, shares.blocks, prepare, learn)?;
            if let Some(block) = rows.blocks.pop() {
                self.waiting.recycle(block);
            }
        }
        Ok(())
    }

    /// Judges the outcomes that have been given and may not be learned yet, so that a wild one is
    /// reported by the run that brings it. Rows issued before the serial `oldest` are passed over.
    pub(super) fn list_wild_due(&self, oldest: u64, (wild, first): (&mut Wild, u64)) {
        let (ensemble, mut row, mut pending_update) =
            (&self.ensembles[0], Row::default(), PendingUpdate::default());
        let Some(auto) = ensemble.auto() else { return };
        let part = components_of(0, self.ensembles.len(), self.width);
        for block in self.waiting.due.values() {
            for (at, entry) in block.live().filter(|(_, entry)| entry.serial >= oldest) {
                if row.unpack(block.values(at), self.shape()).is_none() {
                    continue;
                }
                let round = Round::at(entry.cell(), row.forecasts(part.clone()), ensemble.loss());
                if dispatch!(simd => auto.is_wild(simd, &round, &row.memos[0], entry.outcome, &mut pending_update))
                {
                    wild.outcomes.push(entry.place(first));
                }
            }
        }
    }

    /// Takes the rows that are to be learned together, and says whether there were any.
    #[inline(always)]
    fn next_minibatch(
        &mut self,
        cutoff: i64,
        ranks: &[u32],
        minibatches: &mut Minibatches,
    ) -> bool {
        let Minibatches {
            rows: MinibatchRows { blocks, order },
            by_horizon,
            batches,
            by_series,
            ..
        } = minibatches;
        blocks.clear();
        while let Some(due) = self.waiting.due.first_entry().filter(|due| *due.key() <= cutoff) {
            blocks.push(due.remove());
            if !self.dated {
                break;
            }
        }
        order.clear();
        by_horizon.clear();
        batches.iter_mut().for_each(Vec::clear);
        for (index, block) in blocks.iter().enumerate() {
            for (row, entry) in block.entries.iter().enumerate() {
                order.push((index as u32, row as u32));
                let cell = entry.cell();
                *grown(by_horizon, cell.horizon, || 0) += 1;
                grown(grown(batches, cell.context, Vec::new), cell.horizon, || (0, 0)).0 += 1;
                *grown(by_series, cell.series, || 0) = 0;
            }
        }
        for entry in blocks.iter().flat_map(|block| &block.entries) {
            by_series[entry.series as usize] += 1;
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

    #[inline(always)]
    fn learn(
        &mut self,
        row: &Row,
        pending_update: Option<&PendingUpdate>,
        minibatch: Minibatch,
    ) -> Result<()> {
        let ensembles = self.ensembles.len();
        (self.scratch.outcome_set_aside, self.scratch.wild_outcome) = (false, false);
        for (index, ensemble) in self.ensembles.iter_mut().enumerate() {
            let part = components_of(index, ensembles, self.width);
            let current = (row.learned_before == self.learned.0 as f64)
                .then(|| &row.prediction[part.clone()]);
            dispatch!(simd => ensemble.learn(
                simd,
                row.cell,
                row.forecasts(part),
                row.outcome,
                current,
                (&row.memos[index], pending_update),
                minibatch,
                &mut self.scratch,
            ))?;
        }
        if !row.point.is_nan() {
            self.calibration.learn(
                row.cell,
                &row.memos[ensembles],
                row.point,
                row.outcome,
                minibatch,
            )?;
        }
        if row.outcome < 0.0 && !self.scratch.outcome_set_aside {
            self.limits.note_negative(row.cell.series);
        }
        self.learned.advance();
        Ok(())
    }
}
