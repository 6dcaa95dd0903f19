//! Loss functions, their slopes, and the experts' regrets under them.
//!
//! A forecast has one or more components: a number, class probabilities, or values of a
//! distribution function. Every loss is a sum of one term for each component.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use crate::cell::ROUNDING;
use crate::simd::*;

/// Keeps regrets finite under log loss, for the rules that add and square them.
const LEAST_PROBABILITY: f64 = 1e-30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Loss {
    Square {
        bounds: Option<(f64, f64)>,
    },
    Absolute,
    Percentage,
    Pinball(f64),
    Log,
    Brier,
    /// For step functions that take their i-th value from `grid[i]` up to `grid[i + 1]`.
    Crps(Arc<[f64]>),
    /// Pinball loss summed over these levels, for a rule that takes them as one forecast.
    Quantiles(Arc<[f64]>),
}

/// Square loss, as a constant that the compiler can fold.
pub(crate) const SQUARE: &Loss = &Loss::Square { bounds: None };

/// One row of forecasts.
#[derive(Clone, Copy)]
pub(crate) struct Forecasts<'a> {
    /// In [0, 1] for each expert.
    pub awake: &'a Vector,
    /// For each component, every expert's value; 0 for sleepers.
    pub components: &'a [Vector],
    /// Differences up to this size are rounding.
    pub noise: f64,
}

impl Forecasts<'_> {
    /// The mean forecast under `weights`.
    #[inline(always)]
    pub fn mean<S: Simd>(&self, simd: S, weights: &Padded<impl Storage>, mean: &mut [f64]) {
        for (value, component) in mean.iter_mut().zip(self.components) {
            *value = dot(simd, weights, component);
        }
    }

    /// `difference`, or 0 where it is only rounding.
    #[inline(always)]
    fn beyond_noise<S: Simd>(&self, difference: Lanes<S>) -> Lanes<S> {
        difference.abs().simd_gt(self.noise).select(difference, splat(difference.simd, 0.0))
    }
}

/// With d = forecast - target: `square d^2 + over max(d, 0) + under max(-d, 0) + constant`.
#[derive(Clone, Copy, Default)]
struct Term {
    target: f64,
    square: f64,
    over: f64,
    under: f64,
    constant: f64,
}

impl Loss {
    /// Not for [`Loss::Log`].
    #[inline(always)]
    fn term(&self, component: usize, outcome: f64) -> Term {
        let linear = |over, under| Term { target: outcome, over, under, ..Term::default() };
        match self {
            Self::Square { .. } => Term { target: outcome, square: 1.0, ..Term::default() },
            Self::Absolute => linear(1.0, 1.0),
            Self::Percentage => linear(outcome.abs().recip(), outcome.abs().recip()),
            Self::Pinball(level) => linear(1.0 - level, *level),
            Self::Quantiles(levels) => linear(1.0 - levels[component], levels[component]),
            Self::Brier | Self::Log => Term {
                target: f64::from(component as f64 == outcome),
                square: 1.0,
                ..Term::default()
            },
            Self::Crps(grid) => match grid.get(component..component + 2) {
                Some(&[start, end]) => {
                    let above = ((end - outcome) / (end - start)).clamp(0.0, 1.0);
                    let width = end - start;
                    Term {
                        target: above,
                        square: width,
                        constant: width * above * (1.0 - above),
                        ..Term::default()
                    }
                }
                _ => Term::default(),
            },
        }
    }

    /// Whether a forecast is one number on the outcome's own scale.
    pub(crate) fn is_point(&self) -> bool {
        !self.is_on_probabilities() && !matches!(self, Self::Quantiles(_))
    }

    pub(crate) fn is_on_probabilities(&self) -> bool {
        matches!(self, Self::Log | Self::Brier | Self::Crps(_))
    }

