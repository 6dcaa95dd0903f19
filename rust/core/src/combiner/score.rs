//! How a run did beside the plain average and each expert, always on the same rows.

use super::row::{Row, components_of};
use super::table::Table;
use crate::error::ensure;
use crate::experts::{Forecasts, Game, Loss, play};
use crate::simd::*;
use crate::{Result, Watch};

pub struct Scores {
    /// For each row; NaN where there is no outcome or no forecast.
    pub combined: Vec<f64>,
    pub average: Vec<f64>,
    /// For each expert, over the scored rows on which it was awake, each weighted by how awake:
    /// their number, and the sums of its own loss, the combined loss and the average's loss.
    pub experts: Vec<[f64; 4]>,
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
        row.load(simd, table, index, None, own.len(), &losses[0]);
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
    weights: Vector,
    mean: Vec<f64>,
    combined: Vec<f64>,
    average: Vec<f64>,
    sums: [Vector; 4],
}

impl Visitor for Tally<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, index: usize, row: &Row, own: &Vector) {
        let width = self.mean.len();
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
        row.forecasts(0..width).mean(simd, &self.weights, &mut self.mean);
        let (combined, average) = (
            value(self.losses, prediction, row.outcome),
            value(self.losses, &self.mean, row.outcome),
        );
        (self.combined[index], self.average[index]) = (combined, average);
        for chunk in own.chunks() {
            let awake = row.awake.get(simd, chunk);
            let terms = [
                splat(simd, 1.0),
                own.get(simd, chunk),
                splat(simd, combined),
                splat(simd, average),
            ];
            for (sums, term) in self.sums.iter_mut().zip(terms) {
                let sum = sums.get(simd, chunk);
                sums.set(chunk, awake.simd_gt(0.0).select(awake.mul_add(term, sum), sum));
            }
        }
    }
}

/// `predictions` are in the table's order.
pub fn score(
    losses: &[Loss],
    table: Table,
    predictions: &[f64],
    watch: &mut Watch,
) -> Result<Scores> {
    ensure!(
        predictions.len() == table.rows() * table.width,
        "the predictions do not fit the table"
    );
    let zeros = Vector::zeros(table.columns());
    let tally = Tally {
        losses,
        predictions,
        weights: zeros.clone(),
        mean: vec![0.0; table.width],
        combined: vec![f64::NAN; table.rows()],
        average: vec![f64::NAN; table.rows()],
        sums: std::array::from_fn(|_| zeros.clone()),
    };
    let Tally { combined, average, sums, .. } = walk(losses, table, tally, watch)?;
    let experts =
        (0..table.columns()).map(|expert| sums.each_ref().map(|sums| sums[expert])).collect();
    Ok(Scores { combined, average, experts })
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
