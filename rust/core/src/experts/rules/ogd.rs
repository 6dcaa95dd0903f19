//! Online gradient descent on the simplex (Zinkevich), with opera's step size.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;
use crate::snapshot::Count;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ogd {
    weights: Vector,
    rounds: Count,
    largest_norm: f64,
}

impl Ogd {
    pub fn new(prior: &[f64]) -> Self {
        Self { weights: prior.into(), rounds: Count(0), largest_norm: 0.0 }
    }
}

/// Moves `point` to the nearest distribution. `sorted` is working space of the same length.
fn project_onto_simplex(point: &mut [f64], sorted: &mut [f64]) {
    sorted.copy_from_slice(point);
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let (mut sum, mut level) = (0.0, f64::NEG_INFINITY);
    for (index, value) in sorted.iter().enumerate() {
        sum += value;
        level = level.max((sum - 1.0) / (index + 1) as f64);
    }
    point.iter_mut().for_each(|value| *value = (*value - level).max(0.0));
}

impl Rule for Ogd {
    fn weights<S: Simd>(
        &self,
        _: S,
        _: &Round,
        _: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        weights.copy_from_slice(&self.weights);
        Ok(Some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        let gradient = &mut scratch.spare;
        gradient.combine(simd, round.forecasts.components, feedback.slopes);
        self.rounds.advance();
        self.largest_norm = self.largest_norm.max(dot(simd, gradient, gradient).sqrt());
        if self.largest_norm > 0.0 {
            let step = -1.0 / (self.largest_norm * (self.rounds.0 as f64).sqrt());
            for chunk in gradient.chunks() {
                self.weights.set(
                    chunk,
                    gradient.get(simd, chunk).mul_add(step, self.weights.get(simd, chunk)),
                );
            }
            project_onto_simplex(&mut self.weights, gradient);
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.weights);
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.weights.is_finite(experts)
    }
}
