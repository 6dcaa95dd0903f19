//! Calls across the boundary: errors out, settings and callbacks in, and long work without the GIL.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use wakeful_core::experts::Scheme;
use wakeful_core::{Error, Foreign, Watch};

pyo3::create_exception!(
    _core,
    CellError,
    PyValueError,
    "Its arguments are the row, the column or None, and the problem."
);

fn original(cause: Foreign) -> PyErr {
    cause
        .downcast::<PyErr>()
        .map_or_else(|other| PyValueError::new_err(other.to_string()), |error| *error)
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for wakeful_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Cell { row, column, problem } => CellError::new_err((row, column, problem)),
            Error::Callback(cause) => original(cause),
            Error::Stopped { done, cause } => Python::attach(|py| {
                let error = original(cause);
                error.value(py).setattr("steps_done", done).err().unwrap_or(error)
            }),
            other => PyValueError::new_err(other.to_string()),
        })
    }
}

/// Settings travel as JSON, which keeps every rule's fields out of this crate.
pub fn settings<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json)
        .map_err(|cause| PyValueError::new_err(format!("invalid settings: {cause}")))
}

pub fn scheme(callable: Py<PyAny>) -> Scheme {
    Arc::new(move |round| Ok(Python::attach(|py| callable.bind(py).call1((round,))?.extract())?))
}

/// Called with the number of steps done.
pub type Progress = Option<Py<PyAny>>;

/// Runs `work` without the GIL, taking it back now and then for signals and `progress`.
pub fn long_call<T: Send>(
    py: Python<'_>,
    progress: Progress,
    work: impl FnOnce(&mut Watch) -> wakeful_core::Result<T> + Send,
) -> PyResult<T> {
    let outcome = py.detach(|| {
        let mut observe = |done: usize| {
            Ok(Python::attach(|py| {
                py.check_signals()?;
                progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
            })?)
        };
        work(&mut Watch::new(&mut observe))
    });
    outcome.or_raise()
}
