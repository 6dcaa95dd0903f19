//! The choice of instruction set, made at run time.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Scalar(fearless_simd::Fallback),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

/// The levels of this machine, best first.
pub(crate) static LEVELS: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let found = fearless_simd::Level::new();
    let candidates = [
        #[cfg(target_arch = "x86_64")]
        found.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))),
        #[cfg(target_arch = "x86_64")]
        found.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))),
        #[cfg(target_arch = "aarch64")]
        found.as_neon().map(|simd| ("neon", Level::Neon(simd))),
        Some(("scalar", Level::Scalar(fearless_simd::Fallback::new()))),
    ];
    candidates.into_iter().flatten().collect()
});

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn current() -> Level {
    LEVELS[CHOSEN.load(Relaxed)].1
}

pub fn level_name() -> &'static str {
    LEVELS[CHOSEN.load(Relaxed)].0
}

pub fn level_names() -> Vec<&'static str> {
    LEVELS.iter().map(|(name, _)| *name).collect()
}

/// Makes the whole process use another level, so that tests can compare them.
pub fn choose_level(name: &str) -> Result<()> {
    let index = level_names().iter().position(|known| *known == name);
    let index = index.ok_or_else(|| Error::Invalid(format!("this machine has no {name}")))?;
    CHOSEN.store(index, Relaxed);
    Ok(())
}

/// `dispatch!(simd => body)` compiles `body` once for each level and runs the current one.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        $crate::simd::dispatch!($crate::simd::current(), $simd => $body)
    };
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            $crate::simd::Level::Scalar($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $body,
        }
    };
}
pub(crate) use dispatch;
