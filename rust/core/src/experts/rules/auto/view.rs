//! Who is present in a row, and how far each is trusted.

use super::levels::Levels;
use super::outliers::Lengths;
use crate::experts::order::list_positive;
use crate::experts::rule::Round;
use crate::simd::*;

/// A forecast this many units away is set aside, and an outcome counts as at most this far out.
pub const WILD: f64 = 10.0;
/// A value of this many times the size of its series is in other units.
pub const HUGE: f64 = 100.0;

/// Where the crowd stood on one feature: the point forecast, or one of a set of quantiles' three.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Mark {
    pub centre: f64,
    pub unit: f64,
}

impl Mark {
    #[inline(always)]
    pub fn is_dwarfed_by(self, value: f64) -> bool {
        value.abs() > HUGE * (self.centre.abs() + self.unit)
    }
}

/// An expert past the threshold of trust.
#[derive(Clone, Copy)]
pub struct Far {
    pub expert: usize,
    /// 1 if its middle is above the centre, and otherwise 0.
    pub side: usize,
    /// `None` if it is only a tail that is far, or if no record can speak for the forecast.
    pub jump: Option<Lengths>,
    /// The second of those, or else its distance.
    pub alone: f64,
}

/// One row, as the screen sees it.
#[derive(Clone, Default)]
pub struct View<C> {
    awake: Padded<C>,
    /// Whether anyone with weight is awake.
    pub anyone: bool,
    /// Prior times awake, summing to 1.
    pub presence: Padded<C>,
    /// The experts of positive presence.
    pub present: Vec<u32>,
    /// In units, before any leeway.
    pub distance: Padded<C>,
    /// 1 near the crowd, and 0 for a forecast that is set aside or absent.
    pub trust: Padded<C>,
    /// Presence times trust, summing to 1.
    pub base: Padded<C>,
    /// How many experts have any trust.
    pub counted: usize,
    /// Whether any of those has less than full trust.
    pub doubted: bool,
    /// The experts past the threshold of trust.
    pub far: Vec<Far>,
    /// Differences up to this size are rounding.
    pub noise: f64,
    /// The least and the greatest value of those experts.
    pub range: (f64, f64),
    pub outline: [Padded<C>; 3],
}

impl<C: Storage> View<C> {
    /// Says whether anyone with weight is awake.
    #[inline(always)]
    pub fn begin<S: Simd>(
        &mut self,
        simd: S,
        prior: &Vector,
        round: &Round,
        levels: Option<&Levels>,
    ) -> bool {
        if self.trust.len() != prior.len() {
            let zeros = Padded::zeros(prior.len());
            for vector in [&mut self.presence, &mut self.distance, &mut self.trust, &mut self.base]
                .into_iter()
                .chain([&mut self.awake])
                .chain(&mut self.outline)
            {
                vector.clone_from(&zeros);
            }
            self.anyone = false;
        }
        // Who is awake seldom changes, and the prior changes only with its length.
        let (awake, mut same) = (round.forecasts.awake, Mask::splat(simd, true));
        for chunk in self.awake.chunks() {
            same &= awake.get(simd, chunk).simd_eq(self.awake.get(simd, chunk));
            self.awake.set(chunk, awake.get(simd, chunk));
        }
        if !same.all_true() {
            self.anyone = self.presence.distribute(
                simd,
                #[inline(always)]
                |chunk| prior.get(simd, chunk) * awake.get(simd, chunk),
            ) && list_positive(simd, &self.presence, &mut self.present);
        }
        match levels {
            Some(levels) => levels.outline(simd, round.forecasts.components, &mut self.outline),
            None => self.outline[0].assign(
                #[inline(always)]
                |chunk| round.forecasts.components[0].get(simd, chunk),
            ),
        }
        self.anyone
    }

    /// Every expert's point forecast, or the middle of its quantiles.
    #[inline(always)]
    pub fn middles(&self) -> &Padded<C> {
        &self.outline[0]
    }
}
