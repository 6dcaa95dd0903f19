//! How a run did beside the plain average, the median and each expert, always on the same rows.

use rayon::prelude::*;

use super::row::{Row, components_of};
use super::table::Table;
use crate::error::ensure;
use crate::experts::{Forecasts, Game, Loss, Ranked, SQUARE, list_positive, play};
use crate::simd::*;
use crate::{Result, Watch, threads};

/// The numbers that one thread scores at a time.
const PART: usize = 1 << 19;

/// The loss of a whole forecast: over several quantile levels, the mean.
#[inline(always)]
fn value(losses: &[Loss], forecast: &[f64], outcome: f64) -> f64 {
    let mut sum = 0.0;
    for (index, loss) in losses.iter().enumerate() {
        sum += loss.value(&forecast[components_of(index, losses.len(), forecast.len())], outcome);
    }
    sum / losses.len() as f64
}

/// The losses and the values in a forecast. Where `C` is an array, they are known at compile time.
#[inline(always)]
fn kind_for<C: Storage>(losses: &[Loss], width: usize) -> (&[Loss], usize) {
    if C::CAPACITY.is_some() { (std::slice::from_ref(SQUARE), 1) } else { (losses, width) }
}

/// Goes through a table, working out every expert's loss on each row.
struct Scorer<'a, V, C> {
    table: Table<'a>,
    losses: &'a [Loss],
    row: Row,
    own: Padded<C>,
    part: Padded<C>,
    visitor: V,
}

trait Visitor<C> {
    fn visit<S: Simd>(&mut self, simd: S, index: usize, row: &Row, own: &Padded<C>);
}

impl<C: Storage, V: Visitor<C>> Game for Scorer<'_, V, C> {
    fn rounds(&self) -> usize {
        self.table.rows()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, index: usize) -> Result<()> {
        let Self { table, row, own, part, .. } = self;
        let (losses, width) = kind_for::<C>(self.losses, table.width);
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
                ..row.forecasts(components_of(level, losses.len(), width))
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

fn walk<C: Storage, V: Visitor<C>>(
    losses: &[Loss],
    table: Table,
    visitor: V,
    watch: &mut Watch,
) -> Result<V> {
    table.check(losses, None)?;
    let own = Padded::zeros(table.columns());
    let mut scorer = Scorer { table, losses, row: Row::default(), part: own.clone(), own, visitor };
    play(&mut scorer, watch)?;
    Ok(scorer.visitor)
}

struct Tally<'a, C> {
    losses: &'a [Loss],
    predictions: &'a [f64],
    limits: (f64, f64),
    weights: Padded<C>,
    baseline: Vec<f64>,
    awake: Vec<u32>,
    ranked: Ranked<C>,
    /// The combined forecast's loss, the average's and the median's.
    by_row: [&'a mut [f64]; 3],
    sums: [Padded<C>; 5],
}

impl<C: Storage> Tally<'_, C> {
    /// The baseline's loss after the repairs that the combined forecast gets, so that those count
    /// for neither.
    #[inline(always)]
    fn repaired_loss(&mut self, outcome: f64) -> f64 {
        let (losses, width) = kind_for::<C>(self.losses, self.baseline.len());
        let (baseline, (low, high)) = (&mut self.baseline[..width], self.limits);
        if !losses[0].is_on_probabilities() {
            baseline.sort_unstable_by(f64::total_cmp);
            baseline.iter_mut().for_each(|value| *value = value.max(low).min(high));
        }
        value(losses, baseline, outcome)
    }

    /// Sets the baseline to the awake experts' median, scaled to sum to 1 if it is over classes.
    #[inline(always)]
    fn take_median<S: Simd>(&mut self, simd: S, row: &Row) {
        let (losses, width) = kind_for::<C>(self.losses, self.baseline.len());
        list_positive(simd, &row.awake, &mut self.awake);
        for (median, values) in self.baseline[..width].iter_mut().zip(&row.components) {
            self.ranked.gather(simd, values, &self.awake);
            *median = self.ranked.median(simd, None);
        }
        if let Loss::Log | Loss::Brier = losses[0] {
            let (total, classes) = (self.baseline.iter().sum::<f64>(), self.baseline.len() as f64);
            let share = |median: f64| if total > 0.0 { median / total } else { 1.0 / classes };
            self.baseline.iter_mut().for_each(|median| *median = share(*median));
        }
    }
}

