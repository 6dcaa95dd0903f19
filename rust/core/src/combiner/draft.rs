//! The rule's forecasts for the rows of one issue. None depends on another, so any thread can make them.

use std::ops::Range;

use super::plan::Plan;
use super::row::{Row, Shape, components_of};
use super::table::{Table, largest_for};
use crate::Result;
use crate::experts::{Blend, Scheme, Scratch};
use crate::simd::*;

/// A row as the rule forecast it, before limits and calibration.
#[derive(Default)]
pub(super) struct Draft {
    pub row: Row,
    pub offsets: Vec<f64>,
    /// For each blend, if they are wanted.
    pub weights: Vec<Vector>,
    /// The experts whose forecasts were wild.
    pub wild: Vec<usize>,
    /// How awake each expert is, or 0 if it was set aside.
    pub counted: Vector,
    /// Whether one of those gave a negative value.
    pub negative: bool,
}

/// One thread's drafts. There may be more than its block has rows.
#[derive(Default)]
pub(super) struct Drafts {
    pub drafts: Vec<Draft>,
    scratch: Scratch,
}

pub(super) struct Drafter<'a> {
    pub blends: &'a [Blend],
    pub scheme: &'a Option<Scheme>,
    pub shape: Shape,
    pub levels: usize,
    pub learned: u64,
    /// Weights are wanted from this step on, and for rows that are to wait for their outcome.
    pub first_weighed: usize,
    pub table: &'a Table<'a>,
    pub plan: &'a Plan<'a>,
    /// `None` if the columns are the experts in order.
    pub slots: Option<&'a [usize]>,
}

impl Drafter<'_> {
    #[simd]
    pub fn draft<S: Simd>(&self, simd: S, steps: Range<usize>, desk: &mut Drafts) -> Result<()> {
        let (Drafts { drafts, scratch }, experts) = (desk, self.shape.experts);
        if drafts.len() < steps.len() {
            drafts.resize_with(steps.len(), Draft::default);
            scratch.fit(experts);
            scratch.scheme.clone_from(self.scheme);
        }
        let (loss, largest) = (self.blends[0].loss(), largest_for(self.blends[0].rule()));
        if steps.len() > 1 {
            self.blends[0].prefetch(simd, steps.clone().map(|step| self.plan.cell(step)));
        }
        // All are loaded first, so that their cache misses overlap.
        for (step, Draft { row, .. }) in steps.clone().zip(&mut *drafts) {
            row.cell = self.plan.cell(step);
            row.load(simd, self.table, self.plan.row(step), self.slots, experts, loss, largest);
        }
        for (step, draft) in steps.zip(drafts) {
            scratch.weights_unwanted = step < self.first_weighed && !draft.row.outcome.is_nan();
            self.forecast(simd, draft, scratch)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn forecast<S: Simd>(&self, simd: S, draft: &mut Draft, scratch: &mut Scratch) -> Result<()> {
        let (Draft { row, offsets, weights, wild, counted, .. }, shape) = (&mut *draft, self.shape);
        let mut prediction = std::mem::take(&mut row.prediction);
        prediction.resize(shape.width, 0.0);
        offsets.resize(self.levels, 0.0);
        weights.resize_with(shape.blends, Vector::default);
        row.memos.resize_with(shape.blends + 1, Vec::new);
        scratch.set_aside.clear();
        scratch.wild_experts.clear();
        for (index, blend) in self.blends.iter().enumerate() {
            let part = components_of(index, shape.blends, shape.width);
            scratch.memo.clear();
            blend.predict(
                simd,
                row.cell,
                row.forecasts(part.clone()),
                scratch,
                &mut weights[index],
                &mut prediction[part],
                &mut offsets[components_of(index, shape.blends, self.levels)],
            )?;
            std::mem::swap(&mut row.memos[index], &mut scratch.memo);
        }
        (row.prediction, row.learned_before) = (prediction, self.learned as f64);
        std::mem::swap(wild, &mut scratch.wild_experts);
        if shape.blends > 1 {
            wild.sort_unstable();
            wild.dedup();
        }
        counted.fit(shape.experts);
        counted.assign(
            #[inline(always)]
            |chunk| row.awake.get(simd, chunk),
        );
        scratch.set_aside.iter().for_each(|&expert| counted[expert] = 0.0);
        draft.negative = row.has_negative(simd, counted);
        Ok(())
    }
}
