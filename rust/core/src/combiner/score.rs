//! How a run did beside the plain average, the median and each expert, always on the same rows.

use rayon::prelude::*;

use super::row::{Row, components_of};
use super::table::Table;
use crate::error::ensure;
use crate::experts::{Forecasts, Game, Loss, Ranked, list_positive, play};
use crate::simd::*;
use crate::{Result, Watch, threads};

/// The numbers that one thread scores at a time.
const PART: usize = 1 << 19;

pub struct Scores {
    /// The combined forecast's loss, the average's and the median's; NaN where there is no outcome
    /// or no forecast.
    pub by_row: Vec<[f64; 3]>,
    /// For each expert, over the scored rows on which it was awake, each weighted by how awake:
    /// their number, and the sums of its own loss and of those three.
    pub experts: Vec<[f64; 5]>,
}

/// The loss of a whole forecast: over several quantile levels, the mean.
#[inline(always)]
fn value(losses: &[Loss], forecast: &[f64], outcome: f64) -> f64 {
    let of_part = |(index, loss): (usize, &Loss)| {
        loss.value(&forecast[components_of(index, losses.len(), forecast.len())], outcome)
    };
    losses.iter().enumerate().map(of_part).sum::<f64>() / losses.len() as f64
}

/// Goes through a table, working out every expert's loss on each row.
struct Scorer<'a, V> {
    table: Table<'a>,
    losses: &'a [Loss],
    row: Row,
    own: Vector,
    part: Vector,
    visitor: V,
}

trait Visitor {
    fn visit<S: Simd>(&mut self, simd: S, index: usize, row: &Row, own: &Vector);
}

impl<V: Visitor> Game for Scorer<'_, V> {
    fn rounds(&self) -> usize {
        self.table.rows()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, index: usize) -> Result<()> {
        let Self { table, losses, row, own, part, .. } = self;
        if table.outcomes[index].is_nan() {
            return Ok(());
        }
        row.load(simd, table, index, None, own.len(), &losses[0], f64::MAX);
        own.assign(
            #[inline(always)]
            |_| splat(simd, 0.0),
        );
        for (level, loss) in losses.iter().enumerate() {
            let forecasts = Forecasts {
                noise: 0.0,
                ..row.forecasts(components_of(level, losses.len(), table.width))
            };
            loss.of_experts(simd, forecasts, row.outcome, part);
            for chunk in own.chunks() {
                own.set(
                    chunk,
                    part.get(simd, chunk).mul_add(1.0 / losses.len() as f64, own.get(simd, chunk)),
                );
            }
        }
        self.visitor.visit(simd, index, row, own);
        Ok(())
    }
}

fn walk<V: Visitor>(losses: &[Loss], table: Table, visitor: V, watch: &mut Watch) -> Result<V> {
    table.check(losses, None)?;
    let own = Vector::zeros(table.columns());
    let mut scorer = Scorer { table, losses, row: Row::default(), part: own.clone(), own, visitor };
    play(&mut scorer, watch)?;
    Ok(scorer.visitor)
}

struct Tally<'a> {
    losses: &'a [Loss],
    predictions: &'a [f64],
    limits: (f64, f64),
    weights: Vector,
    baseline: Vec<f64>,
    awake: Vec<u32>,
    ranked: Ranked,
    /// The combined forecast's loss, the average's and the median's.
    by_row: &'a mut [[f64; 3]],
    sums: [Vector; 5],
}

impl Tally<'_> {
    /// The baseline's loss after the repairs that the combined forecast gets, so that those count
    /// for neither.
    #[inline(always)]
    fn repaired_loss(&mut self, outcome: f64) -> f64 {
        if !self.losses[0].is_on_probabilities() {
            self.baseline.sort_unstable_by(f64::total_cmp);
            let (low, high) = self.limits;
            self.baseline.iter_mut().for_each(|value| *value = value.max(low).min(high));
        }
        value(self.losses, &self.baseline, outcome)
    }

    /// Sets the baseline to the awake experts' median, scaled to sum to 1 if it is over classes.
    #[inline(always)]
    fn take_median<S: Simd>(&mut self, simd: S, row: &Row) {
        list_positive(simd, &row.awake, &mut self.awake);
        for (median, values) in self.baseline.iter_mut().zip(&row.components) {
            self.ranked.gather(simd, values, &self.awake, None);
            *median = self.ranked.median(simd);
        }
        if let Loss::Log | Loss::Brier = self.losses[0] {
            let (total, classes) = (self.baseline.iter().sum::<f64>(), self.baseline.len() as f64);
            let share = |median: f64| if total > 0.0 { median / total } else { 1.0 / classes };
            self.baseline.iter_mut().for_each(|median| *median = share(*median));
        }
    }
}

