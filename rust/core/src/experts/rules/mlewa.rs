//! Exponential weights with one rate per expert (after Gaillard, Stoltz and van Erven), as in opera.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MLewa {
    prior: Vector,
    regrets: Vector,
    squares: Vector,
}

impl MLewa {
    pub fn new(prior: &[f64]) -> Self {
        let zeros = Vector::zeros(prior.len());
        Self { prior: prior.into(), regrets: zeros.clone(), squares: zeros }
    }
}

impl Rule for MLewa {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let (awake, scores) = (round.forecasts.awake, &mut scratch.spare);
        let boldness = (self.prior.len() as f64).ln().sqrt();
        let mut best = splat(simd, f64::MIN);
        for chunk in weights.chunks() {
            let squares = self.squares.get(simd, chunk);
            let score = self.regrets.get(simd, chunk) / squares.sqrt() * boldness;
            let score = squares.simd_gt(0.0).select(score, splat(simd, 0.0));
            scores.set(chunk, score);
            let present = (self.prior.get(simd, chunk) * awake.get(simd, chunk)).simd_gt(0.0);
            best = best.max(present.select(score, best));
        }
        // Measured from the best who is awake, so that a sleeper's lead cannot make all underflow.
        let best = best.reduce_max();
        let anyone = weights.distribute(
            simd,
            #[inline(always)]
            |chunk| {
                let exponent = (scores.get(simd, chunk) - best).max(-500.0).min(0.0);
                exp(exponent) * self.prior.get(simd, chunk) * awake.get(simd, chunk)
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
            self.regrets.set(chunk, self.regrets.get(simd, chunk) + regret);
            self.squares.set(chunk, regret.mul_add(regret, self.squares.get(simd, chunk)));
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.regrets.push(0.0);
        self.squares.push(0.0);
    }

    fn is_valid(&self, experts: usize) -> bool {
        [&self.prior, &self.regrets, &self.squares].iter().all(|vector| vector.is_finite(experts))
    }
}
