//! Graphs and shortest paths.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use wakeful_core::graph;

use crate::arrays::{Floats, finished, matrix, output, slice};
use crate::calls::{OrRaise, Progress, long_call, settings};

#[pyclass(frozen, module = "wakeful._core")]
pub struct Graph(pub graph::Graph);

#[pymethods]
impl Graph {
    #[staticmethod]
    fn sparse(
        starts: PyReadonlyArray1<usize>,
        targets: PyReadonlyArray1<usize>,
        lengths: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        graph::Graph::sparse(slice(&starts)?, slice(&targets)?, slice(&lengths)?)
            .map(Self)
            .or_raise()
    }

    #[staticmethod]
    fn dense(lengths: PyReadonlyArray2<f64>) -> PyResult<Self> {
        graph::Graph::dense(matrix(&lengths)?).map(Self).or_raise()
    }

    #[staticmethod]
    fn of_neighbors(
        py: Python<'_>,
        objects: PyReadonlyArray2<f64>,
        metric: &str,
        linking: &str,
        most_edges: usize,
        progress: Progress,
    ) -> PyResult<Self> {
        let (objects, metric, linking) = (matrix(&objects)?, settings(metric)?, settings(linking)?);
        long_call(py, progress, |watch| {
            graph::neighbor_graph(objects, &metric, linking, most_edges, watch)
        })
        .map(Self)
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.nodes()
    }

    #[getter]
    fn edges(&self) -> usize {
        self.0.parts().1.len()
    }

    /// The lengths, the targets and the starts of the rows, as SciPy takes them.
    fn parts<'py>(
        &self,
        py: Python<'py>,
    ) -> (Floats<'py>, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<usize>>) {
        let (starts, targets, lengths) = self.0.parts();
        (
            PyArray1::from_slice(py, lengths),
            PyArray1::from_slice(py, targets),
            PyArray1::from_slice(py, starts),
        )
    }

    fn shortest_paths<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        weighted: bool,
        sources: PyReadonlyArray1<usize>,
        progress: Progress,
    ) -> PyResult<Floats<'py>> {
        let (method, sources) = (settings(method)?, slice(&sources)?);
        let mut distances = output(py, sources.len().saturating_mul(self.0.nodes()))?;
        let rows = distances.as_slice_mut()?;
        long_call(py, progress, |watch| {
            graph::shortest_paths(&self.0, method, weighted, sources, rows, watch)
        })?;
        Ok(finished(distances))
    }
}
