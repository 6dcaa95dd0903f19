//! The saved format's envelope.

use pyo3::prelude::*;
use wakeful_core::snapshot;

use crate::calls::OrRaise;

#[pyfunction]
pub fn seal(description: &str, state: &[u8]) -> Vec<u8> {
    snapshot::seal(description, state)
}

#[pyfunction]
pub fn unseal(bytes: &[u8]) -> PyResult<(&str, &[u8])> {
    snapshot::open(bytes).or_raise()
}
