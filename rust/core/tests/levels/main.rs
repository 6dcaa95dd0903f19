//! Every kernel on every instruction set of the machine, against the scalar code or a plain loop.
//!
//! The Python tests hold the oracle. These need no Python, so they also run under emulation.

mod combiner;
mod conformal;
mod experts;
mod graphs;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};

use wakeful_core::{Result, simd};

/// Numbers in [0, 1), the same in every run.
fn uniform(seed: u64, count: usize) -> Vec<f64> {
    let bits = |index| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, index)) >> 11;
    (0..count).map(|index| bits(index) as f64 / (1u64 << 53) as f64).collect()
}

/// Calls `work` with each level in force, and last with the scalar one.
fn on_each_level<T>(mut work: impl FnMut(&str) -> Result<T>) -> Vec<T> {
    // The level belongs to the whole process.
    static MINIBATCH: Mutex<()> = Mutex::new(());
    let _minibatch = MINIBATCH.lock().unwrap_or_else(PoisonError::into_inner);
    let run = |level| simd::choose_level(level).and_then(|()| work(level)).expect("input is valid");
    simd::level_names().into_iter().map(run).collect()
}

#[track_caller]
fn assert_close(what: &str, found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let near =
            expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(
            near || found == expected || (found.is_nan() && expected.is_nan()),
            "{what}: value {index} is {found}, not {expected}"
        );
    }
}

#[track_caller]
fn assert_levels_agree(what: &str, mut work: impl FnMut() -> Result<Vec<f64>>) {
    let results = on_each_level(|_| work());
    let scalar = results.last().expect("there is a scalar level");
    let finite = scalar.iter().filter(|value| value.is_finite()).count();
    assert!(2 * finite > scalar.len(), "{what} gives too little to compare");
    for (level, found) in simd::level_names().into_iter().zip(&results) {
        assert_close(&format!("{what} on {level}"), found, scalar, 1e-9);
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn arm_has_neon() {
    assert_eq!(simd::level_names(), ["neon", "scalar"]);
}