impl Visitor for Tally<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, index: usize, row: &Row, own: &Vector) {
        let width = self.baseline.len();
        let prediction = &self.predictions[index * width..][..width];
        if prediction[0].is_nan()
            || !self.weights.distribute(
                simd,
                #[inline(always)]
                |chunk| row.awake.get(simd, chunk),
            )
        {
            return;
        }
        let combined = value(self.losses, prediction, row.outcome);
        row.forecasts(0..width).mean(simd, &self.weights, &mut self.baseline);
        let average = self.repaired_loss(row.outcome);
        self.take_median(simd, row);
        let median = self.repaired_loss(row.outcome);
        self.by_row[index] = [combined, average, median];
        for chunk in own.chunks() {
            let awake = row.awake.get(simd, chunk);
            let terms = [
                splat(simd, 1.0),
                own.get(simd, chunk),
                splat(simd, combined),
                splat(simd, average),
                splat(simd, median),
            ];
            for (sums, term) in self.sums.iter_mut().zip(terms) {
                let term = awake.simd_gt(0.0).select(term, splat(simd, 0.0));
                sums.set(chunk, awake.mul_add(term, sums.get(simd, chunk)));
            }
        }
    }
}

/// `predictions` are in the table's order, and were held within `limits`.
pub fn score(
    losses: &[Loss],
    table: Table,
    predictions: &[f64],
    limits: (f64, f64),
    watch: &mut Watch,
) -> Result<Scores> {
    ensure!(
        predictions.len() == table.rows() * table.width
            && table.outcomes.len() == table.rows()
            && table.awake.is_none_or(|awake| awake.rows() == table.rows()),
        "the predictions do not fit the table"
    );
    // Parts of a fixed size, so that the sums do not depend on the number of threads.
    let rows_at_once = (PART / table.forecasts.columns().max(1)).max(1);
    let tally = |(part, by_row): (usize, &mut [[f64; 3]])| {
        let (start, zeros) = (part * rows_at_once, Vector::zeros(table.columns()));
        let part = table.part(start, by_row.len())?;
        let tally = Tally {
            losses,
            predictions: &predictions[start * table.width..],
            limits,
            weights: zeros.clone(),
            baseline: vec![0.0; table.width],
            awake: Vec::new(),
            ranked: Ranked::default(),
            by_row,
            sums: std::array::from_fn(|_| zeros.clone()),
        };
        Ok(walk(losses, part, tally, &mut Watch::none())?.sums)
    };
    let mut by_row = vec![[f64::NAN; 3]; table.rows()];
    let parts: Vec<_> = if table.rows() <= rows_at_once {
        vec![tally((0, &mut by_row))?]
    } else {
        threads::watched(watch, |progress| {
            let parts = by_row.par_chunks_mut(rows_at_once).enumerate();
            parts.map(|part| progress.advance(part.1.len()).and_then(|()| tally(part))).collect()
        })?
    };
    let sums = |expert| std::array::from_fn(|sum| parts.iter().map(|part| part[sum][expert]).sum());
    Ok(Scores { by_row, experts: (0..table.columns()).map(sums).collect() })
}

impl Visitor for Vec<f64> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, _: S, index: usize, row: &Row, own: &Vector) {
        for expert in (0..own.len()).filter(|&expert| row.awake[expert] > 0.0) {
            self[index * own.len() + expert] = own[expert];
        }
    }
}

/// Every expert's loss on every row; NaN for sleepers and where there is no outcome.
pub fn expert_losses(losses: &[Loss], table: Table, watch: &mut Watch) -> Result<Vec<f64>> {
    walk(losses, table, vec![f64::NAN; table.rows() * table.columns()], watch)
}
