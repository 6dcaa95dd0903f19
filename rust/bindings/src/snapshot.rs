//! The saved format's container.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use wakeful_core::snapshot::{self, Section};

use crate::calls::OrRaise;

#[pyfunction]
pub fn seal(sections: Vec<(String, u32, PyBackedBytes)>) -> Vec<u8> {
    let sections = sections.iter().map(|(name, version, bytes)| (&name[..], *version, &bytes[..]));
    snapshot::seal(&sections.collect::<Vec<_>>())
}

#[pyfunction]
pub fn unseal(bytes: &[u8]) -> PyResult<Vec<Section<'_>>> {
    snapshot::open(bytes).or_raise()
}