impl<C: Storage> Visitor<C> for Tally<'_, C> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, index: usize, row: &Row, own: &Padded<C>) {
        let (losses, width) = kind_for::<C>(self.losses, self.baseline.len());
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
        let combined = value(losses, prediction, row.outcome);
        row.forecasts(0..width).mean(simd, &self.weights, &mut self.baseline);
        let average = self.repaired_loss(row.outcome);
        self.take_median(simd, row);
        let median = self.repaired_loss(row.outcome);
        for (losses, loss) in self.by_row.iter_mut().zip([combined, average, median]) {
            losses[index] = loss;
        }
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

/// Writes the losses by row, and gives the sums by expert.
fn tally<C: Storage>(
    losses: &[Loss],
    table: Table,
    predictions: &[f64],
    limits: (f64, f64),
    mut by_row: [&mut [f64]; 3],
) -> Result<[Vec<f64>; 5]> {
    let zeros = Padded::<C>::zeros(table.columns());
    by_row.iter_mut().for_each(|losses| losses.fill(f64::NAN));
    let tally = Tally {
        losses,
        predictions,
        limits,
        weights: zeros.clone(),
        baseline: vec![0.0; table.width],
        awake: Vec::new(),
        ranked: Ranked::default(),
        by_row,
        sums: std::array::from_fn(|_| zeros.clone()),
    };
    Ok(walk(losses, table, tally, &mut Watch::none())?.sums.map(|sums| sums.to_vec()))
}

/// `predictions` are in the table's order, and were held within `limits`.
///
/// Writes three columns of losses: the combined forecast's, the average's and the median's, or NaN where
/// there is no outcome or no forecast. Gives for each expert, over the scored rows on which it was
/// awake, each weighted by how awake: their number, and the sums of its own loss and of those three.
pub fn score(
    losses: &[Loss],
    table: Table,
    predictions: &[f64],
    limits: (f64, f64),
    by_row: &mut [f64],
    watch: &mut Watch,
) -> Result<Vec<[f64; 5]>> {
    ensure!(
        predictions.len() == table.rows() * table.width
            && table.outcomes.len() == table.rows()
            && by_row.len() == 3 * table.rows()
            && table.awake.is_none_or(|awake| awake.rows() == table.rows()),
        "the predictions do not fit the table"
    );
    // Parts of a fixed size, so that the sums do not depend on the number of threads.
    let rows_at_once = (PART / table.forecasts.columns().max(1)).max(1);
    let tally = |(part, by_row): (usize, [&mut [f64]; 3])| {
        let start = part * rows_at_once;
        let (part, predictions) =
            (table.part(start, by_row[0].len())?, &predictions[start * table.width..]);
        let usual = matches!(losses, [Loss::Square { bounds: None }]).then_some(table.columns());
        with_storage!(usual, C => tally::<C>(losses, part, predictions, limits, by_row))
    };
    let (combined, baselines) = by_row.split_at_mut(table.rows());
    let (average, median) = baselines.split_at_mut(table.rows());
    let parts: Vec<_> = if table.rows() <= rows_at_once {
        vec![tally((0, [combined, average, median]))?]
    } else {
        threads::watched(watch, |progress| {
            let parts =
                [combined, average, median].map(|losses| losses.par_chunks_mut(rows_at_once));
            let parts = <(_, _, _)>::from(parts).into_par_iter().map(<[_; 3]>::from).enumerate();
            parts.map(|part| progress.advance(part.1[0].len()).and_then(|()| tally(part))).collect()
        })?
    };
    let sums = |expert| std::array::from_fn(|sum| parts.iter().map(|part| part[sum][expert]).sum());
    Ok((0..table.columns()).map(sums).collect())
}

impl Visitor<Many> for Vec<f64> {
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
