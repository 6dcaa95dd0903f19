//! Substitution functions (appendix A): the forecast that loses no more than the mix loss,
//! whatever the outcome.

use super::loss::{Forecasts, Loss};
use crate::simd::*;

/// `-ln(sum(weights * exp(-eta * loss(chunk)))) / eta`, for eta times loss of at most a few units.
#[inline(always)]
fn mix_loss<S: Simd>(simd: S, weights: &Vector, eta: f64, loss: impl Fn(usize) -> Lanes<S>) -> f64 {
    let mut sum = splat(simd, 0.0);
    for chunk in weights.chunks() {
        // The cap is for sleepers, whose stand-in forecast can be far out of range.
        sum = weights.get(simd, chunk).mul_add(exp((loss(chunk) * -eta).max(-100.0)), sum);
    }
    -sum.reduce_sum().ln() / eta
}

#[inline(always)]
fn for_square<S: Simd>(
    simd: S,
    weights: &Vector,
    values: &Vector,
    eta: f64,
    (low, high): (f64, f64),
) -> f64 {
    let mut at_ends = [low, high];
    for end in &mut at_ends {
        let outcome = *end;
        *end = mix_loss(
            simd,
            weights,
            eta,
            #[inline(always)]
            |chunk| {
                let error = values.get(simd, chunk) - outcome;
                error * error
            },
        );
    }
    ((low + high) / 2.0 + (at_ends[0] - at_ends[1]) / (2.0 * (high - low))).max(low).min(high)
}

#[inline(always)]
fn for_brier<S: Simd>(
    simd: S,
    weights: &Vector,
    forecasts: Forecasts,
    eta: f64,
    prediction: &mut [f64],
    spare: &mut Vector,
) {
    spare.assign(
        #[inline(always)]
        |chunk| {
            let mut length = splat(simd, 1.0);
            for values in forecasts.components {
                length = values.get(simd, chunk).mul_add(values.get(simd, chunk), length);
            }
            length
        },
    );
    for (mixed, values) in prediction.iter_mut().zip(forecasts.components) {
        *mixed = mix_loss(
            simd,
            weights,
            eta,
            #[inline(always)]
            |chunk| spare.get(simd, chunk) - values.get(simd, chunk) * 2.0,
        );
    }
    // The level s at which max(s - g, 0) sums to 2. Each pass drops classes that are above it.
    let mut level = f64::INFINITY;
    for _ in 0..prediction.len() {
        let below = prediction.iter().filter(|&&mixed| mixed < level);
        let (count, sum) = below.fold((0.0, 2.0), |(count, sum), mixed| (count + 1.0, sum + mixed));
        if sum / count >= level {
            break;
        }
        level = sum / count;
    }
    prediction.iter_mut().for_each(|mixed| *mixed = (level - *mixed).max(0.0) / 2.0);
}

/// Writes the forecast. A loss without a substitution function gets the weighted mean, which is
/// also the right one for log loss.
#[simd]
pub(crate) fn substitute<S: Simd>(
    simd: S,
    loss: &Loss,
    eta: f64,
    weights: &Vector,
    forecasts: Forecasts,
    prediction: &mut [f64],
    spare: &mut Vector,
) {
    match loss {
        &Loss::Square { bounds: Some(bounds) } => {
            prediction[0] = for_square(simd, weights, &forecasts.components[0], eta, bounds);
        }
        Loss::Brier => for_brier(simd, weights, forecasts, eta, prediction, spare),
        Loss::Crps(_) => {
            let mut so_far = 0.0;
            for (value, values) in prediction.iter_mut().zip(forecasts.components) {
                // The result is monotone in exact arithmetic; the maximum mends rounding.
                so_far = for_square(simd, weights, values, 2.0, (0.0, 1.0)).max(so_far);
                *value = so_far;
            }
        }
        _ => forecasts.mean(simd, weights, prediction),
    }
}
