//! Two kinds of arithmetic for weights, so that each recursion is written once.
//!
//! [`Plain`] is ordinary doubles. [`Wide`] carries its own exponent and cannot underflow. A round
//! runs in `Plain` when its state and losses are in a range where nothing can be lost.

use std::ops::{Add, Div, Mul};

use serde::{Deserialize, Serialize};

use crate::simd::*;

/// Stored values within 2^±384 are plain. With losses within ±128 and rates above 2^-200, no
/// product in a round leaves the range of doubles.
const PLAIN_DOUBLINGS: f64 = 384.0;
const PLAIN_LARGEST: f64 = f64::from_bits((1023 + 384) << 52);
const PLAIN_SMALLEST: f64 = 1.0 / PLAIN_LARGEST;
pub(crate) const PLAIN_LOSS: f64 = 128.0;

/// The mantissa of lanes that hold no number.
pub(crate) const ABSENT: f64 = -1.0;

/// The exponent of zero: below every other, yet finite, so that differences are never NaN.
const ZERO_EXPONENT: f64 = -1e307;
const LEAST_EXPONENT: f64 = -1e305;

pub(crate) fn is_plain_rate(rate: f64) -> bool {
    rate == 0.0 || rate > 1e-60
}

/// The range of the values stored in one pass.
#[derive(Clone, Copy)]
pub(crate) struct Extent<S: Simd> {
    least: Lanes<S>,
    most: Lanes<S>,
}

impl<S: Simd> Extent<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { least: splat(simd, 1.0), most: splat(simd, 1.0) }
    }

    #[inline(always)]
    pub fn include(&mut self, values: Lanes<S>) {
        // One step down turns 0, which is plain, into a NaN, which is never the least.
        let below = Lanes::from_bits(values.to_bits() - 1);
        self.least = below.simd_lt(self.least).select(below, self.least);
        self.most = self.most.max(values);
    }

    #[inline(always)]
    pub fn is_plain(self) -> bool {
        !(self.least.simd_lt(PLAIN_SMALLEST) | self.most.simd_gt(PLAIN_LARGEST)).any_true()
    }
}

/// One non-negative number per expert, each `mantissa * 2^exponent`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Masses {
    mantissas: Vector,
    /// All zero unless `wide`.
    exponents: Vector,
    wide: bool,
}

impl Masses {
    pub fn new(values: Vector) -> Self {
        let wide = values.iter().any(|&value| value > 0.0 && value < PLAIN_SMALLEST);
        Self { exponents: Vector::zeros(values.len()), mantissas: values, wide }
    }

    pub fn zeros(len: usize) -> Self {
        Self::new(Vector::zeros(len))
    }

    pub fn scaled(values: &[f64], factor: f64) -> Self {
        Self::new(values.iter().map(|value| value * factor).collect::<Vec<_>>().into())
    }

    pub fn len(&self) -> usize {
        self.mantissas.len()
    }

    #[inline(always)]
    pub fn chunks(&self) -> std::ops::Range<usize> {
        self.mantissas.chunks()
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        !self.wide
    }

    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S) {
        prefetch(simd, &self.mantissas);
        if self.wide {
            prefetch(simd, &self.exponents);
        }
    }

    /// The numbers themselves, if they are plain. [`Self::note_range`] must follow a change.
    #[inline(always)]
    pub fn plain_chunks(&mut self) -> &mut [[f64; WIDTH]] {
        self.mantissas.padded_mut().as_chunks_mut().0
    }

    /// The first chunks of the mantissas and of the exponents. [`Self::tidy`] must follow a change.
    #[inline(always)]
    pub fn parts(&mut self, chunks: usize) -> (&mut [[f64; WIDTH]], &[[f64; WIDTH]]) {
        let exponents = &self.exponents.padded().as_chunks().0[..chunks];
        (&mut self.mantissas.padded_mut().as_chunks_mut().0[..chunks], exponents)
    }

    /// Brings every mantissa into [1, 2), or to 0. [`Self::tidy`] must follow.
    #[simd]
    pub fn normalise<S: Simd>(&mut self, simd: S) {
        for chunk in self.chunks() {
            Wide::load(simd, self, chunk).stash(self, chunk);
        }
    }

    /// Returns to the stored form, in which only numbers out of the plain range have exponents.
    #[simd]
    pub fn tidy<S: Simd>(&mut self, simd: S) {
        self.rewrite(
            simd,
            #[inline(always)]
            |masses, chunk| Wide::load(simd, masses, chunk),
        );
    }

    /// Replaces every chunk by `value(self, chunk)`.
    #[inline(always)]
    pub fn rewrite<S: Simd, N: Number<S>>(
        &mut self,
        simd: S,
        mut value: impl FnMut(&Self, usize) -> N,
    ) {
        let mut extent = Extent::new(simd);
        for chunk in self.chunks() {
            value(self, chunk).store(self, chunk, &mut extent);
        }
        self.note_range(extent);
    }

    /// Must follow a pass that stored every chunk.
    #[inline(always)]
    pub fn note_range<S: Simd>(&mut self, extent: Extent<S>) {
        self.wide = !extent.is_plain();
    }

    pub fn push(&mut self, value: f64) {
        self.mantissas.push(value);
        self.exponents.push(0.0);
        self.wide |= value > 0.0 && value < PLAIN_SMALLEST;
    }

    /// Adds an expert with an average share of the total, which stays as it is.
    pub fn admit(&mut self) {
        let simd = fearless_simd::Fallback::new();
        let mut total = Wide::constant(simd, 0.0);
        for chunk in self.chunks() {
            total = total + Wide::load(simd, self, chunk);
        }
        self.admit_share_of(simd, total.total());
    }

    /// [`Self::admit`], as if the total were e^`log_total`.
    pub fn admit_at(&mut self, log_total: f64) {
        let simd = fearless_simd::Fallback::new();
        self.admit_share_of(simd, Wide::exp(splat(simd, log_total)));
    }

    fn admit_share_of<S: Simd>(&mut self, simd: S, total: Wide<S>) {
        let before = self.len();
        self.push(0.0);
        let share = total * Wide::constant(simd, 1.0 / (before + 1) as f64);
        let kept = Wide::constant(simd, before as f64 / (before + 1) as f64);
        self.rewrite(simd, |masses, chunk| {
            let newcomer = u64::from(chunk == before / WIDTH) << (before % WIDTH);
            Wide::select(
                Mask::from_bitmask(simd, newcomer),
                share,
                Wide::load(simd, masses, chunk) * kept,
            )
        });
    }

    pub fn is_valid(&self, len: usize) -> bool {
        self.mantissas.is_finite(len)
            && self.exponents.is_finite(len)
            && self.mantissas.iter().all(|&value| value >= 0.0)
    }
}

