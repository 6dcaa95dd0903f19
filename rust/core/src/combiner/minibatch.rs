//! Learning the outcomes that became known together.

use std::ops::Range;

use super::census::{Census, rank, sort_dated};
use super::model::Combiner;
use super::plan::Wild;
use super::row::{Row, Shape, components_of};
use super::waiting::{Block, Entry};
use super::workers::Workers;
use crate::Result;
use crate::cell::Minibatch;
use crate::error::intact;
use crate::experts::{FrozenRule, PendingUpdate, View};
use crate::relay::Relay;
use crate::simd::*;

/// A row is asked for from memory this many rows before it is needed.
const AHEAD: usize = 6;

/// Working space for [`Combiner::release`].
#[derive(Default)]
pub(super) struct Minibatches {
    rows: MinibatchRows,
    census: Census,
    relay: Relay<Desk>,
}

/// One thread's rows. There may be more than its block has.
#[derive(Default)]
struct Desk {
    rows: Vec<(Row, PendingUpdate)>,
    space: Vector,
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
        Desk { rows: desk, space }: &mut Desk,
    ) -> Result<()> {
        if desk.len() < rows.len() {
            desk.resize_with(rows.len(), Default::default);
        }
        for (index, (row, pending_update)) in rows.zip(desk) {
            let ((block, at), entry) = (self.order[index], self.entry(index));
            if let Some(&(block, at)) = self.order.get(index + AHEAD) {
                self.blocks[block as usize].prefetch(simd, at as usize);
            }
            let numbers = self.blocks[block as usize].numbers(at as usize, space);
            intact(row.unpack(numbers, shape).is_some(), "waiting row")?;
            (row.cell, row.outcome) = (entry.cell(), entry.outcome);
            if let Some(frozen_rule) = frozen_rule {
                row.prepare(frozen_rule, pending_update)?;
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
        while self.next_minibatch(cutoff, ranks, minibatches)? {
            let (Minibatches { rows, census, relay }, shape) = (&mut *minibatches, self.shape());
            let count = rows.order.len();
            let shares = workers.learning(shape).share(0..count);
            let frozen_rule =
                if shares.threads > 1 { self.ensembles[0].frozen_rule() } else { None };
            let frozen_rule = frozen_rule.as_ref();
            let prepare = |desk: &mut _, block| dispatch!(simd => rows.prepare(simd, shares.block(block), shape, frozen_rule, desk));
            let learn = |desk: &mut Desk, block| {
                if count > 1 {
                    let cells = shares.block(block).map(|index| rows.entry(index).cell());
                    dispatch!(simd => self.ensembles[0].prefetch(simd, cells));
                }
                for (index, (row, pending_update)) in shares.block(block).zip(&desk.rows) {
                    let minibatch = census.next(row.cell);
                    self.learn(row, frozen_rule.map(|_| &*pending_update), minibatch)?;
                    if self.scratch.wild_outcome {
                        wild.outcomes.push(rows.entry(index).place(first));
                    }
                }
                Ok(())
            };
            relay.run(shares.threads, shares.blocks, prepare, learn)?;
            self.waiting.recycle(&mut rows.blocks);
        }
        Ok(())
    }

    /// Judges the outcomes that have been given and may not be learned yet, so that a wild one is
    /// reported by the run that brings it. Rows issued before the serial `oldest` are passed over.
    pub(super) fn list_wild_due(
        &self,
        oldest: u64,
        workers: Workers,
        (wild, first): (&mut Wild, u64),
    ) -> Result<()> {
        let (ensemble, mut relay) = (&self.ensembles[0], Relay::default());
        for block in self.waiting.due.values().filter(|_| ensemble.auto().is_some()) {
            let shares = workers.share(0..block.entries.len());
            let judge = |desk: &mut (Row, View<Many>, Vector, Vec<_>), share| {
                let (row, view, space, found) = desk;
                found.clear();
                for (at, entry) in shares.block(share).map(|at| (at, &block.entries[at])) {
                    if entry.serial < oldest
                        || row.unpack(block.numbers(at, space), self.shape()).is_none()
                    {
                        continue;
                    }
                    (row.cell, row.outcome) = (entry.cell(), entry.outcome);
                    if row.is_wild(ensemble, view) {
                        found.push(entry.place(first));
                    }
                }
                Ok(())
            };
            relay.run(shares.threads, shares.blocks, judge, |(.., found), _| {
                wild.outcomes.append(found);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Takes the rows that are to be learned together, and says whether there were any.
    #[inline(always)]
    fn next_minibatch(
        &mut self,
        cutoff: i64,
        ranks: &[u32],
        minibatches: &mut Minibatches,
    ) -> Result<bool> {
        let Minibatches { rows: MinibatchRows { blocks, order }, census, .. } = minibatches;
        blocks.clear();
        while let Some(due) = self.waiting.due.first_entry().filter(|due| *due.key() <= cutoff) {
            blocks.push(due.remove());
            if !self.dated {
                break;
            }
        }
        if blocks.is_empty() {
            return Ok(false);
        }
        order.clear();
        for (index, block) in blocks.iter().enumerate() {
            order.extend((0..block.entries.len()).map(|row| (index as u32, row as u32)));
        }
        census.take(blocks.iter().flat_map(|block| &block.entries).map(Entry::cell));
        let entry = |&(block, row): &(u32, u32)| &blocks[block as usize].entries[row as usize];
        if self.dated {
            sort_dated(order, |at| {
                (entry(at).issued, rank(ranks, entry(at).series), entry(at).time)
            })?;
        } else {
            order.sort_by_key(|at| entry(at).serial);
        }
        Ok(true)
    }

    pub(super) fn learn(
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
