//! Asking for memory before it is needed.

use super::*;

/// Starts loading `values` into cache, on machines where that can be asked for.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<S: Simd, T>(simd: S, values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.level().as_avx2() {
        for offset in (0..size_of_val(values)).step_by(64) {
            prefetch_line(simd, values.as_ptr().cast::<i8>().wrapping_add(offset));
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
