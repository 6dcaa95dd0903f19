//! Learning the outcomes that became known together.

use std::ops::Range;

use super::crew::Crew;
use super::model::Combiner;
use super::plan::Wild;
use super::row::{Row, Shape, components_of};
use super::waiting::{Block, Entry};
use crate::Result;
use crate::error::intact;
use crate::experts::{Examiner, Round, Study, Turn};
use crate::relay::Relay;
use crate::simd::*;

/// For each value in a forecast. Part of every row is learned in order, so more would only wait.
const MOST_THREADS: usize = 4;

/// Working space for [`Combiner::release`].
#[derive(Default)]
pub(super) struct Turns {
    rows: TurnRows,
    /// For each horizon, the turn's rows and those of them that have been learned.
    by_horizon: Vec<(usize, usize)>,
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
            let (Turns { rows, by_horizon, by_series, relay }, shape) = (&mut *turns, self.shape());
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
                    let (of_horizon, done) = &mut by_horizon[row.cell.horizon];
                    *done += 1;
                    let alike = [*of_horizon, by_series[row.cell.series] as usize];
                    let turn = Turn { rows: count, alike, last: index + 1 == count };
                    let in_horizon = Turn { rows: *of_horizon, last: done == of_horizon, ..turn };
                    self.learn(row, examiner.map(|_| &*study), turn, in_horizon)?;
                    if self.scratch.wild_outcome {
                        let entry = rows.entry(index);
                        let step = entry.serial.wrapping_sub(first) as i64;
                        wild.outcomes.push([step, entry.series.into(), entry.time]);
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

    /// Takes the rows that are to be learned together, and says whether there were any.
    #[inline(always)]
    fn next_turn(&mut self, cutoff: i64, ranks: &[u32], turns: &mut Turns) -> bool {
        let Turns { rows: TurnRows { blocks, order }, by_horizon, by_series, .. } = turns;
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
                by_series.resize(by_series.len().max(entry.series as usize + 1), 0);
                by_series[entry.series as usize] = 0;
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

    /// `in_horizon` is the row's place among those of the turn that share its horizon.
    #[inline(always)]
    fn learn(
        &mut self,
        row: &Row,
        study: Option<&Study>,
        turn: Turn,
        in_horizon: Turn,
    ) -> Result<()> {
        let blends = self.blends.len();
        self.scratch.wild_outcome = false;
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
            self.calibration.learn(
                row.cell,
                &row.memos[blends],
                row.point,
                row.outcome,
                in_horizon,
            )?;
        }
        if row.outcome < 0.0 && !self.scratch.wild_outcome {
            self.limits.note_negative(row.cell.series);
        }
        self.learned.advance();
        Ok(())
    }
}
