//! A vectorised logarithm, within 2 ulp.

use super::*;

/// `x.ln()` for positive normal x. Other lanes hold an arbitrary value.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // x = 2^doublings (1 + f), with 1 + f between the root of 1/2 and the root of 2.
    let biased = (x.to_bits() + (1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits())) >> 52;
    let doublings = Lanes::from_bits(biased | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let f = Lanes::from_bits(x.to_bits() + 1f64.to_bits() - (biased << 52)) - 1.0;
    // ln(1 + f) = 2 atanh(s) = 2s + s tail, and 2s = f - s f, which leaves the main term exact.
    let s = f / (f + 2.0);
    let mut tail = splat(x.simd, 0.0);
    for power in (1..=10).rev() {
        tail = tail.mul_add(s * s, 2.0 / f64::from(2 * power + 1));
    }
    doublings.mul_add(std::f64::consts::LN_2, s.mul_add(tail.mul_add(s * s, -f), f))
}

/// Replaces each value by its [`ln`].
#[simd]
pub(crate) fn take_logarithms<S: Simd>(simd: S, values: &mut [f64]) {
    let (whole, rest) = values.as_chunks_mut::<WIDTH>();
    for chunk in whole {
        ln(Lanes::load_array_ref(simd, chunk)).store_array(chunk);
    }
    for value in rest {
        *value = ln(splat(simd, *value))[0];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::level::LEVELS;

    #[test]
    fn every_level_is_within_two_ulp() {
        let spread = (-70_000..=70_000).map(|step| f64::from(step) * 0.009_999_7);
        let values: Vec<f64> =
            spread.flat_map(|x| [x.exp(), (x / 700.0).exp(), (x * 1e-12).exp()]).collect();
        for (name, level) in LEVELS.iter() {
            let mut found = values.clone();
            dispatch!(*level, simd => take_logarithms(simd, &mut found));
            for (x, found) in values.iter().zip(found) {
                assert!(found.to_bits().abs_diff(x.ln().to_bits()) <= 2, "{name}: ln({x})");
            }
        }
    }
}
