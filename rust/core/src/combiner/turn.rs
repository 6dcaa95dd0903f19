//! Learning the outcomes that became known together.

use std::ops::Range;

use super::crew::Crew;
use super::model::Combiner;
use super::plan::Wild;
use super::row::{Row, Shape, components_of};
use super::waiting::{Block, Entry};
use crate::Result;
use crate::cell::{Batch, Turn, grown};
use crate::error::intact;
use crate::experts::{Examiner, Round, Study};
use crate::relay::Relay;
use crate::simd::*;

/// For each value in a forecast. Part of every row is learned in order, so more would only wait.
const MOST_THREADS: usize = 4;

/// Working space for [`Combiner::release`].
#[derive(Default)]
pub(super) struct Turns {
    rows: TurnRows,
    /// For each horizon, the turn's rows.
    by_horizon: Vec<usize>,
    /// For each context and horizon, those and how many of them have been learned.
    batches: Vec<Vec<(usize, usize)>>,
    /// For each series that has any, the turn's rows.
    by_series: Vec<u32>,
    relay: Relay<Vec<(Row, Study)>>,
}

#[derive(Default)]
struct TurnRows {
    blocks: Vec<Block>,
    /// A block and a row in it.
    order: Vec<(u32, u32)>,
}

impl TurnRows {
    #[inline(always)]
    fn entry(&self, index: usize) -> &Entry {
        let (block, at) = self.order[index];
        &self.blocks[block as usize].entries[at as usize]
    }

    /// Unpacks rows and, with an examiner, studies them.
    #[simd]
    fn prepare<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        shape: Shape,
        examiner: Option<&Examiner>,
        desk: &mut Vec<(Row, Study)>,
    ) -> Result<()> {
        if desk.len() < rows.len() {
            desk.resize_with(rows.len(), Default::default);
        }
        for (index, (row, study)) in rows.zip(desk) {
            let ((block, at), entry) = (self.order[index], self.entry(index));
            let values = self.blocks[block as usize].values(at as usize);
            intact(row.unpack(values, shape).is_some(), "waiting row")?;
            (row.cell, row.outcome) = (entry.cell(), entry.outcome);
            if let Some(examiner) = examiner {
                let round = Round::at(row.cell, row.forecasts(0..shape.width), examiner.loss());
                examiner.study(simd, &round, &row.memos[0], row.outcome, study)?;
            }
        }
        Ok(())
    }
}

impl Combiner {
    /// Learns the outcomes that are known by `cutoff`. `first` is the serial of the run's first row.
    pub(super) fn release(
        &mut self,
        cutoff: i64,
        ranks: &[u32],
        (turns, crew): (&mut Turns, Crew),
        (wild, first): (&mut Wild, u64),
    ) -> Result<()> {
        while self.next_turn(cutoff, ranks, turns) {
            let (Turns { rows, by_horizon, batches, by_series, relay }, shape) =
                (&mut *turns, self.shape());
            let count = rows.order.len();
            let mut shares = crew.share(0..count);
            shares.threads = shares.threads.min(MOST_THREADS * shape.width);
            let examiner = if shares.threads > 1 { self.blends[0].examiner() } else { None };
            let examiner = examiner.as_ref();
            let prepare = |desk: &mut _, block| dispatch!(simd => rows.prepare(simd, shares.block(block), shape, examiner, desk));
            let learn = |desk: &mut Vec<(Row, Study)>, block| {
                if count > 1 {
                    let cells = shares.block(block).map(|index| rows.entry(index).cell());
                    dispatch!(simd => self.blends[0].prefetch(simd, cells));
                }
                for (index, (row, study)) in shares.block(block).zip(desk) {
                    let (in_batch, done) = &mut batches[row.cell.context][row.cell.horizon];
                    *done += 1;
                    let turn = Turn {
                        rows: count,
                        alike: [by_horizon[row.cell.horizon], by_series[row.cell.series] as usize],
                        last: index + 1 == count,
                        batch: Batch { rows: *in_batch, last: done == in_batch },
                    };
                    self.learn(row, examiner.map(|_| &*study), turn)?;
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
        let (blend, mut row, mut study) = (&self.blends[0], Row::default(), Study::default());
        let Some(auto) = blend.auto() else { return };
        let part = components_of(0, self.blends.len(), self.width);
        for block in self.waiting.due.values() {
            for (at, entry) in block.live().filter(|(_, entry)| entry.serial >= oldest) {
                if row.unpack(block.values(at), self.shape()).is_none() {
                    continue;
                }
                let round = Round::at(entry.cell(), row.forecasts(part.clone()), blend.loss());
                if dispatch!(simd => auto.is_wild(simd, &round, &row.memos[0], entry.outcome, &mut study))
                {
                    wild.outcomes.push(entry.place(first));
                }
            }
        }
    }

    /// Takes the rows that are to be learned together, and says whether there were any.
    #[inline(always)]
    fn next_turn(&mut self, cutoff: i64, ranks: &[u32], turns: &mut Turns) -> bool {
        let Turns { rows: TurnRows { blocks, order }, by_horizon, batches, by_series, .. } = turns;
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
    fn learn(&mut self, row: &Row, study: Option<&Study>, turn: Turn) -> Result<()> {
        let blends = self.blends.len();
        (self.scratch.outcome_set_aside, self.scratch.wild_outcome) = (false, false);
        for (index, blend) in self.blends.iter_mut().enumerate() {
            let part = components_of(index, blends, self.width);
            let current = (row.learned_before == self.learned.0 as f64)
                .then(|| &row.prediction[part.clone()]);
            dispatch!(simd => blend.learn(
                simd,
                row.cell,
                row.forecasts(part),
                row.outcome,
                current,
                (&row.memos[index], study),
                turn,
                &mut self.scratch,
            ))?;
        }
        if !row.point.is_nan() {
            self.calibration.learn(row.cell, &row.memos[blends], row.point, row.outcome, turn)?;
        }
        if row.outcome < 0.0 && !self.scratch.outcome_set_aside {
            self.limits.note_negative(row.cell.series);
        }
        self.learned.advance();
        Ok(())
    }
}
