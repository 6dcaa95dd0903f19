//! Bernstein Online Aggregation (Wintenberger), with opera's constants.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;

const VARIANCE_FACTOR: f64 = 2.2;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Boa {
    prior: Vector,
    /// Regrets less their second-order correction.
    regrets: Vector,
    variances: Vector,
}

/// 1 / sqrt(variance) for experts that have had any regret, and 0 for the untried.
#[inline(always)]
fn rates<S: Simd>(variances: Lanes<S>) -> Lanes<S> {
    variances.simd_gt(0.0).select(variances.sqrt().recip(), splat(variances.simd, 0.0))
}

impl Boa {
    pub fn new(prior: &[f64]) -> Self {
        let zeros = Vector::zeros(prior.len());
        Self { prior: prior.into(), regrets: zeros.clone(), variances: zeros }
    }
}

impl Rule for Boa {
    #[simd]
    fn weights<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let (zero, lowest) = (splat(simd, 0.0), splat(simd, f64::MIN));
        let (mut best, mut best_awake, mut untried_awake) =
            (lowest, lowest, Mask::splat(simd, false));
        for chunk in weights.chunks() {
            let rate = rates(self.variances.get(simd, chunk));
            let prior = self.prior.get(simd, chunk);
            let (tried, awake) = (
                (rate * prior).simd_gt(0.0),
                (prior * round.forecasts.awake.get(simd, chunk)).simd_gt(0.0),
            );
            let score = tried.select(rate * self.regrets.get(simd, chunk), lowest);
            best = best.max(score);
            best_awake = best_awake.max(awake.select(score, lowest));
            untried_awake |= awake & !tried;
        }
        // Sleepers' scores matter only as a scale against untried experts; without those, leaving
        // them out keeps the awake weights from underflowing.
        let top = if untried_awake.any_true() { best } else { best_awake }.reduce_max();
        let scores = &mut scratch.spare;
        let (mut tried_prior, mut tried_total) = (zero, zero);
        for chunk in weights.chunks() {
            let (rate, prior) =
                (rates(self.variances.get(simd, chunk)), self.prior.get(simd, chunk));
            let exponent = (rate * self.regrets.get(simd, chunk) - top).max(-500.0).min(0.0);
            let weight = prior * rate * exp(exponent);
            scores.set(chunk, weight);
            tried_total += weight;
            tried_prior += rate.simd_gt(0.0).select(prior, zero);
        }
        let scale = tried_prior.reduce_sum() / tried_total.reduce_sum().max(f64::MIN_POSITIVE);
        let anyone = weights.distribute(
            simd,
            #[inline(always)]
            |chunk| {
                let tried = self.variances.get(simd, chunk).simd_gt(0.0);
                tried.select(scores.get(simd, chunk) * scale, self.prior.get(simd, chunk))
                    * round.forecasts.awake.get(simd, chunk)
            },
        );
        Ok(anyone.then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        _: &Round,
        feedback: &Feedback,
        _: &mut Scratch,
    ) -> Result<f64> {
        for chunk in self.regrets.chunks() {
            let regret = feedback.regrets(simd, chunk);
            let variance =
                (regret * regret).mul_add(VARIANCE_FACTOR, self.variances.get(simd, chunk));
            self.variances.set(chunk, variance);
            self.regrets.set(
                chunk,
                self.regrets.get(simd, chunk) + regret - rates(variance) * regret * regret,
            );
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.regrets.push(0.0);
        self.variances.push(0.0);
    }

    fn is_valid(&self, experts: usize) -> bool {
        [&self.prior, &self.regrets, &self.variances].iter().all(|vector| vector.is_finite(experts))
    }
}
