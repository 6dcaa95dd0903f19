//! Prod with one rate per expert (Adapt-ML-Prod of Gaillard, Stoltz and van Erven), as in opera.
//!
//! opera adds 1 to each sum of squared regrets. That is left out, so that units do not matter.

use serde::{Deserialize, Serialize};

use super::rated::weigh;
use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MLprod {
    prior: Vector,
    /// Sums of ln(1 + rate x regret) / rate. The exponential of this times the latest rate is the
    /// paper's product, with its powers of new rate over old.
    regrets: Vector,
    squares: Vector,
    largest: Vector,
}

/// 0 for experts that have had no regret.
#[inline(always)]
fn rates<S: Simd>(squares: Lanes<S>, largest: Lanes<S>, boldness: f64) -> Lanes<S> {
    let rates = (largest * 2.0).max(squares.sqrt() / boldness).recip();
    squares.simd_gt(0.0).select(rates, splat(squares.simd, 0.0))
}

impl MLprod {
    pub fn new(prior: &[f64]) -> Self {
        let [regrets, squares, largest] = [(); 3].map(|()| Vector::zeros(prior.len()));
        Self { prior: prior.into(), regrets, squares, largest }
    }

    /// A lone expert counts as two, since ln 1 would leave it no rate.
    fn boldness(&self) -> f64 {
        (self.prior.len().max(2) as f64).ln().sqrt()
    }
}

impl Rule for MLprod {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let boldness = self.boldness();
        let anyone = weigh(
            simd,
            &self.prior,
            &self.regrets,
            #[inline(always)]
            |chunk| rates(self.squares.get(simd, chunk), self.largest.get(simd, chunk), boldness),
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
        let boldness = self.boldness();
        for chunk in self.regrets.chunks() {
            let regret = feedback.regrets(simd, chunk);
            let squares = regret.mul_add(regret, self.squares.get(simd, chunk));
            let largest = self.largest.get(simd, chunk).max(regret.abs());
            let rate = rates(squares, largest, boldness);
            let gain = ln(rate.mul_add(regret, 1.0)) / rate;
            let gain = rate.simd_gt(0.0).select(gain, splat(simd, 0.0));
            self.regrets.set(chunk, self.regrets.get(simd, chunk) + gain);
            self.squares.set(chunk, squares);
            self.largest.set(chunk, largest);
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        for vector in [&mut self.regrets, &mut self.squares, &mut self.largest] {
            vector.push(0.0);
        }
    }

    fn is_valid(&self, experts: usize) -> bool {
        let vectors = [&self.prior, &self.regrets, &self.squares, &self.largest];
        vectors.iter().all(|vector| vector.is_finite(experts))
    }
}
