//! Bernstein Online Aggregation (Wintenberger), with opera's constants.

use serde::{Deserialize, Serialize};

use super::rated::weigh;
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
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let anyone = weigh(
            simd,
            &self.prior,
            &self.regrets,
            #[inline(always)]
            |chunk| rates(self.variances.get(simd, chunk)),
            round.forecasts.awake,
            &mut scratch.spare,
            weights,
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
