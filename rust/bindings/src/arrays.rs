//! NumPy arrays as slices and matrices.

use numpy::ndarray::Dimension;
use numpy::{
    Element, PyArray1, PyArrayMethods, PyReadonlyArray, PyReadonlyArray2, PyReadwriteArray1,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wakeful_core::Matrix;

use crate::calls::OrRaise;

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// `as_slice` alone would also accept Fortran order.
pub fn slice<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array must be in C order"));
    }
    Ok(array.as_slice()?)
}

pub fn optional<'a, T: Element, D: Dimension>(
    array: &'a Option<PyReadonlyArray<T, D>>,
) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(slice).transpose()
}

pub fn matrix<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Matrix<'a, T>> {
    Matrix::new(slice(array)?, array.shape()[0], array.shape()[1]).or_raise()
}

/// A result array. NumPy allocates it: it asks for huge pages, and raises `MemoryError`.
pub fn output(py: Python<'_>, len: usize) -> PyResult<PyReadwriteArray1<'_, f64>> {
    let array = py.import("numpy")?.call_method1("empty", (len,))?;
    Ok(array.cast_into::<PyArray1<f64>>()?.readwrite())
}

pub fn finished<'py>(array: PyReadwriteArray1<'py, f64>) -> Floats<'py> {
    (**array).clone()
}
