//! A vectorised exponential, within 2 ulp.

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

#[inline(always)]
fn remainder<S: Simd>(x: Lanes<S>, doublings: Lanes<S>) -> Lanes<S> {
    doublings.mul_add(-LN_2_LOW, doublings.mul_add(-LN_2_HIGH, x))
}

#[inline(always)]
fn exp_near_zero<S: Simd, const N: usize>(r: [Lanes<S>; N]) -> [Lanes<S>; N] {
    // Even and odd terms apart, and the vectors in step: many short chains of dependence.
    let (mut odd, mut even) = ([splat(r[0].simd, SERIES[0]); N], [splat(r[0].simd, SERIES[1]); N]);
    for pair in 1..SERIES.len() / 2 {
        for n in 0..N {
            odd[n] = odd[n].mul_add(r[n] * r[n], SERIES[2 * pair]);
            even[n] = even[n].mul_add(r[n] * r[n], SERIES[2 * pair + 1]);
        }
    }
    for n in 0..N {
        even[n] = odd[n].mul_add(r[n], even[n]).mul_add(r[n] * r[n], r[n]) + 1.0;
    }
    even
}

/// `x.exp()` for |x| <= 700. Other lanes hold an arbitrary value.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp_each([x])[0]
}

/// [`exp`] of several vectors, which is quicker than one by one.
#[inline(always)]
pub(crate) fn exp_each<S: Simd, const N: usize>(mut x: [Lanes<S>; N]) -> [Lanes<S>; N] {
    let mut rounded = x;
    for n in 0..N {
        rounded[n] = x[n].mul_add(std::f64::consts::LOG2_E, ROUNDER);
        x[n] = remainder(x[n], rounded[n] - ROUNDER);
    }
    let mut results = exp_near_zero(x);
    for n in 0..N {
        results[n] = Lanes::from_bits(results[n].to_bits() + (rounded[n].to_bits() << 52));
    }
    results
}

/// `(m, k)` with `x.exp() == m * 2^k`, for any |x| <= 1e305.
#[inline(always)]
pub(crate) fn exp_parts<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let doublings = (x * std::f64::consts::LOG2_E).round_ties_even();
    // Past 2^53 the remainder is all rounding error, and must not leave the series' range.
    (exp_near_zero([remainder(x, doublings).max(-0.35).min(0.35)])[0], doublings)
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
}
