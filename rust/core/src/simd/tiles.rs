//! The inner loops of a search: `N` queries against sixteen points, all sums in registers.

use fearless_simd::{f32x16, i32x16};

use super::*;

pub(crate) const PANEL: usize = 16;

/// One 32-bit word for each of a panel's points.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Words(pub [i32; PANEL]);

/// Two 16-bit numbers in one word.
pub(crate) fn pair(low: i16, high: i16) -> i32 {
    i32::from(high) << 16 | i32::from(low as u16)
}

/// Slices of a known length, which spares the loops their bounds checks.
#[inline(always)]
fn cut<const N: usize>(mut queries: [&[i32]; N], depth: usize) -> [&[i32]; N] {
    for query in &mut queries {
        *query = &query[..depth];
    }
    queries
}

/// Dot products of vectors whose words are [`pair`]s. They must fit in 32 bits.
#[inline(always)]
pub(crate) fn pair_products<S: Simd, const N: usize>(
    simd: S,
    queries: [&[i32]; N],
    panel: &[Words],
) -> [[i32; PANEL]; N] {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.level().as_avx512() {
        return bytemuck::cast_slice(&x86::by_avx512(simd, queries, panel))
            .try_into()
            .unwrap_or([[0; PANEL]; N]);
    } else if let Some(simd) = simd.level().as_avx2() {
        return bytemuck::cast_slice(&x86::by_avx2(simd, queries, panel))
            .try_into()
            .unwrap_or([[0; PANEL]; N]);
    }
    let (queries, mut sums) = (cut(queries, panel.len()), [i32x16::splat(simd, 0); N]);
    for depth in 0..panel.len() {
        let words = i32x16::load_array_ref(simd, &panel[depth].0);
        let (low, high) = (words << 16 >> 16, words >> 16);
        for query in 0..N {
            let word = queries[query][depth];
            sums[query] += low * (word << 16 >> 16) + high * (word >> 16);
        }
    }
    sums.map(|sum| sum.to_array())
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Words, cut};

    fearless_simd::kernel!(
        #[inline]
        pub fn by_avx512<const N: usize>(
            simd: Avx512,
            queries: [&[i32]; N],
            panel: &[Words],
        ) -> [__m512i; N] {
            let mut sums = [_mm512_setzero_si512(); N];
            let queries = cut(queries, panel.len());
            for depth in 0..panel.len() {
                for query in 0..N {
                    sums[query] = _mm512_dpwssd_epi32(
                        sums[query],
                        bytemuck::cast(panel[depth]),
                        _mm512_set1_epi32(queries[query][depth]),
                    );
                }
            }
            sums
        }
    );

    fearless_simd::kernel!(
        #[inline]
        pub fn by_avx2<const N: usize>(
            simd: Avx2,
            queries: [&[i32]; N],
            panel: &[Words],
        ) -> [[__m256i; 2]; N] {
            let mut sums = [[_mm256_setzero_si256(); 2]; N];
            let queries = cut(queries, panel.len());
            for depth in 0..panel.len() {
                let halves: [__m256i; 2] = bytemuck::cast(panel[depth]);
                for query in 0..N {
                    for half in 0..2 {
                        let products = _mm256_madd_epi16(
                            halves[half],
                            _mm256_set1_epi32(queries[query][depth]),
                        );
                        sums[query][half] = _mm256_add_epi32(sums[query][half], products);
                    }
                }
            }
            sums
        }
    );
}

/// `sum(weight * min(|a - b|, cap))`, for vectors whose words are the bits of singles.
#[inline(always)]
pub(crate) fn capped_differences<S: Simd, const N: usize>(
    simd: S,
    queries: [&[i32]; N],
    panel: &[Words],
    terms: &[(f32, f32)],
) -> [f32x16<S>; N] {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    let (queries, terms) = (cut(queries, panel.len()), &terms[..panel.len()]);
    for depth in 0..panel.len() {
        let (weight, cap) = terms[depth];
        let points = f32x16::load_array(simd, bytemuck::cast(panel[depth]));
        for query in 0..N {
            let gaps = (points - f32::from_bits(queries[query][depth] as u32)).abs();
            sums[query] = gaps.min(cap).mul_add(weight, sums[query]);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::level::LEVELS;

    #[test]
    fn every_level_gives_the_exact_products() {
        let value = |seed: usize| (seed * 7919 % 20_001) as i16 - 10_000;
        let word = |seed: usize| pair(value(2 * seed), value(2 * seed + 1));
        let queries: [[i32; 5]; 2] = [0, 9].map(|first| std::array::from_fn(|i| word(first + i)));
        let panel: Vec<_> =
            (0..5).map(|depth| Words(std::array::from_fn(|lane| word(depth + 5 * lane)))).collect();
        let naive = |query: usize, lane: usize| {
            (0..10)
                .map(|i| i32::from(value(18 * query + i)) * i32::from(value(10 * lane + i)))
                .sum::<i32>()
        };
        for (name, level) in LEVELS.iter() {
            let expected: [[i32; PANEL]; 2] =
                std::array::from_fn(|query| std::array::from_fn(|lane| naive(query, lane)));
            assert_eq!(
                dispatch!(*level, simd => pair_products(simd, [&queries[0], &queries[1]], &panel)),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn every_level_gives_the_exact_capped_differences() {
        // Small whole numbers, so that every sum is exact.
        let value = |seed: usize| (seed * 7919 % 41) as f32 - 20.0;
        let word = |seed: usize| value(seed).to_bits() as i32;
        let terms = [(1.0, f32::INFINITY), (0.5, 1.0), (3.0, 8.0)];
        let query = [100, 101, 102].map(word);
        let panel =
            [0, 1, 2].map(|depth| Words(std::array::from_fn(|lane| word(3 * lane + depth))));
        let expected: [f32; PANEL] = std::array::from_fn(|lane| {
            let gap = |depth: usize| (value(100 + depth) - value(3 * lane + depth)).abs();
            (0..3).map(|depth| terms[depth].0 * gap(depth).min(terms[depth].1)).sum()
        });
        for (name, level) in LEVELS.iter() {
            let found = dispatch!(*level, simd => {
                capped_differences(simd, [&query], &panel, &terms)[0].to_array()
            });
            assert_eq!(found, expected, "{name}");
        }
    }
}
