//! The weights of rules in which each expert has a rate of its own, and counts in proportion to it.

use crate::simd::*;

/// Writes weights proportional to prior x rate x exp(rate x regret) x awake, and says whether
/// anyone has weight. An untried expert, whose rate is 0, keeps its share of the prior.
#[inline(always)]
pub(super) fn weigh<S: Simd>(
    simd: S,
    prior: &Vector,
    regrets: &Vector,
    rates: impl Fn(usize) -> Lanes<S>,
    awake: &Vector,
    scores: &mut Vector,
    weights: &mut Vector,
) -> bool {
    let (zero, lowest) = (splat(simd, 0.0), splat(simd, f64::MIN));
    let (mut best, mut best_awake, mut untried_awake) = (lowest, lowest, Mask::splat(simd, false));
    for chunk in weights.chunks() {
        let (rate, prior) = (rates(chunk), prior.get(simd, chunk));
        scores.set(chunk, rate);
        let tried = (rate * prior).simd_gt(0.0);
        let awake = (prior * awake.get(simd, chunk)).simd_gt(0.0);
        let score = tried.select(rate * regrets.get(simd, chunk), lowest);
        best = best.max(score);
        best_awake = best_awake.max(awake.select(score, lowest));
        untried_awake |= awake & !tried;
    }
    // Sleepers' scores matter only as a scale against untried experts; without those, leaving
    // them out keeps the awake weights from underflowing.
    let top = if untried_awake.any_true() { best } else { best_awake }.reduce_max();
    let (mut tried_prior, mut tried_total) = (zero, zero);
    for chunk in weights.chunks() {
        let (rate, prior) = (scores.get(simd, chunk), prior.get(simd, chunk));
        let exponent = (rate * regrets.get(simd, chunk) - top).max(-500.0).min(0.0);
        let weight = prior * rate * exp(exponent);
        let tried = rate.simd_gt(0.0);
        // The untried are marked by minus their prior, which also leaves the padding at 0.
        scores.set(chunk, tried.select(weight, zero - prior));
        tried_total += weight;
        tried_prior += tried.select(prior, zero);
    }
    let scale = tried_prior.reduce_sum() / tried_total.reduce_sum().max(f64::MIN_POSITIVE);
    weights.distribute(
        simd,
        #[inline(always)]
        |chunk| {
            let score = scores.get(simd, chunk);
            score.simd_lt(0.0).select(-score, score * scale) * awake.get(simd, chunk)
        },
    )
}
