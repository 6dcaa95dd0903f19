//! A directed graph, as compressed rows.

use crate::error::ensure;
use crate::{Matrix, Result};

#[derive(Clone, Debug)]
pub struct Graph {
    /// The edges of node i are `starts[i]..starts[i + 1]`.
    starts: Vec<usize>,
    targets: Vec<u32>,
    lengths: Vec<f64>,
}

impl Graph {
    /// An edge of infinite length is no edge.
    pub(super) fn of_rows<R: Iterator<Item = (usize, f64)>>(
        rows: impl ExactSizeIterator<Item = R>,
    ) -> Result<Self> {
        let nodes = rows.len();
        ensure!(nodes < u32::MAX as usize, "there are too many nodes");
        let mut graph = Self { starts: vec![0], targets: Vec::new(), lengths: Vec::new() };
        for (node, edges) in rows.enumerate() {
            for (target, length) in edges.filter(|&(_, length)| length != f64::INFINITY) {
                ensure!(target < nodes, "the edge ({node}, {target}) leads to no node");
                ensure!(
                    length >= 0.0,
                    "the edge ({node}, {target}) has length {length}; it must not be negative or NaN"
                );
                graph.targets.push(target as u32);
                graph.lengths.push(length.abs());
            }
            graph.starts.push(graph.targets.len());
        }
        Ok(graph)
    }

    pub fn sparse(starts: &[usize], targets: &[usize], lengths: &[f64]) -> Result<Self> {
        ensure!(
            starts.is_sorted()
                && starts.last() <= Some(&targets.len())
                && targets.len() == lengths.len(),
            "the sparse matrix is inconsistent"
        );
        Self::of_rows(
            starts
                .windows(2)
                .map(|ends| (ends[0]..ends[1]).map(|edge| (targets[edge], lengths[edge]))),
        )
    }

    pub fn dense(lengths: Matrix) -> Result<Self> {
        Self::of_rows((0..lengths.rows()).map(|node| lengths.row(node).iter().copied().enumerate()))
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    /// The starts of the rows, the targets and the lengths.
    pub fn parts(&self) -> (&[usize], &[u32], &[f64]) {
        (&self.starts, &self.targets, &self.lengths)
    }

    #[inline(always)]
    pub(super) fn edges(&self, node: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let edges = self.starts[node]..self.starts[node + 1];
        let targets = self.targets[edges.clone()].iter().map(|&target| target as usize);
        targets.zip(self.lengths[edges].iter().copied())
    }

    /// The same graph, with node `order[i]` as node i. `numbers` is the inverse of `order`.
    pub(super) fn renumbered(&self, order: &[usize], numbers: &[usize]) -> Result<Self> {
        let edges = |&node: &usize| self.edges(node).map(|(to, length)| (numbers[to], length));
        Self::of_rows(order.iter().map(edges))
    }

    pub(super) fn longest_edge(&self) -> f64 {
        self.lengths.iter().copied().fold(0.0, f64::max)
    }

    pub(super) fn with_lengths(&self, length: impl Fn(f64) -> f64) -> Self {
        let lengths = self.lengths.iter().copied().map(length).collect();
        Self { starts: self.starts.clone(), targets: self.targets.clone(), lengths }
    }
}
