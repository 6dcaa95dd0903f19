//! Asking for memory before it is needed.

use super::*;

/// Starts loading `values` into cache, on machines where that can be asked for.
#[inline(always)]
pub(crate) fn prefetch<S: Simd, T>(simd: S, values: &[T]) {
    prefetch_bytes(simd, values.as_ptr().cast(), size_of_val(values));
}

/// The same for the places of the next `count` values that will be pushed.
#[inline(always)]
pub(crate) fn prefetch_next<S: Simd, T>(simd: S, values: &[T], count: usize) {
    prefetch_bytes(
        simd,
        values.as_ptr_range().end.cast::<i8>().wrapping_add(63),
        count * size_of::<T>(),
    );
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_bytes<S: Simd>(simd: S, start: *const i8, size: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.level().as_avx2() {
        for line in 0..size.div_ceil(64) {
            prefetch_line(simd, start.wrapping_add(64 * line));
        }
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn prefetch_line(simd: Avx2, address: *const i8) {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address);
    }
);
