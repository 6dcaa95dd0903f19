//! Conformal classification by neighbour scores.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use wakeful_core::conformal::{self, Examples, Rank};
use wakeful_core::neighbors::Metric;

use crate::arrays::{Floats, finished, matrix, output, slice};
use crate::calls::{OrRaise, Progress, long_call, settings};
use crate::graph::Graph;

pub fn examples<'a>(
    objects: &'a PyReadonlyArray2<f64>,
    categories: &'a PyReadonlyArray2<u32>,
) -> PyResult<Examples<'a>> {
    Ok(Examples { objects: matrix(objects)?, categories: matrix(categories)? })
}

/// A [`Rank`] for each object and label, flat, as `fill` leaves them.
pub fn rank_counts<'py>(
    py: Python<'py>,
    objects: usize,
    labels: usize,
    fill: impl FnOnce(&mut [Rank]) -> PyResult<()>,
) -> PyResult<Floats<'py>> {
    let mut counts = output(py, 4 * objects * labels)?;
    fill(counts.as_slice_mut()?.as_chunks_mut().0)?;
    Ok(finished(counts))
}

#[pyclass(module = "wakeful._core")]
pub struct Classifier(conformal::Classifier);

#[pymethods]
impl Classifier {
    #[new]
    fn new(score: &str, k: usize, metric: &str, width: usize) -> PyResult<Self> {
        conformal::Classifier::new(settings(score)?, k, settings(metric)?, width)
            .map(Self)
            .or_raise()
    }

    #[staticmethod]
    fn on_graph(score: &str, k: usize, graph: &Graph, weighted: bool) -> PyResult<Self> {
        conformal::Classifier::on_graph(settings(score)?, k, &graph.0, weighted)
            .map(Self)
            .or_raise()
    }

    #[getter]
    fn examples(&self) -> usize {
        self.0.examples()
    }

    fn rank<'py>(
        &self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        categories: PyReadonlyArray2<u32>,
        progress: Progress,
    ) -> PyResult<Floats<'py>> {
        let tests = examples(&objects, &categories)?;
        rank_counts(py, objects.shape()[0], categories.shape()[1], |ranks| {
            long_call(py, progress, |watch| self.0.rank(tests, ranks, watch))
        })
    }

    fn learn<'py>(
        &mut self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        categories: PyReadonlyArray2<u32>,
        labels: PyReadonlyArray1<u32>,
        ranked: bool,
        progress: Progress,
    ) -> PyResult<Floats<'py>> {
        let (examples, labels) = (examples(&objects, &categories)?, slice(&labels)?);
        rank_counts(py, if ranked { labels.len() } else { 0 }, categories.shape()[1], |ranks| {
            long_call(py, progress, |watch| self.0.learn(examples, labels, ranks, watch))
        })
    }

    fn retain(&mut self, py: Python<'_>, keep: PyReadonlyArray1<bool>) -> PyResult<()> {
        let keep = slice(&keep)?;
        long_call(py, None, |watch| self.0.retain(keep, watch))
    }
}

#[pyfunction]
pub fn check_objects(objects: PyReadonlyArray2<f64>, metric: &str) -> PyResult<()> {
    settings::<Metric>(metric)?.check(matrix(&objects)?).or_raise()
}
