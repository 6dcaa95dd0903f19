//! The passes over all the examples, eight at a time.

use super::Regressor;
use super::crossings::Crossings;
use crate::conformal::panels::Column;
use crate::simd::*;

/// A slope, or one less a leverage, below this is lost in rounding.
const FLAT: f64 = 1e-11;

pub(super) struct Newcomer<'a> {
    pub weights: &'a [f64],
    pub direction: &'a [f64],
    pub prediction: f64,
    pub novelty: f64,
    pub studentised: bool,
}

#[simd]
pub(super) fn find_crossings<S: Simd>(
    simd: S,
    model: &Regressor,
    new: &Newcomer,
    crossings: &mut Crossings,
) {
    let (width, gain) = (new.weights.len(), 1.0 + new.novelty);
    let (zero, one, flat) = (splat(simd, 0.0), splat(simd, 1.0), splat(simd, FLAT));
    for (index, panel) in model.examples.panels().enumerate() {
        let (mut overlap, mut fitted) = (zero, zero);
        let factors = new.direction.iter().zip(new.weights);
        for ((column, &origin), (&direction, &weight)) in
            panel.iter().zip(&model.origin).zip(factors)
        {
            let values = column.load(simd) - origin;
            (overlap, fitted) =
                (values.mul_add(direction, overlap), values.mul_add(weight, fitted));
        }
        let mut residual = panel[width].load(simd) - model.origin[width] - fitted;
        let mut slope = overlap + 1.0;
        if new.studentised {
            let freedom = one - model.leverages[index].load(simd);
            slope = overlap + (freedom.max(zero) * gain + overlap * overlap).sqrt();
            // Where rounding hides a score, the example counts as tied, which only widens intervals.
            let exact = freedom.simd_lt(flat);
            slope = (exact & overlap.simd_lt(zero)).select(zero, slope);
            if model.penalties[width - 1] > 0.0 {
                slope = exact.select(zero, slope);
            } else {
                // One that is fitted exactly whatever the new label has 0/0, which is taken as 0.
                let pinned = exact & (overlap * overlap).simd_lt(flat * gain);
                (slope, residual) = (pinned.select(one, slope), pinned.select(zero, residual));
            }
        }
        let at = residual * gain / slope + new.prediction;
        let rows = WIDTH.min(model.examples() - index * WIDTH);
        if rows == WIDTH && (slope.simd_gt(flat) & at.simd_eq(at)).all_true() {
            crossings.rising.extend_from_slice(&at.to_array());
        } else {
            let (at, slope, residual) = (at.to_array(), slope.to_array(), residual.to_array());
            for lane in 0..rows {
                match (at[lane], slope[lane], residual[lane]) {
                    (at, slope, _) if slope > FLAT && !at.is_nan() => crossings.rising.push(at),
                    (at, slope, _) if slope < -FLAT && !at.is_nan() && !new.studentised => {
                        crossings.falling.push(at);
                    }
                    (_, _, residual) if residual.abs() > crossings.slack && !new.studentised => {
                        crossings.rising.push(f64::INFINITY.copysign(residual));
                    }
                    _ => crossings.tied += 1,
                }
            }
        }
    }
}

/// `|R'^-1 x|^2` for each example, under the anchor.
#[simd]
pub(super) fn fresh_leverages<S: Simd>(simd: S, model: &Regressor, leverages: &mut [Column]) {
    let mut rest = vec![Column::default(); model.penalties.len()];
    for (panel, leverage) in model.examples.panels().zip(leverages) {
        for ((rest, column), &origin) in rest.iter_mut().zip(panel).zip(&model.origin) {
            rest.store(column.load(simd) - origin);
        }
        let mut sum = splat(simd, 0.0);
        for index in 0..rest.len() {
            let upper = model.anchor.upper(index);
            if upper[0] != 0.0 {
                let solved = rest[index].load(simd) / upper[0];
                sum = solved.mul_add(solved, sum);
                for (rest, &entry) in rest[index + 1..].iter_mut().zip(&upper[1..]) {
                    rest.store(solved.mul_add(-entry, rest.load(simd)));
                }
            }
        }
        leverage.store(sum);
    }
}

/// What one more example takes from the others' leverages.
#[simd]
pub(super) fn lower_leverages<S: Simd>(
    simd: S,
    model: &Regressor,
    direction: &[f64],
    novelty: f64,
    leverages: &mut [Column],
) {
    for (panel, leverage) in model.examples.panels().zip(leverages) {
        let mut overlap = splat(simd, 0.0);
        for ((column, &origin), &direction) in panel.iter().zip(&model.origin).zip(direction) {
            overlap = (column.load(simd) - origin).mul_add(direction, overlap);
        }
        leverage.store(leverage.load(simd) - overlap * overlap / (1.0 + novelty));
    }
}
