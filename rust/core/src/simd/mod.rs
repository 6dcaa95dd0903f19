//! Vector kernels. Code is written once for eight doubles, which narrower machines split.
//!
//! A function that takes `S: Simd` is marked `#[simd]` or `#[inline(always)]`: without either it
//! is compiled for the baseline CPU, and is correct but many times slower.
//! Storing `mask.select(new, old)` over `old` compiles to a masked store, which is slow with AVX2.

mod exp;
mod level;
mod ln;
mod prefetch;
pub(crate) mod tiles;
mod vector;

pub(crate) use exp::{decay_each, exp, exp_parts, normal_power_of_two, power_of_two};
pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd_macros::simd;
pub(crate) use level::{Level, current, dispatch};
pub use level::{choose_level, level_name, level_names};
pub(crate) use ln::{ln, take_logarithms};
pub(crate) use prefetch::{prefetch, prefetch_next};
pub(crate) use vector::{Chunk, Many, Padded, Storage, Vector, dot, with_storage};

pub(crate) const WIDTH: usize = 8;
pub(crate) type Lanes<S> = fearless_simd::f64x8<S>;
pub(crate) type Mask<S> = fearless_simd::mask64x8<S>;

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64; WIDTH]) -> Lanes<S> {
    Lanes::load_array_ref(simd, values)
}

/// `values[index * WIDTH..]`, with `filler` in the lanes at or past `len`.
///
/// `values` may run on past `len`, which saves copying the last few.
#[inline(always)]
pub(crate) fn load_or<S: Simd>(
    simd: S,
    values: &[f64],
    len: usize,
    index: usize,
    filler: f64,
) -> Lanes<S> {
    let start = index * WIDTH;
    match values.get(start..start + WIDTH) {
        Some(chunk) if start + WIDTH <= len => Lanes::from_slice(simd, chunk),
        Some(chunk) => Mask::from_bitmask(simd, (1 << (len - start)) - 1)
            .select(Lanes::from_slice(simd, chunk), splat(simd, filler)),
        None => {
            let mut chunk = [filler; WIDTH];
            let end = len.min(start + WIDTH);
            chunk[..end - start].copy_from_slice(&values[start..end]);
            Lanes::load_array(simd, chunk)
        }
    }
}
