//! The combiner's state: blends, intervals, and the rows whose outcomes are still held back.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::row::{Row, components_of};
use super::table::{check_outcome, fits};
use crate::Result;
use crate::calibration::Intervals;
use crate::error::{ensure, intact};
use crate::experts::{Blend, Loss, RuleSpec, Scheme, Scratch, Turn, Update};
use crate::simd::*;
use crate::snapshot::{Count, Saved};

#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub rule: RuleSpec,
    /// One for each quantile level, or else one.
    pub losses: Vec<Loss>,
    pub update: Update,
    pub interval: Option<f64>,
    pub delay: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Combiner {
    pub(super) experts: usize,
    pub(super) width: usize,
    delay: u64,
    pub(super) blends: Vec<Blend>,
    pub(super) intervals: Option<Intervals>,
    /// The times that have been closed.
    pub(super) clock: Count,
    learned: Count,
    pub(super) waiting: VecDeque<Row>,
    /// Rows whose buffers can be used again.
    #[serde(skip)]
    pub(super) spare_rows: Vec<Row>,
    #[serde(skip)]
    pub(super) scratch: Scratch,
}

impl Combiner {
    /// `width` is the number of values in one forecast.
    pub fn new(settings: Settings, prior: &[f64], width: usize) -> Result<Self> {
        let Settings { rule, losses, update, interval, delay } = settings;
        ensure!(fits(&losses, width), "this loss does not take forecasts of {width} values");
        ensure!(interval.is_none() || width == 1, "intervals need point forecasts");
        Ok(Self {
            experts: prior.len(),
            width,
            delay,
            blends: losses
                .into_iter()
                .map(|loss| Blend::new(rule.clone(), loss, update, prior))
                .collect::<Result<_>>()?,
            intervals: interval.map(Intervals::new),
            clock: Count(0),
            learned: Count(0),
            waiting: VecDeque::new(),
            spare_rows: Vec::new(),
            scratch: Scratch::default(),
        })
    }

    pub fn experts(&self) -> usize {
        self.experts
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of weight vectors: one for each quantile level, or else one.
    pub fn blends(&self) -> usize {
        self.blends.len()
    }

    pub fn has_intervals(&self) -> bool {
        self.intervals.is_some()
    }

    pub fn rows_learned(&self) -> u64 {
        self.learned.0
    }

    /// One more than the largest series number among the rows that wait.
    pub fn series_waiting(&self) -> usize {
        self.waiting.iter().map(|row| row.series.saturating_add(1)).max().unwrap_or(0)
    }

    /// A bound on the total regret against the plain average, if the rule has one.
    pub fn regret_bound(&self) -> Option<f64> {
        self.blends.iter().map(Blend::regret_bound).sum::<Option<f64>>().filter(|_| self.delay == 0)
    }

    pub fn set_scheme(&mut self, scheme: Scheme) {
        self.scratch.scheme = Some(scheme);
    }

    pub(super) fn losses(&self) -> Vec<Loss> {
        self.blends.iter().map(|blend| blend.loss().clone()).collect()
    }

    pub(super) fn rule(&self) -> &RuleSpec {
        self.blends[0].rule()
    }

    pub(super) fn grow(&mut self, experts: usize) {
        while self.experts < experts {
            self.blends.iter_mut().for_each(Blend::add_expert);
            self.waiting.iter_mut().for_each(Row::add_expert);
            self.experts += 1;
        }
        self.scratch.fit(self.experts);
    }

    /// Fills in the row's prediction, memos and interval, and writes one offset for each blend.
    #[inline(always)]
    pub(super) fn predict<S: Simd>(
        &mut self,
        simd: S,
        row: &mut Row,
        offsets: &mut [f64],
    ) -> Result<()> {
        let mut prediction = std::mem::take(&mut row.prediction);
        prediction.resize(self.width, 0.0);
        row.memos.resize_with(offsets.len(), Vec::new);
        for (index, blend) in self.blends.iter_mut().enumerate() {
            let part = components_of(index, offsets.len(), self.width);
            self.scratch.memo.clear();
            offsets[index] = blend.predict(
                simd,
                row.series,
                row.forecasts(part.clone()),
                &mut self.scratch,
                &mut prediction[part],
            )?;
            std::mem::swap(&mut row.memos[index], &mut self.scratch.memo);
        }
        row.prediction = prediction;
        row.learned_before = self.learned;
        if let Some(intervals) = &self.intervals {
            row.interval = intervals.issue(row.series, row.spread(simd));
        }
        Ok(())
    }

    /// Learns the rows whose outcomes are no longer held back, a time at once.
    #[inline(always)]
    pub(super) fn release<S: Simd>(&mut self, simd: S) -> Result<()> {
        while let Some(time) = self
            .waiting
            .front()
            .map(|row| row.time)
            .filter(|time| time.plus(self.delay) < self.clock.0)
        {
            let rows = self.waiting.iter().take_while(|row| row.time.0 == time.0).count();
            for index in 0..rows {
                let Some(row) = self.waiting.pop_front() else { break };
                self.learn(simd, &row, Turn { rows, last: index + 1 == rows })?;
                self.spare_rows.push(row);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn learn<S: Simd>(&mut self, simd: S, row: &Row, turn: Turn) -> Result<()> {
        let blends = self.blends.len();
        for (index, blend) in self.blends.iter_mut().enumerate() {
            let part = components_of(index, blends, self.width);
            let current =
                (row.learned_before.0 == self.learned.0).then(|| &row.prediction[part.clone()]);
            blend.learn(
                simd,
                row.series,
                row.forecasts(part),
                row.outcome,
                current,
                &row.memos[index],
                turn,
                &mut self.scratch,
            )?;
        }
        if let Some(intervals) = self.intervals.as_mut().filter(|_| !row.prediction[0].is_nan()) {
            intervals.learn(row.series, row.interval, row.prediction[0], row.outcome, turn.rows);
        }
        self.learned.advance();
        Ok(())
    }
}

impl Saved for Combiner {
    fn check(&self) -> Result<()> {
        let losses = self.losses();
        intact(fits(&losses, self.width) && (self.intervals.is_none() || self.width == 1), "loss")?;
        intact(self.blends.iter().all(|blend| blend.is_valid(self.experts)), "weights")?;
        let whole = |row: &Row| {
            row.is_valid(self.experts, self.width, losses.len())
                && check_outcome(&losses[0], row.outcome, self.width).is_ok()
        };
        intact(self.waiting.iter().all(whole), "waiting row")
    }
}