/// Eight non-negative numbers.
pub(crate) trait Number<S: Simd>:
    Copy + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const IS_WIDE: bool;

    fn of(lanes: Lanes<S>) -> Self;
    /// [`Self::of`] for a plain likelihood, or [`ABSENT`].
    fn moderate(lanes: Lanes<S>) -> Self;
    fn exp(lanes: Lanes<S>) -> Self;
    fn load(simd: S, masses: &Masses, chunk: usize) -> Self;
    fn store(self, masses: &mut Masses, chunk: usize, extent: &mut Extent<S>);
    /// Parks an intermediate value for [`Self::unstash`], without tidying it.
    fn stash(self, masses: &mut Masses, chunk: usize);
    fn unstash(simd: S, masses: &Masses, chunk: usize) -> Self;
    fn select(mask: Mask<S>, chosen: Self, otherwise: Self) -> Self;
    /// Has the sign of the number, and is zero only if the number is.
    fn mantissa(self) -> Lanes<S>;
    /// The sum of the lanes, in every lane.
    fn total(self) -> Self;
    /// The nearest doubles, for numbers that are at most about 1.
    fn value(self) -> Lanes<S>;
    /// The logarithm of the first lane.
    fn ln(self) -> f64;

    #[inline(always)]
    fn constant(simd: S, value: f64) -> Self {
        Self::of(splat(simd, value))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Plain<S: Simd>(Lanes<S>);

#[derive(Clone, Copy)]
pub(crate) struct Wide<S: Simd> {
    mantissa: Lanes<S>,
    exponent: Lanes<S>,
}

macro_rules! operator {
    ($number:ident, $operator:ident, $method:ident, |$a:ident, $b:ident| $body:expr) => {
        impl<S: Simd> $operator for $number<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $body
            }
        }
    };
}

operator!(Plain, Add, add, |a, b| Self(a.0 + b.0));
operator!(Plain, Mul, mul, |a, b| Self(a.0 * b.0));
operator!(Plain, Div, div, |a, b| Self(a.0 / b.0));
operator!(Wide, Add, add, |a, b| {
    let exponent = a.exponent.max(b.exponent);
    Self { mantissa: a.aligned(exponent) + b.aligned(exponent), exponent }
});
operator!(Wide, Mul, mul, |a, b| Self {
    mantissa: a.mantissa * b.mantissa,
    exponent: a.exponent + b.exponent
});
operator!(Wide, Div, div, |a, b| Self {
    mantissa: a.mantissa / b.mantissa,
    exponent: a.exponent - b.exponent
});

impl<S: Simd> Number<S> for Plain<S> {
    const IS_WIDE: bool = false;

    #[inline(always)]
    fn of(lanes: Lanes<S>) -> Self {
        Self(lanes)
    }

    #[inline(always)]
    fn moderate(lanes: Lanes<S>) -> Self {
        Self(lanes)
    }

