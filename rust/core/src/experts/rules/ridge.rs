//! Online ridge regression on the forecasts. Weights may be negative and need not sum to 1.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::least_squares::LeastSquares;
use crate::experts::rule::{Feedback, Round, Rule, Scratch};
use crate::simd::*;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ridge {
    penalty: f64,
    forgetting: f64,
    prior: Vec<f64>,
    problem: LeastSquares,
    #[serde(skip)]
    example: Vec<f64>,
}

impl Ridge {
    pub fn new(penalty: f64, forgetting: f64, prior: &[f64]) -> Self {
        Self {
            penalty,
            forgetting,
            prior: prior.into(),
            problem: LeastSquares::new(penalty, prior),
            example: Vec::new(),
        }
    }
}

impl Rule for Ridge {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        _: &Round,
        _: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        self.problem.solve(weights);
        Ok(Some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        _: &mut Scratch,
    ) -> Result<f64> {
        let experts = self.prior.len();
        self.example.resize(experts + 1, 0.0);
        if self.forgetting < 1.0 {
            self.problem.discount(self.forgetting);
            // Only the data is forgotten: put back what the discount took from the penalty.
            let lost = (self.penalty * (1.0 - self.forgetting)).sqrt();
            for (expert, centre) in self.prior.iter().enumerate() {
                self.example.fill(0.0);
                (self.example[expert], self.example[experts]) = (lost, lost * centre);
                self.problem.absorb(&mut self.example);
            }
        }
        self.example[..experts].copy_from_slice(&round.forecasts.components[0]);
        self.example[experts] = feedback.outcome;
        self.problem.absorb(&mut self.example);
        Ok(0.0)
    }

    /// Never called: a newcomer has slept so far, and this rule refuses sleepers.
    fn add_expert(&mut self) {}

    fn is_valid(&self, experts: usize) -> bool {
        self.prior.len() == experts && self.problem.is_valid(experts)
    }
}
