//! Vectorised exponentials.

use std::f64::consts::LOG2_E;

use super::*;

/// Adding this leaves a small whole number in the low bits of a double.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts; the first has trailing zeros, so its multiples are exact.
const LN_2_HIGH: f64 = 6.931_471_803_691_238e-1;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Chebyshev fit of (e^r - 1 - r) / r^2 for |r| <= ln(2)/2, highest power first.
const SERIES: [f64; 10] = [
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
];
/// Minimax fit of 2^f for |f| <= 1/2, highest power first. It is exact at 0.
const POWER_SERIES: [f64; 11] = [
    7.038129893220985e-09,
    1.020832331797204e-07,
    1.321565387392401e-06,
    1.5252659425581518e-05,
    0.00015403529993703337,
    0.001333355822580487,
    0.00961812910798356,
    0.055504108664481785,
    0.240226506959091,
    0.6931471805599492,
    1.0,
];

#[inline(always)]
fn remainder<S: Simd>(x: Lanes<S>, doublings: Lanes<S>) -> Lanes<S> {
    doublings.mul_add(-LN_2_LOW, doublings.mul_add(-LN_2_HIGH, x))
}

#[inline(always)]
fn exp_near_zero<S: Simd>(r: Lanes<S>) -> Lanes<S> {
    // Even and odd terms apart, for short chains of dependence.
    let (mut odd, mut even) = (splat(r.simd, SERIES[0]), splat(r.simd, SERIES[1]));
    for pair in 1..SERIES.len() / 2 {
        odd = odd.mul_add(r * r, SERIES[2 * pair]);
        even = even.mul_add(r * r, SERIES[2 * pair + 1]);
    }
    odd.mul_add(r, even).mul_add(r * r, r) + 1.0
}

/// `x * 2^k`, where `rounded` is `k + ROUNDER`.
#[inline(always)]
fn doubled<S: Simd>(x: Lanes<S>, rounded: Lanes<S>) -> Lanes<S> {
    Lanes::from_bits(x.to_bits() + (rounded.to_bits() << 52))
}

/// `x.exp()` within 2 ulp, for |x| <= 700. Other lanes hold an arbitrary value.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    doubled(exp_near_zero(remainder(x, rounded - ROUNDER)), rounded)
}

/// `exp(-x)` of several vectors, with a quarter fewer products than [`exp`].
///
/// It is within 4 ulp of the exponential of a number that is within an ulp of `-x`.
#[inline(always)]
pub(crate) fn decay_each<S: Simd, const N: usize>(mut x: [Lanes<S>; N]) -> [Lanes<S>; N] {
    let (mut rounded, mut powers) = (x, [splat(x[0].simd, POWER_SERIES[0]); N]);
    for n in 0..N {
        rounded[n] = x[n].mul_add(-LOG2_E, ROUNDER);
        x[n] = x[n].mul_add(-LOG2_E, splat(x[n].simd, ROUNDER) - rounded[n]);
    }
    // Each vector is one long chain of dependence. Only a loop keeps the compiler from putting the
    // chains one after another.
    let terms = if N > 1 { std::hint::black_box(&POWER_SERIES[1..]) } else { &POWER_SERIES[1..] };
    for &term in terms {
        for n in 0..N {
            powers[n] = powers[n].mul_add(x[n], term);
        }
    }
    for n in 0..N {
        powers[n] = doubled(powers[n], rounded[n]);
    }
    powers
}

/// `(m, k)` with `x.exp() == m * 2^k`, for any |x| <= 1e305.
#[inline(always)]
pub(crate) fn exp_parts<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let doublings = (x * LOG2_E).round_ties_even();
    // Past 2^53 the remainder is all rounding error, and must not leave the series' range.
    (exp_near_zero(remainder(x, doublings).max(-0.35).min(0.35)), doublings)
}

/// `2^k` for whole k <= 1023, and 0 below the normal range.
#[inline(always)]
pub(crate) fn power_of_two<S: Simd>(k: Lanes<S>) -> Lanes<S> {
    normal_power_of_two(k.max(-1023.0))
}

/// [`power_of_two`] for k >= -1023.
#[inline(always)]
pub(crate) fn normal_power_of_two<S: Simd>(k: Lanes<S>) -> Lanes<S> {
    Lanes::from_bits((k + (ROUNDER + 1023.0)).to_bits() << 52)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::level::LEVELS;

    #[simd]
    fn both_forms<S: Simd>(simd: S, x: f64) -> [f64; 2] {
        let (mantissa, doublings) = exp_parts(splat(simd, x));
        [exp(splat(simd, x))[0], (mantissa * power_of_two(doublings))[0]]
    }

    #[test]
    fn every_level_is_within_two_ulp() {
        for (name, level) in LEVELS.iter() {
            for step in -70_000..=70_000 {
                let x = f64::from(step) * 0.009_999_7;
                for found in dispatch!(*level, simd => both_forms(simd, x)) {
                    assert!(found.to_bits().abs_diff(x.exp().to_bits()) <= 2, "{name}: exp({x})");
                }
            }
            assert_eq!(dispatch!(*level, simd => both_forms(simd, 0.0)), [1.0, 1.0]);
        }
    }

    #[test]
    fn decay_errs_less_than_a_rounding_of_its_argument() {
        for (name, level) in LEVELS.iter() {
            let decay = |x| dispatch!(*level, simd => decay_each([splat(simd, x)])[0][0]);
            for x in (-70_000..=70_000).map(|step| f64::from(step) * 0.001_83) {
                let ulps = decay(x).to_bits().abs_diff((-x).exp().to_bits());
                assert!(ulps as f64 <= 4.0 + 2.0 * x.abs(), "{name}: decay({x})");
            }
            assert_eq!(decay(0.0), 1.0);
        }
    }
}