    #[inline(always)]
    fn exp(lanes: Lanes<S>) -> Self {
        Self(exp(lanes))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    #[inline(always)]
    fn load(simd: S, masses: &Masses, chunk: usize) -> Self {
        Self::unstash(simd, masses, chunk)
    }

    #[inline(always)]
    fn store(self, masses: &mut Masses, chunk: usize, extent: &mut Extent<S>) {
        self.stash(masses, chunk);
        extent.include(self.0);
    }

    #[inline(always)]
    fn stash(self, masses: &mut Masses, chunk: usize) {
        masses.mantissas.set(chunk, self.0);
    }

    #[inline(always)]
    fn unstash(simd: S, masses: &Masses, chunk: usize) -> Self {
        Self(masses.mantissas.get(simd, chunk))
    }

    #[inline(always)]
    fn select(mask: Mask<S>, chosen: Self, otherwise: Self) -> Self {
        Self(mask.select(chosen.0, otherwise.0))
    }

    #[inline(always)]
    fn mantissa(self) -> Lanes<S> {
        self.0
    }

    #[inline(always)]
    fn total(self) -> Self {
        Self::constant(self.0.simd, self.0.reduce_sum())
    }

    #[inline(always)]
    fn value(self) -> Lanes<S> {
        self.0
    }

    #[inline(always)]
    fn ln(self) -> f64 {
        ln(self.0)[0]
    }
}

impl<S: Simd> Wide<S> {
    /// The mantissa that goes with a larger exponent.
    #[inline(always)]
    fn aligned(self, exponent: Lanes<S>) -> Lanes<S> {
        self.mantissa * power_of_two(self.exponent - exponent)
    }

    /// The same numbers with mantissas in [1, 2), or 0.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        let (simd, bits) = (self.mantissa.simd, self.mantissa.to_bits());
        let doublings = Lanes::from_bits((bits >> 52) | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
        let mantissa = Lanes::from_bits((bits & ((1 << 52) - 1)) | 1f64.to_bits());
        let positive = self.mantissa.simd_gt(0.0);
        Self {
            mantissa: positive.select(mantissa, splat(simd, 0.0)),
            exponent: positive.select(self.exponent + doublings, splat(simd, ZERO_EXPONENT)),
        }
    }
}

impl<S: Simd> Number<S> for Wide<S> {
    const IS_WIDE: bool = true;

    #[inline(always)]
    fn of(lanes: Lanes<S>) -> Self {
        Self { mantissa: lanes, exponent: splat(lanes.simd, 0.0) }.normalised()
    }

    #[inline(always)]
    fn moderate(lanes: Lanes<S>) -> Self {
        Self { mantissa: lanes, exponent: splat(lanes.simd, 0.0) }
    }

    #[inline(always)]
    fn exp(lanes: Lanes<S>) -> Self {
        let (mantissa, exponent) = exp_parts(lanes.max(-1e304).min(1e304));
        Self { mantissa, exponent }
    }

    #[inline(always)]
    fn load(simd: S, masses: &Masses, chunk: usize) -> Self {
        Self::unstash(simd, masses, chunk).normalised()
    }

    #[inline(always)]
    fn store(self, masses: &mut Masses, chunk: usize, extent: &mut Extent<S>) {
        let Self { mantissa, exponent } = self.normalised();
        let wide = exponent.abs().simd_ge(PLAIN_DOUBLINGS) & mantissa.simd_gt(0.0);
        Self {
            mantissa: wide.select(mantissa, mantissa * power_of_two(exponent)),
            exponent: wide.select(exponent.max(LEAST_EXPONENT), splat(mantissa.simd, 0.0)),
        }
        .stash(masses, chunk);
        extent.include(wide.select(splat(mantissa.simd, f64::MAX), splat(mantissa.simd, 1.0)));
    }

    #[inline(always)]
    fn stash(self, masses: &mut Masses, chunk: usize) {
        masses.mantissas.set(chunk, self.mantissa);
        masses.exponents.set(chunk, self.exponent);
    }

    #[inline(always)]
    fn unstash(simd: S, masses: &Masses, chunk: usize) -> Self {
        Self {
            mantissa: masses.mantissas.get(simd, chunk),
            exponent: masses.exponents.get(simd, chunk),
        }
    }

    #[inline(always)]
    fn select(mask: Mask<S>, chosen: Self, otherwise: Self) -> Self {
        Self {
            mantissa: mask.select(chosen.mantissa, otherwise.mantissa),
            exponent: mask.select(chosen.exponent, otherwise.exponent),
        }
    }

    #[inline(always)]
    fn mantissa(self) -> Lanes<S> {
        self.mantissa
    }

    #[inline(always)]
    fn total(self) -> Self {
        let simd = self.mantissa.simd;
        let exponent = splat(simd, self.exponent.reduce_max());
        Self { mantissa: splat(simd, self.aligned(exponent).reduce_sum()), exponent }
    }

    #[inline(always)]
    fn value(self) -> Lanes<S> {
        self.mantissa * power_of_two(self.exponent)
    }

    #[inline(always)]
    fn ln(self) -> f64 {
        self.mantissa[0].ln() + self.exponent[0] * std::f64::consts::LN_2
    }
}
