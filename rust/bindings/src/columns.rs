//! Whole columns: their keys, and their place in a table of rows.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use wakeful_core::keys::{self, Key};

use crate::arrays::slice;
use crate::calls::OrRaise;

#[derive(FromPyObject)]
pub enum Column<'py> {
    Wide(PyReadonlyArray1<'py, i64>),
    Narrow(PyReadonlyArray1<'py, u32>),
}

fn keys<'a>(columns: &'a [Column]) -> PyResult<Vec<Key<'a>>> {
    let key = |column: &'a Column| match column {
        Column::Wide(values) => slice(values).map(Key::Wide),
        Column::Narrow(values) => slice(values).map(Key::Narrow),
    };
    columns.iter().map(key).collect()
}

/// Writes each row's number, and gives the first row of each.
#[pyfunction]
pub fn distinct<'py>(
    py: Python<'py>,
    columns: Vec<Column>,
    mut numbers: PyReadwriteArray1<i64>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (keys, numbers) = (keys(&columns)?, numbers.as_slice_mut()?);
    Ok(PyArray1::from_vec(py, py.detach(|| keys::distinct(&keys, numbers)).or_raise()?))
}

#[pyfunction]
pub fn order(
    py: Python<'_>,
    columns: Vec<Column>,
    mut space: PyReadwriteArray1<i64>,
    mut rows: PyReadwriteArray1<usize>,
) -> PyResult<()> {
    let (keys, space, rows) = (keys(&columns)?, space.as_slice_mut()?, rows.as_slice_mut()?);
    py.detach(|| keys::order(&keys, space, rows)).or_raise()
}

#[pyfunction]
pub fn fill_rows(
    py: Python<'_>,
    mut table: PyReadwriteArray1<f64>,
    columns: Vec<PyReadonlyArray1<f64>>,
) -> PyResult<()> {
    let (table, columns): (_, Vec<_>) =
        (table.as_slice_mut()?, columns.iter().map(slice).collect::<PyResult<_>>()?);
    py.detach(|| wakeful_core::fill_rows(table, &columns)).or_raise()
}