    /// The range that outcomes must be in, if there is one.
    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        match self {
            Self::Square { bounds } => *bounds,
            Self::Crps(grid) => grid.first().copied().zip(grid.last().copied()),
            _ => None,
        }
    }

    /// Whether forecasts can have this many components.
    pub(crate) fn accepts(&self, width: usize) -> bool {
        self.bounds().is_none_or(|(low, high)| low < high)
            && match self {
                Self::Log | Self::Brier => width >= 2,
                Self::Crps(grid) => {
                    width == grid.len() && width >= 2 && grid.is_sorted_by(|a, b| a < b)
                }
                Self::Quantiles(levels) => width == levels.len() && width >= 2,
                _ => width == 1,
            }
    }

    /// The loss of one forecast.
    #[inline(always)]
    pub(crate) fn value(&self, forecast: &[f64], outcome: f64) -> f64 {
        if let Self::Log = self {
            return -forecast[outcome as usize].ln();
        }
        let mut sum = 0.0;
        for (component, value) in forecast.iter().enumerate() {
            let term = self.term(component, outcome);
            let d = value - term.target;
            sum += term.square * d * d + (term.over * d).max(-term.under * d) + term.constant;
        }
        sum
    }

    /// The slope in one component. At a kink it is opera's: 0, or -level for pinball loss.
    #[inline(always)]
    pub(crate) fn slope(&self, component: usize, value: f64, outcome: f64, noise: f64) -> f64 {
        if let Self::Log = self {
            return if component as f64 == outcome {
                -1.0 / value.max(LEAST_PROBABILITY)
            } else {
                0.0
            };
        }
        let term = self.term(component, outcome);
        match value - term.target {
            d if d > noise => 2.0 * term.square * d + term.over,
            d if d < -noise => 2.0 * term.square * d - term.under,
            _ if matches!(self, Self::Pinball(_) | Self::Quantiles(_)) => -term.under,
            _ => 0.0,
        }
    }

    /// Every expert's loss, which under log loss can be infinite. Sleepers get some value.
    #[inline(always)]
    pub(crate) fn of_experts<S: Simd>(
        &self,
        simd: S,
        forecasts: Forecasts,
        outcome: f64,
        losses: &mut Padded<impl Storage>,
    ) {
        if let Self::Log = self {
            for (loss, probability) in
                losses.iter_mut().zip(forecasts.components[outcome as usize].iter())
            {
                *loss = -probability.ln();
            }
            return;
        }
        losses.assign(
            #[inline(always)]
            |_| splat(simd, 0.0),
        );
        for (component, values) in forecasts.components.iter().enumerate() {
            let term = self.term(component, outcome);
            for chunk in losses.chunks() {
                let d = forecasts.beyond_noise(values.get(simd, chunk) - term.target);
                let loss =
                    d * term.square * d + (d * term.over).max(d * -term.under) + term.constant;
                losses.set(chunk, losses.get(simd, chunk) + loss);
            }
        }
    }

    /// [`Self::of_experts`], kept finite.
    #[inline(always)]
    pub(crate) fn finite_of_experts<S: Simd>(
        &self,
        simd: S,
        forecasts: Forecasts,
        outcome: f64,
        losses: &mut Padded<impl Storage>,
    ) {
        self.of_experts(simd, forecasts, outcome, losses);
        if let Self::Log = self {
            losses.iter_mut().for_each(|loss| *loss = loss.min(-LEAST_PROBABILITY.ln()));
        }
    }

    /// How much worse than `prediction` each expert did, times how awake it was.
    #[inline(always)]
    pub(crate) fn excess<S: Simd>(
        &self,
        simd: S,
        forecasts: Forecasts,
        prediction: &[f64],
        outcome: f64,
        excess: &mut Padded<impl Storage>,
    ) {
        self.finite_of_experts(simd, forecasts, outcome, excess);
        let own = self.value(prediction, outcome);
        // Equal losses can come from unequal forecasts, so here it is the losses that are compared.
        let (own, noise) = if let Self::Log = self {
            (own.min(-LEAST_PROBABILITY.ln()), 10.0 * ROUNDING)
        } else {
            (own, own * ROUNDING + self.change_within(prediction, outcome, forecasts.noise))
        };
        for chunk in excess.chunks() {
            let difference =
                Forecasts { noise, ..forecasts }.beyond_noise(excess.get(simd, chunk) - own);
            excess.set(chunk, difference * forecasts.awake.get(simd, chunk));
        }
    }

    /// The most that the loss changes when each component of `forecast` moves by `distance`.
    #[inline(always)]
    fn change_within(&self, forecast: &[f64], outcome: f64, distance: f64) -> f64 {
        let mut steepness = 0.0;
        for (component, value) in forecast.iter().enumerate() {
            let term = self.term(component, outcome);
            steepness += term.square * (2.0 * (value - term.target).abs() + distance)
                + term.over.max(term.under);
        }
        steepness * distance
    }

    /// [`Self::excess`] for the loss's tangent at `prediction`: the gradient trick. `awake` stands
    /// in for that of the forecasts.
    #[inline(always)]
    pub(crate) fn linear_excess<S: Simd>(
        &self,
        simd: S,
        (forecasts, awake): (Forecasts, &Padded<impl Storage>),
        prediction: impl Iterator<Item = f64>,
        outcome: f64,
        excess: &mut Padded<impl Storage>,
    ) {
        excess.assign(
            #[inline(always)]
            |_| splat(simd, 0.0),
        );
        for (component, (values, value)) in forecasts.components.iter().zip(prediction).enumerate()
        {
            let slope = self.slope(component, value, outcome, forecasts.noise);
            for chunk in excess.chunks() {
                let difference = forecasts.beyond_noise(values.get(simd, chunk) - value);
                excess.set(
                    chunk,
                    (difference * slope).mul_add(awake.get(simd, chunk), excess.get(simd, chunk)),
                );
            }
        }
    }
}
